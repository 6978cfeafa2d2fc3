"""A result as CSV, JSON or Parquet, in which users' text cannot act and can be read back."""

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


def defused(text: str) -> str:
    """A CSV cell that is neither a formula nor an escape. A leading `'` marks a changed one."""
    if _FORMULA.match(text) or CONTROL.search(text):
        return "'" + printable(text.replace("\\", "\\\\"))
    return text


def restored(cell: str) -> str:
    """The inverse of `defused`."""
    text = _ESCAPE.sub(lambda m: "\\" if m[1] == "\\" else chr(int(m[1][1:], 16)), cell[1:])
    return text if defused(text) == cell else cell


def with_text(table: pl.DataFrame, change: Callable[[str], str]) -> pl.DataFrame:
    """Apply `change` to the column names and to each distinct text of a small table."""

    def changed(column: pl.Series) -> pl.Series:
        name = column.name
        if is_text(column.dtype):
            # Series methods take a name such as ^x$ for a pattern.
            column = column.alias("text").cast(pl.String)
            texts = column.drop_nulls().unique().to_list()
            if changes := {old: new for old in texts if (new := change(old)) != old}:
                column = column.replace(changes)
        return column.alias(change(name))

    return pl.DataFrame([changed(column) for column in table])


def as_csv(table: pl.DataFrame) -> str:
    """Text is quoted and null is not, which tells the missing group from an empty label."""
    return with_text(_plain(table), defused).write_csv(quote_style="non_numeric")


def as_json(table: pl.DataFrame) -> str:
    """An array with an object for each row."""
    text = _plain(table).write_json()
    return CONTROL.sub(lambda found: json.dumps(found[0])[1:-1], text) + "\n"


def _plain(table: pl.DataFrame) -> pl.DataFrame:
    """CSV has no form for a duration."""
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
