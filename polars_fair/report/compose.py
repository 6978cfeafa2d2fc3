"""Put a report's parts in order."""

from collections.abc import Sequence

import polars as pl

from polars_fair.report import doubts, facts, tallies
from polars_fair.report.bottom_line import Seen, bottom_line, patients_needed
from polars_fair.report.findings import find, find_in_scores
from polars_fair.report.first_page import room_for
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.page import render
from polars_fair.report.same_mix import at_same_mix
from polars_fair.report.scoring import ScoreResults, score
from polars_fair.report.sections import changes, groups, method, performance, scores, sites
from polars_fair.report.selection import select
from polars_fair.report.standings import UNDEFINED
from polars_fair.report.tables import ReportTables, gather
from polars_fair.report.wording import level, listed

_MOST_MIXED = 3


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
        performance.floors(tables, selection),
        performance.performance(tables, scoring, options, selection),
        scores.scores(scoring, selection),
        sites.sites(tables, options),
        changes.models(inputs.changes, tables, options, selection),
        scores.thresholds(scoring, selection),
        over_time.section if over_time else None,
    ]
    left_out = [*scoring.left_out, *selection.notes]
    if options.baseline is not None and inputs.changes is None:
        left_out.append(
            f"The comparison with {options.baseline} is left out: it needs patient rows."
        )
    return render(
        **_first_page(inputs, tables, scoring, over_time, options),
        sections=[section for section in sections if section],
        left_out=left_out,
        method=method.method(tables, options, searched=inputs.search is not None),
        formulas={metric.title: method.formula(metric) for metric in options.comparison.metrics},
        call=method.call(options.given, settings),
        made_with=method.made_with(),
    )


def _first_page(
    inputs: ReportInputs,
    tables: ReportTables,
    scoring: ScoreResults,
    over_time: changes.TimeResults | None,
    options: ReportOptions,
) -> dict[str, object]:
    """What the template needs for the first page, and for what overflows it."""
    findings, more = find(inputs, tables, options)
    compared = doubts.measured(tables.differences).height
    if not inputs.thresholded and scoring.gaps is not None:
        findings, more = find_in_scores(scoring.gaps, tables.pools)
        compared = scoring.gaps.filter(pl.col("standing") != UNDEFINED).height
    audited = facts.facts(inputs, tables, options, over_time.span if over_time else "")
    mixed = at_same_mix(inputs, tables, options)
    tested_apart = [
        *(gap.said for gap in mixed[:_MOST_MIXED]),
        *tallies.in_scores(scoring.gaps, thresholded=inputs.thresholded),
    ]
    seen = Seen(compared=bool(compared), findings=bool(findings), apart=bool(tested_apart))
    verdict, tone = bottom_line(tables, seen, over_time, options)
    overall = facts.performance(inputs, tables, scoring)
    faults = [*doubts.broken_models(tables, scoring.gaps), *facts.miscalibration(scoring)]
    summaries = [
        *tallies.without_findings(tables, findings),
        *tested_apart,
        *([over_time.summary] if over_time else []),
    ]
    unknown = [
        *(() if inputs.thresholded else doubts.without_threshold(scoring.gaps, options)),
        *doubts.not_compared(tables, options),
        *doubts.heavily_excluded(tables),
        *patients_needed(tables),
        *doubts.cannot_tell(tables, mixed, options),
        *doubts.unsearched(inputs, tables),
        *doubts.notices(tables, options),
    ]
    title, decision = (
        options.reporting.title or "Model audit by patient group",
        facts.decision(options),
    )
    paragraphs = [verdict, *faults, *summaries]
    room = room_for(
        audited | decision, len(overall.rows) if overall else 0, paragraphs, findings, unknown
    )
    return {
        "title": title,
        "facts": audited,
        "verdict": verdict,
        "tone": tone,
        "performance": overall,
        "faults": faults,
        "findings": findings,
        "more": more,
        "compared": compared,
        "level": level(options.confidence),
        "guarantee": method.guarantee(options),
        "summaries": summaries,
        "tested": _tested(inputs, tables, options),
        "unknown": unknown,
        "room": room,
        "decision": decision,
    }


def _tested(inputs: ReportInputs, tables: ReportTables, options: ReportOptions) -> str:
    """What the findings are sought in."""
    if not inputs.thresholded:
        return "AUROC"
    plain = "unadjusted " if options.comparison.mix else ""
    within = f", within any one {listed(tables.strata)}" if tables.strata else ""
    return f"the {plain}rates of flags and errors{within}"
