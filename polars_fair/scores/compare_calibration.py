"""Calibration, compared between pairs of groups."""

from collections.abc import Callable
from functools import partial

import polars as pl

from polars_fair.counting.columns import IntoValues
from polars_fair.counting.counts import counts
from polars_fair.counting.grouping import DEFAULT_MAX_GROUPS, Missing, Sensitive, Strata
from polars_fair.counting.models import Models
from polars_fair.counting.readings import Labels
from polars_fair.counting.request import Incomplete
from polars_fair.counting.table import Table
from polars_fair.definitions import CALIBRATION_GAP, CLOSING_COLUMNS, PAIR_COLUMNS, SELECTION_RATE
from polars_fair.docstrings import share_arguments
from polars_fair.plans import Frame, like, sentence, sum_where
from polars_fair.scores.bins import Bins, Scores, resolve_scores, summed
from polars_fair.scores.calibration import calibration
from polars_fair.stats.multiplicity import Adjust, adjusted, check_adjust
from polars_fair.stats.normal import alpha_of
from polars_fair.stats.residuals import Bin, bin_terms, p_value
from polars_fair.tables.compare import compare
from polars_fair.tables.pairing import Groups, Versus, resolve_pairing
from polars_fair.tables.pairs import pair, spoken

_SUMS = ("n", "events", "total", "squares")
_P_VALUE = f"{CALIBRATION_GAP}_p"


def compare_calibration(
    frame: Frame,
    *,
    y_true: IntoValues,
    y_score: Models,
    sensitive: Sensitive,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    missing: Missing = None,
    incomplete: Incomplete = "raise",
    max_groups: int = DEFAULT_MAX_GROUPS,
    bins: Bins = 10,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    confidence: float | None = None,
    adjust: Adjust | None = None,
) -> Frame:
    """From rows with probabilities, the `calibration_gap` for each pair of groups.

    In each bin, a group's residual is its observed rate minus its mean score. The gap is the mean
    absolute difference of the two residuals over the `shared_bins`, weighted by the harmonic mean
    of the two sizes. `coverage_1` and `coverage_2` are the shares of each group in those bins.
    Noise alone makes the gap large in small groups, so read it with its p-value.

    Args:
        confidence: Adds `calibration_gap_p`, the p-value for "equally calibrated".
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 1, 1], "s": 0.5, "g": ["a", "a", "b", "b"]})
        >>> result = df.fair.compare_calibration(y_true="y", y_score="s", sensitive="g")
        >>> result.select("group_1", "group_2", "calibration_gap", "coverage_1")
        shape: (1, 4)
        ┌─────────┬─────────┬─────────────────┬────────────┐
        │ group_1 ┆ group_2 ┆ calibration_gap ┆ coverage_1 │
        │ ---     ┆ ---     ┆ ---             ┆ ---        │
        │ str     ┆ str     ┆ f64             ┆ f64        │
        ╞═════════╪═════════╪═════════════════╪════════════╡
        │ a       ┆ b       ┆ 0.5             ┆ 1.0        │
        └─────────┴─────────┴─────────────────┴────────────┘
    """
    alpha = alpha_of(confidence)
    check_adjust(adjust, alpha)
    pairing = resolve_pairing(versus, groups)
    scores = resolve_scores(
        frame,
        y_score,
        bins,
        y_true=y_true,
        sensitive=sensitive,
        intersect=intersect,
        by=by,
        labels=labels,
        missing=missing,
        incomplete=incomplete,
        max_groups=max_groups,
    )
    pairing.check_attributes(scores.cohort.grouping.attribute_names)
    table = _by_group(scores)
    plan = _gaps(pair(table, pairing, partial(_describe, scores.bins)), table, alpha is not None)
    tested: list[str] = [] if alpha is None else [_P_VALUE]
    shared: list[str] = ["shared_bins", "coverage_1", "coverage_2"]
    columns = [*PAIR_COLUMNS, CALIBRATION_GAP, *tested, *shared, *CLOSING_COLUMNS]
    return like(frame, table.publish(adjusted(plan, tested, adjust), columns))


share_arguments(compare_calibration, calibration, compare, counts)


def _by_group(scores: Scores) -> Table:
    """One row per group, with a column for each bin's sums, so that groups can be pooled."""
    sums = {
        f"{name}_in_{index}": sum_where(name, pl.col("bin") == index)
        for index in range(scores.bins)
        for name in _SUMS
    }
    plan = summed(scores).group_by(scores.keys).agg(pl.col("n", "excluded").sum(), **sums)
    return scores.table(plan, ["n", "excluded", *sums])


def _describe(bins: int, column: Callable[[str], pl.Expr]) -> dict[str, pl.Expr]:
    nobody = sentence(SELECTION_RATE.undefined_when, " in ", spoken(column("group")))
    return {
        "bins": pl.concat_list(
            pl.struct(column(f"{name}_in_{index}").alias(name) for name in _SUMS)
            for index in range(bins)
        ),
        "note": pl.when(column("n") == 0).then(nobody),
    }


def _gaps(paired: pl.LazyFrame, table: Table, tested: bool) -> pl.LazyFrame:
    """Set each pair's bins side by side, and add them up."""
    first, second = (
        Bin(*(pl.col(f"bins_{side}").struct.field(name) for name in _SUMS)) for side in (1, 2)
    )
    shared = (first.n > 0) & (second.n > 0)
    weight = pl.when(shared).then(2 / (1 / first.n + 1 / second.n))
    terms: dict[str, pl.Expr] = {
        "weight": weight,
        "distance": weight * (first.residual - second.residual).abs(),
        "shared_bins": shared.cast(pl.Int64),
        "covered_1": first.n * shared,
        "covered_2": second.n * shared,
    }
    totals = [pl.col(*terms).sum()]
    any_shared = pl.col("shared_bins") > 0
    reasons: list[pl.Expr] = [pl.when(~any_shared).then(pl.lit("no bin holds both groups"))]
    if tested:
        terms |= bin_terms(first, second)
        totals.append(p_value(pl.col("square"), pl.col("spread")).alias(_P_VALUE))
        untested = pl.lit("no p-value: no shared bin holds both outcomes")
        reasons.append(pl.when(pl.col(_P_VALUE).is_null()).then(untested))
    # A group with no partner has no second list. Its own keeps the lengths equal, and is blanked.
    partnered = pl.col("n_2") > 0
    return (
        paired.with_row_index("pair")
        .with_columns(pl.col("bins_2").fill_null(pl.col("bins_1")))
        .explode("bins_1", "bins_2")
        .with_columns(bins_2=pl.when(partnered).then("bins_2"))
        .with_columns(**terms)
        .group_by("pair", maintain_order=True)
        .agg(pl.col(*table.keys, *PAIR_COLUMNS, *CLOSING_COLUMNS).first(), *totals)
        .with_columns(
            pl.when(any_shared).then(pl.col("distance") / pl.col("weight")).alias(CALIBRATION_GAP),
            coverage_1=pl.when(pl.col("n_1") > 0).then(pl.col("covered_1") / pl.col("n_1")),
            coverage_2=pl.when(partnered).then(pl.col("covered_2") / pl.col("n_2")),
            note=pl.coalesce("note", *reasons),
        )
    )
