"""A group's rates, and how precise they are when rows are weighted or share a patient."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.formats.counts import CLUSTER_MOMENTS, WEIGHT_COLUMNS
from polars_fair.lazy.expressions import total
from polars_fair.metrics import Cell, Rate
from polars_fair.stats.normal import z_to_t
from polars_fair.stats.sandwich import CellTotals

# How much `add_sizes` lowers a size for unequal weights. It was set by simulation: with less, the
# intervals barely reach their level for 30 patients who are both weighted and repeated.
_CAUTION = 3
_MOMENT: dict[frozenset[str], str] = {
    frozenset(cells): name for name, cells in CLUSTER_MOMENTS.items()
}


@dataclass(frozen=True)
class GroupTotals:
    """One group's totals in a counts table.

    Attributes:
        column: Given a column's name, gives the group's value of it.
        values: The names of the table's columns that add up.
    """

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
        return self._cells.mass(cells)

    def rate(self, rate: Rate) -> pl.Expr:
        """A rate; null if its denominator is 0."""
        return self._cells.rate(rate)

    def columns(self, rates: Iterable[Rate], *, precise: bool) -> dict[str, pl.Expr]:
        """A column for each rate. With `precise`, also the columns that `add_sizes` needs."""
        found = {}
        for rate in rates:
            spreads = self._spreads(rate) if precise else {}
            found[rate.name] = self.rate(rate)
            found |= {f"{rate.name}_{name}": value for name, value in spreads.items()}
        return found

    def sides(self, rates: Iterable[Rate]) -> list["RateColumns"]:
        """Each rate of both groups of a pair."""
        return [RateColumns(rate, self.clustered, side) for rate in rates for side in ("_1", "_2")]

    def add_sizes(self, plan: pl.LazyFrame, samples: Iterable["RateColumns"]) -> pl.LazyFrame:
        """Add each rate's effective size: how many independent, equal rows would be as precise.

        The size comes from the sandwich variance. That variance is too small when a sample happens
        to miss the heavy rows. So the size never exceeds Kish's, which depends on the weights
        alone, and it is lowered further when the rows are few and of unequal weight. A rate of 0 or
        1 has no spread to measure, so there each patient counts once.
        """
        columns = {}
        to_size = samples if self.weighted or self.clustered else ()
        for sample in to_size:
            p, per_patient = sample.value, sample["per_patient"]
            sandwich = (sample["variance"] / (p * (1 - p))).clip(0)
            caution = per_patient * (_CAUTION * (sample["per_row"] - 1 / sample["rows"])).clip(0, 1)
            measured = (p > 0) & (p < 1)
            inverse_size = pl.when(measured).then((sandwich + caution).clip(per_patient, 1))
            fewest = 1 / inverse_size.otherwise(per_patient)
            columns[sample.name("fewest" if self.clustered else "size")] = fewest
            if self.clustered:
                # Patients with unequal shares of the rows count as fewer.
                freedom = columns[sample.name("freedom")] = (1 / per_patient - 1).clip(1e-3, 1e7)
                unbiased = sandwich * (1 + 1 / freedom) + caution
                size = pl.when(measured, freedom > 0.5).then(1 / unbiased).otherwise(0)
                columns[sample.name("size")] = size
        return plan.with_columns(**columns)

    def _spreads(self, rate: Rate) -> dict[str, pl.Expr]:
        cells = rate.denominator
        rows = total(self.column(cell) for cell in cells).cast(pl.Float64)
        if not (self.weighted or self.clustered):
            return {"size": rows}
        square = self.mass(cells).cast(pl.Float64) ** 2
        squares = total(self.column(f"w2_{cell}") for cell in cells) if self.weighted else rows
        return {
            "rows": rows,
            "per_row": squares / square,
            "per_patient": total(self._cells.moments(cells, cells)) / square,
            "variance": self._covariance(rate, rate),
        }

    def correlated(self, first: Rate, second: Rate) -> bool:
        """Whether two rates of one group share rows or patients."""
        return self.clustered or not set(first.denominator).isdisjoint(second.denominator)

    def correlation(self, first: Rate, second: Rate) -> pl.Expr:
        """How two `correlated` rates move together."""
        spread = self._covariance(first, first) * self._covariance(second, second)
        correlation = (self._covariance(first, second) / spread.sqrt()).clip(-1, 1)
        return pl.when(spread > 1e-40).then(correlation).otherwise(0.0)

    def _covariance(self, first: Rate, second: Rate) -> pl.Expr:
        values = [
            self.mass(rate.numerator) / self.mass(rate.denominator) for rate in (first, second)
        ]
        return self._cells.covariance((first, second), values)

    @property
    def _cells(self) -> CellTotals:
        def moment(first: str, second: str) -> pl.Expr | None:
            if self.clustered:
                return self.column(_MOMENT[frozenset((first, second))])
            # Each row is a patient, who is in one cell only.
            if first != second:
                return None
            return self.column(f"w2_{first}" if self.weighted else first)

        return CellTotals(lambda cell: self.column(f"w_{cell}" if self.weighted else cell), moment)


@dataclass(frozen=True)
class RateColumns:
    """The names of one group's rate, and of the columns that say how precise it is."""

    rate: Rate
    clustered: bool
    suffix: str = ""

    @property
    def value(self) -> pl.Expr:
        return pl.col(self.rate.name + self.suffix)

    def name(self, column: str) -> str:
        return f"{self.rate.name}_{column}{self.suffix}"

    def __getitem__(self, column: str) -> pl.Expr:
        return pl.col(self.name(column))

    def size(self, z: pl.Expr | None = None) -> pl.Expr:
        """The effective size, lowered where there are few patients with repeated rows.

        It is lowered so that a normal limit at `z` equals the limit from Student's t. It never
        falls below the column `fewest`, which is the size if all of each patient's rows agreed.
        """
        if not self.clustered:
            return self["size"]
        size = self["size"] if z is None else self["size"] * (z / z_to_t(z, self["freedom"])) ** 2
        return size.clip(self["fewest"], 1 / self["per_row"])
