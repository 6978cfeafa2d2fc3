"""`polars-fair subgroups`: find the combinations of attributes that a model serves worse."""

import polars as pl

from polars_fair.cli.command import SUCCESS, Arguments, Command
from polars_fair.cli.delivery import deliver
from polars_fair.cli.options import EXAMPLE, ROWS, UNPOOLED_TABLE
from polars_fair.cli.process import tell, width
from polars_fair.cli.rows import patient_rows
from polars_fair.cli.views.subgroups import NOTHING_FOUND, subgroups_view
from polars_fair.lazy.collecting import collect
from polars_fair.options import Counting, Preparing, Searching, command_line
from polars_fair.options.declaring import Option
from polars_fair.request.resolve import Request, resolve_request
from polars_fair.stats.normal import USUAL_CONFIDENCE
from polars_fair.subgroups.search import resolve_search, searched

_LEVEL = Option(
    "If no subgroup is served worse, the chance that none is listed.",
    command_line.LEVEL,
    name="confidence",
    default=USUAL_CONFIDENCE,
    heading=Searching.heading,
)


def _run(arguments: Arguments) -> int:
    search = resolve_search(Searching.of(arguments), arguments.get("confidence", USUAL_CONFIDENCE))

    def resolve(frame: pl.LazyFrame, options: Counting, *, now: bool) -> Request:
        request = resolve_request(frame, options, now=now)
        search.check(request)
        return request

    with patient_rows(arguments, resolve, ["y_true", "sensitive"]) as rows:
        result = searched(rows.request, search)
    counts, found = rows.tidied_frame(collect(result.table.as_stored())), result.found
    if found.height:
        found = rows.tidied_frame(found)
    shown = deliver(arguments, found, counts, lambda: subgroups_view(found, width()))
    if found.is_empty() and not shown:
        tell(NOTHING_FOUND)
    return SUCCESS


COMMAND = Command(
    name="subgroups",
    summary="find the combinations of attributes that a model clearly serves worse",
    examples=[f"extract.csv {EXAMPLE} sex age_group --rates fnr"],
    options=[
        *ROWS,
        *(option for option in Counting.options() if option.name != "intersect"),
        *Preparing.options(),
        *Searching.options(),
        _LEVEL,
        *UNPOOLED_TABLE,
    ],
    refuses={
        "min_count": "cannot protect a list of subgroups, which overlap, and whose names alone say "
        "what happened to their patients. In a configuration file, put it under the commands that "
        "it is for, such as [report]."
    },
    run=_run,
)
