"""Small expressions that many plans need."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any

import polars as pl


def lookup(
    values: Sequence[Any], index: pl.Expr, dtype: pl.DataType | type[pl.DataType]
) -> pl.Expr:
    """`values[index]` for each row."""
    return pl.lit(pl.Series(values, dtype=dtype)).gather(index)


def sum_where(name: str, condition: pl.Expr) -> pl.Expr:
    """A column's sum over the rows that meet a condition.

    It avoids `filter`, with which Polars would run a separate group-by for each such sum.
    """
    return pl.when(condition).then(name).sum()


def sentence(*pieces: str | pl.Expr) -> pl.Expr:
    """Join text and values. Unlike `pl.format`, it leaves braces in a user's names alone."""
    return pl.concat_str(pl.lit(piece) if isinstance(piece, str) else piece for piece in pieces)


def total(terms: Iterable[pl.Expr]) -> pl.Expr:
    """A sum that, unlike `pl.sum_horizontal`, is null if any term is."""
    return reduce(add, terms)


def note_of(*reasons: pl.Expr) -> pl.Expr:
    """Join the reasons that are not null into one note. With none, the note is null."""
    note = pl.concat_str(reasons, separator="; ", ignore_nulls=True)
    return pl.when(note != "").then(note)


def distinct_values(values: pl.Expr) -> pl.Expr:
    """The distinct values, in order of first appearance.

    The order must be fixed, because Polars may evaluate an expression again each time it is used.
    """
    return values.unique(maintain_order=True)


def column_named(name: str, names: Sequence[str]) -> pl.Expr:
    """The column called exactly `name`. `pl.col` would take `*` or `^x$` for a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.nth(names.index(name)) if is_pattern else pl.col(name)
