"""The running totals of one family of states, in one array with a line for each group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import polars as pl

from polars_fair.formats.packed import CHUNK_BYTES, pack
from polars_fair.lazy.arrays import MAXIMUM, Numbers, add_up_grid, np

_MOST_GROUPS = 2**16

# Some groups' keys, their numbers of people, and their packed totals.
Totals = tuple[Sequence[int], Numbers, pl.Series]


@dataclass(frozen=True)
class Measures:
    """What each row of a batch adds to its cell, by name. None stands for 1."""

    columns: Mapping[str, Numbers | None]

    def of_rows(self, chosen: Numbers) -> "Measures":
        return Measures({n: None if v is None else v[chosen] for n, v in self.columns.items()})

    def add_to(self, totals: Numbers, cells: Numbers) -> None:
        """`totals` has a line for each cell and a column for each measure."""
        if len(self.columns) == 2 and MAXIMUM not in self.columns:
            np.add.at(totals.view(complex)[:, 0], cells, self._as_complex)
            return
        for total, (name, values) in zip(totals.T, self.columns.items(), strict=True):
            operation = np.maximum if name == MAXIMUM else np.add
            operation.at(total, cells, 1.0 if values is None else values)

    @cached_property
    def _as_complex(self) -> Numbers:
        """Two measures as the parts of one number, so that one pass adds them both."""
        first, second = (1.0 if values is None else values for values in self.columns.values())
        both = np.empty(np.broadcast(first, second).shape, complex)
        both.real, both.imag = first, second
        return both


class Grid:
    """Totals that batches add to, from any thread.

    It has room for a fixed number of groups, of which only those that occur take up memory.
    """

    def __init__(self, width: int, measures: int, room: Numbers) -> None:
        """Each group has `width` positions. `room` is an array of zeros to keep the totals in."""
        self._width, self._lock = width, Lock()
        self._capacity = min(len(room) // (width * measures), _MOST_GROUPS)
        self._lines: dict[int, int] = {}
        # A cell's measures lie side by side, so that one read from memory brings them all.
        self._totals = room[: self._capacity * width * measures].reshape(-1, measures)
        self._slot_locks: dict[int, Lock] = {}

    def add(
        self,
        slot: int,
        keys: Sequence[int],
        group: Numbers,
        position: Numbers,
        measures: Measures,
    ) -> Totals | None:
        """Add a batch, and give back the totals of any groups for which there is no room.

        Args:
            slot: The slot in the keys. Threads can add to different slots at once.
            keys: The key of each group.
            group: Each row's group, as a place among the keys.
            position: Each row's position.
            measures: Each row's measures.
        """
        with self._lock:
            lines = np.array([self._line(key) for key in keys])
            lock = self._slot_locks.setdefault(slot, Lock())
        spilled = None
        if lines.min() < 0:
            fits = lines.take(group) >= 0
            others = measures.of_rows(~fits).columns
            spilled = _packed(keys, *add_up_grid(group[~fits], len(keys), position[~fits], others))
            group, position, measures = group[fits], position[fits], measures.of_rows(fits)
        cells = (lines * self._width).take(group)
        cells += position
        with lock:
            measures.add_to(self._totals, cells)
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
            occupied = np.flatnonzero(self._totals[cells, 0] > 0)
            totals = [plane[cells][occupied] for plane in self._totals.T]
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
