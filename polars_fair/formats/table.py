"""A table with a row or more for each group, as it is passed between the steps of one plan."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.formats.buckets import with_buckets_spread
from polars_fair.formats.counts import COUNTS
from polars_fair.formats.kinds import TableKind
from polars_fair.formats.labels import label_order
from polars_fair.formats.packed import PACKED, RecordLayout
from polars_fair.formats.scores import SCORE_SQUARES, SCORE_WEIGHTS, SCORES, class_mass
from polars_fair.formats.stored import StoredTable
from polars_fair.formats.strata import refuse_collisions, stratum_keys
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.collecting import Engine, collect


@dataclass(frozen=True)
class Table:
    """A table that is being worked on. Its rows are added up, and in the documented order.

    Attributes:
        plan: Has the strata under their `stratum_keys`, the variants, `attribute`, `group` and
            the values.
        strata: The caller's names for the strata.
        variants: Which of the columns `model` and `threshold` it has.
        values: Its columns after `group`. A table with buckets has them in `packed`.
        kind: What it would be stored as.
        layout: What the records in `packed` hold, if the values do not show that.
    """

    plan: pl.LazyFrame
    strata: tuple[str, ...]
    variants: tuple[str, ...]
    values: tuple[str, ...]
    kind: TableKind = COUNTS
    layout: RecordLayout | None = None

    @property
    def keys(self) -> list[str]:
        """The columns within which groups are compared."""
        return [*stratum_keys(len(self.strata)), *self.variants, "attribute"]

    @property
    def sums(self) -> list[str]:
        """The values that are numbers and add up."""
        return [name for name in self.values if name not in (PACKED, MAXIMUM)]

    def emptied_unless(self, is_kept: pl.Expr) -> list[pl.Expr]:
        """The values, with those of a group of nobody in each row that is not kept."""
        numbers = pl.col(name for name in self.values if name != PACKED) * is_kept
        if PACKED not in self.values:
            return [numbers]
        return [numbers, pl.when(is_kept).then(PACKED).otherwise(pl.lit(b""))]

    def as_stored(self) -> pl.LazyFrame:
        """This table in its stored format, as the caller gets it."""
        plan, values = self.plan, [*self.values]
        if PACKED in values:
            plan = plan.select(*self.keys, "group", *values)
            plan, values = with_buckets_spread(plan, self.kind, values)
        names = self.kind.stored_names(values)
        return self.publish(plan.rename(names), ["group", *names.values()])

    def collected(self, engine: Engine = "streaming") -> StoredTable[pl.DataFrame]:
        """Run the plan of `as_stored`."""
        return StoredTable(collect(self.as_stored(), engine), self.kind)

    def publish(self, plan: pl.LazyFrame, columns: Iterable[str]) -> pl.LazyFrame:
        """Select the keys and `columns` from a later step, giving the strata their names back."""
        rest = [*self.variants, "attribute", *columns]
        refuse_collisions(self.strata, rest)
        strata = zip(stratum_keys(len(self.strata)), self.strata, strict=True)
        return plan.select(*(pl.col(key).alias(name) for key, name in strata), *rest)


@dataclass(frozen=True)
class ScoreTable(Table):
    """A score table that is being worked on.

    The column `order` numbers the groups. A group's bins ascend, and its excluded rows come last,
    in a row that also has its buckets, if any.
    """

    kind: TableKind = SCORES

    @staticmethod
    def of(table: Table) -> "ScoreTable":
        """Number the groups of a table of scores."""
        plan = table.plan.with_columns(order=pl.struct(*table.keys, "group").rle_id())
        return ScoreTable(plan, table.strata, table.variants, table.values)

    @property
    def weighted(self) -> bool:
        return SCORE_WEIGHTS[0] in self.values

    @property
    def exact(self) -> bool:
        """Whether it was counted from rows in the caller's own bins, with the scores' squares."""
        return SCORE_SQUARES[0] in self.values

    def mass(self, name: str, power: str = "w") -> pl.Expr:
        """The patients of one class in a bin, or their weight. With "w2", their squared weights."""
        return class_mass(name, power, weighted=self.weighted)

    def with_rows(self, plan: pl.LazyFrame, values: Sequence[str], *after: str) -> Table:
        """A table with these keys and a later step's rows, sorted by `order` and then `after`."""
        return Table(plan.sort("order", *after), self.strata, self.variants, tuple(values))


def in_order(plan: pl.LazyFrame, keys: Sequence[str | pl.Expr], *after: str) -> pl.LazyFrame:
    """Sort by `keys`, then by group, with the missing group last."""
    return plan.sort(*keys, *label_order(pl.col("group")), *after, nulls_last=True)
