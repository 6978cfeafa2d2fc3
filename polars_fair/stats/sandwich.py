"""The sandwich covariance of two rates, which holds when rows are weighted or share a patient."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Protocol

import polars as pl

from polars_fair.lazy.expressions import total


class Fraction(Protocol):
    """A rate, as the cells in its numerator and the cells in its denominator."""

    @property
    def numerator(self) -> Sequence[str]: ...

    @property
    def denominator(self) -> Sequence[str]: ...


@dataclass(frozen=True)
class CellTotals:
    """One group's totals in its cells.

    Attributes:
        weight: Gives the people in a cell, or their weight.
        moment: Gives the sum, over patients, of the product of their totals in two cells. It gives
            None where that is always 0.
    """

    weight: Callable[[str], pl.Expr]
    moment: Callable[[str, str], pl.Expr | None]

    def mass(self, cells: Iterable[str]) -> pl.Expr:
        """The people in some cells, or their weight."""
        return total(map(self.weight, cells))

    def rate(self, rate: Fraction) -> pl.Expr:
        """A rate; null if its denominator is 0."""
        whole = self.mass(rate.denominator)
        return pl.when(whole > 0).then(self.mass(rate.numerator) / whole)

    def moments(self, first: Iterable[str], second: Iterable[str]) -> list[pl.Expr]:
        """The moments of each cell in `first` with each in `second`, except those always 0."""
        found = (self.moment(one, other) for one, other in product(first, second))
        return [moment for moment in found if moment is not None]

    def covariance(
        self, rates: Sequence[Fraction], values: Sequence[pl.Expr], padding: pl.Expr | None = None
    ) -> pl.Expr:
        """How the estimates of two rates vary together.

        Args:
            rates: The two rates.
            values: Their estimates.
            padding: What to add to each cell's moment with itself, as a share of the product of
                the two denominators. It keeps an empty cell from seeming certain to stay empty.
        """
        first, second = map(_residuals, rates, values)
        masses = self.mass(rates[0].denominator).cast(pl.Float64) * self.mass(rates[1].denominator)
        terms = []
        for (residual, cells), (other_residual, other_cells) in product(first, second):
            if moments := self.moments(cells, other_cells):
                share = total(moments) / masses
                if padding is not None:
                    share += len({*cells} & {*other_cells}) * padding
                terms.append(residual * other_residual * share)
        return total(terms) if terms else pl.lit(0.0)


def _residuals(rate: Fraction, value: pl.Expr) -> list[tuple[pl.Expr, Sequence[str]]]:
    """How far a row is from the rate, for the cells in its numerator and for the others."""
    others = [cell for cell in rate.denominator if cell not in rate.numerator]
    return [(1 - value, rate.numerator), (-value, others)]
