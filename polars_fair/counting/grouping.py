"""Who is compared with whom: the `sensitive`, `intersect`, `by` and `missing` arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import TypeAlias

import polars as pl

from polars_fair.counting.columns import Column, IntoColumn, Source, as_list, repeated
from polars_fair.counting.labels import INTERSECTION, label_of
from polars_fair.errors import InputError, quoted

Sensitive: TypeAlias = IntoColumn | Sequence[IntoColumn | tuple[IntoColumn, ...]]
Strata: TypeAlias = IntoColumn | Sequence[IntoColumn] | None
Missing: TypeAlias = str | Sequence[object] | None

DEFAULT_MAX_GROUPS = 1_000
MOST_GROUPS = 60_000


@dataclass(frozen=True)
class Attribute:
    """One sensitive attribute: a column, or an intersection of columns, by their positions."""

    name: str
    parts: tuple[int, ...]


@dataclass(frozen=True)
class Grouping:
    """The resolved arguments. A column is read once however many attributes use it."""

    strata: tuple[Column, ...]
    columns: tuple[Column, ...]
    attributes: tuple[Attribute, ...]
    missing: tuple[str, ...]
    max_groups: int

    @property
    def strata_keys(self) -> list[str]:
        """What the strata are called inside a plan."""
        return stratum_keys(len(self.strata))

    @property
    def column_keys(self) -> list[str]:
        """What the attribute columns are called inside a plan."""
        return [f"a{index}" for index in range(len(self.columns))]

    @property
    def attribute_names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    def inputs(self) -> dict[str, pl.Expr]:
        """Every column to read, under its name inside a plan."""
        keys = self.strata_keys + self.column_keys
        return {key: c.expr for key, c in zip(keys, self.strata + self.columns, strict=True)}

    def too_many_groups(self, name: str) -> str:
        """The sentence that refuses a column."""
        return (
            f"Attribute column {name!r} has more than max_groups={self.max_groups} groups, which "
            "usually means an id or an unbinned number. Bin it, or raise max_groups= "
            f"(at most {MOST_GROUPS})."
        )


def stratum_keys(count: int) -> list[str]:
    """Private names for strata, since the caller's may be anything, `*` included."""
    return [f"s{index}" for index in range(count)]


def resolve_grouping(
    source: Source,
    *,
    sensitive: Sensitive,
    intersect: int | None,
    by: Strata,
    missing: Missing,
    max_groups: int,
) -> Grouping:
    """Check the arguments against the schema."""
    if not _is_whole(max_groups) or not 1 <= max_groups <= MOST_GROUPS:
        raise InputError(f"max_groups= must be a whole number from 1 to {MOST_GROUPS}.")
    if isinstance(missing, dict):
        raise InputError("missing= takes a list of values, which applies to every attribute.")
    strata = [column for item in as_list(by) for column in source.expand(item, "by")]
    if twice := repeated([column.name for column in strata]):
        raise InputError(f"by= names {quoted(twice)} twice. Remove one, or rename it with .alias.")
    columns, attributes = _attributes(_listed(source, sensitive), intersect)
    for column in (*strata, *columns):
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(
                f"Column {column.name!r} is {column.dtype.base_type()}, which cannot name a "
                "group. Pass an expression that gives text, a number, a Boolean or a date."
            )
    labels = (label_of(value, "missing") for value in as_list(missing))
    return Grouping(
        tuple(strata),
        tuple(columns),
        tuple(attributes),
        tuple(text for text in labels if text is not None),
        int(max_groups),
    )


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _listed(source: Source, sensitive: Sensitive) -> list[list[Column]]:
    """The columns of each attribute that the caller listed."""
    if isinstance(sensitive, tuple):
        shown = sensitive if all(isinstance(part, str) for part in sensitive) else ("race", "sex")
        raise InputError(
            f"A bare tuple is ambiguous. Write sensitive={list(shown)} for separate attributes, "
            f"or sensitive=[{shown}] for their intersection."
        )
    listed: list[list[Column]] = []
    for item in as_list(sensitive):
        if isinstance(item, tuple):
            listed.append([c for part in item for c in source.expand(part, "sensitive")])
        elif isinstance(item, list):
            raise InputError('Write an intersection as a tuple: sensitive=[("race", "sex")].')
        else:
            listed.extend([column] for column in source.expand(item, "sensitive"))
    if not listed or not all(listed):
        raise InputError("sensitive= needs at least one column.")
    return listed


def _attributes(
    listed: list[list[Column]], intersect: int | None
) -> tuple[list[Column], list[Attribute]]:
    columns: dict[str, Column] = {}
    for column in (column for parts in listed for column in parts):
        first = columns.setdefault(column.name, column)
        if first is not column and not first.expr.meta.eq(column.expr):
            raise _same_name([column.name])
    names = list(columns)
    parts = [tuple(names.index(column.name) for column in item) for item in listed]
    if any(len(set(item)) < len(item) for item in parts):
        raise InputError("An intersection in sensitive= names one column twice.")
    parts += _intersections(parts, intersect)
    attributes = [Attribute(INTERSECTION.join(names[i] for i in item), item) for item in parts]
    if twice := repeated([attribute.name for attribute in attributes]):
        raise _same_name(twice)
    return list(columns.values()), attributes


def _intersections(listed: list[tuple[int, ...]], intersect: int | None) -> list[tuple[int, ...]]:
    """The intersections of the single attributes that are not listed already."""
    if intersect is None:
        return []
    if not _is_whole(intersect) or intersect < 1:
        raise InputError("intersect= must be a whole number: 2 for pairs, 3 for triples too.")
    singles = [item[0] for item in listed if len(item) == 1]
    present = {frozenset(item) for item in listed}
    return [
        item
        for size in range(2, min(intersect, len(singles)) + 1)
        for item in combinations(singles, size)
        if frozenset(item) not in present
    ]


def _same_name(names: list[str]) -> InputError:
    return InputError(
        f"Two attributes in sensitive= are both named {quoted(names)}. "
        'Remove one, or rename it with .alias("...").'
    )
