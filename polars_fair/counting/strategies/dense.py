"""Count into arrays, for tables with thousands of cells for each group: bins, sweeps and buckets.

Hashing is the cost of such a table, so a NumPy kernel counts each batch by position instead. It
gives one row for each group, with the occupied cells in `packed` (see `formats/packed.py`). The
kernel keeps nothing between calls, so the batches' rows are added up afterwards, a few at a time.
"""

from collections.abc import Iterator

import polars as pl

from polars_fair.counting.groups import without_ids
from polars_fair.counting.job import Job
from polars_fair.counting.packing import Block, Packing
from polars_fair.counting.strategies.batches import numbered_batches
from polars_fair.counting.strategies.numbering import (
    Numbering,
    combined,
    null_first,
    numberings,
)
from polars_fair.formats.packed import BUCKETS, PACKED, Records, add_lists, added
from polars_fair.lazy.arrays import Numbers, add_up, np

# A batch's totals take less room than its rows only if it has several rows for each cell.
_ROWS, _ROWS_WITH_STRATA = 2**19, 2**20
# The totals of this many batches are added up at a time, and then those of as many such sums.
_AT_A_TIME, _ROUNDS = 8, 2


def in_arrays(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Give each key, with a state of 0, its `rows` and its `packed` totals."""
    length = _ROWS_WITH_STRATA if packing.strata else _ROWS
    batches = numbered_batches(rows.select(**kernel_inputs(packing, job)), length).agg(pl.all())
    schema = pl.Schema({"batch": pl.UInt32(), **totals_schema(packing)})

    def each_batch(frame: pl.DataFrame) -> pl.DataFrame:
        totals = (
            count_batch(batch, packing, job).select(
                pl.lit(number, pl.UInt32).alias("batch"), pl.all()
            )
            for number, batch in _unlisted(frame)
        )
        return pl.concat([schema.to_frame(), *totals])

    def each_sum(frame: pl.DataFrame) -> pl.DataFrame:
        parts = [schema.to_frame()]
        for number, batch in _unlisted(frame):
            merged = batch.group_by("key").agg(pl.col("rows").sum(), PACKED)
            merged = merged.with_columns(add_lists(merged[PACKED], job.layout))
            parts.append(merged.select(pl.lit(number, pl.UInt32).alias("batch"), pl.all()))
        return pl.concat(parts)

    totals = batches.map_batches(each_batch, schema=schema, streamable=True)
    totals = without_ids(packing.split(totals), packing, job.grouping).select(*schema)
    for _ in range(_ROUNDS):
        runs = totals.with_columns(pl.col("batch") // _AT_A_TIME).set_sorted("batch")
        listed = runs.group_by("batch").agg(pl.all())
        totals = listed.map_batches(each_sum, schema=schema, streamable=True)
    merged = totals.group_by("key").agg(pl.col("rows").sum(), PACKED)
    return packing.split(merged.with_columns(added(pl.col(PACKED), job.layout)))


def _unlisted(frame: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
    """The number and the rows of each batch in a frame that has lists of them."""
    for index, number in enumerate(frame["batch"]):
        lists = frame.drop("batch").slice(index, 1)
        yield number, pl.DataFrame([column.explode() for column in lists])


def totals_schema(packing: Packing) -> pl.Schema:
    """The columns that `count_batch` gives."""
    key = pl.select(packing.check_key(0)).dtypes[0]
    return pl.Schema({"key": key, "rows": pl.Int64(), PACKED: pl.Binary()})


def kernel_inputs(packing: Packing, job: Job) -> dict[str, pl.Expr]:
    """The columns that `count_batch` takes. A bad value, which a check refuses later, is 0."""
    columns = {name: null_first(code) for name, code in packing.codes.items()}
    for index, family in enumerate(job.families):
        columns[f"state{index}"] = family.expr
        for name, value in job.measures[index].items():
            columns[_measure_column(job, name, index)] = value.cast(pl.Float64).fill_null(0)
    if job.clustered:
        columns["cluster"] = pl.col("cluster").fill_null(0)
    return columns | {f"check{index}": check.rows for index, check in enumerate(job.checks)}


def _measure_column(job: Job, name: str, family: int) -> str:
    """Families that have the same measure share its column."""
    measure = job.measures[family][name]
    first = next(i for i, others in enumerate(job.measures) if others[name].meta.eq(measure))
    return f"{name}_of_{first}"


def count_batch(batch: pl.DataFrame, packing: Packing, job: Job) -> pl.DataFrame:
    """The totals of some rows: each group's `key`, `rows` and `packed`, and each check's `rows`."""
    schema = totals_schema(packing)
    positions = [_positions(batch, job, family) for family in range(len(job.families))]
    parts = [schema.to_frame()]
    for block, groups in numbered_blocks(batch, packing):
        position, span, first, measures = positions[block.family]
        index = np.multiply(groups.numbers, span, dtype=np.intp)
        index += position
        cells, totals = add_up(index, groups.codes.height * span, measures)
        number, position = np.divmod(cells, span)
        is_first = np.diff(number, prepend=-1) > 0
        owner, present = np.cumsum(is_first) - 1, number[is_first]
        records = Records(owner, position + first, dict(zip(measures, totals, strict=True)))
        people = pl.Series("rows", np.bincount(owner, totals[0])).cast(pl.Int64, strict=False)
        keys = keys_of(groups.codes[present], packing, block)
        parts.append(pl.DataFrame([keys, people, records.packed(len(present))]))
    checks = (
        batch.select(
            key=packing.check_key(index), rows=pl.col(f"check{index}").sum().cast(pl.Int64)
        )
        for index in range(len(job.checks))
        if batch[f"check{index}"].any()
    )
    return pl.concat([*parts, *checks], how="diagonal")


def numbered_blocks(batch: pl.DataFrame, packing: Packing) -> Iterator[tuple[Block, Numbering]]:
    """For each block, the numbering of its strata and groups in a batch."""
    if batch.is_empty():
        return
    numbered = numberings(batch, packing.codes)
    strata = [numbered[f"stratum{index}"] for index in range(len(packing.strata))]
    shared = [combined(strata)] if strata else []
    for block in packing.blocks:
        yield block, combined([*shared, *(numbered[f"column{c}"] for c in block.places)])


def keys_of(codes: pl.DataFrame, packing: Packing, block: Block) -> pl.Series:
    """The keys of some combinations of codes, with a state of 0."""
    stateless = codes.with_columns(pl.lit(0).alias(f"state{block.family}"))
    return stateless.select(key=packing.key(block)).to_series()


def _positions(
    batch: pl.DataFrame, job: Job, family: int
) -> tuple[Numbers, int, int, dict[str, Numbers | None]]:
    """A family's positions less the lowest in the batch, their span, that lowest, and measures."""
    position = batch[f"state{family}"].to_numpy().astype(np.intp)
    if job.families[family].bucketed:
        position *= BUCKETS
        position += batch["cluster"].to_numpy()
    first = int(position.min(initial=2**31))
    position -= first
    measures: dict[str, Numbers | None] = {"people": None}
    measures |= {name: batch[_measure_column(job, name, family)].to_numpy() for name in job.sums}
    return position, int(position.max(initial=0)) + 1, first, measures
