"""The functions that start from a counts table or a comparison."""

from collections.abc import Sequence

import polars as pl

from polars_fair.comparing.comparison import compared_counts
from polars_fair.comparing.net_benefit import net_benefits
from polars_fair.comparing.rates import rates_of
from polars_fair.comparing.worst import largest
from polars_fair.formats.opening import open_counts
from polars_fair.formats.stored import recognise
from polars_fair.lazy.collecting import Frame, collect, collect_if_eager
from polars_fair.options import documented
from polars_fair.options.tables import Comparing, Watching
from polars_fair.options.values import Adjust, Groups, Versus
from polars_fair.privacy.pooling import USUAL_MIN_COUNT, with_small_groups_pooled
from polars_fair.trends.differences import resolve_trend, watched


@documented
def rates(
    frame: Frame,
    *,
    by: str | Sequence[str] | None = None,
    confidence: float | None = None,
    overall: bool = False,
    exact_labels: bool = False,
) -> Frame:
    """From a counts table, one row per group with its rates. A rate of nobody is null.

    Args:
        by: The strata to keep; the others are pooled. By default all are kept.
        confidence: Adds a Wilson interval, `<rate>_low` and `<rate>_high`, at this level.
        overall: Adds a row for the whole cohort, with a null `attribute` and `group`.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 0, 0], "p": [1, 0, 1, 0], "g": ["a", "a", "b", "b"]})
        >>> counts = df.fair.counts(y_true="y", y_pred="p", sensitive="g")
        >>> counts.fair.rates().select("group", "n", "tpr", "fpr")
        shape: (2, 4)
        ┌───────┬─────┬──────┬─────┐
        │ group ┆ n   ┆ tpr  ┆ fpr │
        │ ---   ┆ --- ┆ ---  ┆ --- │
        │ str   ┆ i64 ┆ f64  ┆ f64 │
        ╞═══════╪═════╪══════╪═════╡
        │ a     ┆ 2   ┆ 1.0  ┆ 0.0 │
        │ b     ┆ 2   ┆ null ┆ 0.5 │
        └───────┴─────┴──────┴─────┘
    """
    table = open_counts(
        recognise(frame), by, overall=overall, needs_outcomes=False, exact_labels=exact_labels
    )
    return collect_if_eager(frame, rates_of(table, confidence))


@documented
def compare(
    frame: Frame,
    *,
    by: str | Sequence[str] | None = None,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    confidence: float | None = None,
    adjust: Adjust | None = None,
    simultaneous: bool = False,
    standardize: str | Sequence[str] | None = None,
    exact_labels: bool = False,
) -> Frame:
    """From a counts table, one row per pair of groups with the metrics.

    A metric that cannot be computed is null, and the row's `note` says why.

    Args:
        by: The strata to keep; the others are pooled. By default all are kept.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 0, 0], "p": [1, 0, 1, 0], "g": ["a", "a", "b", "b"]})
        >>> counts = df.fair.counts(y_true="y", y_pred="p", sensitive="g")
        >>> counts.fair.compare().select("group_1", "group_2", "equalized_odds", "note")
        shape: (1, 4)
        ┌─────────┬─────────┬────────────────┬───────────────────────────┐
        │ group_1 ┆ group_2 ┆ equalized_odds ┆ note                      │
        │ ---     ┆ ---     ┆ ---            ┆ ---                       │
        │ str     ┆ str     ┆ f64            ┆ str                       │
        ╞═════════╪═════════╪════════════════╪═══════════════════════════╡
        │ a       ┆ b       ┆ null           ┆ no positive outcomes in b │
        └─────────┴─────────┴────────────────┴───────────────────────────┘
    """
    return collect_if_eager(frame, compared_counts(recognise(frame), by, Comparing.of(locals())))


def worst(frame: Frame) -> Frame:
    """From a comparison, the pair with the largest gap per stratum, attribute and metric.

    `pairs` is how many pairs there were, and `undefined` how many of them had a null metric: one
    of those may hide a larger gap. If all were undefined, the pair and its `value` are null.
    The largest of many noisy gaps is too large, so `low` is lowered to allow for that choice.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 1, 1, 1], "p": [1, 1, 0, 0], "g": ["a", "b", "b", "c"]})
        >>> result = df.fair.independence(y_true="y", y_pred="p", sensitive="g")
        >>> result.fair.worst().select("metric", "group_1", "group_2", "value", "undefined")
        shape: (1, 5)
        ┌──────────────┬─────────┬─────────┬───────┬───────────┐
        │ metric       ┆ group_1 ┆ group_2 ┆ value ┆ undefined │
        │ ---          ┆ ---     ┆ ---     ┆ ---   ┆ ---       │
        │ str          ┆ str     ┆ str     ┆ f64   ┆ i64       │
        ╞══════════════╪═════════╪═════════╪═══════╪═══════════╡
        │ independence ┆ a       ┆ c       ┆ 1.0   ┆ 0         │
        └──────────────┴─────────┴─────────┴───────┴───────────┘
    """
    return collect_if_eager(frame, largest(frame))


@documented
def net_benefit(
    frame: Frame, *, by: str | Sequence[str] | None = None, exact_labels: bool = False
) -> Frame:
    """From a counts table with thresholds, each group's `net_benefit` and that of `treat_all`.

    Acting at a risk of t says that one true positive is worth (1 - t) / t false ones. So the net
    benefit is (tp - fp t / (1 - t)) / n. That of treating nobody is 0.

    Args:
        by: The strata to keep; the others are pooled. By default all are kept.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "s": [0.1, 0.3, 0.5, 0.9], "g": "a"})
        >>> counts = df.fair.counts(y_true="y", y_score="s", threshold=0.2, sensitive="g")
        >>> counts.fair.net_benefit().select("threshold", "net_benefit", "treat_all")
        shape: (1, 3)
        ┌───────────┬─────────────┬───────────┐
        │ threshold ┆ net_benefit ┆ treat_all │
        │ ---       ┆ ---         ┆ ---       │
        │ f64       ┆ f64         ┆ f64       │
        ╞═══════════╪═════════════╪═══════════╡
        │ 0.2       ┆ 0.4375      ┆ 0.375     │
        └───────────┴─────────────┴───────────┘
    """
    return collect_if_eager(
        frame, net_benefits(open_counts(recognise(frame), by, exact_labels=exact_labels))
    )


@documented
def pool_small(
    frame: Frame, *, min_count: int = USUAL_MIN_COUNT, exact_labels: bool = False
) -> Frame:
    """Merge groups until every confusion cell, and `excluded`, is 0 or at least `min_count`.

    The result is a counts table with the same totals. A merged group's label names its members,
    and every model gets the same groups. A stratum that is too small even as a whole is withheld
    for every attribute, with a warning.

    It refuses tables whose rows can be subtracted from each other, such as a sweep, or an
    intersection beside its own attributes. A lazy table is collected at the call, since the
    warning depends on the counts.

    Args:
        min_count: The smallest count above 0 that may be shown.
        ...

    Examples:
        >>> df = pl.DataFrame({"y": 1, "p": 1, "g": ["a", "b", "c"], "people": [40, 4, 9]})
        >>> counts = df.fair.counts(y_true="y", y_pred="p", sensitive="g", frequency="people")
        >>> counts.fair.pool_small().select("group", "n")
        shape: (2, 2)
        ┌──────────────┬─────┐
        │ group        ┆ n   │
        │ ---          ┆ --- │
        │ str          ┆ i64 │
        ╞══════════════╪═════╡
        │ a            ┆ 40  │
        │ pooled: b, c ┆ 13  │
        └──────────────┴─────┘
    """
    pooled = with_small_groups_pooled(recognise(frame), min_count, exact_labels=exact_labels)
    return collect_if_eager(frame, pooled.frame.lazy())


@documented
def trend(
    frame: Frame,
    *,
    over: str,
    baseline: int = 6,
    horizon: int = 24,
    min_change: float = 0.0,
    levels: bool = False,
    confidence: float = 0.95,
    by: str | Sequence[str] | None = None,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    exact_labels: bool = False,
) -> Frame:
    """From a counts table by period, whether the difference in each pair's rates has changed.

    There is one row for each period, pair and rate behind the metrics. `diff` is group 1's rate
    minus group 2's in that period. `change` is how far it has moved `since` the period in which a
    change most likely began, and `alarm` says that chance does not explain that.

    Every row of a period has an alarm if the model has stopped working, and `model_state` then says
    how. `absent_1` and `absent_2` mark a group of some size that has vanished. `incomplete_1` and
    `incomplete_2` mark one with far more rows or cases excluded than in its baseline.

    With `levels=True`, each row is one group, in `group_1`, or the whole cohort, with a null
    `attribute`. Its own rate is then in `value`, and in `diff` with the limits.

    Args:
        confidence: With nothing changing, the chance of no alarm in the whole call. It is also the
            level of `diff_low` and `diff_high`.
        by: The other strata to keep; the rest are pooled. By default all are kept.
        ...

    Examples:
        >>> df = pl.DataFrame({"month": [1, 1, 2, 2], "p": [1, 1, 1, 0], "g": [*"abab"], "n": 50})
        >>> counts = df.fair.counts(y_pred="p", sensitive="g", by="month", frequency="n")
        >>> result = counts.fair.trend(over="month", baseline=1, metrics="independence")
        >>> result.select("month", "rate", "diff", "change", "since", "alarm")
        shape: (2, 6)
        ┌───────┬────────────────┬──────┬────────┬───────┬───────┐
        │ month ┆ rate           ┆ diff ┆ change ┆ since ┆ alarm │
        │ ---   ┆ ---            ┆ ---  ┆ ---    ┆ ---   ┆ ---   │
        │ i64   ┆ str            ┆ f64  ┆ f64    ┆ i64   ┆ bool  │
        ╞═══════╪════════════════╪══════╪════════╪═══════╪═══════╡
        │ 1     ┆ selection_rate ┆ 0.0  ┆ null   ┆ null  ┆ false │
        │ 2     ┆ selection_rate ┆ 1.0  ┆ 1.0    ┆ 2     ┆ true  │
        └───────┴────────────────┴──────┴────────┴───────┴───────┘
    """
    watch = resolve_trend(Watching.of(locals()), Comparing.of(locals()))
    plan = watched(recognise(frame), watch, by)
    # The result can have a million rows, on which the streaming engine is the faster.
    return plan if isinstance(frame, pl.LazyFrame) else collect(plan)
