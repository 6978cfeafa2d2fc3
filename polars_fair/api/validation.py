"""The functions that ask whether a model is any good, whom it harms, and where."""

from collections.abc import Sequence

import polars as pl

from polars_fair.comparing.heterogeneity import heterogeneous
from polars_fair.extracts.columnar import without_pandas
from polars_fair.formats.stored import recognise
from polars_fair.lazy.collecting import Frame, collect_if_eager
from polars_fair.options import Comparing, Counting, Searching, documented
from polars_fair.options.values import (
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
from polars_fair.request.resolve import resolve_request
from polars_fair.scores.performance import performance_of, resolve_validation
from polars_fair.subgroups.search import resolve_search, searched


@documented
def performance(
    frame: Frame,
    *,
    y_true: IntoValues | None = None,
    y_pred: Models | None = None,
    y_score: Models | None = None,
    threshold: Thresholds | None = None,
    score_range: ScoreRange | None = None,
    sensitive: Sensitive | None = None,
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
    confidence: float | None = 0.95,
    measures: str | Sequence[str] | None = None,
) -> Frame:
    """The validation table of a model, from patient rows, a score table or a counts table.

    It has a row for each group and `measure`, and the whole cohort first, with a null `attribute`.
    A measure that cannot be had is null, and the row's `note` says why.

    Args:
        threshold: A score at or above it is positive. Without it, only the measures that need none.
        confidence: The level of `low` and `high`, or None for no intervals.
        measures: By default all that the input allows. Outcomes give `prevalence`. Predictions or a
            threshold give `selection_rate`, `sensitivity`, `specificity`, `ppv`, `npv` and
            `number_needed_to_evaluate`. A threshold gives `net_benefit` and
            `standardized_net_benefit`. Scores give `auroc`, `brier`, `observed_expected`,
            `calibration_slope` and `calibration_intercept`.
        ...

    Examples:
        >>> patients = polars_fair.datasets.glaucoma()  # synthetic
        >>> table = patients.fair.performance(
        ...     y_true="surgery", y_score="risk_b", threshold=0.2, sensitive="race"
        ... )
        >>> cohort = table.filter(pl.col("attribute").is_null())
        >>> cohort["measure"].head(4).to_list()
        ['prevalence', 'selection_rate', 'sensitivity', 'specificity']
    """
    frame = without_pandas(frame)
    asked = resolve_validation(measures, confidence)
    return collect_if_eager(frame, performance_of(frame, Counting.of(locals()), asked))


@documented
def find_subgroups(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    y_true: IntoValues,
    y_pred: Models | None = None,
    y_score: Models | None = None,
    threshold: Thresholds | None = None,
    score_range: ScoreRange | None = None,
    sensitive: Sensitive,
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
    depth: int = 3,
    rates: str | Sequence[str] = ("fnr", "fpr"),
    min_size: int = 20,
    confidence: float = 0.95,
) -> pl.DataFrame:
    """From patient rows, the combinations of attributes that a model clearly serves worse.

    For each rate, the strongest is first. `value` is the subgroup's rate, `rest` is everyone
    else's, and `diff` is how much worse that is. `excess` is that many of the subgroup's patients.
    Once a subgroup is listed, its patients are set aside, so that one harm gives one row. The rows
    are read once, during the call. An empty result does not show that nobody is harmed: a small
    harm, or one to a small subgroup, can go unseen.

    Args:
        sensitive: The attributes to combine.
        confidence: With no such subgroup, the chance that none is listed. `p` and `diff_low` allow
            for the whole search.
        ...

    Examples:
        >>> patients = polars_fair.datasets.glaucoma()  # synthetic
        >>> found = patients.fair.find_subgroups(
        ...     y_true="surgery", y_score="risk_b", threshold=0.2, sensitive=["race", "sex"]
        ... )
        >>> found.filter(rate="fnr").select("attribute", "group").row(0)
        ('race', 'Black')
    """
    frame = without_pandas(frame)
    search = resolve_search(Searching.of(locals()), confidence)
    return searched(resolve_request(frame, Counting.of(locals()), now=True), search).found


@documented
def heterogeneity(
    frame: Frame,
    *,
    across: str,
    confidence: float = 0.95,
    by: str | Sequence[str] | None = None,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    exact_labels: bool = False,
) -> Frame:
    """From a counts table by site, whether each pair's difference is the same at every site.

    There is one row for each pair and rate behind the metrics. `diff` is the mean, over the
    `sites`, of group 1's rate minus group 2's. `tau` is its spread between sites, and `p` is for
    the hypothesis that it is the same at all. A new site can expect `predicted_low` to
    `predicted_high`.

    Args:
        across: The stratum that holds the sites.
        confidence: The level of the limits.
        by: The other strata to keep; the rest are pooled. By default all are kept.
        ...

    Examples:
        >>> flagged = [60, 40, 20, 80, 20, 80, 20, 80, 20, 80, 20, 80]
        >>> df = pl.DataFrame({"site": [*"AAAABBBBCCCC"], "g": [*"aabb"] * 3, "p": [1, 0] * 6})
        >>> df = df.with_columns(k=pl.Series(flagged))
        >>> counts = df.fair.counts(y_pred="p", sensitive="g", by="site", frequency="k")
        >>> result = counts.fair.heterogeneity(across="site", metrics="independence")
        >>> result.select("sites", pl.col("diff").round(2), pl.col("p") < 0.05).row(0)
        (3, 0.13, True)
    """
    return collect_if_eager(
        frame, heterogeneous(recognise(frame), across, by, Comparing.of(locals()))
    )
