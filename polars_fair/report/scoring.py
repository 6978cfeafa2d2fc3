"""What a report can say about scores, which all comes from one score table."""

from dataclasses import dataclass, field, replace

import polars as pl

from polars_fair.comparing.net_benefit import net_benefits
from polars_fair.display import tidy
from polars_fair.errors import InputError
from polars_fair.formats.comparison import COMPARISON_COLUMNS, GATE_MODEL
from polars_fair.formats.labels import EVERYONE
from polars_fair.formats.opening import open_counts, open_scores, unnamed
from polars_fair.formats.results import BENEFIT_COLUMNS, LIMITS
from polars_fair.formats.stored import Collected
from polars_fair.formats.table import ScoreTable
from polars_fair.formats.verdicts import PASS
from polars_fair.gate.verdicts import judged
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import AUROC_GAP, CALIBRATION_GAP, FPR, TPR
from polars_fair.options.tables import Checking
from polars_fair.privacy.hidden import HiddenMarks, blank, rate_is_hidden, size_is_hidden
from polars_fair.report.curves import CurveSettings, curves_of
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.protection import blanked_pairs
from polars_fair.report.selection import MAX_BLOCKS, Selection
from polars_fair.report.standings import WIDE, with_rank, with_standing
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import listed
from polars_fair.request.scores import PROBABILITIES
from polars_fair.scores.calibration import calibration_gaps
from polars_fair.scores.coarse import calibration_bins, with_sums
from polars_fair.scores.compare_scores import auroc_gaps
from polars_fair.scores.score_metrics import (
    SummaryRequest,
    summarised,
)
from polars_fair.stats.normal import alpha_of

_BINS = 10
_SUMMARIES = ("auroc", "brier", "observed_expected", "calibration_slope", "calibration_intercept")
_SUMMARY_COLUMNS: tuple[str, ...] = ("group", "n", "auroc_min", "auroc_max")
_SUMMARY_COLUMNS += tuple(name + end for name in _SUMMARIES for end in LIMITS)


@dataclass
class ScoreResults:
    """The tables on scores, ready for showing, and the reason for each that is left out."""

    overall: pl.DataFrame | None = None
    metrics: pl.DataFrame | None = None
    curves: pl.DataFrame | None = None
    gaps: pl.DataFrame | None = None
    sweep: pl.DataFrame | None = None
    benefit: pl.DataFrame | None = None
    left_out: list[str] = field(default_factory=list)


def score(
    inputs: ReportInputs, tables: ReportTables, options: ReportOptions, selection: Selection
) -> ScoreResults:
    """Every table on scores that the inputs support, with the hidden numbers left out."""
    if tables.groups.is_empty():
        return ScoreResults()
    if inputs.scores is None:
        return _from_counts(inputs.counts, tables)
    kept = [name for name in inputs.scores.strata if name in tables.strata]
    kept = kept if tables.groups["stratum"].n_unique() <= MAX_BLOCKS else []
    table, found = _collected(open_scores(inputs.scores, kept, exact_labels=True)), ScoreResults()
    hidden = tables.hidden
    if len(kept) < len(tables.strata):
        found.left_out.append("The sections on scores pool the strata.")
        hidden = hidden.pooled()
    level, pairing = options.confidence, replace(options.comparison.options, standardize=None)
    _add_summaries(found, table, hidden, level)
    risk_scores, sums = _probabilities(table, found), None
    gaps = {AUROC_GAP: auroc_gaps(table, pairing)}
    try:
        if risk_scores is not None:
            summed = calibration_bins(risk_scores, _BINS)
            sums = replace(summed, plan=collect(summed.plan, "in-memory").lazy())
            if not table.weighted:
                gaps[CALIBRATION_GAP] = calibration_gaps(sums, pairing)
    except InputError:
        found.left_out.append(
            "Calibration is left out: the table's bins have no edge at each tenth."
        )
    standings = (_judged(plan, name, hidden, options) for name, plan in gaps.items())
    found.gaps = with_rank(pl.concat(standings, how="diagonal"))
    audited = tables.groups if inputs.thresholded else None
    drawn = curves_of(
        table,
        risk_scores,
        sums,
        audited,
        CurveSettings(tables.disclosure, hidden, selection, level),
    )
    found.curves, found.sweep, found.benefit = drawn
    return found


def _add_summaries(
    found: ScoreResults, table: ScoreTable, hidden: HiddenMarks, level: float | None
) -> None:
    """Add the measures that need scores, blank where either outcome's count is hidden."""

    def measured(scores: ScoreTable) -> pl.DataFrame:
        request = SummaryRequest(PROBABILITIES, alpha_of(level), _SUMMARIES)
        rows = summarised(scores, request, _SUMMARIES)
        return tidy.tidy(rows.publish(unnamed(rows.plan), _SUMMARY_COLUMNS), _SUMMARY_COLUMNS)

    def blanked(rows: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
        too_few = size_is_hidden(marks)
        numbers = (name for name in _SUMMARY_COLUMNS if name != "group")
        return blank(rows, numbers, too_few).with_columns(auroc_hidden=too_few, hidden=too_few)

    scores = table.collected("in-memory")
    whole = measured(open_scores(scores, [], overall=True, exact_labels=True))
    whole = whole.filter(attribute="overall", group=EVERYONE)
    found.overall = blanked(whole, hidden.of_everyone(whole))
    groups = measured(table)
    found.metrics = blanked(groups, hidden.of_groups(groups))


def _collected(table: ScoreTable) -> ScoreTable:
    return replace(table, plan=collect(table.plan, "in-memory").lazy())


def _from_counts(counts: Collected, tables: ReportTables) -> ScoreResults:
    if "threshold" not in tables.groups.columns:
        return ScoreResults()
    reason = "AUROC and calibration are left out: they need patient rows or a score table."
    if not tidy.is_sweep(tables.groups):
        return ScoreResults(left_out=[reason])
    benefit = tidy.tidy(
        net_benefits(open_counts(counts, tables.strata, exact_labels=True)), BENEFIT_COLUMNS
    )
    risks = benefit["threshold"].is_between(0, 1).all()
    shown = benefit.filter(~rate_is_hidden(tables.hidden.of_groups(benefit), TPR, FPR))
    return ScoreResults(sweep=tables.groups, benefit=shown if risks else None, left_out=[reason])


def _probabilities(table: ScoreTable, found: ScoreResults) -> ScoreTable | None:
    """The table of the models whose scores are all from 0 to 1."""
    model = pl.col("model") if table.variants else pl.lit("")
    outside = with_sums(table, (0, 1)).filter("outside").with_columns(name=model)
    others = collect(outside.select(pl.col("name").unique(maintain_order=True)))["name"].to_list()
    if others:
        whose = f" for {listed(others)}" if table.variants else ""
        found.left_out.append(
            f"Calibration and net benefit are left out{whose}: scores outside 0 to 1 are not risks."
        )
    kept = collect(table.plan.filter(~model.is_in(pl.Series(others, dtype=pl.String).implode())))
    return replace(table, plan=kept.lazy()) if kept.height else None


def _judged(
    plan: pl.LazyFrame, name: str, hidden: HiddenMarks, options: ReportOptions
) -> pl.DataFrame:
    result = collect(plan, "in-memory")
    wide = tidy.named_pairs(tidy.tidy(result, COMPARISON_COLUMNS))
    if name == AUROC_GAP:
        wide = wide.with_columns(swapped=pl.col("auroc_2") < pl.col("auroc_1"))
    else:
        # This gap has no interval to show, but the gate can say whether it could be wide.
        verdicts = judged(result, Checking(tolerance=WIDE), options.confidence)
        reach = collect(
            verdicts.select(reach=(pl.col("verdict") != PASS).cast(pl.Float64)), "in-memory"
        )
        wide = wide.hstack(reach).with_columns(pl.lit(None, pl.String).alias(GATE_MODEL))
    rows = wide.with_columns(
        **tidy.measure(wide, name),
        verdict=pl.lit(None, pl.String),
        metric=pl.lit(name),
        against_rest=options.comparison.pairing.mode == "rest",
        clear=(pl.col(f"{name}_p") < options.comparison.alpha).fill_null(False),
    )
    too_few = size_is_hidden(hidden.of_pairs(rows))
    return blanked_pairs(with_standing(rows, too_few), too_few)
