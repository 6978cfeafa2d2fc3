"""A counts or score table from CSV or JSON, also after another program has saved it again."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError
from polars_fair.extracts.cells import Dialect
from polars_fair.extracts.decoding import blocks
from polars_fair.extracts.delimited import read_exactly
from polars_fair.extracts.header import layout_of_text
from polars_fair.extracts.paths import corrupt, named
from polars_fair.extracts.values import trimmed, with_typed_strata
from polars_fair.formats.counts import COUNT_COLUMNS, COUNTS
from polars_fair.formats.kinds import GROUP_KEYS, TEXT_KEYS
from polars_fair.formats.stored import Collected, StoredTable, kind_with, recognise
from polars_fair.options import ReadOptions
from polars_fair.storage.export import unescape_cell, with_text


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name the file in any fault that is found in its table."""
    try:
        yield
    except InputError as error:
        raise error.after(f"In {named(path)}: ") from None
    except pl.exceptions.PolarsError:
        raise corrupt(path, "has a count that is out of range") from None


def from_text(path: Path) -> Collected:
    """The table, with its numbers as numbers and its labels exact."""
    text = blocks(path, None, limited=False)
    start = next(text, b"")
    if re.match(rb"\s*\[\s*[{\]\d]", start):
        frame = _from_json(path, b"".join([start, *text]))
        with blaming(path):
            return recognise(frame)
    # Check the start before reading the rest: patient rows given by mistake may not fit in memory.
    if not re.search(rb"(?im)attribute.*group|group.*attribute", start[:100_000]):
        raise InputError(
            f"{named(path)} is not a counts table in CSV, JSON or Parquet. "
            f"Make one from patient rows with {COUNTS.made_by}."
        )
    cells = _cells(path, b"".join([start, *text]))
    with blaming(path):
        stored = _recognised_in_any_case(cells)
    integer_columns = [
        name
        for totals in stored.totals
        if totals.dtype == pl.Int64
        for name in stored.kind.stored_names(totals.columns).values()
    ]
    integer_columns += stored.kind.bucket_keys
    integer_columns += [stored.kind.bucket_prefix + name for name in integer_columns]
    numbers = (
        _number(path, column, whole=column.name in integer_columns)
        for column in stored.frame
        if column.name not in (*TEXT_KEYS, *stored.strata)
    )
    table = with_typed_strata(stored.frame.with_columns(numbers), stored.strata)
    if "threshold" in table and table["threshold"].fill_nan(None).has_nulls():
        raise corrupt(path, "has a row with no threshold")
    return replace(stored, frame=table)


def _cells(path: Path, text: bytes) -> pl.DataFrame:
    """Read every cell as text.

    Labels are kept exactly, unless another program has clearly padded or quoted every cell.
    """
    layout = layout_of_text(path, text, ReadOptions(wanted=("attribute", "group")), limited=False)
    *_, header, below = text.split(b"\n", layout.skip)
    separator, first_row = re.escape(layout.separator.encode()), below.lstrip().partition(b"\n")[0]
    padded = re.search(rb" %b|%b " % (separator, separator), header)
    all_quoted = re.fullmatch(rb'(?:"(?:[^"]|"")*" *%b? *)+\r*' % separator, first_row)
    # Writers that quote the header quote all text. R then writes a null as a bare NA.
    nulls = ("", "NA") if header.startswith(b'"') and not all_quoted else ("",)
    table = read_exactly(path, text, layout, Dialect(layout.separator, nulls=nulls, exact=True))

    def tidied(column: pl.Series) -> pl.Series:
        cell = pl.lit(column.alias("cell"))
        if padded:
            cell = trimmed(cell)
        elif all_quoted:
            cell = cell.replace("", None)
        return pl.select(cell).to_series().alias(column.name)

    table = pl.DataFrame([*map(tidied, table)])
    # Only our command escapes labels with `escape_cell`, and it always quotes the header.
    return with_text(table, unescape_cell) if header.startswith(b'"') else table


def _recognised_in_any_case(table: pl.DataFrame) -> Collected:
    """Recognise a table even if another program has changed the case of its header."""
    if {*GROUP_KEYS} <= {*table.columns}:
        return recognise(table)
    kind = kind_with([name.lower() for name in table.columns])
    known = {name: name.lower() for name in table.columns if name.lower() in kind.columns}
    return StoredTable(table.rename(known), kind)


def _number(path: Path, text: pl.Series, *, whole: bool) -> pl.Series:
    # We write no thousands separators, so only a fraction can have a comma.
    digits = text.str.strip_chars()
    digits = digits.str.replace(r"[.,]0{1,2}$", "") if whole else digits.str.replace(",", ".")
    number = digits.cast(pl.Int64 if whole else pl.Float64, strict=False)
    if number.null_count() > text.null_count():
        raise corrupt(path, f"has a value in column {text.name!r} that counts never hold")
    return number


def _from_json(path: Path, text: bytes) -> pl.DataFrame:
    try:
        rows = json.loads(text)
        names = dict.fromkeys(name for row in rows for name in row)
        columns = [_json_column(name, [row.get(name) for row in rows]) for name in names]
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        raise corrupt(path, "is truncated, or is not a JSON array of rows") from None
    return pl.DataFrame(columns or {name: [] for name in ("attribute", "group", *COUNT_COLUMNS)})


def _json_column(name: str, values: list[object]) -> pl.Series:
    """A column of floats if any value is one, since other writers print the float 1.0 as 1."""
    fractional = any(isinstance(value, float) for value in values)
    return pl.Series(name, values, pl.Float64 if fractional else None)
