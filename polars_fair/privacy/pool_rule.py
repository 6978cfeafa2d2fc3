"""Which groups of one attribute are merged."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class _Pool:
    members: list[int]
    cells: list[int]

    def absorb(self, other: "_Pool") -> None:
        self.members += other.members
        self.cells = [count + added for count, added in zip(self.cells, other.cells, strict=True)]

    def small_cells(self, min_count: int) -> list[int]:
        return [index for index, count in enumerate(self.cells) if 0 < count < min_count]


def merge(groups: Sequence[Sequence[int]], min_count: int) -> list[list[int]]:
    """Merge groups until no cell is small, and return the positions of the groups in each pool.

    A pool is *safe* if none of its cells is above 0 and below `min_count`. All the groups added
    together must be safe.

    Small groups are merged in order, so that age bands join their neighbours, and a pool is closed
    as soon as it is safe. What is left over joins another pool, or else the smallest group.
    """
    safe: list[_Pool] = []
    unsafe: _Pool | None = None
    for position, cells in enumerate(groups):
        pool = _Pool([position], list(cells))
        if unsafe and pool.small_cells(min_count):
            unsafe.absorb(pool)
            pool, unsafe = unsafe, None
        if pool.small_cells(min_count):
            unsafe = pool
        else:
            safe.append(pool)
    while unsafe and (small := unsafe.small_cells(min_count)):
        # Adding a safe pool fixes each small cell in which that pool has any patients, and cannot
        # make another cell small.
        host = min(
            safe,
            key=lambda p: (sum(not p.cells[i] for i in small), len(p.members) == 1, sum(p.cells)),
        )
        safe.remove(host)
        unsafe.absorb(host)
    return [sorted(pool.members) for pool in [*safe, *([unsafe] if unsafe else [])]]
