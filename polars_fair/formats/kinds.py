"""What the declaration of a stored table holds. See `counts.py` and `scores.py`."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl
from polars.lazyframe.group_by import LazyGroupBy

from polars_fair.formats.packed import PACKED, RecordLayout, added
from polars_fair.formats.spreading import Sources

# Every stored table has these two keys, after its strata and its variants.
GROUP_KEYS = ("attribute", "group")
# The keys that hold text.
TEXT_KEYS = ("model", *GROUP_KEYS)
# The keys that `cluster` adds: a patient's bucket and, in a score table, the number of a coarse
# bin.
BUCKET, BUCKET_BIN = "cluster_bucket", "bucket_bin"


@dataclass(frozen=True)
class Totals:
    """Some columns that add up. A table has all of them or none.

    Attributes:
        columns: Their names.
        dtype: Their type.
        argument: The argument, such as `weight`, that gives a table these columns. None if every
            table has them.
        add_up: How the values of several rows become one.
        nullable: Whether a row may lack them, as one from an older release does. A sum that has
            such a row is null too.
        counted: False if they are still read, but no longer made.
    """

    columns: tuple[str, ...]
    dtype: type[pl.DataType]
    argument: str | None = None
    add_up: Callable[[pl.Expr], pl.Expr] = pl.Expr.sum
    nullable: bool = False
    counted: bool = True


@dataclass(frozen=True, eq=False)
class TableKind:
    """One kind of stored table. Any column that it does not name is a stratum.

    Attributes:
        name: What a message calls it.
        made_by: What a message tells the caller to run, to get one.
        variants: The keys that tell models and thresholds apart. A table may lack them.
        bins: The keys that divide a group into several rows.
        totals: The columns that add up.
        sources: What each total adds up, in the terms of `packed.py`.
        bucket_keys: The keys that a table has if it was counted with `cluster`.
        bucket_prefix: If a bucket's totals have columns of their own, what their names start with.
        faults: Takes the names of a table's columns, and gives the faults that show damage.
        outcomes: Whether the patients' outcomes were counted.
        stored_as: The stored name of each total, if a plan has other names. A total that is not
            listed is not stored, and is 0.
    """

    name: str
    made_by: str
    variants: tuple[str, ...]
    bins: tuple[str, ...]
    totals: tuple[Totals, ...]
    sources: Sources
    bucket_keys: tuple[str, ...]
    bucket_prefix: str
    faults: Callable[[Sequence[str]], list[pl.Expr]]
    outcomes: bool = True
    stored_as: Mapping[str, str] | None = None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every name that is not a stratum's."""
        totals = (name for totals in self.totals for name in totals.columns)
        stored = (self.stored_as or {}).values()
        in_buckets = (self.bucket_prefix + name for name in self.sources if name != "n")
        keys = (*self.variants, *GROUP_KEYS, *self.bins, *self.bucket_keys)
        return tuple(dict.fromkeys((*keys, *totals, *stored, *in_buckets)))

    def stored_names(self, names: Iterable[str]) -> dict[str, str]:
        """The stored name of each given total. Totals that are not stored are left out."""
        if self.stored_as is None:
            return {name: name for name in names}
        return {name: self.stored_as[name] for name in names if name in self.stored_as}

    def totals_in(self, columns: Container[str]) -> list[Totals]:
        """The sets of totals that every table has, and those with a column among these."""
        return [
            totals
            for totals in self.totals
            if totals.argument is None
            or any(name in columns for name in self.stored_names(totals.columns).values())
        ]

    def values(self, *arguments: str) -> tuple[str, ...]:
        """A plan's columns after `group`, in a table counted with arguments such as `weight`."""
        made = (t for t in self.totals if t.counted and t.argument in (None, *arguments))
        names = [name for totals in made for name in totals.columns]
        if "cluster" in arguments:
            return (*self.bins, *self.bucket_keys[1:], *names, PACKED)
        return (*self.bins, *names)

    def merged(
        self, groups: LazyGroupBy, values: Sequence[str], *more: pl.Expr, known_parts: bool = False
    ) -> pl.LazyFrame:
        """Merge the rows of each group.

        Args:
            groups: The rows, grouped by their keys.
            values: Their columns. Those that are totals are added up.
            *more: Further aggregations.
            known_parts: Where some rows lack a total, gives that of the others in place of null.
        """
        sums = []
        for totals in (totals for totals in self.totals if totals.columns[0] in values):
            columns = pl.col(totals.columns)
            total = totals.add_up(columns)
            if totals.nullable:
                is_known = columns.count() > 0 if known_parts else columns.null_count() == 0
                total = pl.when(is_known).then(total)
            sums.append(total)
        if PACKED not in values:
            return groups.agg(*sums, *more)
        merged = groups.agg(*sums, *more, PACKED)
        return merged.with_columns(added(pl.col(PACKED), RecordLayout.of(values)))


def is_unusable(names: Sequence[str]) -> pl.Expr:
    """Whether any of some totals is negative, null or not finite."""
    column = pl.col(names)
    return pl.any_horizontal(~((column >= 0) & (column < float("inf"))).fill_null(False))
