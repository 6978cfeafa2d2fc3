"""Write and print a result as the options ask."""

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
    inputs: ReportInputs, options: ReportOptions, path: str, settings: Sequence[str] = ()
) -> None:
    """Write a report, and say where it is."""
    with progress("Writing the report"), writing(path):
        save(inputs, options, path, settings)
    tell(f"Wrote {path}")


def deliver(
    arguments: Arguments, table: pl.DataFrame, counts: pl.DataFrame, view: Callable[[], list[str]]
) -> bool:
    """Write a result to `--output`, and print it in the format asked for.

    Args:
        arguments: The command's arguments.
        table: The result.
        counts: The counts behind the result, for the line that says how many rows were counted.
        view: Lays the result out for a terminal.

    Returns:
        Whether the terminal view was printed.
    """
    line = totals_line(counts, arguments.get("min_count", 1))
    if "partition_by" in arguments:
        with writing(arguments["output"], "Each file is whole, old or new"):
            messages = stores.write(table, arguments)
        for text in messages:
            tell(text)
    elif "output" in arguments:
        with writing(arguments["output"]):
            write_table(table, arguments["output"])
    output_format = arguments.get("format", None if "output" in arguments else "table")
    print_table(output_format, table, lambda: [*wrapped(line, width()), *view()])
    if output_format != "table" and totals(counts)[1]:
        tell(line)
    return bool(output_format == "table")


def print_table(
    output_format: str | None, table: pl.DataFrame, view: Callable[[], list[str]]
) -> None:
    """Print a result as `--format` says, or nothing for None."""
    if output_format == "table":
        show("\n".join(view()) + "\n")
    elif output_format:
        show((as_csv if output_format == "csv" else as_json)(table), "utf-8")


@contextmanager
def writing(path: str, state: str = "Nothing was changed") -> Iterator[None]:
    """Explain a failure to write, and say what state the output is left in."""
    try:
        with cleaning_up_on_kill():
            yield
    except OSError as error:
        reason = error.strerror or "the disk may be full"
        raise InputError(f"Cannot write {path!r}: {reason}. {state}.") from None
