"""`polars-fair heterogeneity`: say whether a gap is the same at every site."""

from polars_fair.cli.command import SUCCESS, Arguments, Command
from polars_fair.cli.delivery import deliver
from polars_fair.cli.hiding import hidden_in
from polars_fair.cli.inputs import counts_table
from polars_fair.cli.options import BLANKED_TABLE, EXAMPLE, INPUT
from polars_fair.cli.process import width
from polars_fair.cli.views.heterogeneity import heterogeneity_view
from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.comparing.heterogeneity import heterogeneous
from polars_fair.lazy.collecting import collect
from polars_fair.options import OPTIONS, Comparing, command_line
from polars_fair.options.declaring import Option
from polars_fair.privacy.results import blanked_heterogeneity
from polars_fair.stats.normal import USUAL_CONFIDENCE

_ACROSS = Option(
    "The stratum that holds the sites.",
    command_line.COLUMN,
    name="across",
    heading=Comparing.heading,
)
_LEVEL = Option(
    "The level of the limits.",
    command_line.LEVEL,
    name="confidence",
    default=USUAL_CONFIDENCE,
    heading=Comparing.heading,
)


def _run(arguments: Arguments) -> int:
    comparing = Comparing.of({"confidence": USUAL_CONFIDENCE, **arguments})
    counts = counts_table(arguments, needs_outcomes=resolve_comparison(comparing).needs_outcomes)
    across = arguments["across"]
    table = collect(heterogeneous(counts, across, arguments.get("by"), comparing), "in-memory")
    if "min_count" in arguments:
        table = blanked_heterogeneity(table, hidden_in(counts, table, arguments, across=across))
    deliver(arguments, table, counts.frame, lambda: heterogeneity_view(table, width()))
    return SUCCESS


COMMAND = Command(
    name="heterogeneity",
    summary="say whether a gap is the same at every site, and what a new site can expect",
    examples=[
        f"extract.csv {EXAMPLE} --across site",
        "--counts leeds=a.parquet york=b.parquet hull=c.parquet --across source",
    ],
    options=[
        *INPUT,
        _ACROSS,
        *(OPTIONS[name] for name in ("versus", "groups", "metrics")),
        _LEVEL,
        *BLANKED_TABLE,
    ],
    required=["across"],
    run=_run,
)
