"""Turn the totals that Spark or a database made into what `tally` gives.

Those totals have the strata, a `slot` and its keys, the family's number in `variant`, a `state`,
the number of `rows`, the measures, and the rows of each of `Scale.kinds` in `watch_<kind>`. With
clusters they have a `bucket`, which is 0 in a family that has none. The Booleans `crowded<j>` and
`crowded_strata` mark too many groups or strata. Slots -1, -2 and so on count the rows that each
check found.
"""

from collections.abc import Sequence

import polars as pl

from polars_fair.counting.groups import (
    name_groups,
    refuse_crowds,
    too_many_strata,
)
from polars_fair.counting.job import job_of
from polars_fair.counting.slots import Slots, slots_of
from polars_fair.counting.states import Family
from polars_fair.formats.labels import label
from polars_fair.formats.packed import BUCKETS, PACKED, packed_from
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.expressions import lookup, sum_where
from polars_fair.lazy.guards import faults_of, guard
from polars_fair.request.resolve import Request


def tally_of(totals: pl.DataFrame, request: Request) -> pl.LazyFrame:
    """Refuse what the engine found at fault, and name the groups."""
    slots = slots_of(request)
    checked = _validated(totals, request, slots)
    parts, matched = _with_parts(checked, request, slots), _matched(checked, request)
    named = name_groups(parts, request.grouping, _people(request), matched=matched)
    return named.with_columns(pl.col("state").cast(pl.Int64), family="variant")


def _people(request: Request) -> pl.Expr:
    return pl.col("people" if request.sampling.frequency else "rows")


def packed_totals(request: Request, families: Sequence[Family]) -> pl.Expr:
    """Each row's totals as `tally_packed` would give them."""
    position = pl.col("state")
    if request.sampling.cluster:
        buckets = [BUCKETS if family.bucketed else 1 for family in families]
        position = position * lookup(buckets, pl.col("family"), pl.Int64) + pl.col("bucket")
    measures = {name: pl.col(name) for name in job_of(request, families).layout.measures}
    return packed_from([(position, measures | {"people": _people(request)})]).alias(PACKED)


def _watched(name: str) -> pl.Expr:
    """The number of rows in a `watch_` column.

    Every slot and variant counts all the rows, so only the first of each is read.
    """
    return sum_where(f"watch_{name}", (pl.col("slot") == 0) & (pl.col("variant") == 0))


def _matched(totals: pl.LazyFrame, request: Request) -> set[str]:
    """The `missing` values that the engine found and took out, if it looked for them."""
    missing = request.grouping.missing if "watch_missing0" in totals.collect_schema() else ()
    counts = totals.select(_watched(f"missing{index}") for index in range(len(missing)))
    found = collect(counts, "in-memory").row(0) if missing else ()
    return {value for value, rows in zip(missing, found, strict=True) if rows}


def _validated(totals: pl.DataFrame, request: Request, slots: Slots) -> pl.LazyFrame:
    """The attributes' totals, unless a check found rows or there are too many groups."""
    slot, once = pl.col("slot"), pl.col("variant") == 0
    faults = [
        check.fault(sum_where("rows", once & (slot == -1 - index)))
        for index, check in enumerate(request.row_checks())
    ]
    for scale in request.scales:
        faults += faults_of(scale.checks(), [*map(_watched, scale.inputs)])
    crowded = [
        lookup(slots.columns_at(position), slot.filter(f"crowded{position}"), pl.UInt32)
        for position in range(request.grouping.width)
    ]
    checked = collect(guard(totals.lazy(), faults), "in-memory").lazy()
    if request.grouping.strata and totals["crowded_strata"].any():
        raise too_many_strata(request.grouping)
    return collect(refuse_crowds(checked, request.grouping, crowded), "in-memory").lazy()


def _with_parts(totals: pl.LazyFrame, request: Request, slots: Slots) -> pl.LazyFrame:
    """Add what `name_groups` takes, and give the strata and the people their Polars types."""
    grouping, slot = request.grouping, pl.col("slot")
    strata = zip(grouping.strata_keys, grouping.strata, strict=True)
    parts = {}
    for position in range(request.grouping.width):
        parts[f"column{position}"] = lookup(slots.columns_at(position), slot, pl.UInt32)
        parts[f"part{position}"] = pl.coalesce(
            label(pl.col(key.name).cast(key.dtype), key.dtype) for key in slots.keys_at(position)
        )
    return totals.with_columns(
        *(pl.col(key).cast(column.dtype) for key, column in strata),
        (pl.selectors.decimal() - pl.selectors.matches(r"^(s|key)\d+$")).cast(pl.Int128),
        attribute=slot,
        **parts,
    )
