"""`polars-fair compare-models`: say how each gap changes from one model to another."""

from dataclasses import replace

import polars as pl

from polars_fair.cli.command import SUCCESS, Arguments, Command
from polars_fair.cli.delivery import deliver
from polars_fair.cli.hiding import hidden_in
from polars_fair.cli.options import BLANKED_TABLE, ROWS
from polars_fair.cli.process import width
from polars_fair.cli.rows import patient_rows
from polars_fair.cli.views.compare_models import changes_view
from polars_fair.comparing.changes import baseline_of, changes, open_joint
from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.counting.joint import count_jointly, separate_counts
from polars_fair.lazy.collecting import collect
from polars_fair.options import OPTIONS
from polars_fair.options.command_line import one
from polars_fair.options.declaring import Option
from polars_fair.options.rows import Counting, Preparing
from polars_fair.options.tables import Comparing
from polars_fair.privacy.results import blanked_changes
from polars_fair.request.models import same_scores
from polars_fair.request.resolve import Request, resolve_request

_BASELINE = Option(
    "The model that the others are compared with.",
    one("MODEL"),
    name="baseline",
    heading=Comparing.heading,
)


def _run(arguments: Arguments) -> int:
    comparison, baseline = resolve_comparison(Comparing.of(arguments)), arguments["baseline"]
    hiding = "min_count" in arguments

    def resolve(frame: pl.LazyFrame, options: Counting, *, now: bool) -> Request:
        request = resolve_request(frame, options, now=now)
        comparison.check(request)
        baseline_of(request, baseline)
        return request

    needed = ["y_true", "sensitive"] if comparison.needs_outcomes else ["sensitive"]
    with patient_rows(arguments, resolve, needed) as rows:
        request = rows.request
        table = count_jointly(request, baseline_of(request, baseline))
        frame = collect(table.publish(table.plan, ["group", *table.values]))
    frame = rows.tidied_frame(frame)
    joint = open_joint(frame)
    result = collect(changes(joint, comparison, baseline), "in-memory")
    if hiding:
        counts = separate_counts(joint, request, baseline).collected("in-memory")
        hidden = hidden_in(counts, result, arguments, same_score=same_scores(request.models))
        result = blanked_changes(result, hidden)
    deliver(arguments, result, frame, lambda: changes_view(result, width()))
    return SUCCESS


COMMAND = Command(
    name="compare-models",
    summary="say how each gap changes from one model to another",
    examples=[
        "extract.csv --y-true surgery --y-score old=risk_b new=risk_a --baseline old "
        "--threshold 0.2 --sensitive race --confidence 0.95"
    ],
    options=[
        *ROWS,
        *Counting.options(),
        *Preparing.options(),
        _BASELINE,
        *(OPTIONS[name] for name in ("versus", "groups", "metrics")),
        replace(OPTIONS["confidence"], help="Adds intervals at this level, such as 0.95."),
        *BLANKED_TABLE,
    ],
    required=["baseline"],
    run=_run,
)
