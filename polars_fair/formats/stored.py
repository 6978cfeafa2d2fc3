"""A counts or score table as the caller gives it. Only here is its kind decided."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeAlias, TypeVar

import polars as pl

from polars_fair.errors import (
    InputError,
    bad_argument,
    bad_column,
    quoted,
    two_ways,
    unknown_column,
)
from polars_fair.formats.buckets import in_each_bucket
from polars_fair.formats.counts import COUNTS, COUNTS_WITHOUT_OUTCOMES, PREDICTION_CELLS
from polars_fair.formats.kinds import BUCKET, GROUP_KEYS, TEXT_KEYS, TableKind, Totals
from polars_fair.formats.labels import is_text
from polars_fair.formats.packed import PACKED
from polars_fair.formats.scores import BIN_COLUMNS, CLASSES, SCORE_SUMS, SCORES
from polars_fair.lazy.collecting import lazy
from polars_fair.metrics import CELLS
from polars_fair.options.values import Strata, as_list

Held = TypeVar("Held", bound=pl.DataFrame | pl.LazyFrame, covariant=True)
_Given = TypeVar("_Given", bound=pl.DataFrame | pl.LazyFrame)

_TO_COUNTS = two_ways(
    "at_thresholds(threshold=...)", "polars-fair counts --counts FILE --threshold T"
)
HOW_TO_GET_COUNTS = f"Turn scores into counts first, with {_TO_COUNTS}."


def kind_with(columns: Container[str]) -> TableKind:
    """The kind of table that has these columns.

    A frame that fits no kind is taken for a counts table, so that a later error can say which
    columns it lacks.
    """
    if CELLS[0] in columns:
        # A counts table may have a stratum called `positives`, but not every column of scores.
        if all(name in columns for name in (*BIN_COLUMNS, *CLASSES, *SCORE_SUMS)):
            raise InputError(f"This table mixes counts with scores. {HOW_TO_GET_COUNTS}")
        return COUNTS
    if any(name in columns for name in SCORE_SUMS) or all(name in columns for name in CLASSES):
        return SCORES
    has_predictions = all(name in columns for name in PREDICTION_CELLS.values())
    if has_predictions and not any(cell in columns for cell in CELLS):
        return COUNTS_WITHOUT_OUTCOMES
    return COUNTS


@dataclass(frozen=True, eq=False)
class StoredTable(Generic[Held]):
    """A frame in a stored format. It may have been edited, or joined to others."""

    frame: Held
    kind: TableKind

    @cached_property
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    @property
    def strata(self) -> list[str]:
        return [name for name in self.schema if name not in self.kind.columns]

    @property
    def variants(self) -> tuple[str, ...]:
        return tuple(name for name in self.kind.variants if name in self.schema)

    @property
    def totals(self) -> list[Totals]:
        return self.kind.totals_in(self.schema)

    @property
    def bucketed(self) -> bool:
        """Whether it has buckets of patients. Format 1 had moments in their place."""
        return BUCKET in self.schema

    @property
    def values(self) -> tuple[str, ...]:
        """The columns after `group` that it has once it is opened."""
        totals = [name for totals in self.totals for name in totals.columns]
        if self.bucketed:
            return (*self.kind.bins, *self.kind.bucket_keys[1:], *totals, PACKED)
        return (*self.kind.bins, *totals)

    def counted_with(self, argument: str) -> bool:
        """Whether it has the columns that an argument such as `weight` adds."""
        if argument == "cluster" and self.bucketed:
            return True
        return any(totals.argument == argument for totals in self.totals)

    def types(self) -> dict[str, type[pl.DataType]]:
        """The type of each column that is not a stratum. It refuses a missing or mistyped one."""
        kind = self.kind
        keys = (*self.variants, *GROUP_KEYS, *kind.bins)
        types: dict[str, type[pl.DataType]] = {
            name: pl.String if name in TEXT_KEYS else pl.Float64 for name in keys
        }
        for totals in self.totals:
            types |= dict.fromkeys(kind.stored_names(totals.columns).values(), totals.dtype)
        if self.bucketed:
            types |= dict.fromkeys(kind.bucket_keys, pl.Int64)
        if self.bucketed and kind.bucket_prefix:
            types |= {kind.bucket_prefix + n: types[n] for n in in_each_bucket(kind, self.values)}
        if absent := [name for name in types if name not in self.schema]:
            fault = f"This is not a whole {kind.name}: it lacks {quoted(absent)}."
            audit = two_ways(", or call audit(...) on them", "") if kind is COUNTS else ""
            remedy = f"Make one from patient rows with {kind.made_by}{audit}."
            raise InputError(f"{fault} {remedy}", column=absent[0])
        for name, wanted in types.items():
            if not _converts(self.schema[name], wanted):
                fault = f"of the table is {self.schema[name].base_type()}, not {wanted}."
                remedy = (
                    "Read the file with polars_fair.read_counts(...), which keeps labels exact."
                )
                raise bad_column(name, None, f"{fault} {remedy}")
        return types

    def require_stratum(self, name: str, argument: str) -> None:
        """Refuse an argument that names a stratum which this table lacks."""
        if name not in self.strata:
            raise unknown_column("stratum column", name, self.strata, argument)

    def strata_kept(self, by: Strata) -> tuple[str, ...]:
        """Check the `by` argument, and give the strata that it keeps. None keeps them all."""
        if by is None:
            return tuple(self.strata)
        names = as_list(by)
        if not all(isinstance(name, str) for name in names):
            raise bad_argument("by", "on a counts table takes the names of strata to keep.")
        # Models and thresholds are never pooled, so naming them is harmless.
        names = [name for name in dict.fromkeys(names) if name not in self.variants]
        for name in names:
            self.require_stratum(name, "by")
        return tuple(names)


def recognise(frame: _Given) -> StoredTable[_Given]:
    """A frame from the caller or from a file, with its kind."""
    return StoredTable(frame, kind_with(lazy(frame).collect_schema()))


def _converts(dtype: pl.DataType, wanted: type[pl.DataType]) -> bool:
    """Whether a stored column can become the wanted type without loss."""
    if dtype == pl.Null:
        return True
    if wanted == pl.String:
        return is_text(dtype)
    if wanted == pl.Int64:
        return dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale)
    return dtype.is_numeric()


AnyStored: TypeAlias = StoredTable[pl.DataFrame | pl.LazyFrame]
Collected: TypeAlias = StoredTable[pl.DataFrame]
