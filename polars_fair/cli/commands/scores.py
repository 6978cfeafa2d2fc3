"""`polars-fair scores`: count each group in fine bins of the score."""

from polars_fair.cli.command import SUCCESS, Arguments, Command
from polars_fair.cli.delivery import deliver
from polars_fair.cli.inputs import in_strata_kept, score_table
from polars_fair.cli.options import ROWS, STORE, STORED, UNPOOLED_TABLE
from polars_fair.cli.process import width
from polars_fair.cli.views.scores import scores_view
from polars_fair.formats.opening import open_scores, require_scores
from polars_fair.lazy.collecting import collect
from polars_fair.options.rows import Counting, Preparing
from polars_fair.scores.score_metrics import resolve_summaries, summaries

_SHOWN = ("auroc", "brier", "observed_expected")


def _run(arguments: Arguments) -> int:
    table = in_strata_kept(score_table(arguments), arguments)
    require_scores(table)

    def view() -> list[str]:
        plan = summaries(open_scores(table, exact_labels=True), resolve_summaries(1, 0.95, _SHOWN))
        return scores_view(collect(plan, "in-memory"), table.frame, width())

    deliver(arguments, table.frame, table.frame, view)
    return SUCCESS


COMMAND = Command(
    name="scores",
    summary="count each group in fine bins of the score, for AUROC and any later threshold",
    examples=["site_a.csv --y-true y --y-score risk --sensitive race --output a.parquet"],
    options=[
        *(*ROWS, STORED),
        *(option for option in Counting.options() if "a score table" in option.on),
        *Preparing.options(),
        *UNPOOLED_TABLE,
        *STORE,
    ],
    refuses={
        "min_count": "cannot protect a score table, in which a bin can hold one patient. In a "
        "configuration file, put it under the commands that it is for, such as [report]."
    },
    run=_run,
)
