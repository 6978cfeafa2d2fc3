"""The only place where a way of counting is picked."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import NamedTuple

import polars as pl

from polars_fair.counting.codes import code_for, levels_of
from polars_fair.counting.groups import tripwire
from polars_fair.counting.packing import Budget, Packing
from polars_fair.counting.strategies import Job, Reducer
from polars_fair.counting.strategies.hashing import in_batches, with_sums
from polars_fair.counting.strategies.masks import with_masks
from polars_fair.errors import bad_argument
from polars_fair.plans import categories, collect

# A batch's hash table should stay in the processor's cache. A poor guess costs time only.
_BATCH_BUDGET = Budget(keys=14_000, guess=10)
# With more keys than fit its hot table, the streaming group-by keeps rows until the end.
# A poor guess would cost memory, so columns of unknown levels never share a block.
_SUM_BUDGET = Budget(keys=8_000, guess=1_000)
# Counting one block by hashing costs about as much as this many masks.
_MASKS_PER_BLOCK = 220
# Up to here, hashing a frame's own columns takes no longer than planning its masks.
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
    """Keys, or for a frame in memory that repeats itself, its distinct rows and their number."""
    grouping = job.grouping
    plain = not (job.measures or job.carried or job.reducer)
    typed = all(levels_of(column.dtype) is not None for column in grouping.columns)
    if plain and height is not None and (not typed or height <= _TOO_SMALL_FOR_MASKS):
        distinct = _few_distinct(rows, height, len(grouping.attributes) * len(job.families))
        if distinct is not None:
            return distinct
    pack = _packer(job)
    if not plain:
        shared = not (job.carried or job.reducer)
        return Keyed(pack(_SUM_BUDGET if shared else None), job.reducer or with_sums)
    alone, together = pack(None), pack(_BATCH_BUDGET)
    if _masks_are_faster(alone, together):
        return Keyed(alone, with_masks)
    return Keyed(together, in_batches)


def _packer(job: Job) -> Callable[[Budget | None], Packing]:
    grouping, full = job.grouping, bad_argument("by", "has too many values.")
    strata = [
        code_for(pl.col(key), column.dtype, categories(pl.UInt32, full))
        for key, column in zip(grouping.strata_keys, grouping.strata, strict=True)
    ]
    columns = [
        code_for(pl.col(key), column.dtype, tripwire(grouping, column))
        for key, column in zip(grouping.column_keys, grouping.columns, strict=True)
    ]
    return partial(Packing, strata, columns, grouping.attributes, job.families, len(job.checks))


def _few_distinct(rows: pl.LazyFrame, height: int, copies: int) -> pl.DataFrame | None:
    """None if `copies` of each distinct row would be too many."""
    if height > _SAMPLED_ABOVE:
        starts = range(0, height, height // 4)
        sample = collect(pl.concat(rows.slice(start, _SAMPLE_ROWS // 4) for start in starts))
        if sample.n_unique() * 4 > sample.height:
            return None
    distinct = collect(rows.group_by(pl.all()).agg(rows=pl.len().cast(pl.Int64)))
    return distinct if distinct.height * copies <= max(_ALWAYS_FEW, height // 8) else None


def _masks_are_faster(alone: Packing, shared: Packing) -> bool:
    """Whether to count `alone` with masks rather than `shared` in batches."""
    if any(code.levels is None for code in (*alone.strata, *alone.columns)):
        return False
    masks = sum(
        len(alone.families[block.family].values)
        * prod(code.null + 1 for _, code, _ in alone.fields(block))
        for block in alone.blocks
    )
    return masks <= _MASKS_PER_BLOCK * len(shared.blocks)
