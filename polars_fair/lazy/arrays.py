"""What the NumPy kernels share. They take whole batches, and never loop over rows."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias


class _NumpyOnFirstUse:
    """Most commands never need NumPy, and importing it would slow their start."""

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(import_module("numpy"), name))
        return found


if TYPE_CHECKING:
    import numpy as np
else:
    np = _NumpyOnFirstUse()

__all__ = ["MAXIMUM", "Numbers", "add_up_grid", "chunks", "np", "renumbered", "total_at"]

Numbers: TypeAlias = Any
# The one measure that merges by its maximum. Every other is added up.
MAXIMUM = "w_max"
# An index is used as it is, in a dense array, if it has at most this many possible values for each
# row. Otherwise its distinct values are found by sorting.
_DENSE_PER_ROW, _ALWAYS_DENSE = 16, 2**16
# Working on this many items at a time keeps the temporary arrays in the processor's cache.
_ITEMS_IN_CACHE = 2**15


def keep_freed_memory() -> None:
    """Let the C library reuse the arrays of one batch for the next.

    Linux's allocator hands freed memory back to the system unless the program has once freed a
    larger block. Fetching it again for every batch would take as long as counting.
    """
    np.empty(30 * 2**20, np.uint8)


def is_dense(rows: int, size: int) -> bool:
    """Whether an array of this size is a cheap way to add up so many rows."""
    return size <= _DENSE_PER_ROW * rows + _ALWAYS_DENSE


def renumbered(index: Numbers, size: int) -> tuple[Numbers, Numbers]:
    """The distinct values of an index below `size`, ascending, and each row's place among them."""
    if not is_dense(len(index), size):
        return np.unique(index, return_inverse=True)
    present = np.zeros(size, bool)
    present[index] = True
    distinct = np.flatnonzero(present)
    place = np.empty(size, np.int32)
    place[distinct] = np.arange(len(distinct))
    return distinct, place[index].astype(np.intp)


def total_at(index: Numbers, size: int, measure: str, values: Numbers | None) -> Numbers:
    """A measure's total at each value of an index. With no values, the number of rows."""
    if measure != MAXIMUM:
        return np.bincount(index, values, size)
    largest = np.zeros(size)
    np.maximum.at(largest, index, values)  # type: ignore[arg-type]
    return largest


def add_up_grid(
    row: Numbers, height: int, column: Numbers, measures: Mapping[str, Numbers | None]
) -> tuple[Numbers, Numbers, list[Numbers]]:
    """Add up some measures in the cells of a grid.

    Args:
        row: Each item's row, below `height`.
        height: The number of rows.
        column: Each item's column.
        measures: Each item's values, or None for a count of the items.

    Returns:
        The row and the column of each cell in which the first measure is above 0, in order, and
            each measure's totals in those cells.
    """
    first = int(column.min()) if len(column) else 0
    width = int(column.max(initial=0)) - first + 1

    def index(items: slice) -> Numbers:
        cells = np.multiply(row[items], width, dtype=np.intp)
        cells += column[items]
        cells -= first
        return cells

    if is_dense(len(row), height * width):
        distinct, grids = None, np.zeros((len(measures), height * width))
        for start in range(0, len(row), _ITEMS_IN_CACHE):
            items = slice(start, start + _ITEMS_IN_CACHE)
            cells = index(items)
            for grid, (name, values) in zip(grids, measures.items(), strict=True):
                merge = np.maximum if name == MAXIMUM else np.add
                merge.at(grid, cells, 1.0 if values is None else values[items])
        totals = [*grids]
    else:
        distinct, places = np.unique(index(slice(None)), return_inverse=True)
        totals = [total_at(places, len(distinct), n, values) for n, values in measures.items()]
    occupied = np.flatnonzero(totals[0] > 0)
    cells = occupied if distinct is None else distinct[occupied]
    rows = cells // width
    return rows, cells - rows * width + first, [total[occupied] for total in totals]


def chunks(sizes: Numbers, budget: int) -> Iterator[slice]:
    """Divide some items into runs whose sizes add up to about `budget`. There is always one."""
    run = (np.cumsum(sizes, dtype=np.int64) - sizes) // budget
    starts = [0, *(np.flatnonzero(np.diff(run)) + 1).tolist()]
    for start, stop in zip(starts, [*starts[1:], len(sizes)], strict=True):
        yield slice(start, stop)
