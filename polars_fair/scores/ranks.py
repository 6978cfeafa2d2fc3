"""Exact ranks, which hold every row in memory, and from them AUROC and DeLong's variance."""

import polars as pl

from polars_fair.counting.groups import without_ids
from polars_fair.counting.packing import Packing
from polars_fair.counting.strategies import Job


def with_ranks(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Add up the measures, and list the `ranks` that each key's rows have in their family's score.

    The rows are sorted once for each family, which leaves every list in order, and the keys come
    back in the order of their lowest rank. It needs one attribute to a block.
    """
    keys, lists = packing.keys(), {}
    # The keys must be columns: Polars can mistake two windows over like-named expressions for one.
    ordered: dict[str, pl.Expr] = {}
    for block, name in zip(packing.blocks, keys, strict=True):
        order, score = pl.col(f"order{block.family}"), f"m{block.family}"
        ordered |= {name: keys[name].gather(order), score: pl.col(score).gather(order)}
        totals = (value.sum().alias(own) for own, value in job.measures[block.family].items())
        ranks = pl.col(f"ranks{block.family}").implode().alias("ranks")
        found = pl.struct(pl.col(name).first().alias("key"), pl.len().alias("rows"), *totals, ranks)
        lists[name] = found.over(name, mapping_strategy="explode").implode()
    nothing = [value.head(0).sum().alias(own) for own, value in job.measures[0].items()]
    nothing.append(pl.col("ranks0").head(0).implode().alias("ranks"))
    for index, check in enumerate(job.checks):
        name, key = f"check{index}", packing.check_key(index).alias("key")
        ordered[name] = check.rows
        lists[name] = pl.struct(key, pl.col(name).sum().alias("rows"), *nothing).implode()
    families = range(len(job.families))
    ranked = (
        rows.with_columns(pl.col(f"m{f}").arg_sort().alias(f"order{f}") for f in families)
        .select(**ordered)
        .with_columns(pl.col(f"m{f}").rle_id().alias(f"ranks{f}") for f in families)
    )
    return without_ids(packing.stacked(ranked.select(**lists)), packing, job.grouping)


def auroc(positives: pl.Expr, negatives: pl.Expr) -> pl.Expr:
    """The chance that a positive outscores a negative, a tie counting half."""
    below, reached = (negatives.search_sorted(positives, side).mean() for side in ("left", "right"))
    return (below + reached) / negatives.len() / 2


def average_precision(positives: pl.Expr, negatives: pl.Expr) -> pl.Expr:
    """The mean, over the positives, of the precision with the threshold at their own score."""
    right, wrong = (
        own.len().cast(pl.Float64) - own.search_sorted(positives, "left")
        for own in (positives, negatives)
    )
    return (right / (right + wrong)).mean()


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
