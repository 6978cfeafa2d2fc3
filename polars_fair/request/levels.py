"""Find how many of many edges each score reaches, faster than by a binary search.

The top bits of a positive float rise with its value. They index a table of the edges below that
*cell*, and one comparison settles the rest. The few scores in cells with several edges are
searched.
"""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from polars_fair.formats.packed import row_by_row
from polars_fair.lazy.arrays import Numbers, np

# This keeps 11 bits of the fraction, so cells are narrower than almost all of a score table's bins.
_SHIFT = 41
# Scores outside this range share the first cell or the last.
_SMALLEST, _LARGEST = 2.0**-36, 2.0**20


def levels_reached(score: pl.Expr, edges: Sequence[float]) -> pl.Expr:
    """How many of the ascending edges a Float64 score is at or above. Null stays null."""
    table = _Table(edges)
    return row_by_row(score, table.levels, table.dtype)


class _Table:
    def __init__(self, edges: Sequence[float]) -> None:
        self.edges = edges
        self.dtype = pl.UInt16 if len(edges) < 2**16 - 1 else pl.UInt32

    @cached_property
    def _cells(self) -> tuple[int, Numbers, Numbers]:
        """The first cell's bits, each cell's level or a mark if it has several edges, and edges."""
        edges = np.array([*self.edges, np.nan, np.nan])
        ends = np.clip([edges[0], edges[-3]], _SMALLEST, _LARGEST).view(np.int64) >> _SHIFT
        starts = (np.arange(ends[0] - 1, ends[1] + 3) << _SHIFT).view(np.float64)
        starts[0], starts[-1] = -np.inf, np.inf
        below = np.searchsorted(edges[:-2], starts, "left")
        below[-1] = len(self.edges)
        levels = np.where(np.diff(below) > 1, len(self.edges) + 1, below[:-1])
        return (
            int(ends[0]) - 1,
            levels.astype(np.uint16 if self.dtype == pl.UInt16 else np.uint32),
            edges,
        )

    def levels(self, column: pl.Series) -> pl.Series:
        first, table, edges = self._cells
        scores = (column.fill_null(0) if column.has_nulls() else column).to_numpy()
        cells = scores.view(np.int64) >> _SHIFT
        cells -= first
        levels = table.take(cells, mode="clip")
        levels += scores >= edges.take(levels, mode="clip")
        crowded = np.flatnonzero(levels > len(self.edges))
        levels[crowded] = np.searchsorted(edges[:-2], scores[crowded], "right")
        result = pl.Series(levels)
        return result.set(column.is_null(), None) if column.has_nulls() else result
