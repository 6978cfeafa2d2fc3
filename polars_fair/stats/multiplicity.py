"""Correct p-values for the number of tests in a table."""

from collections.abc import Callable, Sequence

import polars as pl

from polars_fair.errors import arg, fixed_by, unknown_name

# Each takes the p-values in ascending order, their ranks from 1, and their number.
_METHODS: dict[str, Callable[[pl.Expr, pl.Expr, pl.Expr], pl.Expr]] = {
    "holm": lambda p, rank, tests: (p * (tests - rank + 1)).cum_max(),
    "bh": lambda p, rank, tests: (p * tests / rank).cum_min(reverse=True),
}


def check_adjust(adjust: str | None, alpha: float | None) -> None:
    """Check the `adjust` argument."""
    if adjust is not None and (not isinstance(adjust, str) or adjust not in _METHODS):
        raise unknown_name("adjust= method", adjust, _METHODS, "adjust")
    if adjust is not None and alpha is None:
        raise fixed_by("confidence", f"{arg('adjust')} corrects p-values, which need")


def adjusted(plan: pl.LazyFrame, columns: Sequence[str], adjust: str | None) -> pl.LazyFrame:
    """Replace the p-values in `columns`, as one family. A null is not a test."""
    if adjust is None:
        return plan
    every = pl.concat([pl.col(name) for name in columns])
    ascending = every.drop_nulls().sort()
    rank = pl.int_range(1, every.count() + 1, dtype=pl.Int64)
    corrected = _METHODS[adjust](ascending, rank, every.count()).clip(upper_bound=1)
    # Tied p-values get one corrected value, so any of their positions will do.
    return plan.with_columns(
        corrected.gather(
            pl.when(pl.col(name).is_not_null()).then(ascending.search_sorted(pl.col(name), "left"))
        ).alias(name)
        for name in columns
    )
