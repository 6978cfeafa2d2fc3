"""Give each counted row its group: apply `missing` and `max_groups`, and join intersections.

`refuse_crowds` decides on too many groups, once they are counted. An id would fill the memory by
then, so on the way in each column passes through categories that overflow with the same error.
"""

from collections.abc import Iterable, Sequence

import polars as pl

from polars_fair.counting.codes import levels_of
from polars_fair.errors import InputError, arg
from polars_fair.labels import INTERSECTION, intersection_part
from polars_fair.plans import categories, collect, guard, lookup, stated
from polars_fair.request.attributes import MOST_GROUPS, Grouping
from polars_fair.request.columns import Column
from polars_fair.request.doubts import warn_of_missing

# At 60,000 values, the most allowed, 117 are sampled on average. 255 is 12 deviations more.
_ONE_IN = 512


def name_groups(plan: pl.LazyFrame, grouping: Grouping, *, limited: bool = False) -> pl.LazyFrame:
    """Add `group`.

    For each part of an attribute, `plan` has the column's number in `column<j>` and its label in
    `part<j>`. `limited` says that the source has already held it to `max_groups`.
    """
    labels = [pl.col(f"part{position}") for position in range(grouping.width)]
    columns = [pl.col(f"column{position}") for position in range(grouping.width)]
    if grouping.missing:
        plan = plan.with_columns(
            pl.when(~text.is_in(grouping.missing)).then(text) for text in labels
        )
    levels = (levels_of(column.dtype) for column in grouping.columns)
    if not limited and any(count is None or count >= grouping.max_groups for count in levels):
        crowded = (
            column.filter(text.n_unique().over(column) > grouping.max_groups)
            for column, text in zip(columns, labels, strict=True)
        )
        plan = refuse_crowds(plan, grouping, list(crowded))
    if grouping.width == 1:
        return plan.with_columns(group=labels[0])
    known = pl.all_horizontal(
        column.is_null() | text.is_not_null() for column, text in zip(columns, labels, strict=True)
    )
    joined = pl.concat_str(
        map(intersection_part, labels), separator=INTERSECTION, ignore_nulls=True
    )
    return plan.with_columns(
        group=pl.when(columns[1].is_null()).then(labels[0]).when(known).then(joined)
    )


def check_missing(plan: pl.LazyFrame, grouping: Grouping, matched: Iterable[str] = ()) -> None:
    """Warn of `missing` values that match no part's label. Spark has removed those it `matched`."""
    parts = pl.concat([pl.col(f"part{position}").unique() for position in range(grouping.width)])
    found = collect(plan.select(parts), "in-memory").to_series()
    # With no rows nothing matches, and with too many groups an error follows.
    if 0 < found.n_unique() <= grouping.max_groups * len(grouping.columns) + 1:
        warn_of_missing(grouping, {*found.drop_nulls(), *matched})


def refuse_crowds(
    plan: pl.LazyFrame, grouping: Grouping, crowded: Sequence[pl.Expr]
) -> pl.LazyFrame:
    """Fail if any of `crowded` holds the number of a column."""
    found = pl.concat(crowded).unique().sort()
    faults = [stated(_too_many(grouping, column)) for column in grouping.columns]
    every = lookup(faults, found, pl.String).str.join(" ")
    return guard(plan, [pl.when(found.len() > 0).then(every)])


def tripwire(
    grouping: Grouping, column: Column, size: type[pl.DataType] = pl.UInt16
) -> pl.Categorical:
    """Categories for a column's text, with room for every value that is allowed."""
    return categories(size, _too_many(grouping, column))


def past_tripwire(value: pl.Expr, grouping: Grouping, column: Column) -> pl.Expr:
    """For a column that is not coded as text: a predicate that is true, or trips on a sample.

    The hash decides only how soon a column is refused that would be refused at the end anyway.
    """
    sampled = (value.hash() & (_ONE_IN - 1)) == 0
    coded = pl.when(sampled).then(value).cast(pl.String).cast(tripwire(grouping, column, pl.UInt8))
    # Polars skips a branch that no row of a batch takes, which with few groups is usual.
    return pl.when(sampled).then(coded.to_physical().ne_missing(255)).otherwise(True)


def _too_many(grouping: Grouping, column: Column) -> InputError:
    message = (
        f"Attribute column {column.name!r} has more than {arg('max_groups', grouping.max_groups)} "
        "groups, which usually means an id or an unbinned number. Bin it, or raise "
        f"{arg('max_groups')} (at most {MOST_GROUPS})."
    )
    return InputError(message, column=column.name, argument="max_groups")
