"""Count, and list the rank of every score. This holds all the rows in memory."""

import polars as pl

from polars_fair.counting.groups import without_ids
from polars_fair.counting.job import Job
from polars_fair.counting.packing import Packing


def with_ranks(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Add up the measures, and list the `ranks` that each key's rows have in their family's score.

    The rows are sorted once for each family, which leaves every list in order, and the keys come
    back in the order of their lowest rank. It needs one attribute to a block.
    """
    keys, lists = packing.keys(), {}
    # The keys must be columns, because Polars can take two windows for the same one if they are
    # over expressions with the same name.
    ordered: dict[str, pl.Expr] = {}
    for block, name in zip(packing.blocks, keys, strict=True):
        order, score = pl.col(f"order{block.family}"), job.ranked_by[block.family]
        ordered |= {name: keys[name].gather(order), score: pl.col(score).gather(order)}
        totals = (
            value.sum().alias(measure) for measure, value in job.measures[block.family].items()
        )
        ranks = pl.col(f"ranks{block.family}").implode().alias("ranks")
        found = pl.struct(pl.col(name).first().alias("key"), pl.len().alias("rows"), *totals, ranks)
        lists[name] = found.over(name, mapping_strategy="explode").implode()
    empty_totals = [
        value.head(0).sum().alias(measure) for measure, value in job.measures[0].items()
    ]
    empty_totals.append(pl.col("ranks0").head(0).implode().alias("ranks"))
    for index, check in enumerate(job.checks):
        name, key = f"check{index}", packing.check_key(index).alias("key")
        ordered[name] = check.rows
        lists[name] = pl.struct(key, pl.col(name).sum().alias("rows"), *empty_totals).implode()
    scores = dict(enumerate(job.ranked_by))
    ranked = (
        rows.with_columns(pl.col(name).arg_sort().alias(f"order{f}") for f, name in scores.items())
        .select(**ordered)
        .with_columns(pl.col(name).rle_id().alias(f"ranks{f}") for f, name in scores.items())
    )
    return without_ids(packing.stacked(ranked.select(**lists)), packing, job.grouping)
