"""Intervals and p-values for the differences between two groups' rates.

Every interval is a MOVER interval: each rate's margin is taken on the side that matters, and the
margins add like standard errors. The plan must have, for groups 1 and 2, the columns `<rate>_1` and
`<rate>_size_1`, and with clusters `<metric>_correlation_1`.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import polars as pl

from polars_fair.definitions import Metric, Rate
from polars_fair.stats.design import total
from polars_fair.stats.normal import Tail, chance_above, quantile, tail
from polars_fair.stats.proportions import margin_below

_GROUPS = (1, 2)
_SECANT_STEPS = 6
# Beyond these, a p-value is 1 or 0 to the precision of a float.
_LOG_Z_RANGE = (math.log(1e-9), math.log(37))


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
    plan: pl.LazyFrame, rates: Sequence[Rate], alpha: float, *, diffs: bool, ratios: bool
) -> pl.LazyFrame:
    """Add Newcombe's interval for each `<rate>_diff`, and Donner and Zou's for each ratio."""
    limits = {}
    for rate in rates:
        if diffs:
            limits[f"{rate.name}_diff_low"] = difference(rate) - _joint("part", [rate], [1])
            limits[f"{rate.name}_diff_high"] = difference(rate) + _joint("part", [rate], [-1])
        if ratios:
            defined = pl.when(ratio(rate).is_not_null())
            limits[f"{rate.name}_ratio_low"] = defined.then(_ratio_low(rate, 1, 2))
            limits[f"{rate.name}_ratio_high"] = defined.then(1 / _ratio_low(rate, 2, 1))
    return plan.with_columns(**_margins("part", rates, tail(alpha / 2))).with_columns(**limits)


def add_gap_intervals(
    plan: pl.LazyFrame, metrics: Sequence[Metric], alpha: float, *, clustered: bool
) -> pl.LazyFrame:
    """Add `<metric>_low`, `<metric>_high` and `<metric>_p`.

    A sum of absolute differences is the largest of the sums with every choice of signs, so each of
    its limits is the largest of theirs. Any choice can push the lower limit too high, so they share
    its alpha. The p-value is the alpha at which the lower limit leaves 0.
    """
    sums = [_SignedSums(metric, clustered) for metric in metrics]
    plan = plan.with_columns(**_merged(s.margins(tail(alpha / 2)) for s in sums))
    plan = plan.with_columns(s.high() for s in sums)
    plan = plan.with_columns(**_merged(s.margins(tail(alpha / s.choices)) for s in sums))
    plan = plan.with_columns(**_merged(s.start(alpha) for s in sums))
    step = [_merged(s.step() for s in sums), _merged(s.trial() for s in sums)]
    measure = [_merged(s.margins(s.side) for s in sums), _merged(s.measure() for s in sums)]
    for columns in (step + measure) * _SECANT_STEPS + step:
        plan = plan.with_columns(**columns)
    return plan.with_columns(**_merged(s.finish(alpha) for s in sums))


class _SignedSums:
    """One metric's signed sums, and the search for the z at which the largest meets its margin.

    The search is a secant method on log z and the log of sum over margin, which is nearly a line.
    """

    def __init__(self, metric: Metric, clustered: bool) -> None:
        self.metric, self.name, self.clustered = metric, metric.name, clustered
        self.signs = list(product((1, -1), repeat=len(metric.parts)))
        self.choices = len(self.signs)
        self.side = Tail(self._own("chance"), self._own("z"))

    def margins(self, side: Tail) -> dict[str, pl.Expr]:
        return _margins(self.name, self.metric.parts, side)

    def high(self) -> pl.Expr:
        limits = (self._sum(s) + self._margin([-sign for sign in s]) for s in self.signs)
        return pl.max_horizontal(limits).alias(f"{self.name}_high")

    def start(self, alpha: float) -> dict[str, pl.Expr]:
        low = pl.max_horizontal(self._sum(s) - self._margin(s) for s in self.signs)
        return {
            f"{self.name}_low": low.clip(lower_bound=0),
            f"{self.name}_at": pl.lit(math.log(quantile(alpha / self.choices))),
            f"{self.name}_was_at": pl.lit(None, pl.Float64),
            f"{self.name}_was_miss": pl.lit(None, pl.Float64),
            **self.measure(),
        }

    def measure(self) -> dict[str, pl.Expr]:
        reach = pl.max_horizontal(self._sum(s) / self._margin(s) for s in self.signs)
        return {f"{self.name}_miss": reach.clip(1e-30, 1e30).log()}

    def step(self) -> dict[str, pl.Expr]:
        at, miss = self._own("at"), self._own("miss")
        slope = (miss - self._own("was_miss")) / (self._own("was_at") - at)
        slope = slope.fill_nan(None).fill_null(1.0).clip(0.01, 3.0)
        return {
            f"{self.name}_at": (at + miss / slope).clip(*_LOG_Z_RANGE),
            f"{self.name}_was_at": at,
            f"{self.name}_was_miss": miss,
        }

    def trial(self) -> dict[str, pl.Expr]:
        z = self._own("at").exp()
        return {f"{self.name}_z": z, f"{self.name}_chance": chance_above(z)}

    def finish(self, alpha: float) -> dict[str, pl.Expr]:
        low = self._own("low")
        p = pl.when(pl.col(self.name) == 0).then(1.0).otherwise(self.choices * self.side.chance)
        if len(self.metric.parts) > 1:
            # When both parts separate the groups completely, no margin ever reaches their sum, and
            # a handful of people would get p = 0. Coin tosses would do the same this often.
            people = total(pl.col(f"{r.name}_size_{g}") for r in self.metric.parts for g in _GROUPS)
            floor = self.choices * 0.5**people
            p = p.clip(lower_bound=floor)
            low = low * (floor < alpha)
        # Rounding in the search must not let the p-value and the interval disagree.
        p = (
            pl.when(low > 0)
            .then(p.clip(0, alpha * (1 - 1e-9)))
            .when(low == 0)
            .then(p.clip(alpha, 1))
        )
        return {f"{self.name}_low": low, f"{self.name}_p": p}

    def _own(self, column: str) -> pl.Expr:
        return pl.col(f"{self.name}_{column}")

    def _sum(self, signs: Sequence[int]) -> pl.Expr:
        parts = zip(self.metric.parts, signs, strict=True)
        return total(difference(rate) * sign for rate, sign in parts)

    def _margin(self, signs: Sequence[int]) -> pl.Expr:
        return _joint(self.name, self.metric.parts, signs, correlated=self.clustered)


def _merged(parts: Iterable[dict[str, pl.Expr]]) -> dict[str, pl.Expr]:
    return {name: value for part in parts for name, value in part.items()}


def _margin_name(owner: str, rate: Rate, group: int, *, below: bool) -> str:
    return f"{owner}_{rate.name}_{'below' if below else 'above'}_{group}"


def _margins(owner: str, rates: Sequence[Rate], side: Tail) -> dict[str, pl.Expr]:
    """Both margins of each rate in each group, as columns that belong to `owner`."""
    margins = {}
    for rate, group in product(rates, _GROUPS):
        p, n = pl.col(f"{rate.name}_{group}"), pl.col(f"{rate.name}_size_{group}")
        margins[_margin_name(owner, rate, group, below=True)] = margin_below(p, n, side)
        margins[_margin_name(owner, rate, group, below=False)] = margin_below(1 - p, n, side)
    return margins


def _joint(
    owner: str, rates: Sequence[Rate], signs: Sequence[int], *, correlated: bool = False
) -> pl.Expr:
    """How far a signed sum of differences may lie below its estimate."""
    terms = []
    for group in _GROUPS:
        own = [
            pl.col(_margin_name(owner, rate, group, below=(sign > 0) == (group == 1)))
            for rate, sign in zip(rates, signs, strict=True)
        ]
        terms += [margin * margin for margin in own]
        if correlated and len(rates) == 2:
            correlation = pl.col(f"{owner}_correlation_{group}") * (2 * signs[0] * signs[1])
            terms.append(correlation * own[0] * own[1])
    variance = total(terms)
    return (variance.clip(lower_bound=0) if correlated else variance).sqrt()


def _ratio_low(rate: Rate, over: int, under: int) -> pl.Expr:
    """The ratio r at which the lower MOVER limit of `over - r * under` is 0."""
    a, b = pl.col(f"{rate.name}_{over}"), pl.col(f"{rate.name}_{under}")
    down = pl.col(_margin_name("part", rate, over, below=True))
    up = pl.col(_margin_name("part", rate, under, below=False))
    reach = a * a - down * down
    root = ((a * b) ** 2 - reach * (b * b - up * up)).clip(lower_bound=0).sqrt()
    return pl.when(a == 0).then(0.0).otherwise(reach / (a * b + root))
