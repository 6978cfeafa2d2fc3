"""`polars-fair audit`: compare groups, pair by pair."""

from polars_fair.cli.command import SUCCESS, Arguments, Command
from polars_fair.cli.delivery import deliver
from polars_fair.cli.inputs import pooled_if_asked, table_to_compare
from polars_fair.cli.options import EXAMPLE, INPUT, TABLE
from polars_fair.cli.process import width
from polars_fair.cli.views.audit import audit_view
from polars_fair.gate.check import comparison_of
from polars_fair.lazy.collecting import collect
from polars_fair.options.tables import Comparing


def _run(arguments: Arguments) -> int:
    counts = pooled_if_asked(table_to_compare(arguments), arguments)
    plan = comparison_of(counts, arguments.get("by"), Comparing.of(arguments))
    comparison = collect(plan, "in-memory")
    deliver(arguments, comparison, counts.frame, lambda: audit_view(comparison, width()))
    return SUCCESS


COMMAND = Command(
    name="audit",
    summary="compare groups of patients, pair by pair",
    examples=[
        f"extract.csv {EXAMPLE} sex --versus rest",
        "--counts leeds=a.parquet york=b.parquet",
    ],
    options=[*INPUT, *Comparing.options(), *TABLE],
    run=_run,
)
