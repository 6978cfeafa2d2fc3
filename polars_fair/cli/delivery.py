"""Write and print a result as the flags ask."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from polars_fair.api import write_report
from polars_fair.cli import views
from polars_fair.cli.parser import Arguments
from polars_fair.cli.process import cleaning_up_on_kill, progress, show, tell
from polars_fair.errors import InputError
from polars_fair.storage.export import as_csv, as_json, write_table


def save_report(frame: pl.DataFrame | pl.LazyFrame, path: str, options: Arguments) -> None:
    """Write a report, and say where it is."""
    with progress("Writing the report"), _writing(path):
        write_report(frame, path=path, **options)
    tell(f"Wrote {path}")


def deliver(
    arguments: Arguments, table: pl.DataFrame, counts: pl.DataFrame, view: Callable[[], list[str]]
) -> bool:
    """Returns whether people were shown the view."""
    if "output" in arguments:
        with _writing(arguments["output"]):
            write_table(table, arguments["output"])
    form = arguments.get("format", None if "output" in arguments else "table")
    if form == "table":
        show("\n".join(view()) + "\n")
        return True
    if form:
        show((as_csv if form == "csv" else as_json)(table), "utf-8")
    if views.totals(counts)[1]:
        tell(views.totals_line(counts))
    return False


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        with cleaning_up_on_kill():
            yield
    except OSError as error:
        reason = error.strerror or "the disk may be full"
        raise InputError(f"Cannot write {path!r}: {reason}. Nothing was changed.") from None
