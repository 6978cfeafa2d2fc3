"""Write and print a result as the flags ask."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from polars_fair.cli import stores
from polars_fair.cli.command import Arguments
from polars_fair.cli.process import cleaning_up_on_kill, progress, show, tell, width
from polars_fair.cli.views.terminal import wrapped
from polars_fair.cli.views.totals import totals, totals_line
from polars_fair.errors import InputError
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.write import save
from polars_fair.storage.export import as_csv, as_json, write_table


def save_report(
    sources: ReportInputs, brief: ReportOptions, path: str, settings: Sequence[str] = ()
) -> None:
    """Write a report, and say where it is."""
    with progress("Writing the report"), _writing(path):
        save(sources, brief, path, settings)
    tell(f"Wrote {path}")


def deliver(
    arguments: Arguments, table: pl.DataFrame, counts: pl.DataFrame, view: Callable[[], list[str]]
) -> bool:
    """Returns whether people were shown the view, which follows a line on the rows counted."""
    line = totals_line(counts, arguments.get("min_count", 1))
    if "partition_by" in arguments:
        with _writing(arguments["output"], "Each file is whole, old or new"):
            done = stores.write(table, arguments)
        for text in done:
            tell(text)
    elif "output" in arguments:
        with _writing(arguments["output"]):
            write_table(table, arguments["output"])
    form = arguments.get("format", None if "output" in arguments else "table")
    if form == "table":
        show("\n".join([*wrapped(line, width()), *view()]) + "\n")
        return True
    if form:
        show((as_csv if form == "csv" else as_json)(table), "utf-8")
    if totals(counts)[1]:
        tell(line)
    return False


@contextmanager
def _writing(path: str, state: str = "Nothing was changed") -> Iterator[None]:
    try:
        with cleaning_up_on_kill():
            yield
    except OSError as error:
        reason = error.strerror or "the disk may be full"
        raise InputError(f"Cannot write {path!r}: {reason}. {state}.") from None
