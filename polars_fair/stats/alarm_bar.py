"""How much evidence of a change raises an alarm.

A *split* divides a series into earlier and later periods, and the *bar* is the z that its evidence
must exceed. Splits with few later periods are many and nearly independent, so they would use up
most of the false alarms allowed. Each split's bar therefore includes Dümbgen and Spokoiny's penalty
for its length, which leaves more of the allowance for a change that lasts.
"""

import math
from functools import cache
from statistics import NormalDist

import polars as pl

# The bar is set for only this share of alpha. On normal noise, false alarms are up to 1.5 times
# what `_false_alarms` expects, and the rest is kept for counts that are not quite normal.
_SHARE_OF_ALPHA = 1 / 2
# The bar is the penalty plus an offset, which is interpolated on this grid.
_LOWEST, _STEP, _STEPS = -2.0, 0.25, 40


def bar(series: pl.Expr, lag: pl.Expr, alpha: float, baseline: int, horizon: int) -> pl.Expr:
    """The z that the evidence for a split must exceed to raise an alarm.

    Args:
        series: How many series are watched together.
        lag: How many periods come after the split.
        alpha: The chance of any false alarm within the horizon, if no series changes.
        baseline: How many periods come before the first that may raise an alarm.
        horizon: How many periods are watched after the baseline.
    """
    rarity = pl.lit(pl.Series(_rarities(baseline, horizon)))
    wanted = (series.clip(1) / (alpha * _SHARE_OF_ALPHA)).log()
    above = rarity.search_sorted(wanted).clip(1, _STEPS - 1)
    low, high = rarity.gather(above - 1), rarity.gather(above)
    offset = _LOWEST + _STEP * (above - 1 + (wanted - low) / (high - low))
    span = baseline + horizon
    return offset + (2 + 2 * (span / lag.clip(1, span)).log()).sqrt()


@cache
def _rarities(baseline: int, horizon: int) -> list[float]:
    """For each offset of the bar, minus the log of one series' expected false alarms."""
    offsets = (_LOWEST + _STEP * step for step in range(_STEPS))
    return [-math.log(_false_alarms(offset, baseline, horizon)) for offset in offsets]


def _false_alarms(offset: float, baseline: int, horizon: int) -> float:
    """The expected number of false alarms in one series that does not change.

    Neighbouring splits tend to exceed the bar together. So that they count as one alarm, each is
    weighted by the chance that it is the highest of them.
    """
    expected, stride = 0.0, 1 if horizon <= 36 else horizon // 12
    for look in range(horizon, 0, -stride):
        for lag in range(1, look + 1):
            z = max(offset + math.sqrt(2 + 2 * math.log((baseline + horizon) / lag)), 0.5)
            before = baseline + look - lag
            start = _chance_of_peak(z, 1 / lag + 1 / before) if look > 1 else 1
            end = _chance_of_peak(z, before / lag / (before + lag)) if horizon > 1 else 1
            # A split at an edge has neighbours on one side only.
            peak = start ** (0.5 if lag == look else 1) * end ** (0.5 if look == horizon else 1)
            expected += stride * peak * math.erfc(z / math.sqrt(2))
    return expected


def _chance_of_peak(z: float, step_variance: float) -> float:
    """The chance that a split at `z` is higher than its neighbours.

    This is Siegmund's approximation for a random walk.
    """
    half, normal = z * math.sqrt(step_variance) / 2, NormalDist()
    below = normal.cdf(half)
    return min(2 * half * (below - 0.5) / (half * below + normal.pdf(half)), 1)
