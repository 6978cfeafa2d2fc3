"""Put a report's parts in order."""

from collections.abc import Sequence

import polars as pl

from polars_fair.report import doubts, tallies
from polars_fair.report.facts import facts, performance
from polars_fair.report.findings import find, find_in_scores
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.page import render
from polars_fair.report.scoring import score
from polars_fair.report.sections import changes, groups, method, scores
from polars_fair.report.selection import select
from polars_fair.report.standings import UNDEFINED
from polars_fair.report.tables import gather
from polars_fair.report.wording import level


def compose(sources: ReportInputs, brief: ReportOptions, settings: Sequence[str] = ()) -> str:
    """The whole page. `settings` are those that the call to `write_report` does not show."""
    data = gather(sources, brief)
    selection = select(data.groups, data.pairs)
    scoring = score(sources, data, brief, selection)
    watched = changes.over_time(sources, data, brief, selection)
    sections = [
        groups.groups(data, brief, selection) if data.groups.height else None,
        groups.gaps(data, brief, selection) if data.pairs.height else None,
        scores.scores(scoring, selection),
        None
        if sources.changes is None
        else changes.models(sources.changes, data, brief, selection),
        scores.thresholds(scoring, selection),
        watched.section if watched else None,
    ]
    found, more = find(data, brief)
    compared = doubts.measured(data.differences).height
    if not sources.thresholded and scoring.gaps is not None:
        found, more = find_in_scores(scoring.gaps, data.pools)
        compared = scoring.gaps.filter(pl.col("standing") != UNDEFINED).height
    left_out = [*scoring.left_out, *selection.notes]
    if brief.baseline is not None and sources.changes is None:
        left_out.append(f"The comparison with {brief.baseline} is left out: it needs patient rows.")
    unknown = [
        *doubts.broken_models(data, scoring.gaps),
        *(() if sources.thresholded else doubts.without_threshold(scoring.gaps, brief)),
        *doubts.thinned(data),
        *doubts.cannot_tell(data, brief),
        *doubts.notices(data, brief),
    ]
    summaries = [
        *tallies.verdicts(data),
        *tallies.in_scores(scoring.gaps, thresholded=sources.thresholded),
        *([watched.summary] if watched else []),
    ]
    return render(
        title=brief.own.title or "Model audit by patient group",
        facts=facts(sources, data, brief, watched.span if watched else ""),
        performance=performance(sources, data, scoring),
        findings=found,
        more=more,
        compared=compared,
        level=level(brief.confidence),
        guarantee=method.guarantee(data, brief),
        summaries=summaries,
        tested="the rates of flags and errors" if sources.thresholded else "AUROC",
        unknown=unknown,
        sections=[section for section in sections if section],
        left_out=left_out,
        method=method.method(data, brief),
        formulas={metric.title: method.formula(metric) for metric in brief.comparison.metrics},
        call=method.call(brief.given, settings),
        made_with=method.made_with(),
    )
