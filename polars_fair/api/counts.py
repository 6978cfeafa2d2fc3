"""The functions that count or audit patient rows."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from polars_fair.comparing.comparison import compared, resolve_comparison
from polars_fair.counting.counts import count
from polars_fair.extracts.columnar import without_pandas
from polars_fair.lazy.collecting import Frame, collect_if_eager
from polars_fair.options import Comparing, Counting, CountOptions, OptionsWithoutOutcome, documented
from polars_fair.options.values import (
    Adjust,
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
    require_keywords,
)
from polars_fair.request.attributes import with_strata
from polars_fair.request.resolve import resolve_request


class _PairOptions(TypedDict, total=False):
    versus: Versus
    groups: Groups | None
    parts: bool
    ratios: bool
    confidence: float | None
    adjust: Adjust | None
    simultaneous: bool
    standardize: str | Sequence[str] | None


class AuditOptions(CountOptions, _PairOptions):
    """The arguments of `audit`, apart from `metrics`."""


class IndependenceOptions(OptionsWithoutOutcome, _PairOptions, total=False):
    """The arguments of `independence`: those of `AuditOptions`, with `y_true` optional."""

    y_true: IntoValues | None


@documented
def counts(
    frame: Frame,
    *,
    y_true: IntoValues | None = None,
    y_pred: Models | None = None,
    y_score: Models | None = None,
    threshold: Thresholds | None = None,
    score_range: ScoreRange | None = None,
    sensitive: Sensitive,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    pred_labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    frequency: IntoValues | None = None,
    weight: IntoValues | None = None,
    cluster: IntoValues | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
) -> Frame:
    """Count each group's true and false positives and negatives, in one scan.

    The result is an ordinary frame, and it is additive: `pl.concat` of two such tables gives
    `rates` and `compare` the same answers as their rows together. Without `y_true`, it has
    `flagged` and `unflagged` in place of the four cells, and gives only independence.

    Args:
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", None]})
        >>> df.fair.counts(y_true="y", y_pred="p", sensitive="g")
        shape: (3, 9)
        ┌───────────┬───────┬─────┬─────┬───┬─────┬─────┬──────────┬────────────────────┐
        │ attribute ┆ group ┆ n   ┆ tp  ┆ … ┆ fn  ┆ tn  ┆ excluded ┆ excluded_positives │
        │ ---       ┆ ---   ┆ --- ┆ --- ┆   ┆ --- ┆ --- ┆ ---      ┆ ---                │
        │ str       ┆ str   ┆ i64 ┆ i64 ┆   ┆ i64 ┆ i64 ┆ i64      ┆ i64                │
        ╞═══════════╪═══════╪═════╪═════╪═══╪═════╪═════╪══════════╪════════════════════╡
        │ g         ┆ a     ┆ 2   ┆ 1   ┆ … ┆ 0   ┆ 0   ┆ 0        ┆ 0                  │
        │ g         ┆ b     ┆ 1   ┆ 0   ┆ … ┆ 1   ┆ 0   ┆ 0        ┆ 0                  │
        │ g         ┆ null  ┆ 1   ┆ 0   ┆ … ┆ 0   ┆ 1   ┆ 0        ┆ 0                  │
        └───────────┴───────┴─────┴─────┴───┴─────┴─────┴──────────┴────────────────────┘
    """
    frame = without_pandas(frame)
    return collect_if_eager(frame, count(resolve_request(frame, Counting.of(locals()))).as_stored())


@documented
def audit(
    frame: Frame,
    *,
    y_true: IntoValues | None = None,
    y_pred: Models | None = None,
    y_score: Models | None = None,
    threshold: Thresholds | None = None,
    score_range: ScoreRange | None = None,
    sensitive: Sensitive,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    pred_labels: Labels | None = None,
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
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    confidence: float | None = None,
    adjust: Adjust | None = None,
    simultaneous: bool = False,
    standardize: str | Sequence[str] | None = None,
) -> Frame:
    """From patient rows, one row per pair of groups with the metrics.

    It is `counts` and then `compare`, in one plan that scans the rows once. A metric that cannot be
    computed is null, and the row's `note` says why.

    Args:
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "b"]})
        >>> result = df.fair.audit(y_true="y", y_pred="p", sensitive="g")
        >>> result.select("group_1", "group_2", "independence", "equalized_odds", "sufficiency")
        shape: (1, 5)
        ┌─────────┬─────────┬──────────────┬────────────────┬─────────────┐
        │ group_1 ┆ group_2 ┆ independence ┆ equalized_odds ┆ sufficiency │
        │ ---     ┆ ---     ┆ ---          ┆ ---            ┆ ---         │
        │ str     ┆ str     ┆ f64          ┆ f64            ┆ f64         │
        ╞═════════╪═════════╪══════════════╪════════════════╪═════════════╡
        │ a       ┆ b       ┆ 1.0          ┆ 2.0            ┆ null        │
        └─────────┴─────────┴──────────────┴────────────────┴─────────────┘
    """
    frame = without_pandas(frame)
    comparison = resolve_comparison(Comparing.of(locals()))
    request = resolve_request(frame, with_strata(frame, Counting.of(locals()), comparison.mix))
    comparison.check(request)
    return collect_if_eager(frame, compared(count(request), comparison))


def independence(frame: Frame, **options: Unpack[IndependenceOptions]) -> Frame:
    """Are groups flagged equally often? It is also called demographic parity.

    The gap between groups a and b is `|P(flagged | a) - P(flagged | b)|`, from 0 to 1.

    Args:
        options: Those of `audit`, but for `metrics`. It needs no `y_true`.

    Examples:
        >>> df = pl.DataFrame({"p": [1, 1, 1, 0], "g": ["a", "a", "b", "b"]})
        >>> df.fair.independence(y_pred="p", sensitive="g")["independence"].item()
        0.5
    """
    require_keywords("independence", options, IndependenceOptions)
    return audit(frame, metrics="independence", **options)


def equalized_odds(frame: Frame, **options: Unpack[AuditOptions]) -> Frame:
    """Are patients with the same outcome flagged equally often?

    The gap between groups a and b is `|tpr(a) - tpr(b)| + |fpr(a) - fpr(b)|`, from 0 to 2, where
    `tpr = tp / (tp + fn)` and `fpr = fp / (fp + tn)`.

    Args:
        options: Those of `audit`, but for `metrics`.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 0, 0, 0], "g": ["a", "a", "b", "b"]})
        >>> df.fair.equalized_odds(y_true="y", y_pred="p", sensitive="g")["equalized_odds"].item()
        1.0
    """
    return _one_metric("equalized_odds", frame, options)


def overall_accuracy_equality(frame: Frame, **options: Unpack[AuditOptions]) -> Frame:
    """Is the model right equally often?

    The gap between groups a and b is `|accuracy(a) - accuracy(b)|`, from 0 to 1, where
    `accuracy = (tp + tn) / n`.

    Args:
        options: Those of `audit`, but for `metrics`.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 0, 0, 0], "g": ["a", "a", "b", "b"]})
        >>> result = df.fair.overall_accuracy_equality(y_true="y", y_pred="p", sensitive="g")
        >>> result["overall_accuracy_equality"].item()
        0.5
    """
    return _one_metric("overall_accuracy_equality", frame, options)


def sufficiency(frame: Frame, **options: Unpack[AuditOptions]) -> Frame:
    """Does a flag, or its absence, mean the same in every group?

    The gap between groups a and b is `|ppv(a) - ppv(b)| + |for(a) - for(b)|`, from 0 to 2, where
    `ppv = tp / (tp + fp)` and the false omission rate `for = fn / (fn + tn)`.

    Args:
        options: Those of `audit`, but for `metrics`.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 1], "p": [1, 0, 1, 0], "g": ["a", "a", "b", "b"]})
        >>> df.fair.sufficiency(y_true="y", y_pred="p", sensitive="g")["sufficiency"].item()
        1.0
    """
    return _one_metric("sufficiency", frame, options)


def _one_metric(name: str, frame: Frame, options: AuditOptions) -> Frame:
    require_keywords(name, options, AuditOptions)
    return audit(frame, metrics=name, **options)
