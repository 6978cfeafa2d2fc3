"""A group's rates, and how precise they are when rows are weighted or share a patient."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.formats.counts import CLUSTER_MOMENTS, STATE_OF_CELL, WEIGHT_COLUMNS
from polars_fair.formats.packed import BUCKETS, PACKED, RecordLayout
from polars_fair.formats.table import Table
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import total
from polars_fair.metrics import CELLS, Cell, Rate
from polars_fair.stats.influence import moments
from polars_fair.stats.margins import HEAVIEST, RateColumns, heaviest_ratio, unseen_share
from polars_fair.stats.sandwich import CellTotals

# How much `add_sizes` lowers a size for unequal weights. It was set by simulation: with less, the
# intervals barely reach their level for 30 patients who are both weighted and repeated.
_CAUTION = 3
_MOMENT: dict[frozenset[str], str] = {
    frozenset(cells): name for name, cells in CLUSTER_MOMENTS.items()
}


def with_design(table: Table, within: Sequence[str] | None = None) -> Table:
    """Add what `GroupTotals` needs to a counts table, whose strata must already be pooled.

    Buckets give the moments, and weights give the column `heaviest`, which is found among the
    groups that share the keys `within`: by default, the table's own.
    """
    plan, values = table.plan, table.values
    if PACKED in values and _has_moments(values):
        plan = _formats_joined(table)
    elif PACKED in values:
        plan, values = with_moments(plan, values), (*values, *CLUSTER_MOMENTS)
    if MAXIMUM in values:
        weight = total(pl.col(f"w_{cell}") for cell in CELLS)
        ratio = heaviest_ratio(weight, total(map(pl.col, CELLS)), within or table.keys)
        plan = plan.with_columns(ratio.alias(HEAVIEST))
    return replace(table, plan=plan, values=values)


def with_moments(
    plan: pl.LazyFrame, values: Sequence[str], name: Callable[[str], str] = str
) -> pl.LazyFrame:
    """Add the moments of the buckets in `packed`. `name` gives a column's name in this plan.

    Where there are no buckets, any moments that the plan has are kept.
    """
    found = moments(name(PACKED), STATE_OF_CELL, RecordLayout.of(values))
    columns = {}
    for moment in CLUSTER_MOMENTS:
        estimate = pl.col("moments").struct[moment.removeprefix("c2_")]
        columns[name(moment)] = (
            estimate.fill_null(pl.col(name(moment))) if moment in values else estimate
        )
    return plan.with_columns(moments=found).with_columns(**columns).drop("moments")


def _has_moments(values: Sequence[str]) -> bool:
    return next(iter(CLUSTER_MOMENTS)) in values


def _formats_joined(table: Table) -> pl.LazyFrame:
    """Make one row of a group's row with moments and its row with buckets.

    Any patient may be in both, so their moments are doubled, and the buckets say nothing more.
    """
    keys, plan = [*table.keys, "group"], with_moments(table.plan, table.values)
    parts = {"parts": pl.len(), "all_in_buckets": pl.col(PACKED).is_not_null().all()}
    others = (pl.exclude(*keys, *table.values).first(), *(e.alias(n) for n, e in parts.items()))
    groups = plan.group_by(keys, maintain_order=True)
    return (
        table.kind.merged(groups, table.values, *others, known_parts=True)
        .with_columns(
            pl.col(*CLUSTER_MOMENTS) * pl.col("parts"), pl.when("all_in_buckets").then(PACKED)
        )
        .drop(*parts)
    )


@dataclass(frozen=True)
class GroupTotals:
    """One group's totals in a counts table. For intervals, it must have been `with_design`.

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
    def heavy(self) -> bool:
        """Whether the largest weights are known, so that unseen heavy rows can be allowed for."""
        return MAXIMUM in self.values

    @property
    def bucketed(self) -> bool:
        return PACKED in self.values

    @property
    def clustered(self) -> bool:
        return self.bucketed or _has_moments(self.values)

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

    def sample(self, rate: Rate, suffix: str = "") -> RateColumns:
        """The names of one rate's columns."""
        return RateColumns(rate, suffix, self.clustered, self.heavy)

    def sides(self, rates: Iterable[Rate]) -> list[RateColumns]:
        """Each rate of both groups of a pair."""
        return [self.sample(rate, side) for rate in rates for side in ("_1", "_2")]

    def add_sizes(self, plan: pl.LazyFrame, samples: Iterable[RateColumns]) -> pl.LazyFrame:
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
                freedom = (1 / sample["per_cluster"] - 1).clip(1e-3, 1e7)
                unbiased = sandwich * (1 + 1 / freedom) + caution
                size = pl.when(measured, freedom > 0.5).then(1 / unbiased).otherwise(0)
                columns |= {sample.name("freedom"): freedom, sample.name("size"): size}
        return plan.with_columns(**columns)

    def _spreads(self, rate: Rate) -> dict[str, pl.Expr]:
        """The sums of the squared shares of the denominator, by row, by patient and by cluster."""
        cells = rate.denominator
        rows = total(self.column(cell) for cell in cells).cast(pl.Float64)
        if not (self.weighted or self.clustered):
            return {"size": rows}
        mass = self.mass(cells).cast(pl.Float64)
        squares = total(self.column(f"w2_{cell}") for cell in cells) if self.weighted else rows
        per_row = squares / mass**2
        per_patient = total(self._cells.moments(cells, cells)) / mass**2
        spreads = {"rows": rows, "per_row": per_row, "variance": self._covariance(rate, rate)}
        if self.clustered:
            # An estimate from buckets, or a bound on pooled moments, can leave the possible range.
            per_patient = pl.max_horizontal(per_patient, per_row).clip(upper_bound=1)
            has_buckets = self.column(PACKED).is_not_null() if self.bucketed else pl.lit(False)
            spreads["per_cluster"] = per_cluster(per_patient, has_buckets)
        if self.heavy:
            typical = self.mass(CELLS) / total(map(self.column, CELLS))
            spreads["unseen"] = unseen_share(typical, mass, rows)
        return spreads | {"per_patient": per_patient}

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


def per_cluster(per_patient: pl.Expr, has_buckets: pl.Expr) -> pl.Expr:
    """One over the effective number of clusters, of which buckets allow at most 256."""
    return per_patient + (1 - per_patient) * has_buckets / BUCKETS
