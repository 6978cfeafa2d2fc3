"""Count and add up by hashing, one batch of rows at a time.

With many distinct keys, Polars' streaming group-by keeps its rows until the end. But it streams a
group-by on a sorted key, so each batch is reduced on its own and let go, whatever its keys are.
"""

from math import expm1

import polars as pl
from polars.lazyframe.group_by import LazyGroupBy

from polars_fair.counting.groups import without_ids
from polars_fair.counting.job import Job
from polars_fair.counting.packing import Block, Packing

# A short batch stays in the processor's cache, but only one much longer than its keys reduces them.
_SHORTEST, _LONGEST = 2**18, 2**20
_ROWS_PER_KEY = 16
_VALUES_PER_BATCH = 2**23
# Sharing a key pays up to about so many keys for each attribute, as judged from so many rows.
_KEYS_PER_ATTRIBUTE, _SAMPLE = 4_000, 4_096
# Judging costs a tenth of the time, which a block with fewer keys in prospect is spared.
_FEW_KEYS = 14_000
# Past so many keys, the batches' totals are themselves added up in batches of this many.
_MANY_KEYS, _TOTALS_PER_BATCH = 2**16, 2**21


def in_batches(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Totals are reduced to margins before they all meet, so many keys do not make memory grow."""
    columns, lists, chosen = packing.keys(), {}, {}
    length = _length(packing, len(columns) + len(job.sums) * len(job.families))
    if job.sparse and not packing.strata:
        length = min(length, _SHORTEST // 2)
    for block, name in zip(packing.blocks, list(columns), strict=True):
        key, own = pl.col(name), job.measures[block.family]
        columns |= {f"{measure}{block.family}": value for measure, value in own.items()}
        if sums := {measure: pl.col(f"{measure}{block.family}").sum() for measure in own}:
            lists[name] = _by(key, rows=pl.len(), **sums)
        elif block.attributes[1:] and (packing.strata or packing.guessed(block.places) > _FEW_KEYS):
            lists[name], chosen[name] = key, _together_or_apart(packing, block, key, length)
        else:
            lists[name] = _counts(key)
    for index, check in enumerate(job.checks):
        name, nothing = f"check{index}", {m: pl.col(f"{m}0").head(0).sum() for m in job.sums}
        columns[name] = pl.when(check.rows).then(True)
        found = _struct(key=packing.check_key(index), rows=pl.col(name).count(), **nothing)
        lists[name] = pl.concat_list(found)
    batches = _batches(rows.select(**columns), length).agg(**lists).with_columns(**chosen)
    totals = without_ids(packing.stacked(batches.drop("batch")), packing, job.grouping)
    sums = {name: pl.col(name).sum() for name in ("rows", *job.sums)}
    if sum(packing.guessed(block.places) for block in packing.blocks) > _MANY_KEYS:
        again = _batches(totals.select("key", *sums), _TOTALS_PER_BATCH)
        totals = packing.stacked(again.agg(_by(pl.col("key"), **sums)).drop("batch"))
    return packing.margins(totals.select(*packing.words, *sums)).group_by(packing.words).agg(**sums)


def _together_or_apart(packing: Packing, block: Block, keys: pl.Expr, length: int) -> pl.Expr:
    """Count a batch's list of keys, or if a sample shows too many, each attribute's own.

    So a poor guess at the levels costs little. Polars skips the branch that a batch does not take.
    """
    slots = range(block.first_slot, block.first_slot + len(block.attributes))
    most, sample = _KEYS_PER_ATTRIBUTE * len(slots), keys.list.gather_every(length // _SAMPLE or 1)
    # A sample of so many equally common keys is expected to show this many.
    many = sample.list.n_unique() > most * -expm1(-_SAMPLE / most)
    apart = keys.list.eval(pl.concat([_counts(packing.margin(pl.element(), s)) for s in slots]))
    return pl.when(many).then(apart).otherwise(keys.list.eval(_counts(pl.element())))


def _counts(key: pl.Expr) -> pl.Expr:
    return key.alias("key").value_counts(name="rows")


def _length(packing: Packing, columns: int) -> int:
    wanted = _ROWS_PER_KEY * max(packing.guessed(block.places) for block in packing.blocks)
    # Strata are often far more than was guessed.
    wanted = _LONGEST if packing.strata else min(max(wanted, _SHORTEST), _LONGEST)
    return max(min(wanted, _VALUES_PER_BATCH // columns), _SHORTEST // 4)


def _batches(rows: pl.LazyFrame, length: int) -> LazyGroupBy:
    numbered = rows.with_row_index("batch").with_columns(pl.col("batch") // length)
    return numbered.set_sorted("batch").group_by("batch")


def _by(key: pl.Expr, **totals: pl.Expr) -> pl.Expr:
    """A group-by inside an aggregation: a list with each key and its totals."""
    return _struct(key=key.first(), **totals).over(key, mapping_strategy="explode")


def _struct(**fields: pl.Expr) -> pl.Expr:
    return pl.struct(value.alias(name) for name, value in fields.items())
