"""The sections on the validation table, and on the limits for each group."""

from functools import partial

import polars as pl

from polars_fair.display import tidy
from polars_fair.display.measures import MEASURE_TITLES
from polars_fair.formats.numbers import interval
from polars_fair.formats.text import Row
from polars_fair.formats.verdicts import BOUND, FAIL, INCONCLUSIVE, PASS, UNDEFINED
from polars_fair.metrics import rate_named
from polars_fair.report import page_tables
from polars_fair.report.measures import at_threshold
from polars_fair.report.options import ReportOptions
from polars_fair.report.page import Entry, Panel, Section
from polars_fair.report.scoring import ScoreResults
from polars_fair.report.selection import Selection
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import NOT_SHOWN, level, percent, points

_AT_THRESHOLD = {
    **{name: page_tables.percentage(name) for name in ("sensitivity", "specificity", "ppv", "npv")},
    "number_needed_to_evaluate": page_tables.number("number_needed_to_evaluate", 1),
    "net_benefit": page_tables.number("net_benefit"),
}
_OF_SCORES = {
    "auroc": page_tables.auroc,
    "brier": page_tables.number("brier"),
    **{
        name: page_tables.number(name, 2)
        for name in ("observed_expected", "calibration_slope", "calibration_intercept")
    },
}
_TERMS = {
    "number_needed_to_evaluate": "How many patients are flagged for each case that is found.",
    "auroc": "The chance that a patient with the outcome scores above one without, in the same "
    "group. 0.5 is a coin toss. A model can rank a group well and still score it too low.",
    "brier": "The mean squared error of the risks. Lower is better, and so is a rarer outcome.",
    "observed_expected": "Above 1, the group had the outcome more often than its scores said.",
    "calibration_slope": "1 is ideal. Below 1 the risks are too extreme, and above 1 too timid.",
    "calibration_intercept": "0 is ideal. Above 0 the risks are too low on the whole.",
}
_BADGES = {
    FAIL: ("Not met", "beyond"),
    INCONCLUSIVE: ("Cannot tell", "open"),
    UNDEFINED: ("Undefined", "open"),
    PASS: ("Met", "quiet"),
}


def performance(
    tables: ReportTables, scoring: ScoreResults, options: ReportOptions, selection: Selection
) -> Section | None:
    """The measures that a validation study reports, for each group."""
    panels: dict[str, Panel] = {}
    shown: set[str] = set()

    def add(
        title: str, caption: str, rows: pl.DataFrame, readers: dict[str, page_tables.Reader]
    ) -> None:
        present = {name: read for name, read in readers.items() if name in rows}
        titled = {MEASURE_TITLES[name]: read for name, read in present.items()}
        panels.setdefault(title, Panel(title)).tables.append(
            page_tables.table(caption, rows, page_tables.GROUP, titled)
        )
        shown.update(present)

    if tables.pairs.height:
        for title, block in selection.within(
            at_threshold(tables.counts, tables.hidden, options.confidence)
        ):
            for (series,), rows in block.group_by("series", maintain_order=True):
                add(title, series, rows, _AT_THRESHOLD)
    for title, name, rows in selection.by_model(scoring.metrics):
        add(title, name, rows, _OF_SCORES)
    terms = {MEASURE_TITLES[name]: text for name, text in _TERMS.items() if name in shown}
    question = "How well does it work in each group?"
    return Section("validation", question, [], [*panels.values()], terms) if panels else None


def floors(tables: ReportTables, selection: Selection) -> Section | None:
    """Each group's verdict on each of `at_least` and `at_most`."""
    if tables.checks is None or (rows := tables.checks.drop_nulls(BOUND)).is_empty():
        return None
    rows = rows.with_columns(group="group_1", limit=pl.concat_str("metric", BOUND, separator=" "))
    limits = rows.unique("limit").sort("limit").to_dicts()
    titles = {
        row["limit"]: f"{rate_named(row['metric'], 'metrics').plain_title} "
        f"{row[BOUND].replace('_', ' ')} {level(row['tolerance'])}%"
        for row in limits
    }
    keys = [*tidy.BLOCK, "series", "group"]
    cell = pl.struct("value", "low", "high", "verdict", "hidden")
    wide = rows.group_by(keys).agg(cell.filter(limit=name).first().alias(name) for name in titles)
    wide = tables.groups.select(keys).join(wide, on=keys, nulls_equal=True, maintain_order="left")
    readers = {title: partial(_floor, name) for name, title in titles.items()}
    panels = [
        Panel(
            title,
            tables=[
                page_tables.table(series, own, page_tables.GROUP, readers)
                for (series,), own in block.group_by("series", maintain_order=True)
            ],
        )
        for title, block in selection.within(wide)
    ]
    text = "A model that serves every group equally badly has no gaps. These limits catch that."
    return Section("floors", "Is every group served well enough?", [text], panels)


def _floor(name: str, row: Row) -> Entry:
    own = row[name]
    # To call a hidden rate undefined would reveal that a count is 0.
    verdict = INCONCLUSIVE if own["hidden"] and own["verdict"] == UNDEFINED else own["verdict"]
    text = NOT_SHOWN if own["hidden"] else percent(own["value"])
    return Entry(text, interval(own["low"], own["high"], points), "", *_BADGES[verdict])
