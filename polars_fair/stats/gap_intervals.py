"""The interval of a metric, which is a sum of absolute differences.

Such a sum is the largest of the signed sums, over every choice of signs. So each of its limits is
the largest of their MOVER limits (see `gaps`). Any one choice can push the lower limit too high, so
alpha is divided among the choices.

The simultaneous limit also tries leaving a part out of the sum. Otherwise, with a rare outcome, the
wide margin of recall would hide a clear gap in false positives.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import polars as pl

from polars_fair.formats.comparison import GATE_FAMILY, gate_low
from polars_fair.lazy.expressions import total
from polars_fair.metrics import Metric, Rate
from polars_fair.stats.design import GroupTotals
from polars_fair.stats.gaps import difference, margins_of, squared_margin
from polars_fair.stats.margins import Margin, add_margins
from polars_fair.stats.normal import Tail, tail, z_above
from polars_fair.stats.pairing import of_differences, shared
from polars_fair.stats.proportions import far_margin_below, margin_below

_GROUPS = (1, 2)
_SIGNS, _SIGNS_OR_LEFT_OUT = (1, -1), (1, -1, 0)


def correlations(design: GroupTotals, metrics: Sequence[Metric]) -> dict[str, pl.Expr]:
    """What `add_gap_intervals` needs of each group besides its `GroupTotals.columns`."""
    pairs = (pair for metric in metrics for pair in combinations(metric.parts, 2))
    return {
        _correlation_name(*pair): design.correlation(*pair)
        for pair in pairs
        if design.correlated(*pair)
    }


def add_gap_intervals(
    plan: pl.LazyFrame, metrics: Sequence[Metric], design: GroupTotals, alpha: float
) -> pl.LazyFrame:
    """Add `<metric>_low` and `<metric>_high`, and the `gate_low` that holds for the whole table.

    The plan's column `gate_family` must hold the number of gaps in the table.
    """
    plan = _add_margins(plan, metrics, design, tail(alpha / 2), margin_below).with_columns(
        _high(metric, design).alias(f"{metric.name}_high") for metric in metrics
    )
    by_parts = {
        parts: [metric for metric in metrics if len(metric.parts) == parts]
        for parts in sorted({len(metric.parts) for metric in metrics})
    }
    for parts, same_length in by_parts.items():
        if parts > 1:
            side = tail(alpha / len(_choices(parts, _SIGNS)))
            plan = _add_margins(plan, same_length, design, side, margin_below)
        lows = {f"{metric.name}_low": _low(metric, design, alpha, _SIGNS) for metric in same_length}
        plan = plan.with_columns(**lows)
    for parts, same_length in by_parts.items():
        choice_count = len(_choices(parts, _SIGNS_OR_LEFT_OUT))
        plan = plan.with_columns(chance=alpha / choice_count / pl.col(GATE_FAMILY).clip(1))
        plan = plan.with_columns(z=z_above(pl.col("chance")))
        side = Tail(pl.col("chance"), pl.col("z"))
        plan = _add_margins(plan, same_length, design, side, far_margin_below).with_columns(
            _low(metric, design, alpha, _SIGNS_OR_LEFT_OUT).alias(gate_low(metric.name))
            for metric in same_length
        )
    return plan


def _add_margins(
    plan: pl.LazyFrame, metrics: Sequence[Metric], design: GroupTotals, side: Tail, margin: Margin
) -> pl.LazyFrame:
    rates = dict.fromkeys(rate for metric in metrics for rate in metric.parts)
    return add_margins(plan, design.sides(rates), side, margin)


def _high(metric: Metric, design: GroupTotals) -> pl.Expr:
    return pl.max_horizontal(-low for low in _signed_lows(metric, design, _SIGNS))


def _low(metric: Metric, design: GroupTotals, alpha: float, signs: Sequence[int]) -> pl.Expr:
    low = pl.max_horizontal(_signed_lows(metric, design, signs)).clip(0)
    if len(metric.parts) == 1:
        return low
    # When two parts both separate the groups completely, the margins never bring the lower limit to
    # 0, even for a handful of people. So it is set to 0 where coin tosses would separate the groups
    # with a chance of alpha or more.
    people = total(pl.col(f"{r.name}_n_{group}") for r, group in product(metric.parts, _GROUPS))
    by_chance: pl.Expr = 2 ** len(metric.parts) * 0.5**people >= alpha
    return pl.when(pl.col(metric.name).is_not_null()).then(low * ~by_chance)


def _choices(parts: int, signs: Sequence[int]) -> list[tuple[int, ...]]:
    return [choice for choice in product(signs, repeat=parts) if any(choice)]


def _signed_lows(metric: Metric, design: GroupTotals, allowed: Sequence[int]) -> Iterator[pl.Expr]:
    """The lower limit of each signed sum of the differences."""
    for choice in _choices(len(metric.parts), allowed):
        signs = {rate: sign for rate, sign in zip(metric.parts, choice, strict=True) if sign}
        squares = {r: squared_margin(r, sign, shared(r, design)) for r, sign in signs.items()}
        terms = [*squares.values()]
        for a, b in (pair for pair in combinations(signs, 2) if design.correlated(*pair)):
            sides = zip(_GROUPS, margins_of(a, signs[a]), margins_of(b, signs[b]), strict=True)
            cross = total(pl.col(f"{_correlation_name(a, b)}_{g}") * x * y for g, x, y in sides)
            if design.bucketed:
                cross = pl.coalesce(of_differences(a, b) * (squares[a] * squares[b]).sqrt(), cross)
            terms.append(cross * (2 * signs[a] * signs[b]))
        yield total(difference(r) * sign for r, sign in signs.items()) - total(terms).clip(0).sqrt()


def _correlation_name(first: Rate, second: Rate) -> str:
    return f"{first.name}_with_{second.name}"
