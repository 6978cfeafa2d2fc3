"""Put a report's parts in order."""

from collections.abc import Mapping

import polars as pl

from polars_fair.display import tidy
from polars_fair.display.text import Row
from polars_fair.labels import members_of, pools_among
from polars_fair.options import Reporting
from polars_fair.report.data import Data
from polars_fair.report.findings import find, ranked
from polars_fair.report.page import render
from polars_fair.report.scoring import Scoring
from polars_fair.report.sections import method
from polars_fair.report.sections.cohort import cohort, totals
from polars_fair.report.sections.questions import overview, question
from polars_fair.report.sections.scores import score_sections
from polars_fair.report.selection import MAX_SERIES, select
from polars_fair.report.wording import capital, listed
from polars_fair.tables.pool import PROTECTED, USUAL_MIN_COUNT, is_small
from polars_fair.tables.stored import OVERLAPPING
from polars_fair.tables.unanimous import unanimity


def compose(data: Data, scoring: Scoring, own: Reporting, given: Mapping[str, object]) -> str:
    """The whole page. `given` is every argument that differs from its default."""
    outcome = own.outcome or "had the outcome"
    gaps = [table for table in (data.pairs, scoring.gaps) if table is not None]
    pairs = ranked(pl.concat(gaps, how="diagonal"))
    selection = select(data.groups, pairs)
    sections = []
    if data.groups.height:
        sections = [
            overview(pairs, selection),
            cohort(data, selection, outcome),
            *(question(metric, data, pairs, selection) for metric in data.metrics),
            *score_sections(scoring, pairs, selection),
        ]
    return render(
        title=own.title or "Model audit by patient group",
        facts=_facts(data, given.get("y_true")),
        notices=[*_notices(data, own.min_count), *scoring.left_out, *selection.notes],
        findings=find(pairs, outcome, data.confidence),
        sections=sections,
        method=method.method(data, own.min_count),
        formulas={metric.title: method.formula(metric) for metric in data.metrics},
        call=method.call(given),
        made_with=method.made_with(),
    )


def _facts(data: Data, outcome: object) -> dict[str, str]:
    groups = data.groups
    if groups.is_empty():
        return {}
    facts = {"Patients": f"{totals(groups)[0]:,}"}
    if isinstance(outcome, str):
        facts["Outcome"] = outcome
    models = groups.select(pl.col("^(model|threshold)$")).unique(maintain_order=True)
    names = [_model(row) for row in models.head(MAX_SERIES).iter_rows(named=True)]
    if names:
        more = [f"{models.height - MAX_SERIES} more"] * (models.height > MAX_SERIES)
        facts["Model" if models.height == 1 else "Models"] = "; ".join([*names, *more])
    facts["Compared by"] = listed(tidy.distinct(groups["attribute"]))
    if data.strata:
        facts["Separately for each"] = f"{listed(data.strata)} ({groups['stratum'].n_unique():,})"
    return facts


def _model(row: Row) -> str:
    rule = f"flags a score of {row['threshold']} or more" if "threshold" in row else ""
    return f"{row.get('model') or ''} {rule}".strip()


def _notices(data: Data, min_count: int | None) -> list[str]:
    """What a reader must know before trusting or sharing the numbers."""
    groups, notices = data.groups, []
    sure = data.pairs.select("series", unanimity(pl.col("unanimous_1"), sure=True).alias("found"))
    for series, found in sure.drop_nulls().unique(maintain_order=True).head(MAX_SERIES).rows():
        notices.append(
            f"{capital(tidy.joined(series, found))}{' in some strata' * bool(data.strata)}, so "
            "there is no gap to measure. Check that the threshold is on the scale of the scores."
        )
    if data.excluded:
        notices.append(f"{data.excluded} They lack an outcome or a prediction, and are in no rate.")
    if data.overlapping:
        notices.append(f"{capital(OVERLAPPING)}.")
    if data.design.clustered:
        notices.append(
            "A patient may have several records here. Numbers and shares of patients count records."
        )
    if data.withheld:
        notices.append(data.withheld)
    if pools_among(groups["group"]):
        least = f" until each count was 0 or at least {min_count}" * bool(min_count)
        notices.append(
            f"Small groups were merged{least}. Merging can hide a gap between the groups merged."
        )
    if _pooled_unevenly(groups):
        notices.append(
            "Some groups were merged in one source and not in another, so a group shown on its "
            "own may lack some of its patients. Merge small groups after adding sources up."
        )
    small = is_small(pl.col(PROTECTED), USUAL_MIN_COUNT).any()
    if min_count is None and groups.select(small).item():
        notices.append(
            f"Counts from 1 to {USUAL_MIN_COUNT - 1} can be read or worked out from this report. "
            "Check your data-use agreement before sharing it: min_count merges small groups."
        )
    return notices


def _pooled_unevenly(groups: pl.DataFrame) -> bool:
    """Whether some group is in two rows of a block, as when pooled tables are added up."""
    pools = pl.col("group").is_in(pools_among(groups["group"]))
    for _, rows in tidy.blocks(groups.filter(pools.any().over(tidy.BLOCK))):
        members = [member for label in rows["group"].unique() for member in members_of(label)]
        if len(set(members)) < len(members):
            return True
    return False
