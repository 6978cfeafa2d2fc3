"""Which groups of one attribute are merged."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class _Pool:
    members: list[int]
    cells: list[int]

    def absorb(self, other: "_Pool") -> None:
        self.members += other.members
        self.cells = [mine + theirs for mine, theirs in zip(self.cells, other.cells, strict=True)]

    def small(self, min_count: int) -> list[int]:
        return [index for index, count in enumerate(self.cells) if 0 < count < min_count]


def merge(groups: Sequence[Sequence[int]], min_count: int) -> list[list[int]]:
    """The positions of the groups in each pool. The cells of all `groups` together must be safe.

    Small groups are merged in order, so that age bands join their neighbours, and a pool is closed
    as soon as it is safe. What is left over joins another pool, or else the smallest group.
    """
    safe: list[_Pool] = []
    unsafe: _Pool | None = None
    for position, cells in enumerate(groups):
        pool = _Pool([position], list(cells))
        if unsafe and pool.small(min_count):
            unsafe.absorb(pool)
            pool, unsafe = unsafe, None
        if pool.small(min_count):
            unsafe = pool
        else:
            safe.append(pool)
    while unsafe and (small := unsafe.small(min_count)):
        # A safe pool cures every small cell in which it has somebody, and makes no other small.
        host = min(
            safe,
            key=lambda p: (sum(not p.cells[i] for i in small), len(p.members) == 1, sum(p.cells)),
        )
        safe.remove(host)
        unsafe.absorb(host)
    return [sorted(pool.members) for pool in [*safe, *([unsafe] if unsafe else [])]]
