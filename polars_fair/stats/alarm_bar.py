"""How much evidence of a change raises an alarm.

A *split* divides a series into earlier and later periods, and the *bar* is the z that its evidence
must exceed. Splits with few later periods are many and nearly independent, so they would use up
most of the false alarms allowed. Each split's bar therefore includes Dümbgen and Spokoiny's penalty
for its length, which leaves more of the allowance for a change that lasts.

Watching has no end. The periods up to the horizon are *epoch* 0, and get half of the allowance.
Each later epoch doubles the time watched, and gets half of what is left.
"""

import math
from functools import cache

import polars as pl

from polars_fair.stats.normal import chance_above

# The bar is set for only this share of alpha. On normal noise, false alarms are up to 1.5 times
# what `_rarities` expects, and the rest is kept for counts that are not quite normal.
_SHARE_OF_ALPHA = 1 / 2
# The bar is the penalty plus an offset, which is interpolated on this grid.
_LOWEST, _STEP, _STEPS = -2.0, 0.25, 40
# Bars are worked out for this many periods, which are 90 years of days.
_LONGEST = 2**15
# The epochs' rarities are put this far apart, so that one sorted column holds them all.
_APART = 1_000


def epoch_of(look: pl.Expr, horizon: int) -> pl.Expr:
    """The epoch of a period, from its number after the baseline, which starts at 1."""
    return ((look.clip(1) / horizon).log(2) - 1e-9).ceil().clip(0).cast(pl.Int64)


def bar(
    series: pl.Expr, lag: pl.Expr, look: pl.Expr, alpha: float, baseline: int, horizon: int
) -> pl.Expr:
    """The z that the evidence for a split must exceed to raise an alarm.

    Args:
        series: How many series are watched together.
        lag: How many periods come after the split.
        look: The period's number after the baseline, from 1.
        alpha: The chance of any false alarm, ever, if no series changes.
        baseline: How many periods come before the first that may raise an alarm.
        horizon: How many periods are in the first epoch.
    """
    table, epoch = _rarities(baseline, horizon), epoch_of(look, horizon)
    rarity, known = pl.lit(table), epoch.clip(upper_bound=len(table) // _STEPS - 1)
    allowed = alpha * _SHARE_OF_ALPHA / 2.0 ** (epoch + 1)
    wanted = (series.clip(1) / allowed).log() + known * _APART
    step = (rarity.search_sorted(wanted) - known * _STEPS).clip(1, _STEPS - 1)
    low, high = (rarity.gather(known * _STEPS + step - back) for back in (1, 0))
    offset = _LOWEST + _STEP * (step - 1 + (wanted - low) / (high - low))
    span = baseline + horizon * 2.0**known
    return offset + _penalty(span, pl.min_horizontal(lag.clip(1), span))


def _penalty(span: pl.Expr, lag: pl.Expr) -> pl.Expr:
    return (2 + 2 * (span / lag).log()).sqrt()


@cache
def _rarities(baseline: int, horizon: int) -> pl.Series:
    """For each epoch and offset of the bar, minus the log of one series' expected false alarms.

    Neighbouring splits tend to exceed the bar together. So that they count as one alarm, each is
    weighted by the chance that it is the highest of them.
    """
    epochs = max(math.ceil(math.log2(_LONGEST / horizon)), 0) + 1
    splits = [
        (j, horizon * 2**j, *split) for j in range(epochs) for split in _splits(horizon * 2**j)
    ]
    names = ["epoch", "horizon", "look", "lag", "stands_for"]
    epoch, last, look, lag, stands_for = map(pl.col, names)
    z, before = pl.col("z"), baseline + look - lag
    start = pl.when(look > 1).then(_chance_of_peak(z, 1 / lag + 1 / before)).otherwise(1)
    end = pl.when(last > 1).then(_chance_of_peak(z, before / lag / (before + lag))).otherwise(1)
    # A split at an edge has neighbours on one side only.
    peak = start ** (1 - (lag == look) / 2) * end ** (1 - (look == last) / 2)
    return (
        pl.DataFrame(splits, names, orient="row")
        .join(pl.DataFrame({"step": range(_STEPS)}), how="cross")
        .with_columns(
            z=(_LOWEST + _STEP * pl.col("step") + _penalty(baseline + last, lag)).clip(0.5)
        )
        .with_columns(expected=stands_for * peak * 2 * chance_above(z))
        .group_by("epoch", "step")
        .agg(pl.col("expected").sum())
        .sort("epoch", "step")
        .select(epoch * _APART - pl.col("expected").log())
        .to_series()
    )


def _splits(horizon: int) -> list[tuple[int, int, float]]:
    """A sample of the looks and lags up to a horizon, and how many splits each stands for."""
    stride, found = 1 if horizon <= 36 else horizon // 12, []
    for look in range(horizon, 0, -stride):
        lag = 1
        while lag <= look:
            width = min(max(lag // 4, 1) if lag > 36 else 1, look - lag + 1)
            found.append((look, lag + width // 2, float(stride * width)))
            lag += width
    return found


def _chance_of_peak(z: pl.Expr, step_variance: pl.Expr) -> pl.Expr:
    """The chance that a split at `z` is higher than its neighbours.

    This is Siegmund's approximation for a random walk.
    """
    half = z * step_variance.sqrt() / 2
    below, density = 1 - chance_above(half), (-half * half / 2).exp() / math.sqrt(2 * math.pi)
    return (2 * half * (below - 0.5) / (half * below + density)).clip(upper_bound=1)
