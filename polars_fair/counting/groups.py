"""Give each counted row its group: apply `missing` and `max_groups`, and join intersections."""

from collections.abc import Sequence

import polars as pl

from polars_fair.counting.grouping import Grouping
from polars_fair.counting.labels import INTERSECTION, intersection_part
from polars_fair.plans import guard, lookup


def name_groups(
    plan: pl.LazyFrame, grouping: Grouping, parts: int, levels: Sequence[int | None]
) -> pl.LazyFrame:
    """Add `group`.

    For each of an attribute's first `parts` parts, `plan` has the column's number in `column<j>`
    and its label in `part<j>`. `levels` is each column's number of values, where its type says.
    """
    labels = [pl.col(f"part{position}") for position in range(parts)]
    columns = [pl.col(f"column{position}") for position in range(parts)]
    if grouping.missing:
        plan = plan.with_columns(
            pl.when(~text.is_in(grouping.missing)).then(text) for text in labels
        )
    if any(count is None or count >= grouping.max_groups for count in levels):
        plan = guard(plan, [_too_many_groups(grouping, columns, labels)])
    if parts == 1:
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


def _too_many_groups(
    grouping: Grouping, columns: Sequence[pl.Expr], labels: Sequence[pl.Expr]
) -> pl.Expr:
    """The sentences for every column with too many groups, or null."""
    crowded = [
        column.filter(text.n_unique().over(column) > grouping.max_groups)
        for column, text in zip(columns, labels, strict=True)
    ]
    found = pl.concat(crowded).unique().sort()
    sentences = [grouping.too_many_groups(column.name) for column in grouping.columns]
    return pl.when(found.len() > 0).then(lookup(sentences, found, pl.String).str.join(" "))
