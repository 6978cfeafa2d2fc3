"""What the declaration of a stored table holds. See `counts.py` and `scores.py`."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

# Every stored table has these two keys, after its strata and its variants.
GROUP_KEYS = ("attribute", "group")
# The keys that hold text. Any other key is a float.
TEXT_KEYS = ("model", *GROUP_KEYS)


@dataclass(frozen=True)
class Totals:
    """Some columns that add up. A table has all of them or none.

    Attributes:
        columns: Their names.
        dtype: Their type.
        argument: The argument, such as `weight`, that gives a table these columns. None if every
            table has them.
        add_up: How the values of several rows become one.
    """

    columns: tuple[str, ...]
    dtype: type[pl.DataType]
    argument: str | None = None
    add_up: Callable[[pl.Expr], pl.Expr] = pl.Expr.sum


@dataclass(frozen=True, eq=False)
class TableKind:
    """One kind of stored table. Any column that it does not name is a stratum.

    Attributes:
        name: What a message calls it.
        made_by: What a message tells the caller to run, to get one.
        variants: The keys that tell models and thresholds apart. A table may lack them.
        bins: The keys that divide a group into several rows.
        totals: The columns that add up.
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
    faults: Callable[[Sequence[str]], list[pl.Expr]]
    outcomes: bool = True
    stored_as: Mapping[str, str] | None = None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every name that is not a stratum's."""
        totals = (name for totals in self.totals for name in totals.columns)
        stored = (self.stored_as or {}).values()
        return (*self.variants, *GROUP_KEYS, *self.bins, *totals, *stored)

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
        """The columns after `group`, in a table counted with arguments such as `weight`."""
        counted = (totals for totals in self.totals if totals.argument in (None, *arguments))
        return (*self.bins, *(name for totals in counted for name in totals.columns))

    def added_up(self, values: Container[str]) -> list[pl.Expr]:
        """The aggregations that merge rows, for the totals that are among `values`."""
        present = (totals for totals in self.totals if totals.columns[0] in values)
        return [totals.add_up(pl.col(totals.columns)) for totals in present]


def is_unusable(names: Sequence[str]) -> pl.Expr:
    """Whether any of some totals is negative, null or not finite."""
    column = pl.col(names)
    return pl.any_horizontal(~((column >= 0) & (column < float("inf"))).fill_null(False))
