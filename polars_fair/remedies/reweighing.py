"""Training weights under which the outcome is independent of the group."""

from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from polars_fair.errors import bad_argument
from polars_fair.formats.spellings import likeness
from polars_fair.lazy.guards import or_refuse
from polars_fair.options.values import IntoColumn, as_list
from polars_fair.request.columns import expression
from polars_fair.request.outcomes import SPELLINGS

_CLASSES = {text: str(int(truth)) for text, truth in SPELLINGS.items()}


def balancing_weights(
    y_true: IntoColumn, sensitive: IntoColumn | Sequence[IntoColumn], *, exact_labels: bool
) -> pl.Expr:
    """The expression of `reweighing`."""
    parts = [part for item in as_list(sensitive) for part in as_list(item)]
    if not parts:
        raise bad_argument("sensitive", "needs at least one column.")
    groups = [_without_nan(expression(part, "sensitive")) for part in parts]
    outcome = _without_nan(expression(y_true, "y_true")).cast(pl.String).replace(_CLASSES)
    known = outcome.is_not_null()
    rows = known.cast(pl.Float64).sum()
    if not exact_labels:
        groups = [key for group in groups for key in _spellings_alike(group)]
    keys = [key.alias(f"key{index}") for index, key in enumerate([outcome, *groups])]
    weight = rows.over(keys[1:]) * rows.over(keys[0]) / (rows * rows.over(keys))
    fault = "has more than two values. Make placeholders null, and a probability yes or no."
    too_many_values = known & (outcome.drop_nulls().n_unique() > 2)
    weight = or_refuse(weight, too_many_values, bad_argument("y_true", fault))
    return pl.when(known).then(weight).alias("weight")


def _without_nan(value: pl.Expr) -> pl.Expr:
    nan = pl.dtype_of(value).matches(cs.float()) & (value.cast(pl.String) == "NaN")
    return pl.when(~nan).then(value)


def _spellings_alike(group: pl.Expr) -> list[pl.Expr]:
    """Two keys that are equal within a group: one for text, and one for any other type."""
    is_text = pl.dtype_of(group).matches(cs.string(include_categorical=True) | cs.enum())
    text = pl.when(is_text).then(group).cast(pl.String)
    return [likeness(text), pl.when(~is_text).then(group)]
