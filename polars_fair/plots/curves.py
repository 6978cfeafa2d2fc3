"""The plots along the score: calibration, and rates or gaps by threshold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from polars_fair.display import tidy
from polars_fair.errors import bad_argument
from polars_fair.formats.results import CALIBRATION_COLUMNS
from polars_fair.metrics import FPR, GAP_TITLES, PPV, TPR
from polars_fair.plots.comparisons import open_gaps
from polars_fair.plots.forest import Axis, from_zero
from polars_fair.plots.groups import SHARE, open_rates
from polars_fair.plots.lines import Plane, lines
from polars_fair.plots.style import Chart, Spec, chart
from polars_fair.request.columns import InputFrame

_CALIBRATION = Plane(
    replace(SHARE, title="Risk that the model gave"),
    replace(SHARE, title="Share who had the outcome"),
    diagonal=True,
)
_CALIBRATION_ENDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.75)
_GROUP = tidy.shown(pl.col("group"))


def calibration(frame: pl.DataFrame | pl.LazyFrame) -> Chart:
    """From the result of `calibration`, each group's observed rate against its mean score.

    Each attribute and stratum is a panel, with the models side by side and each group a colour.

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 1], "s": [0.25, 0.25, 1.0], "g": "a"})
        >>> result = df.fair.calibration(y_true="y", y_score="s", sensitive="g", confidence=0.95)
        >>> chart = result.fair.plot.calibration()
    """
    tidy.require(frame, ["group", "mean_score", "observed_rate"], "calibration()")
    table = tidy.tidy(frame, CALIBRATION_COLUMNS)
    tidy.refuse_repeats(table, "group", "mean_score")
    return chart(
        panel
        for title, rows in tidy.blocks(table)
        for panel in calibration_panels(rows, title, pl.col("series"))
    )


def thresholds(
    frame: pl.DataFrame | pl.LazyFrame, *, rates: str | Sequence[str] | None = None
) -> Chart:
    """From a sweep, each group's rates along the threshold; from its comparison, each pair's gaps.

    It takes the sweep's counts, rates or comparison. Each attribute, stratum and model is a panel.
    A line stops where its value is undefined, and a question mark stands above that threshold.

    Args:
        rates: The rates to draw. By default tpr, fpr and ppv.

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 1], "s": [0.25, 0.5, 1.0], "g": "a"})
        >>> sweep = df.fair.counts(y_true="y", y_score="s", threshold=[0.2, 0.6], sensitive="g")
        >>> chart = sweep.fair.rates().fair.plot.thresholds(rates="tpr")
    """
    tidy.require(frame, ["threshold"], "a sweep: y_score=, with a list in threshold=")
    if "group_1" in InputFrame(frame).schema:
        if rates is not None:
            raise bad_argument("rates", "applies to rates. On a comparison, leave it out.")
        table = open_gaps(frame, None)
        tidy.refuse_repeats(table, *tidy.PAIR, "metric")
        points = table.with_columns(
            series=pl.concat_str(tidy.PAIR, separator=" vs "),
            column=pl.col("metric").replace(GAP_TITLES),
        )
        axis = Axis(from_zero(table), "Gap")
    else:
        chosen = tidy.rates_named([TPR.name, FPR.name, PPV.name] if rates is None else rates)
        table = open_rates(frame, chosen)
        tidy.refuse_repeats(table, "group")
        points, axis = sweep_points(table, {rate.name: rate.title for rate in chosen}), SHARE
    return chart(
        panel
        for title, block in tidy.blocks(points.with_columns(model=tidy.model_of(table)))
        for (name,), rows in block.group_by("model", maintain_order=True)
        for panel in sweep_panels(rows, tidy.joined(title, name), "", axis)
    )


def calibration_panels(rows: pl.DataFrame, title: str, column: pl.Expr) -> Iterator[Spec]:
    """One attribute's curves. Where all risks are low, both scales end just above them."""
    points = rows.select(
        x="mean_score", series=_GROUP, column=column, **tidy.measure(rows, "observed_rate")
    )
    empty = tidy.distinct(points.filter(pl.col("x").is_null())["series"])
    note = f"Undefined, with no rows counted: {', '.join(empty)}." if empty else ""
    highest = points.select(pl.max_horizontal(pl.col("x", "value").max()).fill_null(1)).item()
    top = next((end for end in _CALIBRATION_ENDS if end >= 1.1 * highest), 1.0)
    x, y = (replace(axis, domain=(0, top)) for axis in (_CALIBRATION.x, _CALIBRATION.y))
    cut = points.with_columns(pl.col("high").clip(upper_bound=top))
    return lines(cut, title, note, replace(_CALIBRATION, x=x, y=y))


def sweep_points(table: pl.DataFrame, titles: Mapping[str, str]) -> pl.DataFrame:
    """A rates table with a row for each named rate, and its groups as the series."""
    return pl.concat(
        table.with_columns(series=_GROUP, column=pl.lit(title), **tidy.measure(table, name))
        for name, title in titles.items()
    )


def sweep_panels(rows: pl.DataFrame, title: str, subtitle: str, axis: Axis) -> Iterator[Spec]:
    """The curves of one attribute and model."""
    points = rows.select(pl.col("^(series|column|value|low|high|marker)$"), x="threshold")
    notes = [subtitle, "? marks an undefined value." if points["value"].has_nulls() else ""]
    if not points["x"].is_finite().all():
        points = points.filter(pl.col("x").is_finite())
        notes.append("An infinite threshold is not drawn.")
    domain = points.select(low=pl.col("x").min(), high=pl.col("x").max()).row(0)
    plane = Plane(Axis(domain, "Threshold"), axis)
    return lines(points, title, " ".join(filter(None, notes)), plane)
