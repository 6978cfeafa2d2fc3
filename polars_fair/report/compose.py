"""Put a report's parts in order."""

from dataclasses import dataclass

import polars as pl

from polars_fair.plots import tidy
from polars_fair.report import method
from polars_fair.report.cohort import cohort, totals
from polars_fair.report.evidence import Evidence
from polars_fair.report.findings import find, ranked
from polars_fair.report.focus import MAX_SERIES, focus_on
from polars_fair.report.page import render
from polars_fair.report.questions import overview, question
from polars_fair.report.score_sections import score_sections
from polars_fair.report.scoring import Scoring
from polars_fair.report.wording import Row, listed
from polars_fair.tables.merging import POOLED, members_of
from polars_fair.tables.pool import PROTECTED, USUAL_MIN_COUNT, is_small


@dataclass(frozen=True)
class Setting:
    """What the caller said about the report, as against its numbers."""

    title: str
    outcome: str
    outcome_column: str | None
    call: str
    min_count: int | None
    withheld: str | None


def compose(evidence: Evidence, scoring: Scoring, setting: Setting) -> str:
    """The whole page."""
    tables = [table for table in (evidence.pairs, scoring.gaps) if table is not None]
    pairs = ranked(pl.concat(tables, how="diagonal"))
    focus = focus_on(evidence.groups, pairs)
    sections = []
    if evidence.groups.height:
        sections = [
            overview(pairs, focus),
            cohort(evidence, focus, setting.outcome),
            *(question(metric, evidence, pairs, focus) for metric in evidence.metrics),
            *score_sections(scoring, pairs, focus),
        ]
    return render(
        title=setting.title,
        facts=_facts(evidence, setting),
        notices=[*_notices(evidence, setting), *scoring.left_out, *focus.notes],
        findings=find(pairs, setting.outcome, evidence.confidence),
        sections=sections,
        method=method.method(evidence, setting.min_count),
        formulas={metric.title: method.formula(metric) for metric in evidence.metrics},
        call=setting.call,
        made_with=method.made_with(),
    )


def _facts(evidence: Evidence, setting: Setting) -> dict[str, str]:
    groups = evidence.groups
    if groups.is_empty():
        return {}
    facts = {"Patients": f"{totals(groups)[0]:,}"}
    if setting.outcome_column:
        facts["Outcome"] = setting.outcome_column
    models = groups.select(pl.col("^(model|threshold)$")).unique(maintain_order=True)
    names = [_model(row) for row in models.head(MAX_SERIES).iter_rows(named=True)]
    if names:
        more = [f"{models.height - MAX_SERIES} more"] * (models.height > MAX_SERIES)
        facts["Model" if models.height == 1 else "Models"] = "; ".join([*names, *more])
    facts["Compared by"] = listed(tidy.distinct(groups["attribute"]))
    if evidence.strata:
        facts["Separately for each"] = (
            f"{listed(evidence.strata)} ({groups['stratum'].n_unique():,})"
        )
    return facts


def _model(row: Row) -> str:
    rule = f"flags a score of {row['threshold']} or more" if "threshold" in row else ""
    return f"{row.get('model') or ''} {rule}".strip()


def _notices(evidence: Evidence, setting: Setting) -> list[str]:
    """What a reader must know before trusting or sharing the numbers."""
    groups, notices = evidence.groups, []
    if evidence.design.clustered:
        notices.append(
            "A patient may have several records here. Numbers and shares of patients count records."
        )
    if setting.withheld:
        notices.append(setting.withheld)
    if groups["group"].str.starts_with(POOLED).any():
        least = f" until each count was 0 or at least {setting.min_count}" * bool(setting.min_count)
        notices.append(
            f"Small groups were merged{least}. Merging can hide a gap between the groups merged."
        )
    if _pooled_unevenly(groups):
        notices.append(
            "Some groups were merged in one source and not in another, so a group shown on its "
            "own may lack some of its patients. Merge small groups after adding sources up."
        )
    small = is_small(pl.col(PROTECTED), USUAL_MIN_COUNT).any()
    if setting.min_count is None and groups.select(small).item():
        notices.append(
            f"Counts from 1 to {USUAL_MIN_COUNT - 1} can be read or worked out from this report. "
            "Check your data-use agreement before sharing it: min_count merges small groups."
        )
    return notices


def _pooled_unevenly(groups: pl.DataFrame) -> bool:
    """Whether some group is in two rows of a block, as when pooled tables are added up."""
    merged = groups.filter(pl.col("group").str.starts_with(POOLED).any().over(tidy.BLOCK))
    for _, rows in tidy.blocks(merged):
        members = [member for label in rows["group"].unique() for member in members_of(label)]
        if len(set(members)) < len(members):
            return True
    return False
