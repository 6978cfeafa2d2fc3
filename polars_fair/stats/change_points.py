"""Has a difference between two rates changed since some earlier period?

A *split* divides the series so far into earlier and later periods. At each period the splits are
tried, and the one with the most evidence is compared with a bar (see `alarm_bar`) that allows for
all the splits, periods and series of the call.

Periods are pooled with Mantel and Haenszel's weights, which are the same for both groups. Plain
pooling would turn a shift in both groups, while one of them grows, into a change between them.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TypeAlias

import polars as pl

from polars_fair.lazy.expressions import total
from polars_fair.stats.p_values import Fourfold

# Given the name of a running sum, gives its value at the last period before a split.
Before: TypeAlias = Callable[[str], pl.Expr]

# A score and a lag are packed into one integer, as score * _LAG_LIMIT + lag.
_LAG_LIMIT = 2**20
_SIDES = ("_1", "_2")
_SUMS = ("mass", "hits_1", "hits_2", "spread_1", "spread_2")
# Every lag up to the first number is tried. After that, lags grow by the second as a factor.
_EVERY_SPLIT, _GROWTH = 24, 1.15


def lags_for(horizon: int) -> list[int]:
    """How many periods back a change may have begun."""
    lags = [*range(1, _EVERY_SPLIT + 1)]
    while lags[-1] < 2.5 * horizon:
        lags.append(round(lags[-1] * _GROWTH))
    return lags


def running_sums(rate: str, series: str) -> dict[str, pl.Expr]:
    """The cumulative sums, within each series, that `add_changes` needs for one rate.

    For each side of a pair, the plan must have the rate, its denominator `<rate>_rows` and its
    effective size `<rate>_size`.
    """
    one, two = (pl.col(f"{rate}_rows{side}") for side in _SIDES)
    defined = (pl.col(f"{rate}_1") + pl.col(f"{rate}_2")).is_not_null()
    weight = pl.when(defined).then(one * two / (one + two))
    terms: dict[str, pl.Expr] = {"mass": weight}
    terms |= {f"hits{side}": weight * pl.col(rate + side) for side in _SIDES}
    terms |= {f"spread{side}": weight**2 / pl.col(f"{rate}_size{side}") for side in _SIDES}
    return {name: term.fill_null(0).cum_sum().over(series) for name, term in terms.items()}


def add_changes(
    plan: pl.LazyFrame, stride: int, lags: Sequence[int], min_change: float
) -> pl.LazyFrame:
    """Add the best split's `lag`, its `change` and its `evidence`, a normal deviate.

    Args:
        plan: Has the `running_sums`, `room` and `piece`. `room` is the largest lag allowed in a
            row. `piece` numbers batches of rows, each of which holds whole series.
        stride: How many rows apart the successive periods of a series are.
        lags: How many periods back to try a split.
        min_change: Only the part of a change beyond this counts as evidence.
    """
    plan = plan.with_row_index("row").with_columns(**_summaries_so_far())
    room, best, back = pl.col("room"), pl.col("best"), partial(periods_back, stride)

    def packed_score(before: Before, lag: pl.Expr) -> pl.Expr:
        """A split's score with its lag in the lowest bits, so that one maximum finds both."""
        mass = pl.col("mass") - before("mass")
        # The score is z * |z|. Its numerator and denominator are both multiplied by the squared
        # mass, which saves divisions.
        moved = (pl.col("excess") - before("excess") - before("difference") * mass).abs()
        moved = moved - min_change * mass if min_change else moved
        score = moved * (moved.abs() if min_change else moved) / _steady_spread(before)
        whole = (score * 1e4).clip(-1e12, 1e12).cast(pl.Int64, strict=False)
        return pl.when(lag <= room, mass > 0).then(whole * _LAG_LIMIT + lag)

    # The earliest split is always tried, so that an old change is never lost from sight.
    splits = (packed_score(partial(_shifted, k * stride), pl.lit(k, pl.Int64)) for k in lags)
    # As a window over `piece`, this runs in batches that fit the cache. If it were streamed, each
    # shift would copy every row.
    latest = reduce(pl.max_horizontal, splits).over("piece")
    plan = plan.with_columns(best=pl.max_horizontal(packed_score(back(room.clip(0)), room), latest))
    sums_at_split = {
        f"then_{name}": back(pl.col("lag"))(name) for name in (*_SUMS, *_summaries_so_far())
    }

    def at_split(name: str) -> pl.Expr:
        return pl.col(f"then_{name}")

    # Small groups have long tails, which the pooled variance alone would take for changes.
    variances = (
        _variance(*sample)
        for side in _SIDES
        for sample in (_pooled(at_split, side), _after(at_split, side))
    )
    steady = _steady_spread(at_split) / (pl.col("mass") - at_split("mass")) ** 2
    z = (pl.col("change").abs() - min_change) / pl.max_horizontal(total(variances), steady).sqrt()
    tables = (Fourfold.of(*_pooled(at_split, side), *_after(at_split, side)) for side in _SIDES)
    likelihood_z = total(table.deviance().fill_nan(0) for table in tables).sqrt()
    return (
        plan.with_columns(lag=best % _LAG_LIMIT)
        .with_columns(**sums_at_split)
        .with_columns(change=_change(at_split))
        .with_columns(evidence=pl.when(best.is_not_null()).then(pl.min_horizontal(z, likelihood_z)))
    )


def periods_back(stride: int, lag: pl.Expr) -> Before:
    """Finds a column's value `lag` periods earlier. The plan needs the row numbers in `row`."""
    return lambda name: pl.col(name).gather(pl.col("row") - lag * stride)


def _shifted(rows: int, name: str) -> pl.Expr:
    return pl.col(name).shift(rows)


def _summaries_so_far() -> dict[str, pl.Expr]:
    """The columns that a later split needs about the periods up to each row."""
    columns = {"excess": pl.col("hits_1") - pl.col("hits_2")}
    columns["difference"] = columns["excess"] / pl.col("mass")
    for side in _SIDES:
        rate, size = _pooled(pl.col, side)
        columns |= {f"each{side}": 1 / size, f"binomial{side}": (rate * (1 - rate)).clip(1e-12)}
    return columns


def _pooled(sums: Callable[[str], pl.Expr], side: str) -> tuple[pl.Expr, pl.Expr]:
    """A group's rate over some periods, and its effective size."""
    return sums(f"hits{side}") / sums("mass"), sums("mass") * sums("mass") / sums(f"spread{side}")


def _after(before: Before, side: str) -> tuple[pl.Expr, pl.Expr]:
    return _pooled(lambda name: pl.col(name) - before(name), side)


def _variance(rate: pl.Expr, size: pl.Expr) -> pl.Expr:
    """The variance of a rate, after adding one patient with the event and one without."""
    shrunk = (rate * size + 1) / (size + 2)
    return shrunk * (1 - shrunk) / (size + 2)


def _change(before: Before) -> pl.Expr:
    after = (pl.col("excess") - before("excess")) / (pl.col("mass") - before("mass"))
    return after - before("difference")


def _steady_spread(before: Before) -> pl.Expr:
    """The variance of a change if neither group's rate has moved, times the later mass squared."""
    square = (pl.col("mass") - before("mass")) ** 2
    return total(
        pl.col(f"binomial{side}")
        * (before(f"each{side}") * square + pl.col(f"spread{side}") - before(f"spread{side}"))
        for side in _SIDES
    )
