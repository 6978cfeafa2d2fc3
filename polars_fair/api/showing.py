"""The functions that present results to readers."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import polars as pl

from polars_fair.display.styling import styled_table
from polars_fair.extracts.columnar import without_pandas
from polars_fair.options import documented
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
    Tolerance,
    Versus,
)
from polars_fair.report.write import write

if TYPE_CHECKING:
    from great_tables import GT


@documented
def write_report(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    path: str | os.PathLike[str],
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
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    confidence: float | None = 0.95,
    adjust: Adjust | None = None,
    simultaneous: bool = False,
    standardize: str | Sequence[str] | None = None,
    tolerance: Tolerance | None = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    max_excluded: float | None = None,
    min_count: int | None = 11,
    title: str | None = None,
    outcome: str | None = None,
    about: Mapping[str, str] | None = None,
    baseline: str | int | Sequence[str | int] | None = None,
    over: str | None = None,
    horizon: int = 24,
    min_change: float = 0.0,
) -> None:
    """Write an audit as one HTML file, whose first page a committee can decide from.

    `frame` is patient rows, with the arguments of `audit`, or a counts table, with those of
    `compare`, or a score table, with those and a `threshold`. The file works offline, holds no
    patient rows and never declares a model fair. It needs the `report` extra.

    Args:
        path: The .html file to write. One that is there is replaced only by a whole report.
        confidence: The level of the intervals, the findings and the verdicts. With None, each
            value decides its verdict, and the intervals are at 0.95.
        adjust: How p-values are corrected before a difference is called clear: "holm", which is
            the default, or "bh".
        standardize: Strata, such as age bands. The gaps and their verdicts are then those at the
            same mix of these. Rates and findings stay those of the groups as they are.
        min_count: A count above 0 and below this is left blank, with those from which it follows
            by subtraction. 1 shows everything.
        baseline: The model that the others are compared with, which needs rows. Or, with `over`,
            how many periods are the reference: by default 6. A list gives one of each.
        over: The stratum that holds the periods. It adds a section on change over time, and the
            rest of the report pools them.
        ...
    """
    frame = without_pandas(frame)
    write(frame, path, locals())


def style(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    decimals: int = 2,
    title: str | None = None,
    about: Mapping[str, str] | None = None,
) -> "GT":
    """Any result table as a Great Tables object, with `0.28 (0.25 to 0.31)` in one cell.

    `as_raw_html()` and `as_latex()` write it, and every label stays text in both. An undefined
    value says so. It needs the `report` extra.

    Args:
        decimals: How many to show.
        title: The table's heading.
        about: Notes under it, such as `{"Model": "version 2.1"}`.

    Examples:
        >>> df = pl.DataFrame({"p": [1, 1, 0, 0], "g": ["a", "a", "a", "b"]})
        >>> result = df.fair.independence(y_pred="p", sensitive="g", confidence=0.95)
        >>> latex = result.fair.style(title="Independence").as_latex()
    """
    return styled_table(frame, decimals, title, about)
