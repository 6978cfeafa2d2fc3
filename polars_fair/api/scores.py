"""The functions on scores.

Most take patient rows or a score table. Without `y_true`, the frame is taken for a score table, and
`by` and `exact_labels` are the only options on rows that apply.
"""

from collections.abc import Sequence

from polars_fair.counting.score_counts import count_scores
from polars_fair.extracts.columnar import without_pandas
from polars_fair.formats.opening import open_scores
from polars_fair.formats.stored import recognise
from polars_fair.lazy.collecting import Frame, collect_if_eager
from polars_fair.options import Comparing, Counting, documented
from polars_fair.options.values import (
    Adjust,
    Bins,
    Groups,
    Incomplete,
    IntoValues,
    Labels,
    Missing,
    Models,
    ScoreRange,
    Sensitive,
    Strata,
    Thresholds,
    Versus,
)
from polars_fair.request.binning import resolve_score_request
from polars_fair.scores import sources
from polars_fair.scores.calibration import calibration_gaps, curves
from polars_fair.scores.coarse import calibration_bins
from polars_fair.scores.compare_scores import auroc_gaps
from polars_fair.scores.score_metrics import resolve_summaries, summaries
from polars_fair.scores.thresholds import counts_at


@documented
def score_counts(
    frame: Frame,
    *,
    y_true: IntoValues,
    y_score: Models,
    score_range: ScoreRange | None = None,
    sensitive: Sensitive,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    frequency: IntoValues | None = None,
    weight: IntoValues | None = None,
    cluster: IntoValues | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
) -> Frame:
    """Count each group's outcomes in fine bins of the score, in one scan and flat memory.

    The result is a score table. Tables on the same `score_range` add up, and give `score_metrics`,
    `calibration`, `compare_scores` and `at_thresholds` without the rows. A bin can hold one
    patient, so the table is as sensitive as the rows.

    Args:
        score_range: The lowest and the highest real score, which the bins span. Any other makes
            its row incomplete. By default they span 0 to 1, and any other score is an error.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 1], "s": [0.25, 0.2504, 0.9], "g": "a"})
        >>> table = df.fair.score_counts(y_true="y", y_score="s", sensitive="g")
        >>> table.select("group", "bin_low", "bin_high", "positives", "negatives")
        shape: (2, 5)
        ┌───────┬─────────┬──────────┬───────────┬───────────┐
        │ group ┆ bin_low ┆ bin_high ┆ positives ┆ negatives │
        │ ---   ┆ ---     ┆ ---      ┆ ---       ┆ ---       │
        │ str   ┆ f64     ┆ f64      ┆ i64       ┆ i64       │
        ╞═══════╪═════════╪══════════╪═══════════╪═══════════╡
        │ a     ┆ 0.25    ┆ 0.2505   ┆ 1         ┆ 1         │
        │ a     ┆ 0.9     ┆ 0.9002   ┆ 1         ┆ 0         │
        └───────┴─────────┴──────────┴───────────┴───────────┘
    """
    frame = without_pandas(frame)
    table = count_scores(resolve_score_request(frame, Counting.of(locals())))
    return collect_if_eager(frame, table.as_stored())


@documented
def compare_scores(
    frame: Frame,
    *,
    y_true: IntoValues | None = None,
    y_score: Models | None = None,
    score_range: ScoreRange | None = None,
    sensitive: Sensitive | None = None,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    frequency: IntoValues | None = None,
    weight: IntoValues | None = None,
    cluster: IntoValues | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    confidence: float | None = None,
    adjust: Adjust | None = None,
    simultaneous: bool = False,
) -> Frame:
    """From a score table, `auroc_1`, `auroc_2` and the `auroc_gap` for each pair of groups.

    On rows, it takes the arguments of `score_counts`, and counts that table first.

    Args:
        confidence: Adds `auroc_gap_low`, `auroc_gap_high` and the p-value `auroc_gap_p`.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 0, 1], "s": [0.2, 0.7, 0.6, 0.4], "g": [*"aabb"]})
        >>> result = df.fair.compare_scores(y_true="y", y_score="s", sensitive="g")
        >>> result.select("group_1", "group_2", "auroc_1", "auroc_2", "auroc_gap")
        shape: (1, 5)
        ┌─────────┬─────────┬─────────┬─────────┬───────────┐
        │ group_1 ┆ group_2 ┆ auroc_1 ┆ auroc_2 ┆ auroc_gap │
        │ ---     ┆ ---     ┆ ---     ┆ ---     ┆ ---       │
        │ str     ┆ str     ┆ f64     ┆ f64     ┆ f64       │
        ╞═════════╪═════════╪═════════╪═════════╪═══════════╡
        │ a       ┆ b       ┆ 1.0     ┆ 0.0     ┆ 1.0       │
        └─────────┴─────────┴─────────┴─────────┴───────────┘
    """
    frame = without_pandas(frame)
    comparing = Comparing.of(locals())
    table = sources.fine_scores(frame, Counting.of(locals()), comparing)
    return collect_if_eager(frame, auroc_gaps(table, comparing))


@documented
def calibration(
    frame: Frame,
    *,
    y_true: IntoValues | None = None,
    y_score: Models | None = None,
    score_range: ScoreRange | None = None,
    sensitive: Sensitive | None = None,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    cluster: IntoValues | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
    bins: Bins = 10,
    quantiles: int | None = None,
    confidence: float | None = None,
) -> Frame:
    """From probabilities or a score table, each group's mean score and observed rate by bin.

    An empty bin gives no row. `excluded` is the whole group's, repeated on each of its rows, and a
    group with nothing but excluded rows has one row with null edges.

    Args:
        bins: How many equal bins to make of 0 to 1, or their edges. A bin holds its lower edge,
            and the last holds its upper edge too.
        quantiles: In place of `bins`, cuts at the whole cohort's quantiles: 10 for deciles.
        confidence: Adds a Wilson interval, `observed_rate_low` and `observed_rate_high`.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 1], "s": [0.25, 0.25, 1.0], "g": "a"})
        >>> result = df.fair.calibration(y_true="y", y_score="s", sensitive="g", bins=4)
        >>> result.select("bin_low", "bin_high", "n", "mean_score", "observed_rate")
        shape: (2, 5)
        ┌─────────┬──────────┬─────┬────────────┬───────────────┐
        │ bin_low ┆ bin_high ┆ n   ┆ mean_score ┆ observed_rate │
        │ ---     ┆ ---      ┆ --- ┆ ---        ┆ ---           │
        │ f64     ┆ f64      ┆ i64 ┆ f64        ┆ f64           │
        ╞═════════╪══════════╪═════╪════════════╪═══════════════╡
        │ 0.25    ┆ 0.5      ┆ 2   ┆ 0.25       ┆ 0.5           │
        │ 0.75    ┆ 1.0      ┆ 1   ┆ 1.0        ┆ 1.0           │
        └─────────┴──────────┴─────┴────────────┴───────────────┘
    """
    frame = without_pandas(frame)
    table = sources.scores_for_calibration(frame, Counting.of(locals()), bins, quantiles)
    return collect_if_eager(frame, curves(calibration_bins(table, bins, quantiles), confidence))


@documented
def compare_calibration(
    frame: Frame,
    *,
    y_true: IntoValues | None = None,
    y_score: Models | None = None,
    score_range: ScoreRange | None = None,
    sensitive: Sensitive | None = None,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    cluster: IntoValues | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
    bins: Bins = 10,
    quantiles: int | None = None,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    confidence: float | None = None,
    adjust: Adjust | None = None,
) -> Frame:
    """From probabilities or a score table, the `calibration_gap` for each pair of groups.

    In each bin, a group's residual is its observed rate minus its mean score. The gap is the mean
    absolute difference of the two residuals over the `shared_bins`, weighted by the harmonic mean
    of the two sizes. `coverage_1` and `coverage_2` are the shares of each group in those bins.
    Noise alone makes the gap large in small groups, so read it with its p-value.

    Args:
        bins: As in `calibration`.
        quantiles: As in `calibration`.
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
    frame = without_pandas(frame)
    comparing = Comparing.of(locals())
    table = sources.scores_for_calibration(frame, Counting.of(locals()), bins, quantiles, comparing)
    return collect_if_eager(
        frame, calibration_gaps(calibration_bins(table, bins, quantiles), comparing)
    )


@documented
def score_metrics(
    frame: Frame,
    *,
    y_true: IntoValues | None = None,
    y_score: Models | None = None,
    score_range: ScoreRange | None = None,
    sensitive: Sensitive | None = None,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    cluster: IntoValues | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
    bins: Bins = 10,
    confidence: float | None = None,
    metrics: str | Sequence[str] | None = None,
    overall: bool = False,
) -> Frame:
    """From scores or a score table, each group's `auroc`, `brier`, `observed_expected` and `ece`.

    On rows AUROC is exact, so they are held in memory and sorted. A score table adds `auroc_min`
    and `auroc_max`, between which the exact value must lie. If any of a model's scores is outside
    0 to 1, it still gets its AUROC, and the other three are null.

    Args:
        bins: The bins of the expected calibration error: a count, or edges from 0 to 1.
        confidence: Adds an interval, such as `auroc_low` and `auroc_high`, to AUROC, the slope and
            the intercept.
        metrics: Some of those four, `average_precision`, `calibration_slope` and
            `calibration_intercept`. By default the four.
        overall: Adds a row for the whole cohort, with a null `attribute` and `group`.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "s": [0.0, 0.5, 0.5, 1.0], "g": "a"})
        >>> result = df.fair.score_metrics(y_true="y", y_score="s", sensitive="g")
        >>> result.select("group", "auroc", "brier", "observed_expected", "ece")
        shape: (1, 5)
        ┌───────┬───────┬───────┬───────────────────┬─────┐
        │ group ┆ auroc ┆ brier ┆ observed_expected ┆ ece │
        │ ---   ┆ ---   ┆ ---   ┆ ---               ┆ --- │
        │ str   ┆ f64   ┆ f64   ┆ f64               ┆ f64 │
        ╞═══════╪═══════╪═══════╪═══════════════════╪═════╡
        │ a     ┆ 0.875 ┆ 0.125 ┆ 1.0               ┆ 0.0 │
        └───────┴───────┴───────┴───────────────────┴─────┘
    """
    frame = without_pandas(frame)
    request = resolve_summaries(bins, confidence, metrics)
    table = sources.scores_for_summaries(frame, Counting.of(locals()), request, overall=overall)
    return collect_if_eager(frame, summaries(table, request))


@documented
def at_thresholds(
    frame: Frame, *, threshold: Thresholds, by: Strata = None, exact_labels: bool = False
) -> Frame:
    """From a score table, exactly the counts table that `counts` gives on its rows.

    Args:
        threshold: A number, a list, or a dict by model. Each must be an edge of the bins, as every
            thousandth of the range is. Any other is an error that names the nearest.
        by: The strata to keep; the others are pooled. By default all are kept.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 1], "s": [0.25, 0.5, 1.0], "g": "a"})
        >>> table = df.fair.score_counts(y_true="y", y_score="s", sensitive="g")
        >>> table.fair.at_thresholds(threshold=[0.2, 0.6]).select("threshold", "tp", "fp", "fn")
        shape: (2, 4)
        ┌───────────┬─────┬─────┬─────┐
        │ threshold ┆ tp  ┆ fp  ┆ fn  │
        │ ---       ┆ --- ┆ --- ┆ --- │
        │ f64       ┆ i64 ┆ i64 ┆ i64 │
        ╞═══════════╪═════╪═════╪═════╡
        │ 0.2       ┆ 2   ┆ 1   ┆ 0   │
        │ 0.6       ┆ 1   ┆ 0   ┆ 1   │
        └───────────┴─────┴─────┴─────┘
    """
    table = open_scores(recognise(frame), by, exact_labels=exact_labels)
    return collect_if_eager(frame, counts_at(table, threshold).as_stored())
