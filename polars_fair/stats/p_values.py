"""Do two groups have the same rate?

Holm's correction depends on very small p-values, so the test must be accurate far into the tails.
It is Fisher's exact test with the smaller tail doubled, by Skovgaard's saddlepoint approximation,
which has a closed form and takes effective counts that are not whole.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from polars_fair.lazy.expressions import total
from polars_fair.metrics import Metric
from polars_fair.stats.design import RateColumns
from polars_fair.stats.normal import chance_above, t_to_z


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


def add_p_values(plan: pl.LazyFrame, metrics: Sequence[Metric], *, clustered: bool) -> pl.LazyFrame:
    """Add `<metric>_p`: the smallest of its parts' p-values, times their number."""
    tables, clustered_deviates = {}, {}
    for rate in dict.fromkeys(rate for metric in metrics for rate in metric.parts):
        one, two = (RateColumns(rate, clustered, suffix) for suffix in ("_1", "_2"))
        name, at_fewest = f"{rate.name}_z", f"{rate.name}_sure"
        tables[name] = Fourfold.of(one.value, one.size(), two.value, two.size())
        if clustered:
            # The effective sizes are estimates, so the deviate is read as Student's t. A second
            # test, at the smallest sizes possible, needs no such allowance. The larger deviate is
            # used.
            tables[at_fewest] = Fourfold.of(one.value, one["fewest"], two.value, two["fewest"])
            share = Fourfold.columns(name).share
            welch = 1 / ((1 - share) ** 2 / one["freedom"] + share**2 / two["freedom"])
            clustered_deviates[name] = pl.max_horizontal(
                t_to_z(pl.col(name), welch).fill_nan(0), at_fewest
            )
    plan = with_deviates(plan, tables).with_columns(**clustered_deviates)
    return plan.with_columns(_p_value(metric).alias(f"{metric.name}_p") for metric in metrics)


def _p_value(metric: Metric) -> pl.Expr:
    z = pl.max_horizontal(f"{rate.name}_z" for rate in metric.parts)
    p = (2 * len(metric.parts) * chance_above(z)).clip(0, 1)
    return pl.when(pl.col(metric.name).is_not_null()).then(p)
