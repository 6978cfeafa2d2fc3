"""For an exact AUROC, hold every score in memory until the groups have their labels.

Polars would copy the scores at each step of the plan. So they wait here, and the plan carries only
*pieces*, which say where one group's scores from one batch are.
"""

from itertools import count

import polars as pl

from polars_fair.formats.packed import FIRST_COMPLETE
from polars_fair.lazy.arrays import Numbers, np

# A piece is a batch's number, and the places at which its negatives start, its positives start, and
# those end.
PIECES, PIECE = "pieces", pl.Array(pl.Int64, 4)


class Shelf:
    """Each batch's scores and, with clusters, buckets, in order of group and class."""

    def __init__(self) -> None:
        self._numbers = count()
        self._batches: dict[int, tuple[Numbers, Numbers | None]] = {}

    def put(
        self, group: Numbers, groups: int, state: Numbers, scores: Numbers, buckets: Numbers | None
    ) -> tuple[Numbers, pl.Series]:
        """Keep a batch's complete rows. It gives the groups that have any, and their pieces."""
        # A stable sort of narrow numbers is a radix sort.
        narrow = np.min_scalar_type(2 * groups)
        label = group.astype(narrow) * 2 + (state & 1).astype(narrow)
        label[state < FIRST_COMPLETE] = 2 * groups
        order = np.argsort(label, kind="stable")
        starts = np.searchsorted(label.take(order), np.arange(2 * groups + 1, dtype=narrow))
        present, number = np.flatnonzero(np.diff(starts[::2])), next(self._numbers)
        if len(present):
            self._batches[number] = (
                scores.take(order),
                None if buckets is None else buckets.take(order),
            )
        places = (starts[2 * present + step] for step in range(3))
        return present, pl.Series(
            PIECES, np.column_stack([np.full(len(present), number), *places]), PIECE
        )

    def scores(self, pieces: Numbers, outcome: int) -> Numbers:
        """A new array with the scores of one class in some pieces."""
        return self._joined(pieces, outcome, 0, np.float64)

    def buckets(self, pieces: Numbers, outcome: int) -> Numbers:
        """The buckets of the same rows."""
        return self._joined(pieces, outcome, 1, np.uint8)

    def release(self, pieces: Numbers) -> None:
        """Free the batches of some pieces."""
        for number in np.unique(pieces[:, 0]).tolist():
            del self._batches[number]

    def _joined(self, pieces: Numbers, outcome: int, which: int, dtype: type) -> Numbers:
        places = pieces[:, [0, 1 + outcome, 2 + outcome]].tolist()
        parts = [self._batches[number][which][start:stop] for number, start, stop in places]  # type: ignore[index]
        return np.concatenate([np.empty(0, dtype), *parts])
