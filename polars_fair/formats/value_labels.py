"""The code and the label of a value from a SAS, Stata or SPSS file.

A column shows one of the two. Beside it, `scan` puts a column with both, as in `998 = Refused`.
"""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

_BETWEEN = " = "


class CodeAndLabel(NamedTuple):
    """Each value's code and label, as text. Both are null where a value has no label."""

    code: pl.Expr
    label: pl.Expr


def value_label_column(name: str) -> str:
    """The name of the extra column that holds a column's codes and labels together."""
    return f"{name} (value label)"


def value_label_text(code: pl.Expr, labels: Mapping[str, str]) -> pl.Expr:
    """The values of that extra column, given the codes and the label of each code as text."""
    texts = {code_text: f"{code_text}{_BETWEEN}{label}" for code_text, label in labels.items()}
    return code.cast(pl.String).replace_strict(texts, default=None, return_dtype=pl.String)


def is_labelled(name: str) -> pl.Expr:
    """Where the column called `name` had a value with a label when it was read."""
    return _both(name).is_not_null()


def _both(name: str) -> pl.Expr:
    column = pl.selectors.by_name(value_label_column(name), require_all=False).as_expr()
    return pl.coalesce(column, pl.lit(None, pl.String))


def code_and_label(value: pl.Expr, name: str) -> CodeAndLabel:
    """The code and the label of each value in the named column.

    Both are null for a value that has been changed since it was read.
    """
    both = _both(name)
    code, label = (both.str.splitn(_BETWEEN, 2).struct[index] for index in (0, 1))
    text = pl.when(both.is_not_null()).then(value).cast(pl.String)
    same = (text == label) | (text == code) | (text.str.strip_suffix(".0") == code)
    return CodeAndLabel(pl.when(same).then(code), pl.when(same).then(label))
