"""The interval and p-value of a metric, which is a sum of absolute differences.

Such a sum is the largest of the signed sums, over every choice of signs, so each of its limits is
the largest of their MOVER limits. Any choice can push the lower limit too high, so they share its
alpha. The p-value is the alpha at which the lower limit leaves 0.

That alpha has no closed form. It is found by a few secant steps, which are written out in the plan.
To keep the plan small, a pair has a row for each metric meanwhile, so that they share those steps.
"""

import math
from collections.abc import Sequence
from itertools import product

import polars as pl

from polars_fair.definitions import Metric
from polars_fair.stats.normal import Tail, chance_above, quantile, tail
from polars_fair.stats.proportions import margin_below

_GROUPS = (1, 2)
_SECANT_STEPS = 5
# Beyond these, a p-value is 1 or 0 to the precision of a float.
_LOG_Z_RANGE = (math.log(1e-9), math.log(37))


def add_gap_intervals(
    plan: pl.LazyFrame, metrics: Sequence[Metric], alpha: float, *, clustered: bool
) -> pl.LazyFrame:
    """Add `<metric>_low`, `<metric>_high` and `<metric>_p`.

    For groups 1 and 2, the plan has each `<rate>_1` and `<rate>_size_1`, and with clusters each
    two-part metric's `<metric>_correlation_1`.
    """
    parts = max(len(metric.parts) for metric in metrics)
    sums = _SignedSums(parts, correlated=clustered and parts == 2)
    trial = Tail(pl.col("chance"), pl.col("z"))
    z = pl.col("at").exp()
    step = [_secant_step(), {"z": z, "chance": chance_above(z)}]
    measure = [sums.margins(trial), {"miss": sums.miss()}]
    stages = [
        sums.margins(tail(alpha / 2)),
        {"high": sums.high(), "at": pl.col("z").log()},
        *measure,
        {"low": sums.low()},
        *(step + measure) * _SECANT_STEPS,
        *step,
    ]
    stacked = pl.concat_list(sums.start(metric, alpha) for metric in metrics)
    plan = plan.with_columns(stacked=stacked).explode("stacked").unnest("stacked")
    for columns in (*stages, _verdict(alpha, sums.people())):
        plan = plan.with_columns(**columns)
    return plan.with_columns(
        pl.col(column).shift(-index).alias(f"{metric.name}_{column}")
        for index, metric in enumerate(metrics)
        for column in ("low", "high", "p")
    ).gather_every(len(metrics))


class _SignedSums:
    """Expressions on a metric's row. A metric with fewer than `parts` has nulls for the rest."""

    def __init__(self, parts: int, *, correlated: bool) -> None:
        self.parts, self.correlated = parts, correlated
        self.signs = list(product((1, -1), repeat=parts))

    def start(self, metric: Metric, alpha: float) -> pl.Expr:
        """A metric's row, with `z` at its lower limit."""
        nothing, choices = pl.lit(None, pl.Float64), 2.0 ** len(metric.parts)
        fields = {
            "gap": pl.col(metric.name),
            "choices": pl.lit(choices),
            "chance": pl.lit(alpha / choices),
            "z": pl.lit(quantile(alpha / choices)),
            "was_at": nothing,
            "was_miss": nothing,
        }
        for part, group in product(range(self.parts), _GROUPS):
            rate = metric.parts[part].name if part < len(metric.parts) else None
            fields[f"p{part}{group}"] = pl.col(f"{rate}_{group}") if rate else nothing
            fields[f"n{part}{group}"] = pl.col(f"{rate}_size_{group}") if rate else nothing
        for group in _GROUPS if self.correlated else ():
            name = f"{metric.name}_correlation_{group}"
            fields[f"correlation{group}"] = pl.col(name) if len(metric.parts) == 2 else nothing
        return pl.struct(value.alias(name) for name, value in fields.items())

    def margins(self, side: Tail) -> dict[str, pl.Expr]:
        margins = {}
        for part, group in product(range(self.parts), _GROUPS):
            p, n = pl.col(f"p{part}{group}"), pl.col(f"n{part}{group}")
            margins[f"below{part}{group}"] = margin_below(p, n, side)
            margins[f"above{part}{group}"] = margin_below(1 - p, n, side)
        return margins

    def people(self) -> pl.Expr:
        return pl.sum_horizontal(pl.col(f"n{p}{g}") for p, g in product(range(self.parts), _GROUPS))

    def high(self) -> pl.Expr:
        return pl.max_horizontal(self._margin(s) - self._sum(s) for s in self.signs)

    def low(self) -> pl.Expr:
        return pl.max_horizontal(self._sum(s) - self._margin(s) for s in self.signs).clip(0)

    def miss(self) -> pl.Expr:
        """The log of the largest sum over its margin: 0 at the z that gives the p-value."""
        reach = pl.max_horizontal(self._sum(s) / self._margin(s) for s in self.signs)
        return reach.clip(1e-30, 1e30).log()

    def _sum(self, signs: Sequence[int]) -> pl.Expr:
        return pl.sum_horizontal(
            (pl.col(f"p{part}1") - pl.col(f"p{part}2")) * sign for part, sign in enumerate(signs)
        )

    def _margin(self, signs: Sequence[int]) -> pl.Expr:
        """How far a signed sum may lie below its estimate."""
        terms = []
        for group in _GROUPS:
            margins = [
                pl.col(f"{'below' if (sign > 0) == (group == 1) else 'above'}{part}{group}")
                for part, sign in enumerate(signs)
            ]
            terms += [margin * margin for margin in margins]
            if self.correlated:
                twice = pl.col(f"correlation{group}") * (2 * signs[0] * signs[1])
                terms.append(twice * margins[0] * margins[1])
        variance = pl.sum_horizontal(terms)
        return (variance.clip(0) if self.correlated else variance).sqrt()


def _secant_step() -> dict[str, pl.Expr]:
    """Move log z towards a miss of 0. The two are nearly in a line, with a slope near -1."""
    at, miss = pl.col("at"), pl.col("miss")
    slope = (miss - pl.col("was_miss")) / (pl.col("was_at") - at)
    slope = slope.fill_nan(None).fill_null(1.0).clip(0.01, 3.0)
    return {"at": (at + miss / slope).clip(*_LOG_Z_RANGE), "was_at": at, "was_miss": miss}


def _verdict(alpha: float, people: pl.Expr) -> dict[str, pl.Expr]:
    """The limits and the p-value, which always agree on whether 0 is ruled out."""
    choices = pl.col("choices")
    # When two parts both separate the groups completely, no margin ever reaches their sum, and a
    # handful of people would get p = 0. Coin tosses would separate them this often.
    floor = pl.when(choices > 2).then(choices * 0.5**people)
    low = pl.when(floor >= alpha).then(0.0).otherwise(pl.col("low"))
    p = (
        pl.when(pl.col("gap") == 0)
        .then(1.0)
        .otherwise(pl.max_horizontal(choices * pl.col("chance"), floor))
    )
    p = pl.when(low > 0).then(p.clip(0, alpha * (1 - 1e-9))).otherwise(p.clip(alpha, 1))
    defined = pl.when(pl.col("gap").is_not_null())
    return {"low": defined.then(low), "high": defined.then("high"), "p": defined.then(p)}
