"""Exact ranks, which hold every row in memory, and from them AUROC and DeLong's variance."""

import polars as pl

from polars_fair.counting.packing import Packing
from polars_fair.counting.strategies import Job


def with_ranks(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Add up the measures, and list the `ranks` that each key's rows have in `score`.

    The rows are sorted once, which leaves every list in order, and the keys come back in the order
    of their lowest rank. It needs one attribute to a block.
    """
    totals = [pl.len().alias("rows"), *(pl.col(name).sum() for name in job.measures)]
    # The keys must be columns: Polars can mistake two windows over like-named expressions for one.
    keys, blocks = packing.keys(), {}
    for name in keys:
        found = pl.struct(pl.col(name).first().alias("key"), *totals, pl.col("ranks").implode())
        blocks[name] = found.over(name, mapping_strategy="explode").implode()
    for index, check in enumerate(job.checks):
        key, count = packing.check_key(index).alias("key"), check.rows.sum().alias("rows")
        found = pl.struct(key, count, *totals[1:], pl.col("ranks").head(0).implode())
        blocks[f"check{index}"] = found.implode()
    ordered = rows.with_columns(**keys).sort("score")
    ranked = ordered.with_columns(ranks=pl.col("score").rle_id(), **job.measures)
    return packing.stacked(ranked.select(**blocks))


def auroc(positives: pl.Expr, negatives: pl.Expr) -> pl.Expr:
    """The chance that a positive outscores a negative, a tie counting half."""
    return _placements(positives, negatives).mean()


def delong_variance(positives: pl.Expr, negatives: pl.Expr) -> pl.Expr:
    """The variance of `auroc`; null unless each class has two members."""
    return (
        _placements(positives, negatives).var() / positives.len()
        + _placements(negatives, positives).var() / negatives.len()
    )


def _placements(scores: pl.Expr, others: pl.Expr) -> pl.Expr:
    """The share of `others` below each score."""
    below = others.search_sorted(scores, "left").cast(pl.Float64)
    return (below + others.search_sorted(scores, "right")) / others.len() / 2
