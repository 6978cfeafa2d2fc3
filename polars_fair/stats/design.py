"""A group's rates, and how much they are worth when rows are weighted or share a patient."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import polars as pl

from polars_fair.definitions import CLUSTER_MOMENTS, WEIGHT_COLUMNS, Cell, Rate

# Set by simulation: with less, 30 patients who are both weighted and repeated are barely covered.
_CAUTION = 3
_MOMENT = {frozenset(cells): name for name, cells in CLUSTER_MOMENTS.items()}


def total(terms: Iterable[pl.Expr]) -> pl.Expr:
    """A sum that, unlike `pl.sum_horizontal`, is null if any term is."""
    return reduce(add, terms)


@dataclass(frozen=True)
class Design:
    """One group's columns in a counts table: `column` finds each of the table's `values`."""

    column: Callable[[str], pl.Expr]
    values: Sequence[str]

    @property
    def weighted(self) -> bool:
        return WEIGHT_COLUMNS[0] in self.values

    @property
    def clustered(self) -> bool:
        return next(iter(CLUSTER_MOMENTS)) in self.values

    def mass(self, cells: Sequence[Cell]) -> pl.Expr:
        """The people in some cells, or their weight."""
        return total(self.column(f"w_{cell}" if self.weighted else cell) for cell in cells)

    def rate(self, rate: Rate) -> pl.Expr:
        """A rate; null if its denominator is 0."""
        whole = self.mass(rate.denominator)
        return pl.when(whole > 0).then(self.mass(rate.numerator) / whole)

    def size(self, rate: Rate) -> pl.Expr:
        """How many independent, equal rows would give a rate this precise.

        It comes from the sandwich variance. That is too small when a sample happens to miss the
        heavy rows, so the size never exceeds Kish's, which needs no luck. With few patients it is
        too small again, so a share is added of what it would be if each patient's rows all agreed.
        That share is 0 for equal, independent rows, and falls as patients grow in number.
        """
        whole = self.mass(rate.denominator).cast(pl.Float64)
        if not (self.weighted or self.clustered):
            return whole
        prefix = "w2_" if self.weighted else ""
        per_row = total(self.column(prefix + cell) for cell in rate.denominator) / whole**2
        per_patient = per_row
        if self.clustered:
            cells = rate.denominator
            per_patient = total(self._moment(a, b) for a in cells for b in cells) / whole**2
        p = self.rate(rate)
        sandwich = self._covariance(rate, rate) / (p * (1 - p))
        rows = total(self.column(cell) for cell in rate.denominator)
        caution = per_patient * (_CAUTION * (per_patient - 1 / rows)).clip(0, 1)
        mixed = (sandwich + caution).clip(per_row, 1)
        # A rate of 0 or 1 has no spread to measure, so each patient counts once.
        return 1 / pl.when((p > 0) & (p < 1)).then(mixed).otherwise(per_patient)

    def correlation(self, first: Rate, second: Rate) -> pl.Expr:
        """How two rates of different rows move together, because the rows share patients."""
        spread = self._covariance(first, first) * self._covariance(second, second)
        correlation = (self._covariance(first, second) / spread.sqrt()).clip(-1, 1)
        return pl.when(spread > 1e-40).then(correlation).otherwise(0.0)

    def _moment(self, first: Cell, second: Cell) -> pl.Expr:
        return self.column(_MOMENT[frozenset((first, second))] if self.clustered else f"w2_{first}")

    def _covariance(self, first: Rate, second: Rate) -> pl.Expr:
        def residual(rate: Rate, cell: Cell) -> pl.Expr:
            share = self.mass(rate.numerator) / self.mass(rate.denominator)
            return 1 - share if cell in rate.numerator else -share

        products = total(
            residual(first, a) * residual(second, b) * self._moment(a, b)
            for a in first.denominator
            for b in second.denominator
            if self.clustered or a == b
        )
        return products / self.mass(first.denominator) / self.mass(second.denominator)
