"""The validation table of a model: each group's measures, with their intervals, one to a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.comparing.at_threshold import MEASURES_OF_COUNTS, NEED_THRESHOLD, counted_measures
from polars_fair.counting.counts import count
from polars_fair.counting.score_counts import count_scores
from polars_fair.errors import InputError, arg, bad_argument, unknown_name
from polars_fair.formats.opening import open_counts, open_scores, unnamed
from polars_fair.formats.results import PERFORMANCE_COLUMNS
from polars_fair.formats.scores import CLASSES, SCORES
from polars_fair.formats.stored import AnyStored, StoredTable, recognise
from polars_fair.formats.strata import refuse_collisions, stratum_keys
from polars_fair.formats.table import ScoreTable, Table
from polars_fair.lazy.collecting import branching
from polars_fair.metrics import RATES
from polars_fair.options import ON_TABLES_TOO, Counting
from polars_fair.options.values import Strata, Thresholds, as_list
from polars_fair.request.binning import resolve_score_request, with_edges
from polars_fair.request.models import thresholds_in
from polars_fair.request.resolve import resolve_request
from polars_fair.scores.fits import FITTED
from polars_fair.scores.score_metrics import SummaryRequest, note_on, summarised
from polars_fair.scores.thresholds import counts_at
from polars_fair.stats.normal import alpha_of

_OF_SCORES = ("auroc", *FITTED)
MEASURES = (*MEASURES_OF_COUNTS, *_OF_SCORES)
_SPELLINGS = {name: name for name in MEASURES} | {
    spelling: name
    for rate in RATES
    for name in MEASURES
    if name in (rate.name, *rate.aliases)
    for spelling in (rate.name, *rate.aliases)
}


@dataclass(frozen=True)
class Validation:
    """What one call of `performance` asks for.

    Attributes:
        measures: Their names, or None for all that the input allows.
        alpha: One minus the confidence level, or None for no intervals.
    """

    measures: Sequence[str] | None
    alpha: float | None

    def among(self, possible: Sequence[str]) -> list[str]:
        """The measures to give. One that was asked for must be possible."""
        for name in self.measures or ():
            if name not in possible:
                needs = (
                    "scores, in rows or a score table"
                    if name in _OF_SCORES
                    else "outcomes and a threshold"
                )
                raise bad_argument("measures", f"has {name!r}, which needs {needs}.")
        return [*(self.measures or possible)]


def resolve_validation(
    measures: str | Sequence[str] | None, confidence: float | None
) -> Validation:
    """Check the arguments."""
    names = as_list(measures)
    if unknown := [name for name in names if not isinstance(name, str) or name not in _SPELLINGS]:
        raise unknown_name("measure", unknown[0], _SPELLINGS, "measures")
    if measures is not None and not names:
        raise bad_argument("measures", "needs at least one measure.")
    return Validation(
        [*dict.fromkeys(_SPELLINGS[name] for name in names)] or None, alpha_of(confidence)
    )


def performance_of(
    frame: pl.DataFrame | pl.LazyFrame, options: Counting, asked: Validation
) -> pl.LazyFrame:
    """The plan of `performance`, from patient rows or from either kind of table."""
    for_rows = [name for name in options.given() if name not in (*ON_TABLES_TOO, "threshold")]
    if not for_rows:
        return of_table(
            recognise(frame),
            options.by,
            options.threshold,
            asked,
            exact_labels=options.exact_labels,
        )
    if options.sensitive is None:
        raise InputError(
            f"Patient rows need {arg('sensitive')}, and a table takes no {arg(for_rows[0])}.",
            argument="sensitive",
        )
    if options.y_score is None or options.y_true is None or options.y_pred is not None:
        counts = count(resolve_request(frame, options))
        return of_table(
            StoredTable(counts.as_stored(), counts.kind), None, None, asked, exact_labels=True
        )
    request = resolve_score_request(frame, replace(options, threshold=None))
    request = with_edges(request, all_thresholds(options.threshold))
    scores = StoredTable(count_scores(request).as_stored(), SCORES)
    table = open_scores(scores, overall=True, exact_labels=True)
    return of_scores(table, options.threshold, asked, request.coarse_edges)


def all_thresholds(threshold: Thresholds | None) -> list[float]:
    """The thresholds of all the models."""
    if threshold is None:
        return []
    each = threshold.values() if isinstance(threshold, Mapping) else [threshold]
    return [cut for given in each for cut in thresholds_in(given)]


def of_table(
    stored: AnyStored,
    by: Strata,
    threshold: Thresholds | None,
    asked: Validation,
    *,
    exact_labels: bool,
) -> pl.LazyFrame:
    """The plan of `performance` on a counts table or a score table."""
    if stored.kind is SCORES:
        scores = open_scores(stored, by, overall=True, exact_labels=exact_labels, known_parts=True)
        return of_scores(scores, threshold, asked, None)
    if threshold is not None:
        raise bad_argument("threshold", "cannot apply to a counts table, which is already counted.")
    table = open_counts(
        stored, by, overall=True, needs_outcomes=False, exact_labels=exact_labels, known_parts=True
    )
    possible = [
        n for n in MEASURES_OF_COUNTS if "threshold" in table.variants or n not in NEED_THRESHOLD
    ]
    measures = asked.among(possible if stored.kind.outcomes else ["selection_rate"])
    return _published(table, counted_measures(table, measures, asked.alpha), measures, asked)


def of_scores(
    table: ScoreTable,
    threshold: Thresholds | None,
    asked: Validation,
    coarse_edges: Sequence[float] | None,
) -> pl.LazyFrame:
    """The plan of `performance` on a score table that has the whole cohort too."""
    measures = asked.among(MEASURES if threshold is not None else ("prevalence", *_OF_SCORES))
    at_threshold = [name for name in measures if name in MEASURES_OF_COUNTS]
    of_scores = [name for name in measures if name in _OF_SCORES]

    def step(plan: pl.LazyFrame) -> pl.LazyFrame:
        scores, parts = replace(table, plan=plan), []
        if at_threshold:
            cuts = float("inf") if threshold is None else threshold
            on_grid = coarse_edges is None and threshold is not None
            counts = counts_at(
                scores,
                cuts,
                on_grid=on_grid,
                coarse_edges=None if threshold is None else coarse_edges,
            )
            parts.append(counted_measures(counts, at_threshold, asked.alpha))
        if of_scores:
            parts.append(_score_measures(scores, of_scores, asked.alpha))
        result = replace(
            table, variants=(*table.variants, *(() if threshold is None else ("threshold",)))
        )
        rows = pl.concat([*parts, pl.LazyFrame(schema={"threshold": pl.Float64})], how="diagonal")
        return _published(result, rows, measures, asked)

    return branching(table.plan, step)


def _score_measures(
    table: ScoreTable, measures: Sequence[str], alpha: float | None
) -> pl.LazyFrame:
    groups = summarised(
        table, SummaryRequest((0.0, 1.0), alpha, measures), measures if alpha else []
    )
    nothing = pl.lit(None, pl.Float64)
    rows = (
        pl.struct(
            measure=pl.lit(name),
            value=name,
            low=pl.col(f"{name}_low") if alpha else nothing,
            high=pl.col(f"{name}_high") if alpha else nothing,
            note=note_on([name], with_interval=alpha is not None),
        )
        for name in measures
    )
    kept = groups.plan.select(
        *table.keys, "group", "n", "excluded", events=CLASSES[0], rows=pl.concat_list(rows)
    )
    return kept.explode("rows", empty_as_null=False).unnest("rows")


def _published(
    table: Table, rows: pl.LazyFrame, measures: Sequence[str], asked: Validation
) -> pl.LazyFrame:
    """Put the rows in order: the whole cohort first, and each group's measures together."""
    refuse_collisions(table.strata, PERFORMANCE_COLUMNS)
    strata, models = (
        stratum_keys(len(table.strata)),
        [name for name in table.variants if name == "model"],
    )
    group, seen = [*strata, *models, "attribute", "group"], pl.col("seen")
    plan = rows.with_row_index("seen").with_columns(place=pl.col("measure").cast(pl.Enum(measures)))
    if "threshold" in table.variants:
        # A sweep has one row for a measure that no threshold changes.
        is_fixed = pl.col("measure") == "prevalence"
        plan = plan.filter(~is_fixed | pl.struct(*group, "measure").is_first_distinct())
        plan = plan.with_columns(pl.when(~is_fixed).then("threshold"))
    order: list[str | pl.Expr] = [
        *strata,
        *(seen.min().over(name) for name in models),
        pl.col("attribute").is_not_null(),
    ]
    plan = unnamed(plan.sort(*order, seen.min().over(group), "place", seen, nulls_last=True))
    absent = ("low", "high") if asked.alpha is None else ()
    return table.publish(plan, [name for name in PERFORMANCE_COLUMNS if name not in absent])
