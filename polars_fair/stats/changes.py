"""The interval of the change in a gap between two models that saw the same patients.

A rate is linear in each patient's cells, to first order, so a signed sum of both models' rates has
a sandwich variance. A gap is the largest of its signed sums, and the limits follow from those.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import polars as pl

from polars_fair.lazy.expressions import total
from polars_fair.metrics import Metric
from polars_fair.stats.normal import quantile
from polars_fair.stats.sandwich import CellTotals


@dataclass(frozen=True)
class Share:
    """One model's rate, in terms of the joint cells."""

    name: str
    numerator: tuple[str, ...]
    denominator: tuple[str, ...]


def effective_size(joint: CellTotals, share: Share) -> pl.Expr:
    """How many equal, independent patients a rate's denominator is worth."""
    cells = share.denominator
    return joint.mass(cells) ** 2 / total(joint.moments(cells, cells))


def _covariance(joint: CellTotals, shares: Sequence[Share], suffix: str) -> pl.Expr:
    """The covariance of two rates. The plan has each, and its `effective_size`, as a column.

    Each cell has half a typical patient added. Without that, two models that never disagree in a
    small sample would seem sure to agree.
    """
    first, second = (pl.col(f"{share.name}_size{suffix}") for share in shares)
    values = [pl.col(share.name + suffix) for share in shares]
    return joint.covariance(shares, values, padding=0.5 / (first * second))


def covariances(
    joint: CellTotals, shares: Mapping[Metric, Sequence[Share]], suffix: str
) -> dict[str, pl.Expr]:
    """The covariances of one group's rates, which `add_change_limits` needs.

    In `shares`, each metric lists the baseline's rates and then the other model's.
    """
    pairs = (pair for parts in shares.values() for pair in combinations_with_replacement(parts, 2))
    return {_covariance_name(a, b) + suffix: _covariance(joint, (a, b), suffix) for a, b in pairs}


def add_change_limits(
    plan: pl.LazyFrame, shares: Mapping[Metric, Sequence[Share]], alpha: float
) -> pl.LazyFrame:
    """Add `<metric>_change_low` and `_high`. Each step is a column, which keeps planning quick."""
    steps: list[dict[str, pl.Expr]] = [{}, {}, {}]
    for metric, parts in shares.items():
        count, name = len(metric.parts), metric.name
        z = quantile(alpha / 2 / count)
        fewest = pl.min_horizontal(f"{s.name}_size{side}" for s in parts for side in ("_1", "_2"))
        steps[0][f"{name}_reach"] = z * (1 + (z * z + 1) / (4 * fewest))
        steps[0] |= {s.name: pl.col(f"{s.name}_1") - pl.col(f"{s.name}_2") for s in parts}
        for a, b in combinations_with_replacement(parts, 2):
            steps[0][_covariance_name(a, b)] = pl.col(f"{_covariance_name(a, b)}_1") + pl.col(
                f"{_covariance_name(a, b)}_2"
            )
        choices = list(product((1, -1), repeat=count))
        low, high = {}, {}
        for new, old in product(choices, choices):
            # Flipping every sign only negates the sum, so the two choices share one column.
            flip = new[0]
            signs = [flip * sign for sign in (*(-sign for sign in old), *new)]
            value, margin = (pl.col(key := f"{name}_{signs}"), pl.col(f"{key}_margin"))
            signed = dict(zip(parts, signs, strict=True))
            steps[1][key] = total(pl.col(share.name) * sign for share, sign in signed.items())
            variance = total(
                pl.col(_covariance_name(a, b)) * (signed[a] * signed[b] * (1 if a is b else 2))
                for a, b in combinations_with_replacement(parts, 2)
            )
            steps[1][f"{key}_margin"] = pl.col(f"{name}_reach") * variance.clip(0).sqrt()
            low[new, old], high[new, old] = value * flip - margin, value * flip + margin
        lowest = pl.max_horizontal(
            *(pl.min_horizontal(low[new, old] for old in choices) for new in choices),
            pl.min_horizontal(low[same, same] for same in choices),
        )
        highest = pl.min_horizontal(
            *(pl.max_horizontal(high[new, old] for new in choices) for old in choices),
            pl.max_horizontal(high[same, same] for same in choices),
        )
        steps[2][f"{name}_change_low"] = lowest.clip(-count, count)
        steps[2][f"{name}_change_high"] = highest.clip(-count, count)
    for step in steps:
        plan = plan.with_columns(**step)
    return plan


def _covariance_name(first: Share, second: Share) -> str:
    return f"{first.name}_with_{second.name}"
