"""What `audit`, `counts`, `check` and `report` do. Each returns its exit code."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from polars_fair.cli import views
from polars_fair.cli.arguments import COMPARING, COUNTING, READING, flag, picked
from polars_fair.cli.grid import wrapped
from polars_fair.cli.process import cleaning_up_on_kill, progress, show, tell, width
from polars_fair.cli.rows import count_rows, spooled
from polars_fair.definitions import COUNT_COLUMNS
from polars_fair.errors import FairnessError, InputError
from polars_fair.files.counts import merged, read_counts
from polars_fair.files.export import as_csv, as_json, suffix_of, write_table
from polars_fair.files.output import check_target
from polars_fair.files.paths import expand
from polars_fair.tables.check import check, enforce
from polars_fair.tables.compare import compare
from polars_fair.tables.pool import check_min_count, pool_small

Arguments: TypeAlias = Mapping[str, Any]

SUCCESS, FAILED, BAD_INPUT, UNDECIDED = 0, 1, 2, 3

_NO_COUNTS = pl.LazyFrame(schema=dict.fromkeys(("attribute", "group", *COUNT_COLUMNS), pl.Null))


def run_counts(arguments: Arguments) -> int:
    """Print or store the counts table."""
    counts = _counts(arguments)
    _deliver(arguments, counts, counts, lambda: views.counts_view(counts, width()))
    return SUCCESS


def run_audit(arguments: Arguments) -> int:
    """Print or store the comparison."""
    counts = _counts(arguments)
    comparison = compare(counts, **picked(arguments, COMPARING))
    _deliver(arguments, comparison, counts, lambda: views.audit_view(comparison, counts, width()))
    return SUCCESS


def run_check(arguments: Arguments) -> int:
    """Print or store the verdicts, and exit as `enforce` decides."""
    counts = _counts(arguments)
    comparison = compare(counts, **picked(arguments, COMPARING))
    try:
        checked = enforce(comparison, **picked(arguments, ("tolerance", "allow")))
        code, outcome, reasons = SUCCESS, "PASSED", []
    except FairnessError as error:
        checked = error.table
        failed = (checked["verdict"] == "fail").any()
        code, outcome = (FAILED, "FAILED") if failed else (UNDECIDED, "NOT DECIDED")
        reasons = [line for line in str(error).split("\n") if line.startswith("Nothing")]
    summary = " ".join([f"{outcome}: {views.verdicts_line(checked)}.", *reasons])

    def view() -> list[str]:
        return [*views.check_view(checked, counts, width()), "", *wrapped(summary, width())]

    if not _deliver(arguments, checked, counts, view):
        tell(summary)
    return code


def run_report(arguments: Arguments) -> int:
    """Write the HTML report."""
    if Path(arguments["output"]).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is HTML. End --output in .html, not {arguments['output']!r}.")
    options = picked(arguments, (*COMPARING, "tolerance", "min_count", "title", "outcome"))
    with _input(arguments) as (rows, counts):
        if rows is not None:
            options |= picked(arguments, COUNTING)
        save_report(counts if rows is None else rows, arguments["output"], options)
    return SUCCESS


def save_report(frame: pl.DataFrame | pl.LazyFrame, path: str, options: Arguments) -> None:
    """Write a report, and say where it is."""
    from polars_fair.report.write import write_report

    with progress("Writing the report"), _writing(path):
        write_report(frame, path=path, **options)
    tell(f"Wrote {path}")


def _counts(arguments: Arguments) -> pl.DataFrame:
    if "output" in arguments:
        suffix_of(arguments["output"])
    with _input(arguments) as (_, counts):
        if "min_count" not in arguments:
            return counts
        return pool_small(counts, min_count=arguments["min_count"])


@contextmanager
def _input(arguments: Arguments) -> Iterator[tuple[pl.LazyFrame | None, pl.DataFrame]]:
    """The patient rows, if they are the input, and the counts."""
    files, stored = arguments.get("files", []), arguments.get("counts", [])
    _check_usage(arguments)
    given = [*files, *(chain(*stored.values()) if isinstance(stored, dict) else stored)]
    if "-" in given and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("The file - is stdin, but nothing is piped in. Name a file.")
    if "output" in arguments:
        _refuse_overwriting(arguments["output"], given)
    with spooled(given) as paths:
        with progress("Counting"):
            if files:
                rows, counts = count_rows(paths, arguments)
            elif isinstance(stored, dict):
                copies = dict(zip(given, paths, strict=True))
                own = {name: [copies[path] for path in stored[name]] for name in stored}
                rows, counts = None, read_counts(own)
            else:
                rows, counts = None, read_counts(paths)
        yield rows, merged(counts, arguments.get("by"))


def _check_usage(arguments: Arguments) -> None:
    """Refuse what can be refused before any file is read."""
    if bool(arguments.get("files")) == ("counts" in arguments):
        raise InputError(
            "Name either files of patient rows, right after the command, or --counts files."
        )
    for_rows = [name for name in picked(arguments, (*COUNTING, *READING)) if name != "by"]
    if "counts" in arguments and for_rows:
        raise InputError(
            f"{', '.join(map(flag, for_rows))} cannot apply to --counts, which are already counted."
        )
    comparison = compare(_NO_COUNTS, **picked(arguments, COMPARING))
    if "tolerance" in arguments:
        check(comparison, tolerance=arguments["tolerance"])
    if "min_count" in arguments:
        check_min_count(arguments["min_count"])


def _refuse_overwriting(output: str, given: list[str]) -> None:
    target = check_target(output)
    names = [name for name in given if name != "-"]
    inputs = [path.stat() for path in expand(names) if path.exists()] if names else []
    if "-" in given:
        inputs.append(os.fstat(sys.stdin.fileno()))
    if target.exists() and any(os.path.samestat(target.stat(), status) for status in inputs):
        raise InputError(f"--output {output!r} is one of the inputs. Name another file.")


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        with cleaning_up_on_kill():
            yield
    except OSError as error:
        reason = error.strerror or "the disk may be full"
        raise InputError(f"Cannot write {path!r}: {reason}. Nothing was changed.") from None


def _deliver(
    arguments: Arguments, table: pl.DataFrame, counts: pl.DataFrame, view: Callable[[], list[str]]
) -> bool:
    """Write and print a result as the flags ask. Returns whether people were shown the view."""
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
