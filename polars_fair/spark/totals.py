"""Bring Spark's totals to the driver, and hand them to the code that finishes every count."""

import polars as pl

from polars_fair.counting.cells import to_cells
from polars_fair.counting.counts import finish
from polars_fair.counting.groups import check_missing, name_groups, refuse_crowds, too_many_strata
from polars_fair.counting.score_counts import to_bins
from polars_fair.counting.states import digits_of
from polars_fair.counting.table import Table
from polars_fair.labels import label
from polars_fair.plans import collect, guard, lookup, sum_where
from polars_fair.request.binning import Binning
from polars_fair.request.doubts import warn_of_placeholders
from polars_fair.request.resolve import Request
from polars_fair.spark.call import Call
from polars_fair.spark.fetch import fetch
from polars_fair.spark.preview import refuse_ids
from polars_fair.spark.query import query
from polars_fair.spark.slots import Slots, slots_of, steps_of


def count(call: Call) -> Table:
    """Run the query, and give the counts or score table as the first steps of a plan."""
    refuse_ids(call)
    request, slots = call.request, slots_of(call.request)
    named = _named(_validated(fetch(query(call, slots)), request, slots), request, slots)
    _warn(named, request)
    if slots.collapsed:
        models, steps = zip(*steps_of(request), strict=True)
        variant = pl.col("variant")
        cells = named.with_columns(
            model=lookup(models, variant, pl.Int64), step=lookup(steps, variant, pl.Int64)
        )
        return finish(request, cells)
    keys = [*request.grouping.strata_keys, "attribute", "group"]
    tallied = named.with_columns(pl.col("state").cast(pl.Int64), family="variant")
    if isinstance(request, Binning):
        return to_bins(request, tallied)
    prefixes = request.sampling.prefixes()
    return finish(request, to_cells(tallied, digits_of(request.models), keys, prefixes))


def _warn(named: pl.LazyFrame, request: Request) -> None:
    once = named.filter(slot=0, variant=0).select(pl.col("rows", "^watch.*$").sum())
    found = collect(once, "in-memory").row(0, named=True)
    for index, column in enumerate(request.probabilities()):
        kinds = {name.removeprefix(f"watch{index}_"): count for name, count in found.items()}
        warn_of_placeholders(column, kinds)
    if missing := request.grouping.missing:
        matched = (text for index, text in enumerate(missing) if found[f"watch_missing{index}"])
        check_missing(named, request.grouping, matched)


def _validated(totals: pl.DataFrame, request: Request, slots: Slots) -> pl.LazyFrame:
    """The attributes' totals, unless a check found rows or Spark found too many groups."""
    slot, once = pl.col("slot"), pl.col("variant") == 0
    faults = [
        check.fault(sum_where("rows", once & (slot == -1 - index)))
        for index, check in enumerate(request.checks())
    ]
    crowded = [
        lookup(slots.columns_at(position), slot.filter(f"crowded{position}"), pl.UInt32)
        for position in range(request.grouping.width)
    ]
    checked = collect(guard(totals.lazy(), faults), "in-memory").lazy()
    if request.grouping.strata and totals["crowded_strata"].any():
        raise too_many_strata(request.grouping)
    return collect(refuse_crowds(checked, request.grouping, crowded), "in-memory").lazy()


def _named(totals: pl.LazyFrame, request: Request, slots: Slots) -> pl.LazyFrame:
    """Add `attribute` and `group`, and give the strata and the people their Polars types."""
    grouping, slot = request.grouping, pl.col("slot")
    strata = zip(grouping.strata_keys, grouping.strata, strict=True)
    parts = {}
    for position in range(request.grouping.width):
        parts[f"column{position}"] = lookup(slots.columns_at(position), slot, pl.UInt32)
        parts[f"part{position}"] = pl.coalesce(
            label(pl.col(key.name).cast(key.dtype), key.dtype) for key in slots.keys_at(position)
        )
    plan = totals.filter(slot < len(grouping.attributes)).with_columns(
        *(pl.col(key).cast(column.dtype) for key, column in strata),
        (pl.selectors.decimal() - pl.selectors.matches(r"^(s|key)\d+$")).cast(pl.Int128),
        attribute=slot,
        **parts,
    )
    return name_groups(plan, grouping, limited=True)
