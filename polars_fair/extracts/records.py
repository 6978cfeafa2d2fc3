"""JSON records and Excel sheets, as plans whose columns are text."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from polars_fair.errors import InputError, fixed_by, missing_extra, quoted, unknown_name
from polars_fair.extracts.decoding import blocks
from polars_fair.extracts.header import (
    MOST_COLUMNS,
    SAMPLE_ROWS,
    Row,
    folded,
    is_filler,
    layout_of_rows,
)
from polars_fair.extracts.paths import corrupt, named, reading
from polars_fair.extracts.streaming import scan_batches
from polars_fair.extracts.values import trimmed
from polars_fair.options import ReadOptions


def scan_json_lines(path: Path, options: ReadOptions, *, every_row: bool) -> pl.LazyFrame:
    """Read every value as text, since Polars would cut a late 0.5 to 0 in a column of integers."""
    keys: dict[str, None] = {}
    for block in _object_blocks(path, options):
        with reading(path):
            keys |= dict.fromkeys(pl.scan_ndjson(block, infer_schema_length=None).collect_schema())
        if len(keys) > MOST_COLUMNS:
            raise InputError(
                f"{named(path)} has more than {MOST_COLUMNS:,} keys. Export only those needed."
            )
        # Writers such as Spark leave out a null, so a key may first appear anywhere.
        if not every_row and {*map(folded, options.wanted)} <= {*map(folded, keys)}:
            break
    if not keys:
        raise InputError(f"{named(path)} is empty. Export it again.")

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for block in _object_blocks(path, options):
            with reading(path):
                rows = pl.read_ndjson(block, schema=dict.fromkeys(names, pl.String))
            yield rows.select(trimmed(pl.all()))

    return scan_batches(batches, dict.fromkeys(keys, pl.String()))


def _object_blocks(path: Path, options: ReadOptions) -> Iterable[bytes]:
    """Blocks with an object on each line. Polars would read any other value as a row of nulls."""
    for block in blocks(path, options.encoding):
        lines = pl.Series([block.decode()]).str.split("\n").explode(empty_as_null=False)
        lines = lines.str.strip_chars()
        lines = lines.filter(lines != "")
        if not (lines.str.starts_with("{") & lines.str.ends_with("}")).all():
            raise corrupt(path, "is truncated, or has a line that is not one JSON object")
        # Python's json module writes these, though JSON has no such values.
        if b"NaN" in block or b"Infinity" in block:
            lines = lines.str.replace_all(r'("\s*:\s*)(NaN|-?Inf)(?:inity)?(\s*[,}])', '$1"$2"$3')
            lines = lines.str.replace_all(r'("\s*:\s*)"NaN"', "${1}null")
        if lines.len():
            yield lines.str.join("\n").item().encode()


def is_json(start: bytes) -> bool:
    """Whether text starts as JSON records do, rather than with a title in brackets."""
    bare = b"".join(start[:200].split())
    return bare.startswith((b'{"', b"{}", b"[{", b"[]"))


def read_sheet(path: Path, options: ReadOptions) -> pl.LazyFrame:
    """The one sheet that holds the table. Excel's limit of a million rows bounds the memory."""
    try:
        import fastexcel
    except ImportError:
        raise missing_extra(f"Reading {named(path)}", "excel") from None
    try:
        with reading(path):
            book = fastexcel.read_excel(path.read_bytes())
            name = _sheet_name(path, book, options)
            cells = _cells(book, name)
    except fastexcel.FastExcelError:
        raise corrupt(path, "is not an Excel workbook, or is corrupt or encrypted") from None
    layout = layout_of_rows(path, _rows(cells, options), options)
    body = cells.slice(layout.skip).filter(pl.any_horizontal(pl.all().is_not_null()))
    return body.lazy().select(pl.nth(index).alias(name) for name, index in layout.columns.items())


def _sheet_name(path: Path, book: Any, options: ReadOptions) -> str:
    names: list[str] = book.sheet_names
    if options.sheet is not None:
        if options.sheet not in names:
            raise unknown_name("sheet", options.sheet, names, "sheet")
        return options.sheet
    if len(names) > 1:
        texts = {name: _texts(book, name) for name in names}
        filled = [name for name in names if texts[name]] or names[:1]
        wanted = {*map(folded, options.wanted)}
        names = [name for name in filled if wanted <= texts[name]] or filled
    if len(names) != 1:
        raise fixed_by("sheet", f"{named(path)} has the sheets {quoted(names)}. Choose one with")
    return names[0]


def _texts(book: Any, name: str) -> set[str]:
    top = _loaded(book, name, "string", n_rows=SAMPLE_ROWS)
    return {folded(cell) for column in top for cell in column.drop_nulls()} - {""}


def _loaded(book: Any, name: str, dtype: str, **limits: int) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, **limits)
    return pl.DataFrame(sheet.to_polars())


def _cells(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text. The reader's text has nine decimals, which can cross a threshold."""

    def exact(text: pl.Series, number: pl.Series) -> pl.Expr:
        rounded = pl.lit(text.cast(pl.Float64, strict=False) != number)
        return trimmed(pl.when(rounded).then(number.cast(pl.String)).otherwise(text))

    pairs = zip(_loaded(book, name, "string"), _loaded(book, name, "float"), strict=True)
    return pl.select(exact(text, number).alias(text.name) for text, number in pairs)


def _rows(cells: pl.DataFrame, options: ReadOptions) -> list[Row]:
    first = options.header_line or 1
    top = cells.slice(first - 1, SAMPLE_ROWS).fill_null("").rows()
    return [Row([*row], at, at) for at, row in enumerate(top, first) if not is_filler(row)]
