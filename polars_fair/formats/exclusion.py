"""When so much of a group is excluded that its counts cannot be trusted."""

import polars as pl

from polars_fair.formats.comparison import ROUNDING

# By default, a pair cannot pass if more than USUAL_SHARE of a group was excluded. That applies only
# from FEWEST_ROWS excluded rows, since in a tiny group a few are often missing by chance.
USUAL_SHARE, FEWEST_ROWS = 0.1, 10


def is_too_many(left_out: pl.Expr, counted: pl.Expr, max_excluded: float | None) -> pl.Expr:
    """Whether a group lost more rows than `max_excluded`, or its default, allows."""
    share = (left_out / (left_out + counted)).fill_nan(0)
    if max_excluded is None:
        return (share > USUAL_SHARE + ROUNDING) & (left_out >= FEWEST_ROWS)
    return share > float(max_excluded) + ROUNDING
