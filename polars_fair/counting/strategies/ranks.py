"""Count as `dense` does, and list the rank of every score. This holds all the rows in memory."""

import polars as pl

from polars_fair.counting.groups import without_ids
from polars_fair.counting.job import Job
from polars_fair.counting.packing import Packing
from polars_fair.counting.strategies.dense import (
    count_batch,
    kernel_inputs,
    keys_of,
    numbered_blocks,
    totals_schema,
)
from polars_fair.formats.packed import BUCKETS, FIRST_COMPLETE, PACKED, added, to_binary
from polars_fair.lazy.arrays import Numbers, np

# The columns that list the ranks of those without the outcome, and of those with it.
RANKS = ("negative_ranks", "positive_ranks")
_ROWS_PER_BATCH = 2**19


def rank_type(*, clustered: bool) -> str:
    """How a rank is listed. With clusters, it is `rank * 256 + bucket`, and needs more bits."""
    return "int64" if clustered else "uint32"


def with_ranks(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """What `in_arrays` gives, with the `RANKS` of each key's rows as binary arrays.

    Equal scores have one rank. The rows are sorted once for each family, which leaves every array
    in order.
    """
    scores = {name: pl.col(name) for name in job.ranked_by}
    schema = pl.Schema({**totals_schema(packing), **dict.fromkeys(RANKS, pl.Binary())})

    def kernel(frame: pl.DataFrame) -> pl.DataFrame:
        parts = [schema.to_frame()]
        parts += (count_batch(rows, packing, job) for rows in frame.iter_slices(_ROWS_PER_BATCH))
        for family in range(len(job.families)):
            parts += _ranked(frame, packing, job, family)
        return pl.concat(parts, how="diagonal")

    totals = rows.select(**kernel_inputs(packing, job), **scores).map_batches(kernel, schema=schema)
    merged = totals.group_by("key").agg(
        pl.col("rows").sum(), PACKED, pl.col(RANKS).first(ignore_nulls=True)
    )
    merged = merged.with_columns(added(pl.col(PACKED), job.layout))
    return without_ids(packing.split(merged), packing, job.grouping)


def _ranked(frame: pl.DataFrame, packing: Packing, job: Job, family: int) -> list[pl.DataFrame]:
    """For each block of a family, its keys and their ranks."""
    order, ranks = _sorted(frame, job, family)
    state = frame[f"state{family}"].to_numpy()
    # 0 without the outcome, 1 with it, and 2 for an excluded row.
    kind = np.where(state < FIRST_COMPLETE, 2, state & 1).astype(np.uint8)
    parts = []
    for block, groups in numbered_blocks(frame, packing):
        if block.family != family:
            continue
        count = groups.codes.height
        narrow = np.min_scalar_type(3 * count)
        label = (kind.astype(narrow) * narrow.type(count) + groups.numbers.astype(narrow))[order]
        ends = np.cumsum(np.bincount(label, minlength=3 * count))
        listed = ranks[np.argsort(label, kind="stable")]
        lists = to_binary(listed, np.concatenate([[0], ends[: 2 * count]]))
        negatives, positives = lists[:count].alias(RANKS[0]), lists[count:].alias(RANKS[1])
        rows = pl.DataFrame([keys_of(groups.codes, packing, block), negatives, positives])
        parts.append(rows.filter(negatives.bin.size() + positives.bin.size() > 0))
    return parts


def _sorted(frame: pl.DataFrame, job: Job, family: int) -> tuple[Numbers, Numbers]:
    """The order of the rows by score, and their ranks in that order."""
    score = frame[job.ranked_by[family]].fill_null(0)
    order = score.arg_sort()
    ranks = score.gather(order).rle_id().to_numpy().astype(rank_type(clustered=job.clustered))
    if job.clustered:
        ranks = ranks * BUCKETS + frame["cluster"].gather(order).to_numpy()
    return order.to_numpy(), ranks
