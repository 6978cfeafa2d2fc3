"""Differences and ratios of two groups' rates, and their intervals.

Every interval is a MOVER interval: each rate's margin is taken on the side that matters, and the
margins add like standard errors. For groups 1 and 2, the plan has the `GroupTotals.columns`
with the suffixes `_1` and `_2`.
"""

from collections.abc import Sequence

import polars as pl

from polars_fair.lazy.expressions import total
from polars_fair.metrics import Metric, Rate
from polars_fair.stats.design import RateColumns
from polars_fair.stats.normal import tail
from polars_fair.stats.proportions import margin_below


def difference(rate: Rate) -> pl.Expr:
    """Group 1's rate minus group 2's."""
    return pl.col(f"{rate.name}_1") - pl.col(f"{rate.name}_2")


def gap(metric: Metric) -> pl.Expr:
    """A metric; null if any part is."""
    return total(difference(rate).abs() for rate in metric.parts)


def ratio(rate: Rate) -> pl.Expr:
    """Group 1's rate over group 2's; null if that is 0."""
    under = pl.col(f"{rate.name}_2")
    return pl.when(under > 0).then(pl.col(f"{rate.name}_1") / under)


def add_part_intervals(
    plan: pl.LazyFrame, rates: Sequence[Rate], alpha: float, *, clustered: bool
) -> pl.LazyFrame:
    """Add Newcombe's interval for each `<rate>_diff`, and Donner and Zou's for each ratio."""
    side = tail(alpha / 2)
    sizes: dict[str, pl.Expr] = {}
    margins: dict[str, pl.Expr] = {}
    limits: dict[str, pl.Expr] = {}
    for rate in rates:
        for group in (1, 2):
            sample = RateColumns(rate, clustered, f"_{group}")
            sizes[sample.name("n")], p, n = sample.size(side.z), sample.value, sample["n"]
            margins[f"{rate.name}_below_{group}"] = margin_below(p, n, side)
            margins[f"{rate.name}_above_{group}"] = margin_below(1 - p, n, side)
        defined = pl.when(ratio(rate).is_not_null())
        limits |= {
            f"{rate.name}_diff_low": difference(rate) - _difference_margin(rate, 1, 2),
            f"{rate.name}_diff_high": difference(rate) + _difference_margin(rate, 2, 1),
            f"{rate.name}_ratio_low": defined.then(_ratio_low(rate, 1, 2)),
            f"{rate.name}_ratio_high": defined.then(1 / _ratio_low(rate, 2, 1)),
        }
    return plan.with_columns(**sizes).with_columns(**margins).with_columns(**limits)


def _difference_margin(rate: Rate, first: int, second: int) -> pl.Expr:
    """How far `first - second` may lie below its estimate."""
    down, up = pl.col(f"{rate.name}_below_{first}"), pl.col(f"{rate.name}_above_{second}")
    return (down * down + up * up).sqrt()


def _ratio_low(rate: Rate, over: int, under: int) -> pl.Expr:
    """The ratio r at which the lower limit of `over - r * under` is 0."""
    a, b = pl.col(f"{rate.name}_{over}"), pl.col(f"{rate.name}_{under}")
    down, up = pl.col(f"{rate.name}_below_{over}"), pl.col(f"{rate.name}_above_{under}")
    constant_term = a * a - down * down
    root = ((a * b) ** 2 - constant_term * (b * b - up * up)).clip(lower_bound=0).sqrt()
    return pl.when(a == 0).then(0.0).otherwise(constant_term / (a * b + root))
