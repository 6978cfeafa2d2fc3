"""The public functions. They import pyspark only when they are called."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import polars as pl

from polars_fair.comparing.comparison import CompareRequest, compared, resolve_comparison
from polars_fair.counting.counts import count
from polars_fair.counting.score_counts import count_scores
from polars_fair.errors import missing_extra
from polars_fair.formats.table import Table
from polars_fair.lazy.collecting import collect
from polars_fair.options import Comparing, Counting, CountOptions, documented
from polars_fair.options.values import (
    Adjust,
    AttributeNames,
    Groups,
    Incomplete,
    Labels,
    Missing,
    ModelNames,
    ScoreRange,
    Thresholds,
    Versus,
    require_keywords,
)
from polars_fair.request.attributes import with_strata
from polars_fair.request.binning import ScoreRequest, resolve_score_request
from polars_fair.request.resolve import Resolver, resolve_request

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

OLDEST = 4


@documented
def counts(
    frame: "DataFrame",
    *,
    y_true: str | None = None,
    y_pred: ModelNames | None = None,
    y_score: ModelNames | None = None,
    threshold: Thresholds | None = None,
    score_range: ScoreRange | None = None,
    sensitive: AttributeNames,
    intersect: int | None = None,
    by: str | Sequence[str] | None = None,
    labels: Labels | None = None,
    pred_labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    frequency: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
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
    return collect(_count(frame, Counting.of(locals())).as_stored(), "in-memory")


@documented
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
    simultaneous: bool = False,
    standardize: str | Sequence[str] | None = None,
    **options: Unpack[CountOptions],
) -> pl.DataFrame:
    """From a Spark DataFrame, one row per pair of groups with the metrics.

    It is `polars_fair.spark.counts` and then `compare`. Arguments are checked before the scan.

    Args:
        options: The arguments of `polars_fair.spark.counts`.
        ...

    Returns:
        An eager Polars frame, as from `polars_fair.audit`.
    """
    comparison = resolve_comparison(Comparing.of(locals()))
    require_keywords("audit", options, CountOptions)
    Counting.of(options).require("spark")
    table = _count(frame, with_strata(frame, Counting.of(options), comparison.mix), comparison)
    return collect(compared(table, comparison), "in-memory")


@documented
def score_counts(
    frame: "DataFrame",
    *,
    y_true: str,
    y_score: ModelNames,
    score_range: ScoreRange | None = None,
    sensitive: AttributeNames,
    intersect: int | None = None,
    by: str | Sequence[str] | None = None,
    labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    frequency: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
) -> pl.DataFrame:
    """Count a Spark DataFrame in one scan, into the table that `polars_fair.score_counts` gives.

    Columns are given by their exact names. The query runs now, and only the bins reach the driver.

    Args:
        sensitive: A name or a list of names. A tuple in the list is an intersection.
        ...

    Returns:
        An eager Polars score table.
    """
    table = _count(frame, Counting.of(locals()), resolve=resolve_score_request)
    return collect(table.as_stored(), "in-memory")


def _count(
    frame: "DataFrame",
    options: Counting,
    comparison: CompareRequest | None = None,
    resolve: Resolver = resolve_request,
) -> Table:
    try:
        import pyspark.sql.functions
    except ImportError as error:
        raise missing_extra("polars_fair.spark", "spark") from error
    if int(pyspark.__version__.partition(".")[0]) < OLDEST:
        raise ImportError(
            f"polars_fair.spark needs Spark {OLDEST} or later, not {pyspark.__version__}."
        )
    from polars_fair.spark import call, fetch, preview, query

    resolved = call.resolve_call(frame, options, resolve)
    if comparison:
        comparison.check(resolved.request)
    preview.refuse_ids(resolved)
    request = replace(
        resolved.request, engine=lambda _, families: fetch.fetch(query.query(resolved, families))
    )
    return count_scores(request) if isinstance(request, ScoreRequest) else count(request)
