"""Exact AUROC, DeLong's variance and average precision, from the rank of every score."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from polars_fair.counting.job import job_of
from polars_fair.counting.score_counts import to_bins
from polars_fair.counting.states import decoded, families_of
from polars_fair.counting.tally import read, tally
from polars_fair.formats.table import ScoreTable
from polars_fair.request.calibration import CalibrationRequest
from polars_fair.request.columns import InputFrame

# Ranks take more memory than the rows, so several models are ranked in turns.
_MOST_TURNS = 6


def exact_column(statistic: str) -> str:
    """The column in which `ranked_scores` puts a statistic."""
    return f"exact_{statistic}"


def ranked_scores(request: CalibrationRequest, statistics: Sequence[str]) -> ScoreTable:
    """The score table, in which each group also has the `exact_column` of some statistics.

    Those may be "auroc", "variance" and "average_precision".
    """
    keys = [*request.grouping.strata_keys, "family", "attribute", "group"]
    outcome = decoded(pl.col("state"))[0]
    # The ranks are already sorted, unless values that share a label have been merged.
    positives, negatives = (
        pl.col("ranks").filter(outcome == y).explode(empty_as_null=False).sort() for y in (1, 0)
    )
    ways = {"auroc": auroc, "variance": delong_variance, "average_precision": average_precision}
    exact = {exact_column(name): ways[name](positives, negatives) for name in statistics}
    totals = ["state", "rows", "total", "squares"]
    # The ranks are dropped here, since every later group-by or sort would copy them.
    turns = (turn.group_by(keys).agg(*totals, **exact) for turn in _in_turns(request))
    return to_bins(request, pl.concat(turns).explode(totals, empty_as_null=False), [*exact])


def _in_turns(request: CalibrationRequest) -> Iterator[pl.LazyFrame]:
    """What `tally` gives, with `ranks`, for a few models at a time. They share one cached scan."""
    families, source = families_of(request), request.source
    rows = read(source, request.inputs())
    rows = rows.cache() if len(families) > 1 else rows
    step = math.ceil(len(families) / _MOST_TURNS)
    for first in range(0, len(families), step):
        ranked = families[first : first + step]
        scores = [f"score{family.digits[0].model}" for family in ranked]
        job = replace(job_of(request, ranked), ranked_by=scores)
        if first:
            # The first turn has checked every model's rows.
            job, source = replace(job, checks=[]), InputFrame(rows)
        yield tally(rows, job, source).with_columns(pl.col("family") + first)


def auroc(positives: pl.Expr, negatives: pl.Expr) -> pl.Expr:
    """The chance that a positive outscores a negative, a tie counting half."""
    below, reached = (negatives.search_sorted(positives, side).mean() for side in ("left", "right"))
    return (below + reached) / negatives.len() / 2


def average_precision(positives: pl.Expr, negatives: pl.Expr) -> pl.Expr:
    """The mean, over the positives, of the precision with the threshold at their own score."""
    true_positives, false_positives = (
        scores.len().cast(pl.Float64) - scores.search_sorted(positives, "left")
        for scores in (positives, negatives)
    )
    return (true_positives / (true_positives + false_positives)).mean()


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
