"""Read a score: its valid range, and the thresholds that it reaches."""

from collections.abc import Sequence

import polars as pl

from polars_fair.errors import arg, bad_argument
from polars_fair.lazy.expressions import total
from polars_fair.options.values import ScoreRange, numbers_in
from polars_fair.request.columns import Column
from polars_fair.request.levels import levels_reached
from polars_fair.request.outcomes import Range, Reading

PROBABILITIES = (0.0, 1.0)
# Arithmetic, even in Float32, can leave a score this share of its range beyond either end.
_ROUNDING = 1e-6
# Up to this many edges, each is compared with every score.
_FEW_EDGES = 3
# With more thresholds than this, a sweep is a dense table, and NumPy kernels count it.
MANY_THRESHOLDS = 15


def resolve_range(given: ScoreRange | None) -> Range | None:
    """Check `score_range`."""
    if given is None:
        return None
    ends = numbers_in(given) or []
    if len(ends) != 2 or not ends[0] < ends[1]:
        example = arg("score_range", (0, 1))
        raise bad_argument("score_range", f"takes a lowest and a highest score, as in {example}.")
    return ends[0], ends[1]


def widened(limits: Range, dtype: pl.DataType) -> Range:
    """A range's ends, moved out to allow for rounding, and cast to the score's float type."""
    # The room stays far below 1, so that no placeholder fits in it.
    room = _ROUNDING * min(limits[1] - limits[0], 100)
    low, high = pl.Series([limits[0] - room, limits[1] + room]).cast(dtype)
    return low, high


def within(score: pl.Expr, dtype: pl.DataType, limits: Range) -> pl.Expr:
    """Whether a score is in a range, apart from rounding."""
    return score.is_between(*widened(limits, dtype))


def score_values(column: Column, limits: Range | None = None) -> tuple[pl.Expr, pl.DataType]:
    """A score as the floats that are compared with thresholds, and their type.

    NaN becomes null, and so does any score outside the limits.
    """
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        remedy = f"Cast it, or pass yes-or-no predictions as {arg('y_pred')}."
        raise column.error(f"is {column.dtype.base_type()}, not a number. {remedy}")
    score, dtype = column.expr.fill_nan(None), column.dtype
    if not dtype.is_float():
        score, dtype = column.expr.cast(pl.Float64), pl.Float64()
    return (score if limits is None else pl.when(within(score, dtype, limits)).then(score)), dtype


def edges_reached(score: pl.Expr, dtype: pl.DataType, edges: Sequence[float]) -> pl.Expr:
    """How many of the ascending `edges` a score is at or above, compared in its own type."""
    if not edges:
        return pl.when(score.is_not_null()).then(pl.lit(0, pl.UInt8))
    if len(edges) <= _FEW_EDGES:
        return total((score >= pl.lit(edge).cast(dtype)).cast(pl.UInt8) for edge in edges)
    rounded = pl.Series(edges, dtype=pl.Float64).cast(dtype).cast(pl.Float64)
    # Edges that differ as Float64 can be one Float32, and the binning wants them distinct.
    runs = rounded.rle().struct.unnest()
    reached = score.cast(pl.Float64).bin_intervals(runs["value"].to_list(), labels=False)
    if runs.height == len(edges):
        return reached
    totals = [0, *runs["len"].cum_sum()]
    return reached.replace_strict(range(len(totals)), totals, return_dtype=pl.UInt32)


def edges_reached_by_any(value: pl.Expr, edges: Sequence[float]) -> pl.Expr:
    """`edges_reached`, where the value's type is not known yet. NaN gives null."""
    number, dtype = value.cast(pl.Float64, strict=False).fill_nan(None), pl.dtype_of(value)
    reached = edges_reached(number, pl.Float64(), edges).cast(pl.UInt32)
    for narrow in (pl.Float32(), pl.Float16()):
        if_narrow = edges_reached(number, narrow, edges).cast(pl.UInt32)
        reached = (
            pl.when(dtype.matches(pl.selectors.by_dtype(narrow))).then(if_narrow).otherwise(reached)
        )
    return reached


def reaches(value: pl.Expr, cut: pl.Expr) -> pl.Expr:
    """`edges_reached` for one edge, where the value's type is not known yet. NaN gives null."""
    dtype = pl.dtype_of(value)
    rounded = cut.cast(dtype, strict=False).cast(pl.Float64, strict=False)
    cut = pl.when(dtype.matches(pl.selectors.float())).then(rounded).otherwise(cut)
    return value.cast(pl.Float64, strict=False).fill_nan(None) >= cut


def read_score(column: Column, thresholds: Sequence[float], limits: Range | None) -> Reading:
    """Read one `y_score` column as the number of thresholds that it reaches."""
    score, dtype = score_values(column, limits)
    if len(thresholds) > MANY_THRESHOLDS:
        rounded = pl.Series(thresholds, dtype=pl.Float64).cast(dtype).cast(pl.Float64)
        reached = levels_reached(score.cast(pl.Float64), rounded.to_list())
    else:
        reached = edges_reached(score, dtype, thresholds)
    return Reading(column, reached, len(thresholds) + 1, limits=limits)
