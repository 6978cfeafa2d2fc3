"""Bring Spark's totals to the driver, and hand them to the code that finishes every count."""

from dataclasses import replace

import polars as pl

from polars_fair.counting.cells import to_cells
from polars_fair.counting.counts import finish
from polars_fair.counting.groups import (
    name_groups,
    refuse_crowds,
    too_many_strata,
    with_usual_parts,
)
from polars_fair.counting.score_counts import to_bins
from polars_fair.counting.states import families_of
from polars_fair.formats.labels import label
from polars_fair.formats.spellings import likeness, likeness_of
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
from polars_fair.spark.slots import Slots, slots_of, steps_of


def count(call: Call) -> Table:
    """Run the query, and give the counts or score table as the first steps of a plan."""
    refuse_ids(call)
    request, slots = call.request, slots_of(call.request)
    grouping, people = request.grouping, pl.col("people" if _has_people(request) else "rows")
    totals = _validated(fetch(query(call, slots)), request, slots)
    matched = _matched(totals, request)
    parts = _with_parts(totals, request, slots)
    if slots.collapsed and (spellings := _other_spellings(parts, request, slots)):
        # Count again with one spelling for each group, because a patient's rows in a group must be
        # added up before their total is squared.
        totals = fetch(query(replace(call, spellings=spellings), slots)).lazy()
        matched |= _matched_by_likeness(parts, request)
        parts = _with_parts(totals, request, slots)
    parts = parts.filter(pl.col("slot") < len(grouping.attributes))
    named = name_groups(parts, grouping, people, limited=True, matched=matched)
    if slots.collapsed:
        models, steps = zip(*steps_of(request), strict=True)
        variant = pl.col("variant")
        cells = named.with_columns(
            model=lookup(models, variant, pl.Int64), step=lookup(steps, variant, pl.Int64)
        )
        return finish(request, cells)
    keys = [*request.grouping.strata_keys, "attribute", "group"]
    tallied = named.with_columns(pl.col("state").cast(pl.Int64), family="variant")
    if isinstance(request, ScoreRequest):
        return to_bins(request, tallied)
    prefixes = request.sampling.prefixes()
    return finish(request, to_cells(tallied, families_of(request), keys, prefixes))


def _has_people(request: Request) -> bool:
    return bool(request.sampling.frequency and not request.sampling.cluster)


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


def _matched_by_likeness(parts: pl.LazyFrame, request: Request) -> set[str]:
    """The `missing` values that Spark did not take out, since the data spells them differently."""
    present = {*collect(parts.select(likeness(pl.col("part0").unique())), "in-memory")["part0"]}
    missing = request.grouping.missing
    return {v for v, folded in zip(missing, likeness_of(missing), strict=True) if folded in present}


def _other_spellings(
    parts: pl.LazyFrame, request: Request, slots: Slots
) -> dict[int, dict[str, str | None]]:
    """For each column, the labels that are not the usual ones, and what each must become."""
    alone = parts.filter(pl.col("slot").is_in(slots.singles)).with_columns(found="part0")
    usual = with_usual_parts(alone, request.grouping, pl.col("rows"))
    changed = usual.filter(pl.col("found").ne_missing(pl.col("part0")))
    spellings: dict[int, dict[str, str | None]] = {}
    distinct = collect(changed.select("column0", "found", "part0").unique(), "in-memory")
    for column, found, label_to_use in distinct.iter_rows():
        spellings.setdefault(column, {})[found] = label_to_use
    return spellings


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
