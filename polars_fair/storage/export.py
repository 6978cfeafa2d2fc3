"""Write a result as CSV, JSON or Parquet.

In CSV and JSON, text from the data is escaped so that it cannot act as a spreadsheet formula or a
terminal command. The original text can be read back.
"""

import io
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError
from polars_fair.formats.labels import is_text
from polars_fair.formats.text import CONTROL, printable
from polars_fair.storage.output import replacing

SUFFIXES = (".csv", ".json", ".parquet")

_FORMULA = re.compile(r"(?![+-]\d+(?:\.\d+)?\Z)'*\s*[=+\-@]|'.*\\", re.DOTALL)
_ESCAPE = re.compile(r"\\(\\|x[0-9a-f]{2}|u[0-9a-f]{4})")


def escape_cell(text: str) -> str:
    """Text as a CSV cell that is not a formula and has no control characters.

    A cell that had to be changed starts with `'`.
    """
    if _FORMULA.match(text) or CONTROL.search(text):
        return "'" + printable(text.replace("\\", "\\\\"))
    return text


def unescape_cell(cell: str) -> str:
    """The inverse of `escape_cell`."""
    text = _ESCAPE.sub(lambda m: "\\" if m[1] == "\\" else chr(int(m[1][1:], 16)), cell[1:])
    return text if escape_cell(text) == cell else cell


def with_text(table: pl.DataFrame, change: Callable[[str], str]) -> pl.DataFrame:
    """Apply `change` to the column names and to each distinct text of a small table."""

    def changed(column: pl.Series) -> pl.Series:
        name = column.name
        if is_text(column.dtype):
            # Series methods would read a column name such as ^x$ as a regular expression.
            column = column.alias("text").cast(pl.String)
            texts = column.drop_nulls().unique().to_list()
            if changes := {old: new for old in texts if (new := change(old)) != old}:
                column = column.replace(changes)
        return column.alias(change(name))

    return pl.DataFrame([changed(column) for column in table])


def as_csv(table: pl.DataFrame) -> str:
    """The table as CSV. Text is quoted and null is not, so a null differs from an empty label."""
    return with_text(_durations_as_text(table), escape_cell).write_csv(quote_style="non_numeric")


def as_json(table: pl.DataFrame) -> str:
    """An array with an object for each row."""
    text = _durations_as_text(table).write_json()
    return CONTROL.sub(lambda found: json.dumps(found[0])[1:-1], text) + "\n"


def _durations_as_text(table: pl.DataFrame) -> pl.DataFrame:
    """Turn durations into ISO 8601 text, since CSV has no form for them."""
    return table.with_columns(pl.selectors.duration().dt.to_string("iso"))


def suffix_of(path: str | os.PathLike[str]) -> str:
    """The format that a file name asks for."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"Cannot write {os.fspath(path)!r}. End it in .csv, .json or .parquet.")
    return suffix


def write_table(
    table: pl.DataFrame, path: str | os.PathLike[str], metadata: dict[str, str] | None = None
) -> None:
    """Write whole or not at all, in the extension's format. Only Parquet holds `metadata`."""
    suffix = suffix_of(path)
    with replacing(path) as partial:
        if suffix == ".parquet":
            # Polars would report a full disk as an error of its own.
            table.write_parquet(memory := io.BytesIO(), metadata=metadata)
            partial.write_bytes(memory.getvalue())
        else:
            partial.write_bytes((as_csv if suffix == ".csv" else as_json)(table).encode())
