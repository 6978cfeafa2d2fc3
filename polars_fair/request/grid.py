"""The edges of the bins in score format 1. They depend on the range alone, so tables add up."""

import math
from decimal import Context, Decimal
from functools import cache, lru_cache

import polars as pl

from polars_fair.errors import arg
from polars_fair.plans import fault
from polars_fair.request.outcomes import Range
from polars_fair.request.scores import widened

# So few digits survive a spreadsheet, and can be typed as a threshold.
_DIGITS = 12
_MOST_POINTS = 1_000


@cache
def _shares() -> list[Decimal]:
    """Round numbers that are about 1/200 or less apart in log-odds, out to 1e-5 from either end."""
    digits = [*range(1_000, 2_000, 5), *range(2_000, 4_000, 10), *range(4_000, 10_000, 20)]
    tail = [Decimal(k).scaleb(-places) for places in range(5, 9) for k in digits]
    tail += (Decimal(k).scaleb(-places) for places in range(7, 11) for k in range(10, 100))
    tail += (Decimal(k).scaleb(-4) for k in range(1_000, 3_000, 5))
    middle = (Decimal(k).scaleb(-3) for k in range(1_001))
    return sorted({*middle, *tail, *(1 - share for share in tail)})


@lru_cache(8)
def edges_of(limits: Range) -> tuple[float, ...]:
    """From the lowest score to the highest. In a range of points, each whole number is one."""
    low, high = limits
    start, rounding = Decimal(repr(low)), Context(_DIGITS)
    span = Decimal(repr(high)) - start
    inner = {float(rounding.plus(start + share * span)) for share in _shares()[1:-1]}
    if high - low <= _MOST_POINTS:
        inner.update(map(float, range(math.ceil(low), math.floor(high) + 1)))
    return (low, *sorted(edge for edge in inner if low < edge < high), high)


def bins_of(limits: Range) -> list[float]:
    """The edges, with a bin at each end for scores that rounding has left outside."""
    below, above = (float(f"{end:.{_DIGITS}g}") for end in widened(limits, pl.Float64()))
    return [min(below, limits[0]), *edges_of(limits), max(above, limits[1])]


def _neighbours(value: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    low, high = pl.col("range_low"), pl.col("range_high")
    shares = pl.lit(pl.Series([*map(float, _shares())]))
    at = shares.search_sorted((value - low) / (high - low)).clip(1, len(_shares()) - 1)
    below, above = (
        (low + shares.gather(own) * (high - low)).round_sig_figs(_DIGITS) for own in (at - 1, at)
    )
    points = pl.when(high - low <= _MOST_POINTS)
    return (
        pl.max_horizontal(below, points.then(value.floor())),
        pl.min_horizontal(above, points.then(value.ceil())),
    )


def is_off_grid(value: pl.Expr) -> pl.Expr:
    """Whether a value lies between two edges of its row's range."""
    below, above = _neighbours(value)
    room = value.abs() * 10.0 ** (1 - _DIGITS)
    return (value > below + room) & (value < above - room)


def no_edge(found: pl.Expr, value: pl.Expr, argument: str) -> pl.Expr:
    """The fault for the first row `found`, whose `value` cuts through a bin."""
    below, above = _neighbours(value)
    near, far = (
        pl.when(value - below <= above - value).then(one).otherwise(other).filter(found).first()
        for one, other in ((below, above), (above, below))
    )
    pieces = (f"{arg(argument)} has ", value.filter(found).first(), ", which is not an edge of the")
    advice = (" score table's bins. The nearest edge is ", near, ", and the next is ", far, ".")
    return fault(found.any(), *pieces, *advice, argument=argument)
