"""Each group's calibration curve."""

import polars as pl

from polars_fair.counting.columns import IntoValues
from polars_fair.counting.counts import counts
from polars_fair.counting.grouping import DEFAULT_MAX_GROUPS, Missing, Sensitive, Strata
from polars_fair.counting.models import Models
from polars_fair.counting.readings import Labels
from polars_fair.counting.request import Incomplete
from polars_fair.docstrings import share_arguments
from polars_fair.plans import Frame, like, lookup
from polars_fair.scores.bins import Bins, resolve_scores, summed
from polars_fair.stats.normal import alpha_of, tail
from polars_fair.stats.proportions import wilson


def calibration(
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
    confidence: float | None = None,
) -> Frame:
    """From rows with probabilities, each group's mean score and observed rate in each bin.

    An empty bin gives no row. `excluded` is the whole group's, repeated on each of its rows, and a
    group with nothing but excluded rows has one row with null edges.

    Args:
        y_score: The score. A list of columns, or a dict of name to column, takes several models.
        bins: How many equal bins to make of 0 to 1, or their edges. A bin holds its lower edge,
            and the last holds its upper edge too.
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
    alpha = alpha_of(confidence)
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
    n = pl.col("n")
    observed = pl.when(n > 0).then(pl.col("events") / n)
    columns: dict[str, pl.Expr] = {
        "bin_low": lookup(scores.edges, pl.col("bin"), pl.Float64),
        "bin_high": lookup(scores.edges, pl.col("bin") + 1, pl.Float64),
        "n": n,
        "mean_score": pl.when(n > 0).then(pl.col("total") / n),
        "observed_rate": observed,
    }
    if alpha is not None:
        low, high = wilson(observed, n, tail(alpha / 2))
        columns |= {"observed_rate_low": low, "observed_rate_high": high}
    plan = (
        summed(scores)
        .with_columns(pl.col("excluded").sum().over(scores.keys))
        .filter((n > 0) | (pl.len().over(scores.keys) == 1))
        .with_columns(**columns)
    )
    table = scores.table(plan, [], "bin")
    return like(frame, table.publish(table.plan, ["group", *columns, "excluded"]))


share_arguments(calibration, counts)
