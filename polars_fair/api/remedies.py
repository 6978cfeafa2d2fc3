"""The functions that compare models, choose and apply thresholds, and weight training rows."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_fair.comparing.changes import baseline_of, changes
from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.counting.joint import count_jointly
from polars_fair.extracts.columnar import without_pandas
from polars_fair.formats.opening import open_counts
from polars_fair.formats.stored import recognise
from polars_fair.lazy.collecting import Frame, collect_if_eager
from polars_fair.options import Choosing, Comparing, Counting, documented
from polars_fair.options.values import (
    Groups,
    Incomplete,
    IntoColumn,
    IntoValues,
    Labels,
    Missing,
    Models,
    ScoreRange,
    Sensitive,
    Strata,
    Thresholds,
    Tolerance,
    Versus,
)
from polars_fair.remedies.apply import flagged_by
from polars_fair.remedies.constraints import resolve_goal
from polars_fair.remedies.reweighing import balancing_weights
from polars_fair.request.resolve import resolve_request


@documented
def compare_models(
    frame: Frame,
    *,
    baseline: str,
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
    confidence: float | None = None,
) -> Frame:
    """From patient rows, how each gap changes from a baseline to each other model, in one scan.

    There is one row for each other model, pair and metric. `change` is `gap` minus `baseline_gap`,
    so a negative one is a smaller gap. That can also come from serving everyone worse.

    Args:
        baseline: The name of the model that the others are compared with.
        threshold: A score at or above it is positive. A dict by name gives each model its own.
        confidence: Adds `change_low` and `change_high`, which use the fact that both models saw
            the same patients.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": 1, "old": [1, 1, 0, 0], "new": [1, 1, 1, 0], "g": [*"aabb"]})
        >>> result = df.fair.compare_models(
        ...     y_true="y", y_pred=["old", "new"], baseline="old", sensitive="g"
        ... )
        >>> result.select("model", "metric", "baseline_gap", "gap", "change").head(1)
        shape: (1, 5)
        ┌───────┬──────────────┬──────────────┬─────┬────────┐
        │ model ┆ metric       ┆ baseline_gap ┆ gap ┆ change │
        │ ---   ┆ ---          ┆ ---          ┆ --- ┆ ---    │
        │ str   ┆ str          ┆ f64          ┆ f64 ┆ f64    │
        ╞═══════╪══════════════╪══════════════╪═════╪════════╡
        │ new   ┆ independence ┆ 1.0          ┆ 0.5 ┆ -0.5   │
        └───────┴──────────────┴──────────────┴─────┴────────┘
    """
    frame = without_pandas(frame)
    comparison = resolve_comparison(Comparing.of(locals()))
    request = resolve_request(frame, Counting.of(locals()))
    comparison.check(request)
    table = count_jointly(request, baseline_of(request, baseline))
    return collect_if_eager(frame, changes(table, comparison, baseline))


@documented
def choose_thresholds(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    miss_cost: float,
    tolerance: Tolerance | None = None,
    metrics: str | Sequence[str] | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    capacity: float | None = None,
    per_group: str | tuple[str, ...] | None = None,
    exempt: Groups | None = None,
    confidence: float | None = 0.95,
    by: str | Sequence[str] | None = None,
    exact_labels: bool = False,
) -> pl.DataFrame:
    """From the counts of a sweep, the thresholds with the least `miss_cost` * fn + fp.

    It is the exact optimum on the sweep's grid, for each stratum and model, and never a rule that
    flags nobody or everybody. With no solution it raises `FairnessError`, which says which
    constraint is in the way, or that the score is reversed or no better than chance. A threshold
    by race is a clinical and legal decision.

    Args:
        tolerance: The largest gap between any two groups. A dict gives metrics their own.
        metrics: Those that a single tolerance applies to. By default the usual four.
        confidence: The margin that makes `tolerance`, `at_least` and `at_most` hold on new
            patients. None leaves it out.
        by: The strata to keep; the others are pooled. By default all are kept.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.3, 0.5, 0.9], "g": "a"})
        >>> sweep = df.fair.counts(y_true="y", y_score="s", threshold=[0.2, 0.7], sensitive="g")
        >>> sweep.fair.choose_thresholds(miss_cost=4).select("group", "threshold", "tpr", "cost")
        shape: (1, 4)
        ┌───────┬───────────┬─────┬──────┐
        │ group ┆ threshold ┆ tpr ┆ cost │
        │ ---   ┆ ---       ┆ --- ┆ ---  │
        │ str   ┆ f64       ┆ f64 ┆ f64  │
        ╞═══════╪═══════════╪═════╪══════╡
        │ a     ┆ 0.2       ┆ 1.0 ┆ 1.0  │
        └───────┴───────────┴─────┴──────┘
    """
    goal = resolve_goal(Choosing.of(locals()), tolerance, metrics, confidence)
    # The search needs NumPy, which importing the package must not load.
    from polars_fair.remedies.choice import choose

    return choose(
        open_counts(recognise(frame), by, exact_labels=exact_labels),
        goal,
        exact_labels=exact_labels,
    )


def apply_thresholds(
    chosen: pl.DataFrame | pl.LazyFrame,
    *,
    y_score: IntoColumn,
    model: str | None = None,
    missing: Missing = None,
    score_range: ScoreRange | None = None,
) -> pl.Expr:
    """A Boolean expression, `flagged`, for `y_pred=` or `with_columns`.

    The rows need the stratum columns of `chosen`, and its attribute's if each group has its own
    threshold. Another spelling of a group gets that group's threshold, and a word for "not
    recorded", such as Unknown or Declined, gets the missing group's. Any other stratum or group
    that `chosen` lacks gives null, and so does a null or NaN score.

    Args:
        chosen: The result of `choose_thresholds`.
        y_score: The score, which is compared as `counts` compares it.
        model: Which of the models in `chosen` this is. By default, that named like the score.
        missing: Further values that get the missing group's threshold, as passed to `counts`.
        score_range: The lowest and the highest real score. Any other gives null. Without it, a
            score that is off the thresholds' scale, or a placeholder such as -1, is an error.

    Examples:
        >>> chosen = pl.DataFrame({"attribute": "g", "group": ["a", "b"], "threshold": [0.2, 0.6]})
        >>> rows = pl.DataFrame({"s": 0.5, "g": ["a", "b", "c"]})
        >>> rows.select(polars_fair.apply_thresholds(chosen, y_score="s"))["flagged"].to_list()
        [True, False, None]
    """
    return flagged_by(chosen, y_score, model, missing, score_range)


@documented
def reweighing(
    *, y_true: IntoColumn, sensitive: IntoColumn | Sequence[IntoColumn], exact_labels: bool = False
) -> pl.Expr:
    """Kamiran and Calders' `weight` for each row: P(group) P(outcome) / P(group, outcome).

    It is for a training library's `sample_weight`, not for the `weight=` of an audit. A row with no
    outcome gets null, and is in none of the shares. No weight can balance a group that has only
    one of the outcomes.

    Args:
        y_true: The outcome, in any coding of two values. A third is an error.
        sensitive: The attribute. Several are taken together, as their intersection. The missing
            group is a group.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [1, 1, 0, 1, 0, 0], "g": [*"aaabbb"]})
        >>> df.select(polars_fair.reweighing(y_true="y", sensitive="g"))["weight"].to_list()
        [0.75, 0.75, 1.5, 1.5, 0.75, 0.75]
    """
    return balancing_weights(y_true, sensitive, exact_labels=exact_labels)
