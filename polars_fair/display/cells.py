"""The text of a styled table's cells and headings."""

import math
import re

import polars as pl

from polars_fair.formats.numbers import interval, with_interval
from polars_fair.formats.text import printable


def is_key(name: str, table: pl.DataFrame) -> bool:
    """Whether a column is a stratum, model or threshold. These come before `attribute`."""
    columns = table.columns
    return "attribute" in columns and columns.index(name) < columns.index("attribute")


def has_results(table: pl.DataFrame, *names: str) -> bool:
    """Whether a table has all these columns, and none is a stratum of the same name."""
    return all(name in table.columns and not is_key(name, table) for name in names)


def number(decimals: int, value: float) -> str:
    """A number in fixed decimals. The upper limit of a ratio can be infinite."""
    return "infinity" if value == math.inf else f"{value:z,.{decimals}f}"


def between(decimals: int, low: float | None, high: float | None) -> str:
    """`0.25 to 0.31`, or nothing unless both are known."""
    return interval(low, high, lambda limit: number(decimals, limit))


def estimate(
    decimals: int, value: float | None, low: float | None = None, high: float | None = None
) -> str:
    """`0.28 (0.25 to 0.31)`, or `undefined`."""
    if value is None or math.isnan(value):
        return "undefined"
    return with_interval(number(decimals, value), between(decimals, low, high))


def as_text(text: str) -> str:
    """Printable text, with an invisible character added wherever it would be read as markup.

    Great Tables takes `{{` for markup, and LaTeX swallows a `[` or `*` that starts a row.
    """
    return re.sub(r"^\s*(?=[\[*])|(?<=\{)(?=\{)", "\N{ZERO WIDTH NON-JOINER}", printable(text))
