"""Write the report of an audit."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError
from polars_fair.formats.stored import recognise
from polars_fair.report.inputs import ReportInputs, from_rows, from_stored, resolve_rows
from polars_fair.report.options import ReportOptions, resolve_report_options
from polars_fair.storage.output import check_target, replacing
from polars_fair.storage.store import refuse_inside_store


def write(
    frame: pl.DataFrame | pl.LazyFrame,
    path: str | os.PathLike[str],
    arguments: Mapping[str, object],
) -> None:
    """Do the work of `write_report`. The arguments are all checked before any row is read."""
    options = resolve_report_options(arguments)
    check_report_path(path)
    if options.counting.y_true is None:
        inputs = from_stored(recognise(frame), options)
    else:
        inputs = from_rows(resolve_rows(frame, options.counting, options), options)
    save(inputs, options, path)


def check_report_path(path: str | os.PathLike[str]) -> None:
    """Refuse a file that is not HTML, or cannot be written."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        fault = f"The report is HTML. End its name in .html, not {os.fspath(path)!r}."
        raise InputError(f"{fault} For a PDF, print it from a browser.", argument="path")
    refuse_inside_store(check_target(path))


def save(
    inputs: ReportInputs,
    options: ReportOptions,
    path: str | os.PathLike[str],
    settings: Sequence[str] = (),
) -> None:
    """Write the page whole or not at all."""
    # Hiding small counts needs NumPy, which importing the package must not load.
    from polars_fair.report.compose import compose

    page = compose(inputs, options, settings)
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
