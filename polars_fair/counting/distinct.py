"""The short way for a frame in memory that has few distinct rows.

One group-by on the frame's own columns beats coding each text column first, and what is left is so
small that it needs no keys.
"""

from collections.abc import Sequence

import polars as pl

from polars_fair.counting.grouping import Grouping
from polars_fair.counting.keys import States
from polars_fair.counting.labels import label
from polars_fair.plans import collect

_SAMPLE_ROWS = 4_096
_SAMPLED_ABOVE = 100_000
# Labelling this many rows takes about as long as planning the keys would.
_ALWAYS_FEW = 20_000


def distinct_rows(rows: pl.LazyFrame, height: int, copies: int) -> pl.LazyFrame | None:
    """Each distinct row and its number of `rows`; None if `copies` of each would be too many."""
    if height > _SAMPLED_ABOVE:
        starts = range(0, height, height // 4)
        sample = collect(pl.concat(rows.slice(start, _SAMPLE_ROWS // 4) for start in starts))
        if sample.n_unique() * 4 > sample.height:
            return None
    distinct = collect(rows.group_by(pl.all()).agg(rows=pl.len().cast(pl.Int64)))
    return distinct.lazy() if distinct.height * copies <= max(_ALWAYS_FEW, height // 8) else None


def stack_attributes(
    distinct: pl.LazyFrame, grouping: Grouping, families: Sequence[States], parts: int
) -> pl.LazyFrame:
    """One row for each `attribute` and `family`, with the columns that `name_groups` takes."""
    columns = zip(grouping.column_keys, grouping.columns, strict=True)
    attributes = []
    for number, attribute in enumerate(grouping.attributes):
        fields = [pl.lit(number, pl.UInt32).alias("attribute")]
        for position in range(parts):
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
