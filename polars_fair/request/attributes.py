"""Who is compared with whom: the `sensitive`, `intersect`, `by` and `missing` arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument, bad_column, quoted, two_ways
from polars_fair.formats.counts import COUNTS
from polars_fair.formats.intersections import INTERSECTION
from polars_fair.formats.labels import EVERYONE, label_of
from polars_fair.formats.spellings import likeness, likeness_of
from polars_fair.formats.strata import refuse_collisions, stratum_keys
from polars_fair.options import Counting
from polars_fair.options.values import Sensitive, as_list, is_whole, repeated
from polars_fair.request.columns import Column, InputFrame

MOST_GROUPS = 60_000
MOST_INTERSECTIONS = 2_000


@dataclass(frozen=True)
class Attribute:
    """One sensitive attribute: a column, or an intersection of columns.

    Attributes:
        name: Its name in results.
        parts: The positions of its columns in `Grouping.columns`.
        overall: Whether it is the added attribute whose one group is the whole cohort.
    """

    name: str
    parts: tuple[int, ...]
    overall: bool = False


@dataclass(frozen=True)
class Grouping:
    """The strata and attributes of a request, checked against the schema.

    Attributes:
        strata: The `by` columns.
        columns: The columns that attributes are made of. Each is listed, and read, only once.
        attributes: The attributes, including intersections.
        missing: The labels that count as a missing value.
        max_groups: The most groups that one column may have.
        max_strata: The most strata that there may be.
        exact_labels: Whether labels that are only spelled differently stay apart.
        trim: Whether labels and strata lose the spaces around them, as they do in the command.
    """

    strata: tuple[Column, ...]
    columns: tuple[Column, ...]
    attributes: tuple[Attribute, ...]
    missing: tuple[str, ...]
    max_groups: int
    max_strata: int
    exact_labels: bool
    trim: bool = False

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

    @property
    def width(self) -> int:
        """The most parts in one attribute."""
        return max(len(attribute.parts) for attribute in self.attributes)

    def with_everyone(self) -> "Grouping":
        """A copy with one more attribute at the end, whose only group is the whole cohort."""
        dtype = pl.Enum([EVERYONE])
        column = Column(EVERYONE, pl.lit(EVERYONE, dtype), dtype)
        attribute = Attribute(EVERYONE, (len(self.columns),), overall=True)
        return replace(
            self, columns=(*self.columns, column), attributes=(*self.attributes, attribute)
        )

    def inputs(self) -> dict[str, pl.Expr]:
        """Every column to read, under its name inside a plan."""
        keys = self.strata_keys + self.column_keys
        return {key: c.expr for key, c in zip(keys, self.strata + self.columns, strict=True)}


def with_strata(frame: object, options: Counting, names: Sequence[str]) -> Counting:
    """The options, with each named column added to `by` unless it is there already."""
    present = set()
    for item in as_list(options.by) if names else ():
        if isinstance(item, str):
            present.add(item)
        elif isinstance(frame, pl.DataFrame | pl.LazyFrame):
            present |= {column.name for column in InputFrame(frame).expand(item, "by")}
    more = [name for name in names if name not in present]
    return replace(options, by=[*as_list(options.by), *more]) if more else options


def resolve_grouping(source: InputFrame, options: Counting) -> Grouping:
    """Check the arguments against the schema."""
    if not is_whole(options.max_groups, 1, MOST_GROUPS):
        raise bad_argument("max_groups", f"must be a whole number from 1 to {MOST_GROUPS}.")
    if not is_whole(options.max_strata, 1):
        raise bad_argument("max_strata", "must be a whole number of 1 or more.")
    if isinstance(options.missing, dict):
        raise bad_argument("missing", "takes a list of values, which applies to every attribute.")
    strata = [column for item in as_list(options.by) for column in source.expand(item, "by")]
    if twice := repeated([column.name for column in strata]):
        remedy = two_ways("Remove one, or rename it with .alias.", "Remove one.")
        raise bad_argument("by", f"names {quoted(twice)} twice. {remedy}", twice[0])
    columns, attributes = _attributes(_listed(source, options.sensitive), options.intersect)
    for column in (*strata, *columns):
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            fault = (
                f"is {column.dtype.base_type()}, which cannot name a group. "
                "Pass an expression that gives text, a number, a Boolean or a date."
            )
            raise bad_column(column.name, column.argument, fault)
    refuse_collisions((column.name for column in strata), COUNTS.columns)
    labels = (label_of(value, "missing") for value in as_list(options.missing))
    missing = tuple(text for text in labels if text is not None)
    columns = tuple(without_missing_codes(column, missing) for column in columns)
    limits = int(options.max_groups), int(options.max_strata)
    return Grouping(
        tuple(strata), columns, attributes, missing, *limits, bool(options.exact_labels)
    )


def without_missing_codes(column: Column, missing: Sequence[str]) -> Column:
    """Make a value null if `missing` names its code or its label, in a column that has both."""
    if column.labelled is None or not missing:
        return column
    named = pl.any_horizontal(
        likeness(text).is_in(likeness_of(missing)) for text in column.labelled
    )
    return replace(column, expr=pl.when(~named.fill_null(False)).then(column.expr))


def _listed(source: InputFrame, sensitive: Sensitive | None) -> list[list[Column]]:
    """The columns of each attribute that the caller listed."""
    if isinstance(sensitive, tuple):
        shown = sensitive if all(isinstance(part, str) for part in sensitive) else ("race", "sex")
        raise InputError(
            f"A bare tuple is ambiguous. Write sensitive={list(shown)} for separate attributes, "
            f"or sensitive=[{shown}] for their intersection.",
            argument="sensitive",
        )
    listed: list[list[Column]] = []
    for item in as_list(sensitive):
        if isinstance(item, tuple):
            listed.append([c for part in item for c in source.expand(part, "sensitive")])
        elif isinstance(item, list):
            raise bad_argument("sensitive", 'takes an intersection as a tuple: [("race", "sex")].')
        else:
            listed.extend([column] for column in source.expand(item, "sensitive"))
    if not listed or not all(listed):
        raise bad_argument("sensitive", "needs at least one column.")
    return listed


def _attributes(
    listed: list[list[Column]], intersect: int | None
) -> tuple[tuple[Column, ...], tuple[Attribute, ...]]:
    columns: dict[str, Column] = {}
    for column in (column for parts in listed for column in parts):
        first = columns.setdefault(column.name, column)
        if first is not column and not first.expr.meta.eq(column.expr):
            raise _same_name([column.name])
    names = list(columns)
    parts = [tuple(names.index(column.name) for column in item) for item in listed]
    if any(len(set(item)) < len(item) for item in parts):
        raise bad_argument("sensitive", "has an intersection that names one column twice.")
    parts += _intersections(parts, intersect)
    attributes = [Attribute(INTERSECTION.join(names[i] for i in item), item) for item in parts]
    if twice := repeated([attribute.name for attribute in attributes]):
        raise _same_name(twice)
    return tuple(columns.values()), tuple(attributes)


def _intersections(listed: list[tuple[int, ...]], intersect: int | None) -> list[tuple[int, ...]]:
    """The intersections of the single attributes that are not listed already."""
    if intersect is None:
        return []
    if not is_whole(intersect, 1):
        raise bad_argument("intersect", "must be a whole number: 2 for pairs, 3 for triples too.")
    singles = [item[0] for item in listed if len(item) == 1]
    sizes = range(2, min(intersect, len(singles)) + 1)
    if (count := sum(comb(len(singles), size) for size in sizes)) > MOST_INTERSECTIONS:
        fault = f"would make {count:,} intersections, more than the limit of {MOST_INTERSECTIONS:,}"
        raise bad_argument("intersect", f"{fault}. Lower it, or list those that you want.")
    present = {frozenset(item) for item in listed}
    return [
        item
        for size in sizes
        for item in combinations(singles, size)
        if frozenset(item) not in present
    ]


def _same_name(names: list[str]) -> InputError:
    remedy = two_ways('Remove one, or rename it with .alias("...").', "Remove one.")
    message = f"Two attributes in {arg('sensitive')} are both named {quoted(names)}. {remedy}"
    return InputError(message, column=names[0], argument="sensitive")
