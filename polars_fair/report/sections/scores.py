"""The sections on scores: calibration, AUROC and thresholds."""

import polars as pl

from polars_fair.definitions import CALIBRATION_GAP, FPR, TPR
from polars_fair.display import tidy
from polars_fair.plots.curves import calibration_panels, sweep_panels, sweep_points
from polars_fair.plots.forest import Axis, forests
from polars_fair.plots.groups import SHARE, group_points
from polars_fair.report import tables
from polars_fair.report.findings import ASKS
from polars_fair.report.page import Panel, Section
from polars_fair.report.scoring import Scoring
from polars_fair.report.sections.questions import MAX_PAIRS
from polars_fair.report.selection import MAX_SERIES, Selection

_GROUP = ("Group", tables.GROUP)


def score_sections(scoring: Scoring, pairs: pl.DataFrame, selection: Selection) -> list[Section]:
    """A section for each table that there is."""
    sections = []
    if scoring.curves is not None:
        gaps = pairs.filter(metric=CALIBRATION_GAP)
        sections.append(_calibration(_models(scoring.curves, selection), gaps, selection))
    if scoring.metrics is not None:
        sections.append(_ranking(_models(scoring.metrics, selection), selection))
    if scoring.sweep is not None:
        sections.append(_thresholds(_models(scoring.sweep, selection), selection))
    return sections


def _models(table: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    """The rows of the models in detail, with `series` naming the model alone."""
    if "model" not in table.columns:
        return table.with_columns(series=pl.lit(""))
    named = table.with_columns(series=tidy.shown(pl.col("model")))
    if named["series"].n_unique() <= MAX_SERIES:
        return named
    return named.filter(pl.col("model").is_in(selection.models))


def _calibration(curves: pl.DataFrame, gaps: pl.DataFrame, selection: Selection) -> Section:
    compared = dict(
        selection.blocks(gaps.filter(pl.col("series").is_in(tidy.distinct(curves["series"]))))
    )
    blocks = []
    for title, rows, note in selection.curves(curves):
        block = Panel(title, note=note)
        for (name,), own in rows.group_by("series", maintain_order=True):
            block.figures.extend(
                calibration_panels(own, tidy.joined("Calibration", name), pl.lit(""))
            )
        if title in compared:
            shown, cut = tidy.leading(compared[title], MAX_PAIRS)
            caption = "Calibration gaps in points"
            block.tables.extend(
                tables.side_by_side(caption, shown, ("Pair", tables.PAIR), {"": tables.gap}, cut)
            )
        blocks.append(block)
    text = [
        "Of the patients who are given a risk of 30%, about 30% should have the outcome. A line "
        "above the dashed diagonal means that the model understates that group's risk, and a line "
        "below it that the model overstates it. Points with long intervals rest on few patients."
    ]
    if compared:
        text.append(
            "The calibration gap is how far apart two groups' lines are, on average. Chance alone "
            "makes it large in small groups, and it is not held to the tolerance."
        )
    return Section(CALIBRATION_GAP, ASKS[CALIBRATION_GAP], text, blocks, "Calibration")


def _ranking(metrics: pl.DataFrame, selection: Selection) -> Section:
    series = tidy.distinct(metrics["series"])
    readers = {
        "AUROC": tables.number("auroc"),
        "Observed over expected": tables.number("observed_expected", 2),
    }
    blocks = []
    for title, rows in selection.blocks(metrics):
        drawn = group_points(rows, {"auroc": ""})
        least = drawn.select(pl.min_horizontal(pl.col("value", "low").min(), 0.5)).item()
        figures = forests(drawn, "Ranking of patients", "AUROC", Axis((least, 1)), series)
        notes = tidy.distinct(rows["note"].drop_nulls())
        note = f"Notes: {'; '.join(notes)}." if notes else ""
        numbers = [
            table
            for caption, reader in readers.items()
            for table in tables.side_by_side(caption, rows, _GROUP, {"": reader})
        ]
        blocks.append(Panel(title, [*figures], numbers, note))
    text = (
        "AUROC is the chance that a patient with the outcome scores higher than one without, in "
        "the same group: 0.5 is a coin toss and 1 is perfect. A model can rank well in every group "
        "and still score a whole group too low. Observed over expected shows that: above 1, the "
        "group had the outcome more often than its scores said."
    )
    return Section("auroc", "Does the score rank patients equally well?", [text], blocks, "AUROC")


def _thresholds(sweep: pl.DataFrame, selection: Selection) -> Section:
    blocks = []
    for title, rows, note in selection.curves(sweep):
        block = Panel(title, note=note)
        for rate in (TPR, FPR):
            for (name,), own in rows.group_by("series", maintain_order=True):
                points, subtitle = sweep_points(own, {rate.name: ""}), tidy.joined(rate.title, name)
                block.figures.extend(sweep_panels(points, rate.meaning, subtitle, SHARE))
        blocks.append(block)
    text = (
        "A patient is flagged when the score reaches the threshold. A lower one finds more cases "
        "and raises more false alarms. Where the lines stay apart, no threshold closes the gap."
    )
    if "marker" in sweep.columns:
        text += " The dashed line is the threshold that the rest of this report uses."
    return Section(
        "thresholds", "Would another threshold change this?", [text], blocks, "Thresholds"
    )
