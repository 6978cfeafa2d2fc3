"""Count and add up by hashing, one batch of rows at a time.

With many distinct keys, Polars' streaming group-by keeps its rows until the end. But it does stream
a group-by on a sorted key, such as a batch number. So each batch is reduced separately and then
freed, however many keys it has.
"""

from math import expm1

import polars as pl
from polars.lazyframe.group_by import LazyGroupBy

from polars_fair.counting.groups import without_ids
from polars_fair.counting.job import Job, total_of
from polars_fair.counting.packing import Block, Packing

# The limits on a batch's rows. A short batch stays in the processor's cache, but counting shrinks a
# batch only if it has many more rows than distinct keys.
_SHORTEST, _LONGEST = 2**18, 2**20
_ROWS_PER_KEY = 16
_VALUES_PER_BATCH = 2**23
# Counting attributes under one key is faster up to about 4,000 distinct keys for each attribute.
# The number of distinct keys in a batch is estimated from a sample of 4,096 rows.
_KEYS_PER_ATTRIBUTE, _SAMPLE = 4_000, 4_096
# That estimate costs a tenth of the time, so it is skipped for a block with no strata that is
# expected to have at most this many keys.
_FEW_KEYS = 14_000
# With more expected keys than the first number, the batches' totals are themselves added up in
# batches, whose length is the second.
_MANY_KEYS, _TOTALS_PER_BATCH = 2**16, 2**21


def in_batches(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Count each batch's keys, and add up the batches.

    The totals are reduced to each attribute's margins before the final group-by, so memory does not
    grow with the number of distinct keys.
    """
    columns, lists, chosen = packing.keys(), {}, {}
    length = _length(packing, len(columns) + len(job.sums) * len(job.families))
    for block, name in zip(packing.blocks, list(columns), strict=True):
        key, measures = pl.col(name), job.measures[block.family]
        columns |= {f"{measure}{block.family}": value for measure, value in measures.items()}
        if sums := {m: total_of(m, pl.col(f"{m}{block.family}")) for m in measures}:
            lists[name] = _by(key, rows=pl.len(), **sums)
        elif len(block.attributes) > 1 and (
            packing.strata or packing.guessed(block.places) > _FEW_KEYS
        ):
            lists[name], chosen[name] = key, _together_or_apart(packing, block, key, length)
        else:
            lists[name] = _counts(key)
    for index, check in enumerate(job.checks):
        name, zero_sums = f"check{index}", {m: pl.col(f"{m}0").head(0).sum() for m in job.sums}
        columns[name] = pl.when(check.rows).then(True)
        found = _struct(key=packing.check_key(index), rows=pl.col(name).count(), **zero_sums)
        lists[name] = pl.concat_list(found)
    batches = (
        numbered_batches(rows.with_columns(**packing.coded()).select(**columns), length)
        .agg(**lists)
        .with_columns(**chosen)
    )
    totals = without_ids(packing.stacked(batches.drop("batch")), packing, job.grouping)
    sums = {name: total_of(name, pl.col(name)) for name in ("rows", *job.sums)}
    if sum(packing.guessed(block.places) for block in packing.blocks) > _MANY_KEYS:
        second_round = numbered_batches(totals.select("key", *sums), _TOTALS_PER_BATCH)
        totals = packing.stacked(second_round.agg(_by(pl.col("key"), **sums)).drop("batch"))
    return (
        packing.attribute_totals(totals.select(*packing.words, *sums))
        .group_by(packing.words)
        .agg(**sums)
    )


def _together_or_apart(packing: Packing, block: Block, keys: pl.Expr, length: int) -> pl.Expr:
    """Count a batch's keys as they are or, if too many are distinct, one attribute at a time.

    A sample of the batch decides, so a poor guess at the number of levels costs little. Polars
    skips the branch that a batch does not take.
    """
    slots = range(block.first_slot, block.first_slot + len(block.attributes))
    most, sample = _KEYS_PER_ATTRIBUTE * len(slots), keys.list.gather_every(length // _SAMPLE or 1)
    # The bound is how many distinct keys the sample would be expected to show, if the batch had
    # `most` keys that were equally common.
    too_many = sample.list.n_unique() > most * -expm1(-_SAMPLE / most)
    apart = keys.list.eval(pl.concat([_counts(packing.margin(pl.element(), s)) for s in slots]))
    return pl.when(too_many).then(apart).otherwise(keys.list.eval(_counts(pl.element())))


def _counts(key: pl.Expr) -> pl.Expr:
    return key.alias("key").value_counts(name="rows")


def _length(packing: Packing, columns: int) -> int:
    """How many rows go in one batch."""
    wanted = _ROWS_PER_KEY * max(packing.guessed(block.places) for block in packing.blocks)
    # There are often far more strata than were guessed.
    wanted = _LONGEST if packing.strata else min(max(wanted, _SHORTEST), _LONGEST)
    return max(min(wanted, _VALUES_PER_BATCH // columns), _SHORTEST // 4)


def numbered_batches(rows: pl.LazyFrame, length: int) -> LazyGroupBy:
    """Group the rows into batches of one length, in a way that Polars streams."""
    numbered = rows.with_row_index("batch").with_columns(pl.col("batch") // length)
    return numbered.set_sorted("batch").group_by("batch")


def _by(key: pl.Expr, **totals: pl.Expr) -> pl.Expr:
    """A group-by inside an aggregation: a list with each key and its totals."""
    return _struct(key=key.first(), **totals).over(key, mapping_strategy="explode")


def _struct(**fields: pl.Expr) -> pl.Expr:
    return pl.struct(value.alias(name) for name, value in fields.items())
