"""The lines under the findings: how all gaps stand against the tolerance, and those in scores."""

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.numbers import interval
from polars_fair.formats.text import Row
from polars_fair.metrics import AUROC_GAP, CALIBRATION_GAP, METRICS
from polars_fair.report import wording
from polars_fair.report.selection import by_series
from polars_fair.report.standings import (
    BEYOND,
    CLEAR,
    LUCKY,
    SMALL,
    STRADDLING,
    UNDEFINED,
    UNSURE,
    WITHIN,
)
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import capital, counted, listed, points

_MOST_LINES = 4
_VERDICTS = {
    "beyond it": (BEYOND,),
    "beyond it, but may be chance": (LUCKY,),
    "cannot tell": (STRADDLING, UNSURE),
    "undefined": (UNDEFINED, CLEAR),
    "within it": (SMALL, WITHIN),
}


def verdicts(tables: ReportTables) -> list[str]:
    """For each series, how all its comparisons stand against the tolerance."""
    lines = []
    for who, rows in by_series(tables.pairs.drop_nulls("verdict"), _MOST_LINES):
        found = {
            text: rows["standing"].is_in(standings).sum() for text, standings in _VERDICTS.items()
        }
        limits = listed(
            [wording.level(tolerance) for tolerance in rows["tolerance"].unique().sort()]
        )
        tally = "; ".join(f"{text}: {count:,}" for text, count in found.items() if count)
        lines.append(
            f"{capital(who)}, {counted(rows.height, 'gap')} "
            f"against a tolerance of {limits} points. {capital(tally)}.{_beyond(rows)}"
        )
    return lines


def _beyond(rows: pl.DataFrame) -> str:
    """A sentence on the clearest gap beyond the tolerance, or "" if there is none.

    The findings may leave that gap out, since they are ranked by the people affected.
    """
    beyond = rows.filter(standing=BEYOND).sort("rank")
    if beyond.is_empty():
        return ""
    row = beyond.row(0, named=True)
    title = next(metric.title for metric in METRICS if metric.name == row["metric"])
    whose = f" for {wording.model(row)}" if rows["series"].n_unique() > 1 else ""
    where = f" The clearest beyond it is in {title.lower()}{whose}, {_between(row)}"
    if row["value"] is None:
        return f"{where}."
    return f"{where}: {points(row['value'])} points ({interval(row['low'], row['high'], points)})."


def _between(row: Row) -> str:
    first, second = (f"“{wording.shortened(row[side])}”" for side in tidy.PAIR)
    pair = f"{first} and {'the rest' if row['against_rest'] else second}"
    return f"by {tidy.joined(row['attribute'], row['stratum'])}, between {pair}"


def in_scores(gaps: pl.DataFrame | None, *, thresholded: bool) -> list[str]:
    """A pointer to the clear gaps in scores that the findings do not cover."""
    kinds = {CALIBRATION_GAP: "calibration"} | ({AUROC_GAP: "AUROC"} if thresholded else {})
    found = [
        f"{counted(rows.height, 'clear gap')} in {name} ({_clearest(rows)})"
        for kind, name in kinds.items()
        if gaps is not None and (rows := gaps.filter("clear", metric=kind)).height
    ]
    return [f"Tested apart, the scores have {listed(found)}."] if found else []


def _clearest(rows: pl.DataFrame) -> str:
    row = rows.sort("rank").row(0, named=True)
    whose = f"for {wording.model(row)}, " if row["series"] else ""
    opening = "the clearest is " if rows.height > 1 else ""
    return opening + whose + _between(row)
