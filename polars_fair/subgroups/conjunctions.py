"""The subgroups that a search tries: each combination of the values of a few attributes."""

from collections.abc import Sequence
from itertools import combinations

import polars as pl

from polars_fair.lazy.arrays import Numbers, np, renumbered


class Conjunctions:
    """Every conjunction that some profile meets.

    A missing value makes a subgroup by itself, but is in no conjunction with another attribute.

    Attributes:
        depth: How many attributes each conjunction has.
    """

    def __init__(self, labels: pl.DataFrame, depth: int) -> None:
        """`labels` has a row for each profile, and a column for each attribute."""
        self._labels = labels
        codes = [column.rank("dense").fill_null(0).to_numpy().astype(np.intp) for column in labels]
        self._sets: list[tuple[tuple[int, ...], Numbers, Numbers]] = []
        for size in range(1, min(depth, len(codes)) + 1):
            for columns in combinations(range(len(codes)), size):
                number, count = np.zeros(labels.height, np.intp), 1
                for code in (codes[column] for column in columns):
                    levels = int(code.max()) + 1
                    distinct, number = renumbered(number * levels + code, count * levels)
                    count = len(distinct)
                is_named = np.ones(count, bool)
                for code in (codes[column] for column in columns if size > 1):
                    is_named[number[code == 0]] = False
                self._sets.append(
                    (columns, number.astype(np.min_scalar_type(count)), np.flatnonzero(is_named))
                )
        sizes = [len(named) for *_, named in self._sets]
        self._starts = np.cumsum([0, *sizes])
        self.depth: Numbers = np.repeat([len(columns) for columns, *_ in self._sets], sizes)

    def totals(self, values: Sequence[Numbers]) -> Numbers:
        """Each conjunction's sum of each of the profiles' values."""
        sums = (
            [np.bincount(number, each)[named] for each in values] for _, number, named in self._sets
        )
        return np.concatenate([*sums], axis=1)

    def members(self, conjunction: int) -> Numbers:
        """Whether each profile meets a conjunction."""
        _, number, named = self._sets[which := self._set_of(conjunction)]
        return number == named[conjunction - self._starts[which]]

    def described(self, conjunction: int) -> tuple[tuple[int, ...], list[str | None]]:
        """The numbers of a conjunction's attributes, and its label in each."""
        columns = self._sets[self._set_of(conjunction)][0]
        profile = self._labels.row(int(self.members(conjunction).argmax()))
        return columns, [profile[column] for column in columns]

    def _set_of(self, conjunction: int) -> int:
        return int(np.searchsorted(self._starts, conjunction, "right")) - 1
