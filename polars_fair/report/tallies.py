"""How all gaps stand against the tolerance, and which gaps in scores are clear."""

from collections.abc import Sequence

import polars as pl

from polars_fair.display import tidy
from polars_fair.metrics import AUROC_GAP, CALIBRATION_GAP
from polars_fair.report import wording
from polars_fair.report.doubts import measured
from polars_fair.report.findings import Finding
from polars_fair.report.selection import by_series
from polars_fair.report.standings import (
    BEYOND,
    CLEAR,
    LOST,
    LUCKY,
    SMALL,
    STRADDLING,
    UNDEFINED,
    UNSURE,
    WITHIN,
)
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import between, capital, counted, listed

_MOST_LINES = 4
_VERDICTS = {
    "beyond it": (BEYOND,),
    "beyond it, but may be chance": (LUCKY,),
    "too many excluded": (LOST,),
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
            f"against a tolerance of {limits} points. {capital(tally)}."
        )
    return lines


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
    return opening + whose + between(row)


def without_findings(tables: ReportTables, findings: Sequence[Finding]) -> list[str]:
    """A sentence on the models that have no finding, when another has one."""
    if not findings or "model" not in tables.groups:
        return []
    found = pl.col("series").is_in([finding.series for finding in findings])
    quiet = measured(tables.differences).filter(~(found | pl.col("clear")).any().over("model"))
    names = [
        wording.model({**row, "series": row["name"]})
        for row in quiet.select("model", name=tidy.model_of(quiet))
        .unique(maintain_order=True)
        .to_dicts()
    ]
    if len(names) > _MOST_LINES:
        names = [counted(len(names), "other model")]
    return [f"For {listed(names)}, no difference between groups is clear."] if names else []
