"""AUROC and average precision from bins, in which the order of the patients is not known."""

from dataclasses import replace

import polars as pl

from polars_fair.formats.comparison import ROUNDING
from polars_fair.formats.packed import PACKED, RecordLayout
from polars_fair.formats.scores import CLASSES, SCORE_SUMS
from polars_fair.formats.table import ScoreTable, Table
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import total
from polars_fair.stats.auroc import Area
from polars_fair.stats.margins import HEAVIEST, heaviest_ratio, unseen_share
from polars_fair.stats.score_design import auroc_design

# An AUROC's *doubt* is how far binning may have moved it. With more doubt than this it says little,
# and a gap between two is left undefined.
MOST_DOUBT = 0.01
TOO_COARSE = "the scores are too close together for the bins"
# If the two classes' mean scores in a bin agree to this share of its width, the bin is taken to
# hold one tied score.
_TIED = 1e-7


def with_heaviest(table: ScoreTable) -> ScoreTable:
    """Add the column `heaviest` to a table that has weights, as `with_design` does to counts."""
    if MAXIMUM not in table.values:
        return table
    weight, rows = (
        value.sum().over("order") for value in (total(map(table.mass, CLASSES)), pl.col("n"))
    )
    plan = table.plan.with_columns(typical=weight / rows)
    ratio = heaviest_ratio(pl.col("typical"), pl.lit(1), table.keys)
    return replace(table, plan=plan.with_columns(ratio.alias(HEAVIEST)))


def area_of(table: Table) -> Area:
    """Which columns `areas` gives for a score table."""
    return Area(clustered=PACKED in table.values, heavy=MAXIMUM in table.values)


def areas(table: ScoreTable, plan: pl.LazyFrame, *aggregations: pl.Expr) -> pl.LazyFrame:
    """Add up each group's bins into one row.

    The result has the columns of `stats.auroc.Area`, the bounds `auroc_min` and `auroc_max`, and
    `average_precision`. `events` and `others` are the masses with and without the outcome.

    Args:
        table: The score table.
        plan: Its rows, which have been `with_heaviest`. `order` identifies a group, and each
            group's bins must be ascending.
        *aggregations: Any more columns to compute for each group.
    """
    cases, controls = map(table.mass, CLASSES)
    events, others = pl.col("events"), pl.col("others")
    below, above = pl.col("below"), pl.col("above")
    pairs = pl.col("pairs")
    means = [pl.col(name) / table.mass(n) for n, name in zip(CLASSES, SCORE_SUMS, strict=True)]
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
    area, more = area_of(table), {}
    if area.heavy:
        rows = pl.col(CLASSES[0]) + pl.col(CLASSES[1])
        typical = ((cases + controls).sum() / rows.sum()).first()
        shares = (unseen_share(typical, table.mass(n).sum(), pl.col(n).sum()) for n in CLASSES)
        more["unseen"] = pl.max_horizontal(shares).max()
    if area.clustered:
        more[PACKED] = pl.col(PACKED).last()
    totals = (
        plan.with_columns(**sums)
        .group_by("order")
        .agg(
            pl.col("events", "others", "auroc").first(), pl.col(*sums).sum(), *aggregations, **more
        )
        .with_columns(cases=events**2 / pl.col("cases"), controls=others**2 / pl.col("controls"))
    )
    if area.clustered:
        design = auroc_design(pl.col(PACKED), RecordLayout.of(table.values))
        totals = totals.with_columns(design=design).unnest("design")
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
