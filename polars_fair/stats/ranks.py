"""The area under the ROC curve and DeLong's variance, from the sorted scores of two classes."""

import polars as pl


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
