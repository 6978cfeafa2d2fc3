"""Do two groups have the same rate?

Holm's correction depends on very small p-values, so the test must be accurate far into the tails.
It is Fisher's exact test with the smaller tail doubled, by Skovgaard's saddlepoint approximation,
which has a closed form and takes effective counts that are not whole.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from polars_fair.formats.packed import PACKED
from polars_fair.lazy.expressions import total
from polars_fair.metrics import Metric
from polars_fair.stats.design import GroupTotals
from polars_fair.stats.margins import RateColumns, with_heavy_miss
from polars_fair.stats.normal import chance_above, t_to_z
from polars_fair.stats.pairing import shared


@dataclass(frozen=True, eq=False)
class Fourfold:
    """A 2 by 2 table of two groups and an event.

    Attributes:
        n: The number of people in both groups.
        share: The first group's share of them.
        rate: The rate of the event in both groups together.
        excess: The first group's events, less those expected if the groups had the same rate.
    """

    n: pl.Expr
    share: pl.Expr
    rate: pl.Expr
    excess: pl.Expr

    @staticmethod
    def of(p1: pl.Expr, n1: pl.Expr, p2: pl.Expr, n2: pl.Expr) -> "Fourfold":
        """The table of two rates and their sizes."""
        n = n1 + n2
        return Fourfold(n, n1 / n, (p1 * n1 + p2 * n2) / n, (p1 - p2) * n1 * n2 / n)

    @staticmethod
    def columns(name: str) -> "Fourfold":
        """The table that `named` put in a plan."""
        return Fourfold(*(pl.col(f"{name}_{field}") for field in ("n", "share", "rate", "excess")))

    def named(self, name: str) -> dict[str, pl.Expr]:
        return {f"{name}_{field}": value for field, value in vars(self).items()}

    def deviance(self) -> pl.Expr:
        """The likelihood-ratio statistic."""
        shares, rates = ({1: p, -1: 1 - p}.items() for p in (self.share, self.rate))
        terms = []
        for (row, share), (column, rate) in product(shares, rates):
            expected = self.n * share * rate
            change = (self.excess * (row * column) / expected).clip(1e-12 - 1)
            terms.append(expected * ((1 + change) * change.log1p() - change))
        return (2 * total(terms)).clip(0)


def with_deviates(plan: pl.LazyFrame, tables: Mapping[str, Fourfold]) -> pl.LazyFrame:
    """For each table, add the z whose upper tail equals the test's smaller tail; at least 0.

    Each step is a column, because planning takes time for every repeat of an expression.
    """
    named: dict[str, pl.Expr] = {}
    roots, deviates = {}, {}
    for name, table in tables.items():
        corrected_excess = (table.excess.abs() - 0.5).clip(0) * table.excess.sign()
        named |= replace(table, excess=corrected_excess).named(name)
        corrected, root = Fourfold.columns(name), pl.col(name)
        roots[name] = corrected.deviance().sqrt()
        spread = (
            corrected.n
            * corrected.share
            * (1 - corrected.share)
            * corrected.rate
            * (1 - corrected.rate)
        ).sqrt()
        pearson = (corrected.excess.abs() / spread).fill_nan(0)
        z = (root + (pearson / root).log() / root).clip(0)
        deviates[name] = pl.when(pearson > 1e-3).then(z).otherwise(0.0)
    return plan.with_columns(**named).with_columns(**roots).with_columns(**deviates)


def add_p_values(
    plan: pl.LazyFrame, metrics: Sequence[Metric], design: GroupTotals
) -> pl.LazyFrame:
    """Add `<metric>_p`: the smallest of its parts' p-values, times their number."""
    tables, clustered_deviates = {}, {}
    steps: tuple[dict[str, pl.Expr], ...] = ({}, {})
    for rate in dict.fromkeys(rate for metric in metrics for rate in metric.parts):
        one, two = sides = design.sides([rate])
        name, at_fewest = f"{rate.name}_z", f"{rate.name}_sure"
        steps[0].update({side.name("tested"): side.size() for side in sides})
        if (together := shared(rate, design)) is not None:
            # Both sizes grow by the factor by which shared clusters lower the difference's
            # variance.
            n1, n2 = one["tested"], two["tested"]
            gain = 1 / (1 - 2 * together * (n1 * n2).sqrt() / (n1 + n2))
            steps[1].update({side.name("tested"): side["tested"] * gain for side in sides})
        tables[name] = _table(sides, "tested")
        if design.clustered:
            # The effective sizes are estimates, so the deviate is read as Student's t. A second
            # test, at the smallest sizes possible, needs no such allowance. The larger deviate is
            # used.
            tables[at_fewest] = _table(sides, "fewest")
            share = Fourfold.columns(name).share
            freedom = 1 / ((1 - share) ** 2 / one["freedom"] + share**2 / two["freedom"])
            if design.bucketed:
                # The groups may be in the same clusters, which then count only once.
                most = pl.max_horizontal(one["freedom"], two["freedom"])
                has_buckets = pl.all_horizontal(pl.col(f"{PACKED}_1", f"{PACKED}_2").is_not_null())
                freedom = pl.min_horizontal(freedom, pl.when(has_buckets).then(most))
            clustered_deviates[name] = pl.max_horizontal(
                t_to_z(pl.col(name), freedom).fill_nan(0), at_fewest
            )
    plan = plan.with_columns(**steps[0]).with_columns(**steps[1])
    plan = with_deviates(plan, tables).with_columns(**clustered_deviates)
    return plan.with_columns(_p_value(metric).alias(f"{metric.name}_p") for metric in metrics)


def _table(sides: Sequence[RateColumns], size: str) -> Fourfold:
    """The table of a pair, at the sizes in one of its columns.

    With weights, each group first gets the imagined heavy row that moves it towards the other.
    """
    one, two = sides
    if not one.heavy:
        return Fourfold.of(one.value, one[size], two.value, two[size])
    # The event is defined so that group 1 has more of it, which does not change the test.
    is_higher = one.value > two.value
    high, low = (pl.when(is_higher).then(side.value).otherwise(1 - side.value) for side in sides)
    p1, n1 = with_heavy_miss(high, one[size], one["unseen"])
    q2, n2 = with_heavy_miss(1 - low, two[size], two["unseen"])
    # The two moves add up as the interval's margins do: by their squares, not in full.
    down, up = high - p1, 1 - q2 - low
    share = ((down * down + up * up).sqrt() / (down + up)).fill_nan(0)
    table = Fourfold.of(high - share * down, n1, low + share * up, n2)
    return replace(table, excess=table.excess.clip(0))


def _p_value(metric: Metric) -> pl.Expr:
    z = pl.max_horizontal(f"{rate.name}_z" for rate in metric.parts)
    p = (2 * len(metric.parts) * chance_above(z)).clip(0, 1)
    return pl.when(pl.col(metric.name).is_not_null()).then(p)
