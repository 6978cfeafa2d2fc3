"""One sheet of a workbook, as a plan whose columns are text."""

import io
import re
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import polars as pl

from polars_fair.errors import InputError, fixed_by, missing_extra, quoted, unknown_name
from polars_fair.extracts.header import FOOTER, SAMPLE_ROWS, Row, folded, is_filler, layout_of_rows
from polars_fair.extracts.irregular import Ledger
from polars_fair.extracts.paths import corrupt, named, reading
from polars_fair.extracts.values import trimmed
from polars_fair.options import ReadOptions

_MOST_BYTES, _MOST_CELLS = 4 * 10**9, 200_000_000


def read_sheet(path: Path, options: ReadOptions) -> pl.LazyFrame:
    """The one sheet that holds the table, which is read into memory."""
    try:
        import fastexcel
        import python_calamine as calamine
    except ImportError:
        raise missing_extra(f"Reading {named(path)}", "excel") from None
    try:
        with reading(path, RuntimeError):
            _check_size(path)
            book = fastexcel.read_excel(content := path.read_bytes())
            cells = _cells(book, name := _sheet_name(path, book, options))
            # Only this reader knows the merged cells, and only the other one gives columns.
            sheet = calamine.load_workbook(io.BytesIO(content)).get_sheet_by_name(name)
    except (fastexcel.FastExcelError, calamine.CalamineError):
        raise corrupt(path, "is not an Excel workbook, or is corrupt or encrypted") from None
    layout = layout_of_rows(path, _rows(cells, options), options)
    body = _unmerged(cells, sheet, layout.skip).with_row_index("line", 1).slice(layout.skip)
    first, others = pl.nth(1), pl.exclude("line", cells.columns[0])
    header = pl.all_horizontal(True, others.is_null() | others.is_in(layout.names))
    odd = body.filter(
        header & (first.is_null() | first.is_in(layout.names) | first.str.contains(FOOTER.pattern))
    )
    ledger = Ledger(path, layout, options)
    dropped: list[int] = []
    for line, *row in odd.fill_null("").rows():
        ledger.line, ledger.kept = line, line - 1 - layout.skip - len(dropped)
        # A blank row of a sheet has no separators to tell of.
        dropped += [line] * (not any(row) or ledger.leaves_out(row))
    kept = body.lazy().filter(~pl.col("line").is_in(dropped))
    return kept.select(pl.nth(index + 1).alias(name) for name, index in layout.columns.items())


def _check_size(path: Path) -> None:
    """The reader holds every cell up to the furthest, however few have values."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        large = sum(item.file_size for item in archive.filelist) > _MOST_BYTES
        for name in (n for n in archive.namelist() if "worksheets/" in n and not large):
            with archive.open(name) as sheet:
                claimed = _area(
                    re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)', sheet.read(2**12))
                )
            if claimed > _MOST_CELLS:
                cells = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(name))
                large |= _area(cells) > _MOST_CELLS
    if large:
        raise InputError(
            f"{named(path)} is over {_MOST_BYTES // 10**9} GB unpacked, or has a sheet that spans "
            f"more than {_MOST_CELLS:,} cells. Remove any stray cell, or save the table as CSV."
        )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    letters = max((column for column, _ in cells), key=lambda own: (len(own), own), default=b"")
    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return width * max((int(row) for _, row in cells), default=0)


def _unmerged(cells: pl.DataFrame, sheet: Any, skip: int) -> pl.DataFrame:
    """Give the value of cells that are merged down a column to each of their rows."""
    spans = pl.DataFrame(
        [(left, top, bottom) for (top, left), (bottom, _) in sheet.merged_cell_ranges or ()],
        dict.fromkeys(("column", "top", "bottom"), pl.Int64),
        orient="row",
    ).filter(pl.col("top") >= skip, pl.col("top") < cells.height)
    for (column,), own in spans.group_by("column"):
        if 0 <= (index := column - sheet.start[1]) < cells.width:
            end = (pl.col("bottom") + 1).clip(upper_bound=cells.height)
            rows = own.select("top", row=pl.int_ranges("top", end)).explode("row")
            values = cells.to_series(index)
            cells = cells.with_columns(values.clone().scatter(rows["row"], values[rows["top"]]))
    return cells


def _sheet_name(path: Path, book: Any, options: ReadOptions) -> str:
    names: list[str] = book.sheet_names
    if options.sheet is not None:
        if options.sheet not in names:
            raise unknown_name("sheet", options.sheet, names, "sheet")
        return options.sheet
    if len(names) > 1:
        tops = {n: _rows(_loaded(book, n, "string", n_rows=SAMPLE_ROWS), options) for n in names}
        filled = [name for name in names if tops[name]] or names[:1]
        wanted = {*map(folded, options.wanted)}
        # A sheet that explains the columns has their names too, but not in one row.
        headed = (n for n in filled if any(wanted <= {*map(folded, r.cells)} for r in tops[n]))
        names = [*headed] or filled
    if len(names) != 1:
        raise fixed_by("sheet", f"{named(path)} has the sheets {quoted(names)}. Choose one with")
    return names[0]


def _loaded(book: Any, name: str, dtype: str, **limits: int) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, **limits)
    return pl.DataFrame(sheet.to_polars())


def _cells(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text. The reader's text has nine decimals, which can cross a threshold."""

    def exact(text: pl.Series, number: pl.Series) -> pl.Expr:
        rounded = pl.lit(text.cast(pl.Float64, strict=False) != number)
        value = pl.when(rounded).then(number.cast(pl.String)).otherwise(text)
        # A workbook has no dates, only times. A column of midnights is dates.
        timed = text.filter(text.str.contains(r"^\d{4}-\d\d-\d\d \d\d:"))
        dates = timed.len() and timed.str.ends_with(" 00:00:00").all()
        return trimmed(value.str.strip_suffix(" 00:00:00") if dates else value)

    pairs = zip(_loaded(book, name, "string"), _loaded(book, name, "float"), strict=True)
    return pl.select(exact(text, number).alias(text.name) for text, number in pairs)


def _rows(cells: pl.DataFrame, options: ReadOptions) -> list[Row]:
    first = options.header_line or 1
    top = cells.slice(first - 1, SAMPLE_ROWS).fill_null("").rows()
    return [Row([*row], at, at) for at, row in enumerate(top, first) if not is_filler(row)]
