"""`polars-fair performance`: the validation table of a model, for the cohort and each group."""

from dataclasses import replace

import polars as pl

from polars_fair.cli.command import DEFINITION, SUCCESS, Arguments, Command, exact_labels
from polars_fair.cli.delivery import deliver
from polars_fair.cli.hiding import hidden_in
from polars_fair.cli.inputs import counts_of_scores, counts_table, stored_table
from polars_fair.cli.options import BLANKED_TABLE, EXAMPLE, INPUT
from polars_fair.cli.process import width
from polars_fair.cli.rows import patient_rows
from polars_fair.cli.views.performance import performance_view
from polars_fair.counting.score_counts import count_scores
from polars_fair.formats.opening import open_scores
from polars_fair.formats.scores import SCORES
from polars_fair.formats.stored import Collected
from polars_fair.lazy.collecting import collect
from polars_fair.options import Counting, command_line
from polars_fair.options.declaring import Option
from polars_fair.privacy.results import blanked_performance
from polars_fair.request.binning import ScoreRequest, resolve_score_request, with_edges
from polars_fair.request.models import same_scores
from polars_fair.scores.performance import (
    MEASURES,
    Validation,
    all_thresholds,
    of_scores,
    of_table,
    resolve_validation,
)
from polars_fair.scores.thresholds import counts_at
from polars_fair.stats.normal import USUAL_CONFIDENCE

_HEADING = "what to measure"
_MEASURES = Option(
    f"By default all that the input allows, of {', '.join(MEASURES)}.",
    command_line.many("MEASURE"),
    name="measures",
    heading=_HEADING,
)
_LEVEL = Option(
    "The level of the intervals, or none.",
    command_line.LEVEL,
    name="confidence",
    default=USUAL_CONFIDENCE,
    heading=_HEADING,
)


def _run(arguments: Arguments) -> int:
    confidence = arguments.get("confidence", USUAL_CONFIDENCE)
    asked = resolve_validation(arguments.get("measures"), confidence)
    has_scores = "y_true" in arguments and "y_score" in arguments and "y_pred" not in arguments
    measure = _from_scored_rows if has_scores and "counts" not in arguments else _from_table
    result, counted = measure(arguments, asked)
    deliver(arguments, result, counted.frame, lambda: performance_view(result, confidence, width()))
    return SUCCESS


def _from_table(arguments: Arguments, asked: Validation) -> tuple[pl.DataFrame, Collected]:
    """The result and the table behind it, from stored files or from rows that give only counts."""
    table = stored_table(arguments) if "counts" in arguments else counts_table(arguments)
    threshold = None
    if table.kind is SCORES:
        threshold = arguments.get("threshold", arguments.get(DEFINITION, {}).get("threshold"))
    by, exact = arguments.get("by"), exact_labels(arguments)
    result = collect(of_table(table, by, threshold, asked, exact_labels=exact), "in-memory")
    if "min_count" in arguments:
        counts = table if threshold is None else counts_of_scores(table, threshold, arguments)
        result = blanked_performance(result, hidden_in(counts, result, arguments))
    return result, table


def _from_scored_rows(arguments: Arguments, asked: Validation) -> tuple[pl.DataFrame, Collected]:
    """The result and the table behind it, whose bins have an edge at each threshold."""
    threshold = arguments.get("threshold")

    def resolve(frame: pl.LazyFrame, options: Counting, *, now: bool) -> ScoreRequest:
        request = resolve_score_request(frame, replace(options, threshold=None), now=now)
        return with_edges(request, all_thresholds(threshold))

    with patient_rows(arguments, resolve, ["sensitive"]) as rows:
        table = count_scores(rows.request).collected()
    table, edges = rows.tidied(table), rows.request.coarse_edges
    scores = open_scores(table, overall=True, exact_labels=True)
    result = collect(of_scores(scores, threshold, asked, edges), "in-memory")
    if "min_count" in arguments:
        counts = table
        if threshold is not None:
            groups = open_scores(table, exact_labels=True)
            cut = counts_at(groups, threshold, on_grid=False, coarse_edges=edges)
            counts = cut.collected("in-memory")
        hidden = hidden_in(counts, result, arguments, same_score=same_scores(rows.request.models))
        result = blanked_performance(result, hidden)
    return result, table


COMMAND = Command(
    name="performance",
    summary="say how good a model is, for the whole cohort and for each group",
    examples=[
        f"extract.csv {EXAMPLE} sex",
        "--counts scores.parquet --threshold 0.2 --measures sensitivity auroc calibration_slope",
    ],
    options=[*INPUT, _MEASURES, _LEVEL, *BLANKED_TABLE],
    run=_run,
)
