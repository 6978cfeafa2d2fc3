"""AUROC and average precision from bins, in which the order of the patients is not known."""

import polars as pl

from polars_fair.formats.comparison import ROUNDING
from polars_fair.formats.scores import CLASSES, SCORE_SUMS
from polars_fair.formats.table import ScoreTable

# An AUROC's *doubt* is how far binning may have moved it. With more doubt than this it says little,
# and a gap between two is left undefined.
MOST_DOUBT = 0.01
TOO_COARSE = "the scores are too close together for the bins"
# If the two classes' mean scores in a bin agree to this share of its width, the bin is taken to
# hold one tied score.
_TIED = 1e-7


def areas(table: ScoreTable, plan: pl.LazyFrame, *aggregations: pl.Expr) -> pl.LazyFrame:
    """Add up each group's bins into one row.

    The result has the columns of `stats.auroc.Area`, the bounds `auroc_min` and `auroc_max`, and
    `average_precision`. `events` and `others` are the masses with and without the outcome.

    Args:
        table: The score table.
        plan: Its rows. `order` identifies a group, and each group's bins must be ascending.
        *aggregations: Any more columns to compute for each group.
    """
    cases, controls = map(table.mass, CLASSES)
    events, others = pl.col("events"), pl.col("others")
    below, above = pl.col("below"), pl.col("above")
    pairs = pl.col("pairs")
    means = [pl.col(total) / table.mass(n) for n, total in zip(CLASSES, SCORE_SUMS, strict=True)]
    tie_width = _TIED * (pl.col("bin_high") - pl.col("bin_low")) + 1e-14 * pl.col("bin_high").abs()
    beaten, beating = (below + controls / 2) / others, (above + cases / 2) / events
    plan = (
        plan.with_columns(
            events=cases.sum().over("order"),
            others=controls.sum().over("order"),
            below=controls.cum_sum().shift(fill_value=0).over("order"),
            above=cases.cum_sum(reverse=True).shift(-1, fill_value=0).over("order"),
            flagged=(cases + controls).cum_sum(reverse=True).over("order"),
        )
        .with_columns(pairs=cases / events * controls / others)
        .with_columns(auroc=(cases / events * beaten).sum().over("order"))
    )
    sums = {
        "auroc_min": cases / events * below / others,
        "unknown": pairs,
        "doubt": pl.when((means[0] - means[1]).abs() > tie_width, pairs > 0).then(pairs / 2),
        "found": pl.when(cases > 0).then(cases * (above + cases) / pl.col("flagged")),
    }
    for name, role, share in zip(CLASSES, ("cases", "controls"), (beaten, beating), strict=True):
        sums[role] = table.mass(name, "w2")
        sums[f"spread_{role}"] = table.mass(name, "w2") * (share - pl.col("auroc")) ** 2
    totals = (
        plan.with_columns(**sums)
        .group_by("order")
        .agg(pl.col("events", "others", "auroc").first(), pl.col(*sums).sum(), *aggregations)
        .with_columns(cases=events**2 / pl.col("cases"), controls=others**2 / pl.col("controls"))
    )
    variances = [_class_variance("cases", events), _class_variance("controls", others)]
    with_both_outcomes = pl.when(events > 0, others > 0)
    return totals.with_columns(
        with_both_outcomes.then(pl.col("auroc", "doubt").clip(0, 1)).name.keep(),
        auroc_min=with_both_outcomes.then((pl.col("auroc_min") - ROUNDING).clip(0, 1)),
        auroc_max=with_both_outcomes.then(
            (pl.col("auroc_min") + pl.col("unknown") + ROUNDING).clip(0, 1)
        ),
        variance=with_both_outcomes.then(variances[0] + variances[1]),
        average_precision=pl.when(events > 0).then(pl.col("found") / events),
    )


def _class_variance(name: str, mass: pl.Expr) -> pl.Expr:
    """One class's term of DeLong's variance; null unless its effective size is over 1."""
    size = pl.col(name)
    return pl.when(size > 1 + 1e-9).then(pl.col(f"spread_{name}") / mass**2 * size / (size - 1))
