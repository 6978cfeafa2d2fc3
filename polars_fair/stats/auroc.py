"""An interval for AUROC that holds with few events.

DeLong's variance is too small just when the estimate is too high. So, like Wilson's, each limit is
the value t that lies z of its own standard errors from the estimate. The variance at t is Hanley
and McNeil's as Newcombe balanced it, raised in proportion wherever DeLong's is larger. Each class
counts one less, since its spread is estimated from its own members.
"""

import polars as pl

from polars_fair.stats.normal import Tail
from polars_fair.stats.proportions import wilson

# The size changes so slowly with t that each step gains about a digit.
_STEPS = 8


def with_auroc_limits(
    plan: pl.LazyFrame, positives: pl.Expr, negatives: pl.Expr, side: Tail
) -> pl.LazyFrame:
    """From `auroc` and DeLong's `variance`, add `auroc_low` and `auroc_high`."""
    area = pl.col("auroc")

    def size(t: pl.Expr) -> pl.Expr:
        others = (positives + negatives) / 2 - 1
        shape = (1 - t) / (2 - t) + t / (1 + t)
        return (positives - 1.0) * (negatives - 1.0) / (1 + others * shape)

    ratio = pl.col("variance") * size(area) / (area * (1 - area)).clip(1e-300)
    plan = plan.with_columns(raised=ratio.clip(1), auroc_low=area, auroc_high=area)
    limits = [
        wilson(area, size(pl.col(name)) / pl.col("raised"), side)[index].alias(name)
        for index, name in enumerate(("auroc_low", "auroc_high"))
    ]
    for _ in range(_STEPS):
        plan = plan.with_columns(limits)
    return plan
