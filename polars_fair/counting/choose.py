"""The only place where a way of counting is picked."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

import polars as pl

from polars_fair.counting.codes import code_for, levels_of
from polars_fair.counting.job import Job, States
from polars_fair.counting.packing import Budget, Packing
from polars_fair.counting.strategies import Reducer
from polars_fair.counting.strategies.batches import in_batches
from polars_fair.counting.strategies.dense import in_arrays
from polars_fair.counting.strategies.masks import with_masks
from polars_fair.formats.packed import BUCKETS
from polars_fair.lazy.collecting import collect
from polars_fair.request.attributes import Grouping

# Each budget, and the relative cost of counting one block under it. A hash table is fastest if it
# fits in the processor's cache. For intersections, one that does not fit is still cheaper than the
# many small blocks that they would otherwise need.
_BUDGETS = {Budget(50_000, 64): 1.0, Budget(14_000, 128): 1.7}
_FOR_INTERSECTIONS = {Budget(5_000_000, 128): 2.5}
# Attributes share an array if it is expected to have at most this many cells.
_CELLS_PER_ARRAY = 250_000
# Counting one block by hashing costs about as much as this many masks.
_MASKS_PER_BLOCK = 220
# Up to this many rows, a group-by on the frame's columns takes no longer than planning the masks.
_TOO_SMALL_FOR_MASKS = 400_000
_SAMPLE_ROWS = 4_096
_SAMPLED_ABOVE = 100_000
# Labelling this many rows takes about as long as planning the keys would.
_ALWAYS_FEW = 20_000


class Keyed(NamedTuple):
    """How rows are packed into keys, and how those are counted."""

    packing: Packing
    reducer: Reducer


def choose(rows: pl.LazyFrame, job: Job, height: int | None) -> Keyed | pl.DataFrame:
    """Pick the fastest way to count a job.

    Usually the result says how to pack and count keys. For a frame in memory with few distinct
    rows, it is those rows instead, with how often each occurs in `rows`.
    """
    grouping = job.grouping
    counts_only = not job.sums
    levels_known = all(levels_of(column.dtype) is not None for column in grouping.columns)
    if counts_only and height is not None and (not levels_known or height <= _TOO_SMALL_FOR_MASKS):
        distinct = _few_distinct(rows, height, len(grouping.attributes) * len(job.families))
        if distinct is not None:
            return distinct
    pack = packer(grouping, job.families, len(job.checks))
    separate = pack(None)
    budgets = _BUDGETS | (_FOR_INTERSECTIONS if counts_only and grouping.width > 1 else {})
    costs = {pack(budget): cost for budget, cost in budgets.items()}
    shared = min(costs, key=lambda packing: len(packing.blocks) * costs[packing])
    if counts_only and _masks_are_faster(separate, shared):
        return Keyed(separate, with_masks)
    return Keyed(shared, in_batches)


def choose_packed(job: Job) -> Keyed:
    """How to count a job whose totals are to be packed."""
    buckets = BUCKETS if any(family.bucketed for family in job.families) else 1
    budget = Budget(_CELLS_PER_ARRAY / buckets, 128)
    return Keyed(packer(job.grouping, job.families, len(job.checks))(budget), in_arrays)


def packer(
    grouping: Grouping, families: Sequence[States], checks: int
) -> Callable[[Budget | None], Packing]:
    """Choose a code for each column, and return a function that packs them under a budget."""
    room = min(2 ** (8 * grouping.max_strata + 2**16).bit_length(), 2**32)
    strata = [
        code_for(pl.col(key), column.dtype, room)
        for key, column in zip(grouping.strata_keys, grouping.strata, strict=True)
    ]
    columns = [
        code_for(pl.col(key), column.dtype, 2**16)
        for key, column in zip(grouping.column_keys, grouping.columns, strict=True)
    ]
    return partial(Packing, strata, columns, grouping.attributes, families, checks)


def _few_distinct(rows: pl.LazyFrame, height: int, copies: int) -> pl.DataFrame | None:
    """The distinct rows and how often each occurs, or None if there are too many.

    Each will later be repeated `copies` times, once for each attribute and family.
    """
    if height > _SAMPLED_ABOVE:
        starts = range(0, height, height // 4)
        sample = collect(pl.concat(rows.slice(start, _SAMPLE_ROWS // 4) for start in starts))
        if sample.n_unique() * 4 > sample.height:
            return None
    distinct = collect(rows.group_by(pl.all()).agg(rows=pl.len().cast(pl.Int64)))
    return distinct if distinct.height * copies <= max(_ALWAYS_FEW, height // 8) else None


def _masks_are_faster(separate: Packing, shared: Packing) -> bool:
    """Whether masks on a block for each attribute beat hashing blocks that attributes share."""
    if any(code.levels is None for code in (*separate.strata, *separate.columns)):
        return False
    masks = sum(
        len(separate.families[block.family].values)
        * prod(code.null + 1 for _, code, _ in separate.fields(block))
        for block in separate.blocks
    )
    return masks <= _MASKS_PER_BLOCK * len(shared.blocks)
