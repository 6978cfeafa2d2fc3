"""Bring Spark's totals to the driver, and hand them to the code that finishes every count."""

import polars as pl

from polars_fair.counting.counts import to_counts
from polars_fair.counting.groups import (
    name_groups,
    refuse_crowds,
    too_many_strata,
)
from polars_fair.counting.job import job_of
from polars_fair.counting.score_counts import by_model, to_bins
from polars_fair.counting.states import families_of
from polars_fair.formats.labels import label
from polars_fair.formats.packed import BUCKETS, PACKED, packed_from
from polars_fair.formats.table import Table
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.expressions import lookup, sum_where
from polars_fair.lazy.guards import faults_of, guard
from polars_fair.request.binning import ScoreRequest
from polars_fair.request.resolve import Request
from polars_fair.spark.call import Call
from polars_fair.spark.fetch import fetch
from polars_fair.spark.preview import refuse_ids
from polars_fair.spark.query import query
from polars_fair.spark.slots import Slots, slots_of


def count(call: Call) -> Table:
    """Run the query, and give the counts or score table as the first steps of a plan."""
    refuse_ids(call)
    request, slots = call.request, slots_of(call.request)
    people = pl.col("people" if request.sampling.frequency else "rows")
    totals = _validated(fetch(query(call, slots)), request, slots)
    parts, matched = _with_parts(totals, request, slots), _matched(totals, request)
    named = name_groups(parts, request.grouping, people, limited=True, matched=matched)
    tallied = named.with_columns(pl.col("state").cast(pl.Int64), family="variant")
    if request.sampling.cluster or isinstance(request, ScoreRequest):
        tallied = tallied.with_columns(_packed(request, people))
    if isinstance(request, ScoreRequest):
        return to_bins(request, by_model(request, tallied))
    return to_counts(request, tallied)


def _packed(request: Request, people: pl.Expr) -> pl.Expr:
    """Each row's totals as `tally_packed` would give them."""
    families, position = families_of(request), pl.col("state")
    if request.sampling.cluster:
        buckets = [BUCKETS if family.bucketed else 1 for family in families]
        position = position * lookup(buckets, pl.col("family"), pl.Int64) + pl.col("bucket")
    measures = {name: pl.col(name) for name in job_of(request, families).layout.measures}
    return packed_from([(position, measures | {"people": people})]).alias(PACKED)


def _watched(name: str) -> pl.Expr:
    """The number of rows that `watched` found.

    Every slot and variant counts all the rows, so only the first of each is read.
    """
    return sum_where(f"watch_{name}", (pl.col("slot") == 0) & (pl.col("variant") == 0))


def _matched(totals: pl.LazyFrame, request: Request) -> set[str]:
    """The `missing` values that Spark found and took out."""
    missing = request.grouping.missing
    counts = totals.select(_watched(f"missing{index}") for index in range(len(missing)))
    found = collect(counts, "in-memory").row(0) if missing else ()
    return {value for value, rows in zip(missing, found, strict=True) if rows}


def _validated(totals: pl.DataFrame, request: Request, slots: Slots) -> pl.LazyFrame:
    """The attributes' totals, unless a check found rows or Spark found too many groups."""
    slot, once = pl.col("slot"), pl.col("variant") == 0
    faults = [
        check.fault(sum_where("rows", once & (slot == -1 - index)))
        for index, check in enumerate(request.row_checks())
    ]
    for scale in request.scales:
        faults += faults_of(scale.checks(), [*map(_watched, scale.inputs())])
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
