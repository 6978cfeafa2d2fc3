"""The sections on scores and net benefit, and on other thresholds."""

import polars as pl

from polars_fair.display import tidy
from polars_fair.metrics import AUROC_GAP, CALIBRATION_GAP, FPR, SCORE_GAPS, TPR
from polars_fair.plots.curves import calibration_panels, sweep_panels, sweep_points
from polars_fair.plots.discrimination import benefit_panels
from polars_fair.plots.groups import SHARE
from polars_fair.report import page_tables
from polars_fair.report.page import Panel, Section
from polars_fair.report.scoring import ScoreResults
from polars_fair.report.selection import MAX_PAIRS, Selection

_GAPS = {AUROC_GAP: page_tables.gap("{:.3f}".format), CALIBRATION_GAP: page_tables.gap()}
_TERMS = {
    "Calibration": "A line above the diagonal means that the model understates that group's risk. "
    "The gap is how far apart two lines are, in points. Chance makes it large in small groups.",
    "Net benefit": "Cases found per patient, less false alarms at the odds of the threshold. The "
    "model helps a group where its line is above 0 and the dashed one, which treats everyone.",
}


def scores(scoring: ScoreResults, selection: Selection) -> Section | None:
    """The gaps in ranking and in calibration, and what acting on it is worth."""
    panels: dict[str, Panel] = {}

    def panel(title: str) -> Panel:
        return panels.setdefault(title, Panel(title))

    for title, name, rows in selection.by_model(scoring.gaps):
        kept, note = tidy.leading(rows, MAX_PAIRS)
        readers = {n: (SCORE_GAPS[n], read) for n, read in _GAPS.items() if n in rows["metric"]}
        panel(title).tables.append(page_tables.by_metric(name, kept, readers, note))
    for title, name, rows in selection.curves(scoring.curves):
        figures = calibration_panels(rows, tidy.joined("Calibration", name), pl.lit(""))
        panel(title).large_figures.extend(figures)
    for title, name, rows in selection.curves(scoring.benefit):
        panel(title).figures.extend(
            benefit_panels(rows, tidy.joined("Net benefit", name), "", pl.lit(""))
        )
    present = (scoring.curves, scoring.benefit)
    terms = {
        n: text
        for (n, text), table in zip(_TERMS.items(), present, strict=True)
        if table is not None
    }
    question = "Does the score mean the same, and help, in every group?"
    return Section("scores", question, [], [*panels.values()], terms) if panels else None


def thresholds(scoring: ScoreResults, selection: Selection) -> Section | None:
    """Each group's errors along the threshold."""
    panels: dict[str, Panel] = {}
    for title, name, rows in selection.curves(scoring.sweep):
        for rate in (TPR, FPR):
            if (shown := rows.filter(~pl.col(f"{rate.name}_hidden"))).height:
                points, heading = (
                    sweep_points(shown, {rate.name: ""}),
                    tidy.joined(rate.plain_title, name),
                )
                figures = sweep_panels(points, heading, "", SHARE)
                panels.setdefault(title, Panel(title)).figures.extend(figures)
    if scoring.sweep is None:
        return None
    text = (
        "A lower threshold finds more cases and raises more false alarms. Where the lines stay "
        "apart, no shared threshold closes the gap, short of flagging nearly nobody or everybody."
    )
    if "marker" in scoring.sweep.columns:
        text += " The dashed line is the threshold audited."
    if scoring.sweep.select(pl.any_horizontal("tpr_hidden", "fpr_hidden").any()).item():
        text += " A line skips the thresholds at which it would show a small count."
    return Section("thresholds", "Would another threshold change this?", [text], [*panels.values()])
