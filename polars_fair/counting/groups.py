"""Give each counted row its group: apply `missing` and the limits, and join intersections.

`refuse_crowds` refuses too many groups once they are counted. A column of ids would fill the memory
before then, so `early_limit_guard` raises the same error during the scan.
"""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from polars_fair.counting.codes import Code, fresh_categories, levels_of
from polars_fair.counting.missing import is_missing, mistyped_missing
from polars_fair.counting.packing import Packing, Place
from polars_fair.errors import InputError, arg, quoted
from polars_fair.formats.intersections import INTERSECTION, intersection_part
from polars_fair.formats.labels import is_text
from polars_fair.formats.spellings import with_one_spelling
from polars_fair.lazy.expressions import distinct_values, lookup
from polars_fair.lazy.guards import as_fault, guard, row_guard
from polars_fair.request.attributes import MOST_GROUPS, Grouping
from polars_fair.request.columns import Column

# Distinct values are sampled by their hash, at a rate at which a column right at its limit has 165
# in the sample on average. A column is refused past 255, which is 7 standard deviations more.
_EXPECTED_IN_SAMPLE, _MOST_IN_SAMPLE = 165, 255


def name_groups(
    plan: pl.LazyFrame,
    grouping: Grouping,
    size: pl.Expr,
    *,
    matched: Collection[str] = (),
) -> pl.LazyFrame:
    """Add the column `group`, with each row's label.

    Args:
        plan: Counted rows. For part j of the row's attribute, `column<j>` has the number of its
            column and `part<j>` has its label.
        grouping: The strata and attributes.
        size: How many people a row stands for.
        matched: The `missing` values that the engine has already found and turned into nulls.
    """
    labels = [pl.col(f"part{position}") for position in range(grouping.width)]
    columns = [pl.col(f"column{position}") for position in range(grouping.width)]
    if grouping.trim:
        plan = _trimmed(plan, grouping)
    if grouping.missing:
        all_labels = pl.concat([*map(distinct_values, labels)])
        plan = guard(plan, mistyped_missing(all_labels, grouping, matched))
    plan = with_usual_parts(plan, grouping, size)
    levels = (levels_of(column.dtype) for column in grouping.columns)
    if any(count is None or count >= grouping.max_groups for count in levels):
        crowded = (
            column.filter(text.n_unique().over(column) > grouping.max_groups)
            for column, text in zip(columns, labels, strict=True)
        )
        plan = refuse_crowds(plan, grouping, list(crowded))
    if grouping.strata:
        too_many = pl.struct(grouping.strata_keys).n_unique() > grouping.max_strata
        plan = guard(plan, [pl.when(too_many).then(pl.lit(as_fault(too_many_strata(grouping))))])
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


def _trimmed(plan: pl.LazyFrame, grouping: Grouping) -> pl.LazyFrame:
    """Trim the labels and the strata. Doing so on every row would double the time of a count."""
    columns = [pl.col(f"part{position}").str.strip_chars() for position in range(grouping.width)]
    for key, stratum in zip(grouping.strata_keys, grouping.strata, strict=True):
        dtype, text = stratum.dtype, pl.col(key).cast(pl.String).str.strip_chars()
        if isinstance(dtype, pl.String | pl.Categorical):
            columns.append(text.cast(dtype))
        elif isinstance(dtype, pl.Enum) and any(name != name.strip() for name in dtype.categories):
            columns.append(text)
    return plan.with_columns(columns)


def with_usual_parts(plan: pl.LazyFrame, grouping: Grouping, size: pl.Expr) -> pl.LazyFrame:
    """Make each `part<j>` null if it is missing, and otherwise give it its usual spelling."""
    textual = any(is_text(column.dtype) for column in grouping.columns)
    for position in range(grouping.width):
        name = f"part{position}"
        if grouping.missing:
            plan = plan.with_columns(pl.when(~is_missing(pl.col(name), grouping)).then(name))
        if textual and not grouping.exact_labels:
            plan = with_one_spelling(plan, name, f"column{position}", size)
    return plan


def refuse_crowds(
    plan: pl.LazyFrame, grouping: Grouping, crowded: Sequence[pl.Expr]
) -> pl.LazyFrame:
    """Refuse the columns that have more than `max_groups` groups.

    Each expression in `crowded` gives the numbers of such columns, and is empty if there are none.
    """
    found = pl.concat(crowded).unique().sort()
    faults = [as_fault(_too_many(grouping, column)) for column in grouping.columns]
    message = lookup(faults, found, pl.String).str.join(" ")
    return guard(plan, [pl.when(found.len() > 0).then(message)])


def without_ids(counts: pl.LazyFrame, packing: Packing, grouping: Grouping) -> pl.LazyFrame:
    """Apply `early_limit_guard` to counted keys, which is cheaper than applying it to the rows."""

    def code(slot: int, place: Place) -> pl.Expr:
        holds = packing.slot().is_in([slot, packing.slots[slot][0].slot])
        return pl.when(holds).then(packing.read(place))

    columns: dict[int, pl.Expr] = {}
    for slot, (block, member) in enumerate(packing.slots):
        unseen = (index for index in grouping.attributes[member].parts if index not in columns)
        columns |= {index: code(slot, block.places[index]) for index in unseen}
    strata = [code(0, place) for place in packing.strata_places]
    return counts.filter(early_limit_guard(strata, columns, packing, grouping))


def early_limit_guard(
    strata: Sequence[pl.Expr], columns: Mapping[int, pl.Expr], packing: Packing, grouping: Grouping
) -> pl.Expr:
    """A predicate that stops the scan as soon as too many groups or strata have been seen.

    Until then it is true for every row.

    Args:
        strata: The code of each `by` column.
        columns: The code of each attribute column, by the column's number.
        packing: How those codes were made.
        grouping: The limits, and the names for the error.
    """
    faults: list[tuple[pl.Expr, InputError]] = []

    def watch(codes: Sequence[tuple[pl.Expr, Code]], limit: int, error: InputError) -> None:
        tripped = [value == code.null - 1 for value, code in codes if code.listed]
        if sum(code.bits for _, code in codes) > limit.bit_length() + 1:
            # The hash affects only how soon the error comes: the exact count at the end would
            # refuse the same column.
            hashed = pl.struct(value.alias(str(i)) for i, (value, _) in enumerate(codes)).hash()
            sampled = hashed <= min(2**64 * _EXPECTED_IN_SAMPLE // limit, 2**64 - 1)
            seen = pl.when(sampled).then(hashed).cast(pl.String).cast(fresh_categories())
            tripped.append(pl.when(sampled).then(seen.to_physical() > _MOST_IN_SAMPLE))
        if tripped:
            faults.append((pl.any_horizontal(tripped), error))

    if strata:
        watch(
            [*zip(strata, packing.strata, strict=True)],
            grouping.max_strata,
            too_many_strata(grouping),
        )
    for index, value in columns.items():
        watch(
            [(value, packing.columns[index])],
            MOST_GROUPS,
            _too_many(grouping, grouping.columns[index]),
        )
    if not faults:
        return pl.lit(True)
    return row_guard(faults)


def too_many_strata(grouping: Grouping) -> InputError:
    """The error for an id in `by`."""
    names, limit = [column.name for column in grouping.strata], grouping.max_strata
    message = (
        f"There are more than {arg('max_strata', limit)} strata of {quoted(names)}, which usually "
        f"means an id in {arg('by')}. A patient's id goes in {arg('cluster')}. If these are "
        f"strata, raise {arg('max_strata')}."
    )
    return InputError(message, column=names[0] if len(names) == 1 else None, argument="max_strata")


def _too_many(grouping: Grouping, column: Column) -> InputError:
    message = (
        f"Attribute column {column.name!r} has more than {arg('max_groups', grouping.max_groups)} "
        "groups, which usually means an id or an unbinned number. Bin it, or raise "
        f"{arg('max_groups')} (at most {MOST_GROUPS})."
    )
    return InputError(message, column=column.name, argument="max_groups")
