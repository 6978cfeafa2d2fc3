"""One sheet of a workbook, as a plan whose columns are text."""

import io
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import polars as pl

from polars_fair.errors import InputError, fixed_by, missing_extra, quoted, unknown_name
from polars_fair.extracts.cells import LINE
from polars_fair.extracts.header import SAMPLE_ROWS, Row, folded, is_filler, layout_of_rows
from polars_fair.extracts.lines import LineError, RowTally, boundaries_in, with_kinds
from polars_fair.extracts.paths import corrupt, named, reading
from polars_fair.extracts.values import trimmed
from polars_fair.options import ReadOptions

_MOST_BYTES, _MOST_CELLS = 4 * 10**9, 200_000_000
# A cell with an error, or with a formula that was never calculated. A formula whose result is empty
# text has t="str", and does not match.
_WITHOUT_VALUE = re.compile(
    rb'<c r="[A-Z]+(\d+)"(?:[^>]* t="e"'
    rb'|(?![^>]* t="str")[^>]*><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>)'
)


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
            # Both readers are needed: only calamine knows the merged cells, and only fastexcel
            # gives whole columns.
            second_reader = calamine.load_workbook(io.BytesIO(content))
            sheet = second_reader.get_sheet_by_name(name, load_merged_cells=True)
    except (fastexcel.FastExcelError, calamine.CalamineError):
        raise corrupt(path, "is not an Excel workbook, or is corrupt or encrypted") from None
    layout = layout_of_rows(path, _rows(cells, options), options)
    cells = _unmerged(cells, sheet, layout.skip)
    cells.columns = [*map(str, range(cells.width))]
    # A blank row of a sheet has no separators, so no footer may count it.
    body = cells.with_columns(line=pl.int_range(1, pl.len() + 1), size=1).slice(layout.skip)
    try:
        rows = with_kinds(body, layout)
        kept = rows.filter(pl.col("kind").is_null())
        RowTally().add(kept.height, *boundaries_in(rows))
        with reading(path, KeyError, SyntaxError):
            unread = {*_lines_without_values(content, name)} - {*kept[LINE]}
        if below := [line for line in unread if line > layout.skip]:
            fault = "has only errors, such as #REF!, or formulas with no stored values"
            raise LineError(min(below), f"{fault}. Mend it, and save the workbook in Excel")
    except LineError as error:
        raise error.in_file(named(path)) from None
    return kept.lazy().select(
        pl.nth(index).alias(column) for column, index in layout.columns.items()
    )


def _lines_without_values(content: bytes, name: str) -> list[int]:
    """The rows of a sheet with a cell that the reader takes for empty, though it is not."""
    if not is_zipfile(io.BytesIO(content)):
        return []
    with ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return []
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{member}"))
            for member in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        sheet = next(
            item for item in book.iterfind("{*}sheets/{*}sheet") if item.get("name") == name
        )
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(item.attrib["Target"] for item in links if item.get("Id") == link)
        text = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    return [*map(int, _WITHOUT_VALUE.findall(text))] if b't="e"' in text or b"<f" in text else []


def _check_size(path: Path) -> None:
    """Refuse a workbook that is too large to read into memory.

    The reader holds every cell up to the furthest one, however few have values.
    """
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
    letters = max((column for column, _ in cells), key=lambda name: (len(name), name), default=b"")
    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return width * max((int(row) for _, row in cells), default=0)


def _unmerged(cells: pl.DataFrame, sheet: Any, lines_above: int) -> pl.DataFrame:
    """Give the value of cells that are merged down a column to each of their rows."""
    spans = pl.DataFrame(
        [(left, top, bottom) for (top, left), (bottom, _) in sheet.merged_cell_ranges or ()],
        dict.fromkeys(("column", "top", "bottom"), pl.Int64),
        orient="row",
    ).filter(pl.col("top") >= lines_above, pl.col("top") < cells.height)
    for (column,), column_spans in spans.group_by("column"):
        if 0 <= (index := column - sheet.start[1]) < cells.width:
            end = (pl.col("bottom") + 1).clip(upper_bound=cells.height)
            rows = column_spans.select("top", row=pl.int_ranges("top", end)).explode("row")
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
        first_rows = {
            n: _rows(_loaded(book, n, "string", n_rows=SAMPLE_ROWS), options) for n in names
        }
        filled = [name for name in names if first_rows[name]] or names[:1]
        wanted = {*map(folded, options.wanted)}
        # A sheet that explains the columns has their names too, but not in one row.
        with_header = (
            n for n in filled if any(wanted <= {*map(folded, r.cells)} for r in first_rows[n])
        )
        names = [*with_header] or filled
    if len(names) != 1:
        raise fixed_by("sheet", f"{named(path)} has the sheets {quoted(names)}. Choose one with")
    return names[0]


def _loaded(book: Any, name: str, dtype: str, **limits: int) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, **limits)
    return pl.DataFrame(sheet.to_polars())


def _cells(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text.

    The reader's text rounds numbers to nine decimals, which can move a score across a threshold. So
    the sheet is also read as numbers, and those replace any text that was rounded.
    """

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
