"""`polars-fair counts`: count each group."""

from polars_fair.cli.command import SUCCESS, Arguments, Command
from polars_fair.cli.delivery import deliver
from polars_fair.cli.inputs import counts_table, in_strata_kept, pooled_if_asked
from polars_fair.cli.options import INPUT, STORE, TABLE
from polars_fair.cli.process import tell, width
from polars_fair.cli.views.counts import counts_view
from polars_fair.formats.opening import require_counts


def _run(arguments: Arguments) -> int:
    counts = pooled_if_asked(in_strata_kept(counts_table(arguments), arguments), arguments)
    require_counts(counts)
    if "counts" not in arguments and "y_true" not in arguments:
        tell("With no --y-true, these counts give only selection rates and independence.")
    deliver(arguments, counts.frame, counts.frame, lambda: counts_view(counts, width()))
    return SUCCESS


COMMAND = Command(
    name="counts",
    summary="count each group, to store or to share with other sites",
    examples=[
        "site_a.csv --y-true y --y-pred flag --sensitive race --output a.parquet",
        "march.csv --config audit.toml --period visit_date=month --partition-by month -o store/",
    ],
    options=[*INPUT, *TABLE, *STORE],
    run=_run,
)
