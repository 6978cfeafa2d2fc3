"""The public functions. They import pyspark only when they are called."""

import inspect
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Required, TypeAlias, TypedDict, Unpack

import polars as pl

from polars_fair.counting.counts import counts as polars_counts
from polars_fair.counting.grouping import DEFAULT_MAX_GROUPS, Missing
from polars_fair.counting.models import Thresholds
from polars_fair.counting.readings import Labels
from polars_fair.counting.request import Incomplete
from polars_fair.counting.table import refuse_collisions
from polars_fair.definitions import COMPARISON_COLUMNS
from polars_fair.docstrings import share_arguments
from polars_fair.errors import missing_extra
from polars_fair.plans import collect
from polars_fair.stats.multiplicity import Adjust
from polars_fair.tables.compare import compare, compared, resolve_comparison
from polars_fair.tables.pairing import Groups, Versus

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from polars_fair.spark.call import Call

ModelNames: TypeAlias = str | Sequence[str] | Mapping[str, str]
AttributeNames: TypeAlias = str | Sequence[str | tuple[str, ...]]


class Options(TypedDict, total=False):
    """The arguments of `counts`."""

    y_true: Required[str]
    y_pred: ModelNames | None
    y_score: ModelNames | None
    threshold: Thresholds | None
    sensitive: Required[AttributeNames]
    intersect: int | None
    by: str | Sequence[str] | None
    labels: Labels | None
    pred_labels: Labels | None
    missing: Missing
    incomplete: Incomplete
    frequency: str | None
    weight: str | None
    cluster: str | None
    max_groups: int


def counts(
    frame: "DataFrame",
    *,
    y_true: str,
    y_pred: ModelNames | None = None,
    y_score: ModelNames | None = None,
    threshold: Thresholds | None = None,
    sensitive: AttributeNames,
    intersect: int | None = None,
    by: str | Sequence[str] | None = None,
    labels: Labels | None = None,
    pred_labels: Labels | None = None,
    missing: Missing = None,
    incomplete: Incomplete = "raise",
    frequency: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    max_groups: int = DEFAULT_MAX_GROUPS,
) -> pl.DataFrame:
    """Count a Spark DataFrame in one scan, and return the table that `polars_fair.counts` gives.

    Columns are given by their exact names. The query runs now, and only totals reach the driver.

    Args:
        y_pred: The prediction, coded like an outcome. A list of names, or a dict of model name to
            column name, audits several models.
        sensitive: A name or a list of names. A tuple in the list is an intersection.
        ...

    Returns:
        An eager Polars counts table.
    """
    call = _resolve(
        frame,
        {
            "y_true": y_true,
            "y_pred": y_pred,
            "y_score": y_score,
            "threshold": threshold,
            "sensitive": sensitive,
            "intersect": intersect,
            "by": by,
            "labels": labels,
            "pred_labels": pred_labels,
            "missing": missing,
            "incomplete": incomplete,
            "frequency": frequency,
            "weight": weight,
            "cluster": cluster,
            "max_groups": max_groups,
        },
    )
    from polars_fair.spark.totals import count

    table = count(call)
    return collect(table.publish(table.plan, ["group", *table.values]), "in-memory")


def audit(
    frame: "DataFrame",
    *,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    confidence: float | None = None,
    adjust: Adjust | None = None,
    **options: Unpack[Options],
) -> pl.DataFrame:
    """From a Spark DataFrame, one row per pair of groups with the metrics.

    It is `polars_fair.spark.counts` and then `compare`. Arguments are checked before the scan.

    Args:
        options: The arguments of `polars_fair.spark.counts`.
        ...

    Returns:
        An eager Polars frame, as from `polars_fair.audit`.
    """
    # A misspelt option must be a TypeError, not a default.
    inspect.signature(counts).bind(frame, **options)
    comparison = resolve_comparison(
        metrics,
        versus=versus,
        groups=groups,
        parts=parts,
        ratios=ratios,
        confidence=confidence,
        adjust=adjust,
    )
    call = _resolve(frame, options)
    grouping = call.request.cohort.grouping
    comparison.pairing.check_attributes(grouping.attribute_names)
    refuse_collisions((column.name for column in grouping.strata), COMPARISON_COLUMNS)
    from polars_fair.spark.totals import count

    return collect(compared(count(call), comparison), "in-memory")


share_arguments(counts, polars_counts)
share_arguments(audit, compare)


def _resolve(frame: "DataFrame", options: Mapping[str, Any]) -> "Call":
    try:
        import pyspark.sql  # noqa: F401
    except ImportError as error:
        raise missing_extra("polars_fair.spark", "spark") from error
    from polars_fair.spark.call import resolve_call

    return resolve_call(frame, options)
