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


def compose(inputs: ReportInputs, options: ReportOptions, settings: Sequence[str] = ()) -> str:
    """The HTML of the whole page.

    Args:
        inputs: The tables that the report is made from.
        options: The report's options.
        settings: Settings that are not arguments of `write_report`, such as how a file was read.
            They are printed as comments above the call that repeats the report.
    """
    tables = gather(inputs, options)
    selection = select(tables.groups, tables.pairs)
    scoring = score(inputs, tables, options, selection)
    over_time = changes.over_time(inputs, tables, options, selection)
    sections = [
        groups.groups(tables, options, selection) if tables.groups.height else None,
        groups.gaps(tables, options, selection) if tables.pairs.height else None,
        scores.scores(scoring, selection),
        None
        if inputs.changes is None
        else changes.models(inputs.changes, tables, options, selection),
        scores.thresholds(scoring, selection),
        over_time.section if over_time else None,
    ]
    findings_shown, more = find(tables, options)
    compared = doubts.measured(tables.differences).height
    if not inputs.thresholded and scoring.gaps is not None:
        findings_shown, more = find_in_scores(scoring.gaps, tables.pools)
        compared = scoring.gaps.filter(pl.col("standing") != UNDEFINED).height
    left_out = [*scoring.left_out, *selection.notes]
    if options.baseline is not None and inputs.changes is None:
        left_out.append(
            f"The comparison with {options.baseline} is left out: it needs patient rows."
        )
    unknown = [
        *doubts.broken_models(tables, scoring.gaps),
        *(() if inputs.thresholded else doubts.without_threshold(scoring.gaps, options)),
        *doubts.heavily_excluded(tables),
        *doubts.cannot_tell(tables, options),
        *doubts.notices(tables, options),
    ]
    summaries = [
        *tallies.verdicts(tables),
        *tallies.in_scores(scoring.gaps, thresholded=inputs.thresholded),
        *([over_time.summary] if over_time else []),
    ]
    return render(
        title=options.reporting.title or "Model audit by patient group",
        facts=facts(inputs, tables, options, over_time.span if over_time else ""),
        performance=performance(inputs, tables, scoring),
        findings=findings_shown,
        more=more,
        compared=compared,
        level=level(options.confidence),
        guarantee=method.guarantee(options),
        summaries=summaries,
        tested="the rates of flags and errors" if inputs.thresholded else "AUROC",
        unknown=unknown,
        sections=[section for section in sections if section],
        left_out=left_out,
        method=method.method(tables, options),
        formulas={metric.title: method.formula(metric) for metric in options.comparison.metrics},
        call=method.call(options.given, settings),
        made_with=method.made_with(),
    )
