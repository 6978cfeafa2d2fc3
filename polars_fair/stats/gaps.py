"""Differences and ratios of two groups' rates, and their intervals.

Every interval is a MOVER interval: each rate's margin is taken on the side that matters, and the
margins add like standard errors. For groups 1 and 2, the plan has the `GroupTotals.columns`
with the suffixes `_1` and `_2`.
"""

from collections.abc import Sequence

import polars as pl

from polars_fair.lazy.expressions import total
from polars_fair.metrics import Metric, Rate
from polars_fair.stats.design import GroupTotals
from polars_fair.stats.margins import add_margins
from polars_fair.stats.normal import tail
from polars_fair.stats.pairing import joint_margin_squared, shared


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
    plan: pl.LazyFrame, rates: Sequence[Rate], alpha: float, design: GroupTotals
) -> pl.LazyFrame:
    """Add Newcombe's interval for each `<rate>_diff`, and Donner and Zou's for each ratio."""
    limits: dict[str, pl.Expr] = {}
    for rate in rates:
        defined, together = pl.when(ratio(rate).is_not_null()), shared(rate, design)
        limits |= {
            f"{rate.name}_diff_low": difference(rate) - squared_margin(rate, 1, together).sqrt(),
            f"{rate.name}_diff_high": difference(rate) + squared_margin(rate, -1, together).sqrt(),
            f"{rate.name}_ratio_low": defined.then(_ratio_low(rate, 1, 2, together)),
            f"{rate.name}_ratio_high": defined.then(1 / _ratio_low(rate, 2, 1, together)),
        }
    return add_margins(plan, design.sides(rates), tail(alpha / 2)).with_columns(**limits)


def margins_of(rate: Rate, sign: int) -> tuple[pl.Expr, pl.Expr]:
    """The two groups' margins on the sides that would lower `sign` times their difference."""
    one, two = ("below", "above") if sign > 0 else ("above", "below")
    return pl.col(f"{rate.name}_{one}_1"), pl.col(f"{rate.name}_{two}_2")


def squared_margin(rate: Rate, sign: int, together: pl.Expr | None) -> pl.Expr:
    """The square of how far `sign` times the difference may lie below its estimate."""
    return joint_margin_squared(*margins_of(rate, sign), together)


def _ratio_low(rate: Rate, over: int, under: int, together: pl.Expr | None) -> pl.Expr:
    """The ratio r at which the lower limit of `over - r * under` is 0."""
    a, b = pl.col(f"{rate.name}_{over}"), pl.col(f"{rate.name}_{under}")
    down, up = pl.col(f"{rate.name}_below_{over}"), pl.col(f"{rate.name}_above_{under}")
    constant_term = a * a - down * down
    cross = a * b if together is None else a * b - together * down * up
    root = (cross**2 - constant_term * (b * b - up * up)).clip(lower_bound=0).sqrt()
    return pl.when(a == 0).then(0.0).otherwise(constant_term / (cross + root))
