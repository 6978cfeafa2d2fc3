"""What the NumPy kernels share. They take whole batches, and never loop over rows."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias


class _NumpyOnFirstUse:
    """Most commands never need NumPy, and importing it would slow their start."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("numpy"), name)


if TYPE_CHECKING:
    import numpy as np
else:
    np = _NumpyOnFirstUse()

__all__ = ["MAXIMUM", "Numbers", "add_up", "chunks", "np", "renumbered", "total_at"]

Numbers: TypeAlias = Any
# The one measure that merges by its maximum. Every other is added up.
MAXIMUM = "w_max"
# An index is used as it is, in a dense array, if it has at most this many possible values for each
# row. Otherwise its distinct values are found by sorting.
_DENSE_PER_ROW, _ALWAYS_DENSE = 16, 2**16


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


def add_up(
    index: Numbers, size: int, measures: Mapping[str, Numbers | None]
) -> tuple[Numbers, list[Numbers]]:
    """The values of an index at which the first measure is above 0, and each measure's totals."""
    distinct = None
    if not is_dense(len(index), size):
        distinct, index = np.unique(index, return_inverse=True)
        size = len(distinct)
    totals = (total_at(index, size, name, values) for name, values in measures.items())
    first = next(totals)
    occupied = np.flatnonzero(first > 0)
    kept = [first[occupied], *(total[occupied] for total in totals)]
    return (occupied if distinct is None else distinct[occupied]), kept


def chunks(sizes: Numbers, budget: int) -> Iterator[slice]:
    """Divide some items into runs whose sizes add up to about `budget`. There is always one."""
    run = (np.cumsum(sizes, dtype=np.int64) - sizes) // budget
    starts = [0, *(np.flatnonzero(np.diff(run)) + 1).tolist()]
    for start, stop in zip(starts, [*starts[1:], len(sizes)], strict=True):
        yield slice(start, stop)
