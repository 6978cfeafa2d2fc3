"""The running totals of one family of states, in one array with a line for each group."""

from collections.abc import Iterator, Mapping, Sequence
from threading import Lock

import polars as pl

from polars_fair.formats.packed import CHUNK_BYTES, pack
from polars_fair.lazy.arrays import MAXIMUM, Numbers, add_up_grid, np

_MOST_GROUPS = 2**16

# Some groups' keys, their numbers of people, and their packed totals.
Totals = tuple[Sequence[int], Numbers, pl.Series]


class Grid:
    """Totals that batches add to, from any thread.

    It has room for a fixed number of groups, of which only those that occur take up memory.
    """

    def __init__(self, width: int, measures: int, budget: int) -> None:
        """Each group has `width` positions. `budget` is the most bytes to use."""
        self._width, self._lock = width, Lock()
        self._capacity = min(budget // (8 * width * measures), _MOST_GROUPS)
        self._lines: dict[int, int] = {}
        # A cell's measures lie side by side, so that one read from memory brings them all.
        self._planes = np.zeros((self._capacity * width, measures)).T
        self._slot_locks: dict[int, Lock] = {}

    def add(
        self,
        slot: int,
        keys: Sequence[int],
        group: Numbers,
        position: Numbers,
        measures: Mapping[str, Numbers | None],
    ) -> Totals | None:
        """Add a batch, and give back the totals of any groups for which there is no room.

        Args:
            slot: The slot in the keys. Threads can add to different slots at once.
            keys: The key of each group.
            group: Each row's group, as a place among the keys.
            position: Each row's position.
            measures: Each row's measures. None stands for 1.
        """
        with self._lock:
            lines = np.array([self._line(key) for key in keys])
            lock = self._slot_locks.setdefault(slot, Lock())
        spilled = None
        if lines.min() < 0:
            fits = lines.take(group) >= 0
            others = {n: None if v is None else v[~fits] for n, v in measures.items()}
            spilled = _packed(keys, *add_up_grid(group[~fits], len(keys), position[~fits], others))
            group, position = group[fits], position[fits]
            measures = {n: None if v is None else v[fits] for n, v in measures.items()}
        cells = (lines * self._width).take(group)
        cells += position
        with lock:
            for plane, (name, values) in zip(self._planes, measures.items(), strict=True):
                (np.maximum if name == MAXIMUM else np.add).at(
                    plane, cells, 1.0 if values is None else values
                )
        return spilled

    def _line(self, key: int) -> int:
        """A group's line, or -1 if there is no room for it."""
        if len(self._lines) < self._capacity:
            return self._lines.setdefault(key, len(self._lines))
        return self._lines.get(key, -1)

    def totals(self) -> Iterator[Totals]:
        """Everything that was added, a few groups at a time."""
        keys, step = [*self._lines], max(CHUNK_BYTES // (8 * self._width), 1)
        for first in range(0, len(keys), step):
            some = keys[first : first + step]
            cells = slice(first * self._width, (first + len(some)) * self._width)
            occupied = np.flatnonzero(self._planes[0][cells] > 0)
            totals = [plane[cells][occupied] for plane in self._planes]
            yield _packed(some, *np.divmod(occupied, self._width), totals)


def _packed(
    keys: Sequence[int], group: Numbers, position: Numbers, totals: list[Numbers]
) -> Totals:
    """The totals of the groups that have anybody, from their occupied cells in order."""
    starts = np.searchsorted(group, np.arange(len(keys) + 1))
    present = np.flatnonzero(np.diff(starts))
    people = np.bincount(group, totals[0], len(keys))[present]
    packed = pack(position, totals, np.append(starts[present], len(group)))
    return [keys[place] for place in present.tolist()], people, packed
