"""A LazyFrame from a file as people save it, or from Arrow or pandas data."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl

from polars_fair.counting.columns import as_list
from polars_fair.errors import InputError
from polars_fair.files.columnar import scan_object
from polars_fair.files.extract import Uses, open_extract
from polars_fair.files.options import ReadOptions


def scan(
    source: Any,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    row_names: bool | None = None,
    sheet: str | None = None,
    text: str | Sequence[str] | None = None,
    infer_all: bool = False,
) -> pl.LazyFrame:
    """Open patient rows as a LazyFrame, working out how the file was saved.

    Cells of a text file or a sheet are trimmed, and an empty one is null. A column of numbers or of
    yes and no also has `NA`, `NULL`, `N/A` and `.` as null; in any other they stay labels. A code
    such as `007` keeps its column as text. A ragged row is an error, never a row of nulls: to be
    sure of that, this call reads through a CSV file once.

    Args:
        source: A path, folder or glob, or a list of those: Parquet, Arrow IPC, CSV, TSV or NDJSON
            (these three also gzipped) or xlsx. Or a pyarrow Table, Dataset or RecordBatchReader,
            or a pandas frame. Folders named like `site=A` add a column.
        separator: The character between cells. By default it is found.
        decimal: The decimal mark, "." or ",", for numbers such as `1,234`.
        encoding: Needed unless the file is UTF-8, UTF-16 or Windows-1252.
        header_line: The header's line, counted from 1. By default it is found.
        row_names: For a header one field short: whether each row starts with a name, as in R.
        sheet: The sheet of a workbook that has several.
        text: Columns to keep as text, whatever they look like.
        infer_all: Choose types from every row, even in files of more than 64 MB. Otherwise their
            first rows decide, and a later value of another type is an error.

    Examples:
        >>> path = getfixture("tmp_path") / "extract.csv"
        >>> _ = path.write_text("Ward list\\nward;risk\\n007;0,25\\n012 ;NA\\n")
        >>> polars_fair.scan(path).collect()
        shape: (2, 2)
        ┌──────┬──────┐
        │ ward ┆ risk │
        │ ---  ┆ ---  │
        │ str  ┆ f64  │
        ╞══════╪══════╡
        │ 007  ┆ 0.25 │
        │ 012  ┆ null │
        └──────┴──────┘
    """
    options = ReadOptions(separator, decimal, encoding, header_line, row_names, sheet, infer_all)
    if isinstance(source, str | os.PathLike | list | tuple):
        return open_extract(source, options, Uses(text=as_list(text)))
    if (plan := scan_object(source)) is None:
        raise InputError(
            f"scan cannot read {type(source).__name__}. Pass a path, a pyarrow Table, Dataset or "
            "RecordBatchReader, or a pandas frame."
        )
    if options != ReadOptions() or text is not None:
        raise InputError("The options of scan apply to files. Leave them out for data in memory.")
    return plan
