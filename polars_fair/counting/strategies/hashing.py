"""Count keys by hashing them."""

import polars as pl

from polars_fair.counting.packing import Packing
from polars_fair.counting.strategies import Job

_KEYS_PER_BATCH = 2**23
_BATCH_ROWS = 2**18


def in_batches(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Polars streams a group-by on a sorted key, so each batch of rows is counted and let go.

    Counts are reduced to margins before batches meet, so many keys do not make memory grow.
    """
    keys = packing.keys()
    faults = {f"check{index}": pl.when(c.rows).then(True) for index, c in enumerate(job.checks)}
    counted = [pl.col(name).alias("key").value_counts(name="rows").alias(name) for name in keys]
    for index, name in enumerate(faults):
        found = pl.struct(key=packing.check_key(index), rows=pl.col(name).count())
        counted.append(pl.concat_list(found).alias(name))
    # Strata multiply the keys, and a batch must be much longer than its counts to reduce anything.
    size = max(_BATCH_ROWS, _KEYS_PER_BATCH // max(len(keys), 8) if packing.strata else 0)
    batches = (
        rows.select(**keys, **faults)
        .with_row_index("batch")
        .with_columns(pl.col("batch") // size)
        .set_sorted("batch")
        .group_by("batch")
        .agg(counted)
    )
    counts = packing.stacked(batches.drop("batch"))
    return packing.margins(counts).group_by(packing.words).agg(pl.col("rows").sum())


def with_sums(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Stack the blocks for one group-by. Rows are a sum too: a length would wrap at 2**32."""
    measures, keys = {"rows": pl.lit(1, pl.Int64), **job.measures}, packing.keys()
    for index, check in enumerate(job.checks):
        keys[f"check{index}"] = pl.when(check.rows).then(packing.check_key(index))
    stacked = packing.split(
        rows.with_columns(**keys, **measures)
        .unpivot(list(keys), index=[*measures, *job.carried], value_name="key")
        .drop("variable")
        .filter(pl.col("key").is_not_null())
    )
    totals = stacked.group_by(*packing.words, *job.carried).agg(pl.col(*measures).sum())
    return packing.margins(totals)
