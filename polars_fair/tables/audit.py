"""Rows to metrics in one plan."""

from collections.abc import Sequence
from typing import Unpack

from polars_fair.counting.columns import IntoValues
from polars_fair.counting.counts import count, counts
from polars_fair.counting.grouping import DEFAULT_MAX_GROUPS, Missing, Sensitive, Strata
from polars_fair.counting.models import Models, Thresholds
from polars_fair.counting.readings import Labels
from polars_fair.counting.request import CountOptions, Incomplete, resolve_request
from polars_fair.docstrings import share_arguments
from polars_fair.plans import Frame, like
from polars_fair.stats.multiplicity import Adjust
from polars_fair.tables.compare import PairOptions, compare, compared, resolve_comparison
from polars_fair.tables.pairing import Groups, Versus


class AuditOptions(CountOptions, PairOptions):
    """The arguments of `audit`, apart from `metrics`."""


def audit(
    frame: Frame,
    *,
    y_true: IntoValues,
    y_pred: Models | None = None,
    y_score: Models | None = None,
    threshold: Thresholds | None = None,
    sensitive: Sensitive,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    pred_labels: Labels | None = None,
    missing: Missing = None,
    incomplete: Incomplete = "raise",
    frequency: IntoValues | None = None,
    weight: IntoValues | None = None,
    cluster: IntoValues | None = None,
    max_groups: int = DEFAULT_MAX_GROUPS,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    confidence: float | None = None,
    adjust: Adjust | None = None,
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
    comparison = resolve_comparison(
        metrics,
        versus=versus,
        groups=groups,
        parts=parts,
        ratios=ratios,
        confidence=confidence,
        adjust=adjust,
    )
    request = resolve_request(
        frame,
        y_true=y_true,
        y_pred=y_pred,
        y_score=y_score,
        threshold=threshold,
        sensitive=sensitive,
        intersect=intersect,
        by=by,
        labels=labels,
        pred_labels=pred_labels,
        missing=missing,
        incomplete=incomplete,
        frequency=frequency,
        weight=weight,
        cluster=cluster,
        max_groups=max_groups,
    )
    comparison.pairing.check_attributes(request.cohort.grouping.attribute_names)
    return like(frame, compared(count(request), comparison))


share_arguments(audit, counts, compare)


def independence(frame: Frame, **options: Unpack[AuditOptions]) -> Frame:
    """`audit` for one metric: the gap in selection rate, also called demographic parity."""
    return audit(frame, metrics="independence", **options)


def equalized_odds(frame: Frame, **options: Unpack[AuditOptions]) -> Frame:
    """`audit` for one metric: the gap in recall plus the gap in false positive rate."""
    return audit(frame, metrics="equalized_odds", **options)


def overall_accuracy_equality(frame: Frame, **options: Unpack[AuditOptions]) -> Frame:
    """`audit` for one metric: the gap in accuracy."""
    return audit(frame, metrics="overall_accuracy_equality", **options)


def sufficiency(frame: Frame, **options: Unpack[AuditOptions]) -> Frame:
    """`audit` for one metric: the gap in precision plus the gap in false omission rate."""
    return audit(frame, metrics="sufficiency", **options)
