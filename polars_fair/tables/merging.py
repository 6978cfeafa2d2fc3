"""Which groups of one attribute are merged, and what the merged group is called."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

POOLED = "pooled: "
MISSING = "(missing)"
# A label that is quoted in a list of labels, since it could be read as several or as none.
AMBIGUOUS = r'[,"]|^\s|\s$|^$|^\(missing\)$'

_MEMBER = re.compile(r'(?:"(?:[^"]|"")*"|[^,]+)(?=, |\Z)(?:, )?')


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


def members_of(label: str | None) -> list[str]:
    """The groups that a label stands for, as a pooled label spells them."""
    if label is None:
        return [MISSING]
    if label.startswith(POOLED):
        listed = label.removeprefix(POOLED)
        found = _MEMBER.findall(listed)
        if found and "".join(found) == listed:
            return [member.removesuffix(", ") for member in found]
    return ['"' + label.replace('"', '""') + '"' if re.search(AMBIGUOUS, label) else label]


def pooled_label(labels: Iterable[str | None]) -> str:
    """The label of these groups merged. Groups that were pooled before are listed by member."""
    members = dict.fromkeys(member for label in labels for member in members_of(label))
    return POOLED + ", ".join(sorted(members, key=lambda member: member == MISSING))
