"""The plots of how well a score ranks patients, and of what acting on it is worth."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from polars_fair.comparing.net_benefit import net_benefits
from polars_fair.comparing.rates import rates_of
from polars_fair.display import tidy
from polars_fair.formats.opening import open_counts, open_scores
from polars_fair.formats.results import BENEFIT_COLUMNS, RATE_COLUMNS, SCORE_METRIC_COLUMNS
from polars_fair.formats.scores import CLASSES, SCORES
from polars_fair.formats.stored import recognise
from polars_fair.metrics import CELLS, FPR, TPR
from polars_fair.plots.forest import Axis, forests
from polars_fair.plots.groups import SHARE, group_points
from polars_fair.plots.lines import Plane, lines
from polars_fair.plots.style import Chart, Spec, chart
from polars_fair.scores.score_metrics import resolve_summaries, summaries

_ROC = Plane(replace(SHARE, title=FPR.title), replace(SHARE, title=TPR.title), True, dots=False)
# To stay small, a ROC curve keeps one point for each step of this size in fpr + tpr.
_STEP = 0.005
_GROUP = tidy.shown(pl.col("group"))


def roc(frame: pl.DataFrame | pl.LazyFrame, *, exact_labels: bool = False) -> Chart:
    """From a score table, or the counts of a sweep, each group's ROC curve.

    Each attribute and stratum is a panel, with the models side by side and each group a colour.

    Args:
        exact_labels: Keeps apart the groups whose labels are nearly the same, as in `compare`.

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 1], "s": [0.25, 0.5, 1.0], "g": "a"})
        >>> chart = df.fair.score_counts(y_true="y", y_score="s", sensitive="g").fair.plot.roc()
    """
    table = tidy.tidy(_curves(frame, exact_labels), ["group", "tpr", "fpr"])
    table = table.with_columns(series=_GROUP, column=tidy.model_of(table), x="fpr", value="tpr")
    line, defined = [*tidy.BLOCK, "column", "series"], pl.col("x") + pl.col("value") >= 0
    ends = (table.filter(defined).with_columns(x=end, value=end) for end in (0.0, 1.0))
    points = (
        pl.concat([table, *ends])
        .with_row_index("first")
        .with_columns(pl.col("first").min().over(line))
        .sort("first", "x", "value")
        .with_columns(pl.when(defined).then(pl.col("x", "value")).name.keep())
        .with_columns(step=((pl.col("x") + pl.col("value")) / _STEP).ceil())
        .unique([*line, "step"], keep="last", maintain_order=True)
        .select(*line, "x", "value", low=None, high=None)
    )

    def note(rows: pl.DataFrame) -> str:
        empty = tidy.distinct(rows.filter(pl.col("x").is_null())["series"])
        return f"Undefined, without both outcomes: {', '.join(empty)}." if empty else ""

    return chart(
        panel
        for title, rows in tidy.blocks(points)
        for panel in lines(rows, title, note(rows), _ROC)
    )


def auroc(frame: pl.DataFrame | pl.LazyFrame) -> Chart:
    """From the result of `score_metrics`, each group's AUROC with any interval.

    Each attribute and stratum is a panel, and each model a colour. A score table works too, and
    gets 95% intervals.

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 1], "s": [0.25, 0.5, 1.0], "g": "a"})
        >>> chart = df.fair.score_metrics(y_true="y", y_score="s", sensitive="g").fair.plot.auroc()
    """
    if (stored := recognise(frame)).kind is SCORES:
        frame = summaries(
            open_scores(stored, exact_labels=False), resolve_summaries(1, 0.95, "auroc")
        )
    tidy.require(frame, ["group", "auroc"], "score_metrics()")
    table = tidy.tidy(frame, SCORE_METRIC_COLUMNS)
    tidy.refuse_repeats(table, "group")
    points, series = group_points(table, {"auroc": ""}), tidy.distinct(table["series"])
    lowest = points.select(pl.min_horizontal(pl.col("value", "low").min(), 0.5)).item()
    axis = Axis((lowest, 1), "AUROC")
    return chart(
        panel
        for title, rows in tidy.blocks(points)
        for panel in forests(rows, title, "", axis, series)
    )


def net_benefit(frame: pl.DataFrame | pl.LazyFrame) -> Chart:
    """From the result of `net_benefit`, or the counts of a sweep, each group's decision curve.

    Each attribute and stratum is a panel, with the models side by side and each group a colour.

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 1], "s": [0.25, 0.5, 1.0], "g": "a"})
        >>> sweep = df.fair.counts(y_true="y", y_score="s", threshold=[0.2, 0.6], sensitive="g")
        >>> chart = sweep.fair.net_benefit().fair.plot.net_benefit()
    """
    if tidy.has_cells(frame):
        frame = net_benefits(open_counts(recognise(frame), exact_labels=False))
    tidy.require(frame, ["threshold", "group", "net_benefit", "treat_all"], "net_benefit()")
    table = tidy.tidy(frame, BENEFIT_COLUMNS)
    tidy.refuse_repeats(table, "group")
    note = "Dashed lines treat everyone. Treating nobody is 0."
    return chart(
        panel
        for title, rows in tidy.blocks(table)
        for panel in benefit_panels(rows, title, note, tidy.model_of(table))
    )


def benefit_panels(table: pl.DataFrame, title: str, note: str, column: pl.Expr) -> Iterator[Spec]:
    """One attribute's decision curves."""
    points = table.filter(pl.col("threshold").is_finite()).select(
        **tidy.measure(table, "net_benefit"),
        series=_GROUP,
        column=column,
        x="threshold",
        reference="treat_all",
    )
    # Treating everyone falls without limit, so only the model's own curve sets the bottom.
    top, bottom, left, right = points.select(
        top=pl.max_horizontal(pl.col("value", "reference").max(), 0.001),
        bottom=pl.col("value").min().fill_null(0),
        left=pl.col("x").min(),
        right=pl.col("x").max(),
    ).row(0)
    benefit = Axis((min(bottom, -top / 5), top), "Net benefit")
    plane = Plane(Axis((left, right), "Threshold"), benefit, dots=points["x"].n_unique() < 20)
    return lines(points, title, note, plane)


def _curves(frame: pl.DataFrame | pl.LazyFrame, exact_labels: bool) -> pl.LazyFrame:
    """Each group's `fpr` and `tpr` at each edge or threshold."""
    stored = recognise(frame)
    if stored.kind is SCORES:
        table = open_scores(stored, exact_labels=exact_labels)
        shares = {
            name: (mass.cum_sum(reverse=True) / mass.sum()).over("order").clip(0, 1)
            for name, mass in zip(("tpr", "fpr"), map(table.mass, CLASSES), strict=True)
        }
        return table.publish(table.plan.with_columns(**shares), ["group", *shares])
    tidy.require(frame, ["threshold", *CELLS], "score_counts(), or the counts of a sweep")
    others = {*RATE_COLUMNS, "threshold"} - {"group", "tpr", "fpr"}
    return rates_of(open_counts(stored, exact_labels=exact_labels), None).drop(others, strict=False)
