"""A shortcut for a frame in memory that has few distinct rows.

One group-by on the frame's columns is faster than coding each text column first, and its result is
so small that it needs no keys.
"""

from collections.abc import Sequence

import polars as pl

from polars_fair.counting.job import States
from polars_fair.formats.labels import label
from polars_fair.request.attributes import Grouping


def stack_attributes(
    distinct: pl.LazyFrame, grouping: Grouping, families: Sequence[States]
) -> pl.LazyFrame:
    """One row for each `attribute` and `family`, with the columns that `name_groups` takes."""
    columns = zip(grouping.column_keys, grouping.columns, strict=True)
    attributes = []
    for number, attribute in enumerate(grouping.attributes):
        fields = [pl.lit(number, pl.UInt32).alias("attribute")]
        for position in range(grouping.width):
            index = attribute.parts[position] if position < len(attribute.parts) else None
            text = pl.lit(None, pl.String) if index is None else pl.col(grouping.column_keys[index])
            fields += [
                pl.lit(index, pl.UInt32).alias(f"column{position}"),
                text.alias(f"part{position}"),
            ]
        attributes.append(pl.struct(fields))
    states = (
        pl.struct(family=pl.lit(number, pl.UInt32), state=family.expr.cast(pl.Int64))
        for number, family in enumerate(families)
    )
    return (
        distinct.with_columns(
            label(pl.col(key), column.dtype).alias(key) for key, column in columns
        )
        .with_columns(attributes=pl.concat_list(attributes), states=pl.concat_list(states))
        .explode("attributes")
        .explode("states")
        .unnest("attributes", "states")
    )
