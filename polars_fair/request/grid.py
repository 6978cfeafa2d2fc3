"""The edges of a score table's bins. They depend on the range alone, so tables add up."""

import math
from decimal import Context, Decimal
from functools import cache, lru_cache

import polars as pl

from polars_fair.errors import arg
from polars_fair.lazy.guards import fault
from polars_fair.request.outcomes import Range
from polars_fair.request.scores import widened

# Edges are rounded to this many digits, so that they survive a spreadsheet and can be typed as a
# threshold.
_DIGITS = 12
# A range up to this wide may be a scale of points, so each whole number in it is an edge.
_MOST_POINTS = 1_000
# The edges of the coarse bins, as shares of the range. They are the thresholds that people choose,
# and are about 0.5 or less apart in log-odds where most risks lie.
_BUCKET_SHARES = (
    *(0.0002, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05),
    *(0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9, 0.95),
    *(0.98, 0.99),
)


@cache
def _shares() -> list[Decimal]:
    """The edges for the range 0 to 1, which are scaled to any other range.

    They are round numbers, about 1/200 or less apart in log-odds, out to 1e-5 from either end.
    """
    digits = [*range(1_000, 2_000, 5), *range(2_000, 4_000, 10), *range(4_000, 10_000, 20)]
    tail = [Decimal(k).scaleb(-places) for places in range(5, 9) for k in digits]
    tail += (Decimal(k).scaleb(-places) for places in range(7, 11) for k in range(10, 100))
    tail += (Decimal(k).scaleb(-4) for k in range(1_000, 3_000, 5))
    middle = (Decimal(k).scaleb(-3) for k in range(1_001))
    return sorted({*middle, *tail, *(1 - share for share in tail)})


@lru_cache(8)
def edges_of(limits: Range) -> tuple[float, ...]:
    """The edges for a range, from its lowest score to its highest.

    If the range is narrow enough to be a scale of points, each whole number is an edge too.
    """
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


def open_edges(limits: Range | None) -> set[float]:
    """Edges for a score whose range may be unknown.

    They are every eighth edge of the grid from 0 to 1, and round numbers beyond it. A finite range
    drops most of those outside it, and adds evenly spaced ones inside.
    """
    edges = {*map(float, _shares()[::8]), *(step / 100 for step in range(101))}
    steps = [*range(100, 400, 5), *range(400, 1_000, 10)]
    beyond = {float(f"{step}e{power}") for step in steps for power in range(-2, 4)}
    beyond |= {*map(float, range(100)), *(10.0**power for power in range(15))}
    edges |= {*beyond, *(-edge for edge in beyond), *(-step / 50 for step in range(50))}
    edges |= {*widened((0, 1), pl.Float64())}
    if limits and math.isfinite(span := limits[1] - limits[0]):
        edges = {edge for edge in edges if limits[0] <= edge <= limits[1]} | {
            step / 10 for step in range(11)
        }
        edges |= {float(f"{limits[0] + span * step / 400:.{_DIGITS}g}") for step in range(401)}
    return {edge + 0.0 for edge in edges}


def _neighbours(value: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The edges just below and just above a value, in the grid of its row's range."""
    low, high = pl.col("range_low"), pl.col("range_high")
    shares = pl.lit(pl.Series([*map(float, _shares())]))
    at = shares.search_sorted((value - low) / (high - low)).clip(1, len(_shares()) - 1)
    below, above = (
        (low + shares.gather(index) * (high - low)).round_sig_figs(_DIGITS)
        for index in (at - 1, at)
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


def off_grid_fault(found: pl.Expr, value: pl.Expr, argument: str) -> pl.Expr:
    """The fault for a value that lies inside a bin, which names the two nearest edges.

    It reports the first row where `found` is true.
    """
    below, above = _neighbours(value)
    near, far = (
        pl.when(value - below <= above - value).then(one).otherwise(other).filter(found).first()
        for one, other in ((below, above), (above, below))
    )
    pieces = (f"{arg(argument)} has ", value.filter(found).first(), ", which is not an edge of the")
    advice = (" score table's bins. The nearest edge is ", near, ", and the next is ", far, ".")
    return fault(found.any(), *pieces, *advice, argument=argument)


def bucket_edges(limits: Range) -> list[float]:
    """The edges between the coarse bins in which each bucket of patients is counted.

    A short scale of points has one at each whole number. Any other range has `_BUCKET_SHARES`.
    """
    low, high = limits
    if low % 1 == high % 1 == 0 and 2 <= high - low <= len(_BUCKET_SHARES):
        return [low + step for step in range(1, int(high - low) + 1)]
    return [float(f"{low + share * (high - low):.{_DIGITS}g}") for share in _BUCKET_SHARES]


def open_bucket_edges(limits: Range | None) -> list[float]:
    """`bucket_edges` for a score whose range may be unknown."""
    if limits and math.isfinite(limits[1] - limits[0]):
        return bucket_edges(limits)
    beyond = (1.5, 2, 3, 5, 7, 10, 15, 20, 30, 40, 50, 70, 100, 200, 500, 1_000)
    return [-10, -5, -3, -2, -1, -0.5, 0, *_BUCKET_SHARES, *beyond]


def first_flagged_bin(threshold: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The lowest coarse bin that a threshold flags, in the grid of its row's range.

    Returns:
        That bin's number, and a fault for a threshold that would cut through a coarse bin.
    """
    low, high = pl.col("range_low"), pl.col("range_high")
    span, count = high - low, len(_BUCKET_SHARES)
    in_points = (low % 1 == 0) & (high % 1 == 0) & span.is_between(2, count)
    shares, share = pl.lit(pl.Series([0.0, *_BUCKET_SHARES, 1.0])), (threshold - low) / span
    at = shares.search_sorted(share - 1e-9).clip(0, count + 1)
    is_inside = (threshold > low) & (threshold <= high)
    is_edge = ((shares.gather(at) - share).abs() < 1e-9) & (at <= count)
    cuts = is_inside & pl.when(in_points).then(threshold % 1 != 0).otherwise(~is_edge)
    below, above = (
        pl.when(in_points)
        .then(point)
        .otherwise((low + span * shares.gather(index.clip(0, count))).round_sig_figs(_DIGITS))
        .filter(cuts)
        .first()
        for point, index in ((threshold.floor(), at.cast(pl.Int64) - 1), (threshold.ceil(), at))
    )
    pieces = (
        *(f"{arg('threshold')} has ", threshold.filter(cuts).first(), ", but a score table with "),
        *(f"{arg('cluster')} follows its patients only at some edges, such as ", below, " and "),
        *(above, f". Use one of those, or count the rows with {arg('threshold')}."),
    )
    inside = pl.when(in_points).then((threshold - low).clip(0, count)).otherwise(at).cast(pl.Int64)
    number = pl.when(is_inside).then(inside).when(threshold <= low).then(0).otherwise(count + 1)
    return number, fault(cuts.any(), *pieces, argument="threshold")
