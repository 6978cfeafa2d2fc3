"""The report's curves along the score: calibration, rates by threshold, and net benefit.

Each point of a curve reveals how many patients score above some value. So what to hide is decided
for all three curves together, and no two points of a group may differ by a small count.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from polars_fair.comparing.net_benefit import net_benefits
from polars_fair.comparing.rates import rates_of
from polars_fair.display import tidy
from polars_fair.formats.counts import COUNTS
from polars_fair.formats.opening import open_counts
from polars_fair.formats.packed import PACKED
from polars_fair.formats.results import BENEFIT_COLUMNS, CALIBRATION_COLUMNS, RATE_COLUMNS
from polars_fair.formats.scores import CLASSES, SCORE_WEIGHTS
from polars_fair.formats.stored import StoredTable
from polars_fair.formats.table import ScoreTable, Table
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.expressions import lookup
from polars_fair.metrics import FPR, TPR
from polars_fair.privacy.hidden import HiddenMarks, rate_is_hidden, size_is_hidden
from polars_fair.privacy.hiding import Disclosure, hide
from polars_fair.report.protection import blanked_groups
from polars_fair.report.selection import Selection
from polars_fair.scores.calibration import curves
from polars_fair.scores.coarse import CalibrationBins, design_aggregations
from polars_fair.scores.thresholds import counts_at

_STEPS = 16
_SUMS = ("n", "excluded", "mass", "events", "total")

_Cuts = dict[str, list[float]]


@dataclass(frozen=True)
class CurveSettings:
    """What the curves need to know of the rest of the report.

    Attributes:
        disclosure: The rules for hiding small counts.
        hidden: What the rest of the report hides.
        selection: The blocks and groups that are shown in detail.
        confidence: The level of the intervals, or None for no intervals.
    """

    disclosure: Disclosure
    hidden: HiddenMarks
    selection: Selection
    confidence: float | None


class Curves(NamedTuple):
    """The points of each kind of curve, or None where the scores cannot give them."""

    calibration: pl.DataFrame | None = None
    sweep: pl.DataFrame | None = None
    benefit: pl.DataFrame | None = None


def curves_of(
    table: ScoreTable,
    risk_scores: ScoreTable | None,
    sums: CalibrationBins | None,
    audited: pl.DataFrame | None,
    settings: CurveSettings,
) -> Curves:
    """The curves of the blocks that have charts.

    Args:
        table: The scores of all models.
        risk_scores: The scores of the models whose scores are risks, from 0 to 1.
        sums: The calibration bins of those models.
        audited: A table with each model's thresholds, or None if the report has no threshold.
        settings: What to hide, which blocks to draw, and the level of the intervals.
    """
    bins = collect(table.plan.filter(pl.col("n") > 0), "in-memory")
    if bins.is_empty():
        return Curves()
    model = pl.col("model") if table.variants else pl.lit("")
    steps = {name: _steps(rows) for (name,), rows in bins.group_by(name=model)}
    risk_models = (
        []
        if risk_scores is None
        else collect(risk_scores.plan.select(model.unique()))[:, 0].to_list()
    )
    tenths = {name: [*sums.edges[1:-1]] for name in risk_models} if sums else {}
    audited_cuts: _Cuts = {}
    if audited is not None:
        audited_cuts = dict(
            audited.group_by(name=model).agg(pl.col("threshold").unique()).iter_rows()
        )
    cuts = {
        name: [*edges, *tenths.get(name, ()), *audited_cuts.get(name, ())]
        for name, edges in steps.items()
    }
    counts = collect(
        counts_at(
            table, cuts if table.variants else cuts[""], on_grid=False, buckets=False
        ).as_stored()
    )
    shown = tidy.tidy(counts, COUNTS.columns)
    drawn = settings.selection.in_drawn_blocks(shown)
    counts, shown = counts.filter(drawn), shown.filter(drawn)
    is_audited, is_tenth = _is_at_cut(shown, audited_cuts), _is_at_cut(shown, tenths)
    hidden = hide(
        shown,
        replace(settings.disclosure, pooled_over=()),
        already=_marks_from_report(shown, is_audited, settings.hidden),
        settled=is_audited,
        turn=~is_tenth,
    )
    # Patients are not followed at most of these thresholds, so with clusters the lines have no
    # band.
    level = None if PACKED in table.values else settings.confidence
    sweep = tidy.tidy(rates_of(_opened(counts), level), RATE_COLUMNS)
    sweep = blanked_groups(sweep, hidden.of_groups(sweep))
    if audited_cuts and all(len(thresholds) == 1 for thresholds in audited_cuts.values()):
        sweep = sweep.with_columns(
            marker=model.replace_strict(
                {name: thresholds[0] for name, thresholds in audited_cuts.items()}
            )
        )
    if risk_scores is None:
        return Curves(sweep=sweep)
    risk_counts = counts.filter(
        model.is_in(risk_models), pl.col("threshold").is_between(0, 1, "none")
    )
    benefit = tidy.tidy(net_benefits(_opened(risk_counts)), BENEFIT_COLUMNS)
    benefit = benefit.filter(~rate_is_hidden(hidden.of_groups(benefit), TPR, FPR))
    return Curves(None if sums is None else _calibration(sums, hidden, settings), sweep, benefit)


def _opened(counts: pl.DataFrame) -> Table:
    return open_counts(StoredTable(counts, COUNTS), exact_labels=True)


def _is_at_cut(counts: pl.DataFrame, cuts: _Cuts) -> pl.Series:
    """Which rows are at one of the thresholds listed for their model."""
    model = pl.col("model") if "model" in counts else pl.lit("")
    found = (
        (model == name) & pl.col("threshold").is_in(thresholds) for name, thresholds in cuts.items()
    )
    return counts.with_columns(among=pl.any_horizontal(False, *found))["among"]


def _marks_from_report(
    counts: pl.DataFrame, is_audited: pl.Series, hidden: HiddenMarks
) -> pl.DataFrame:
    """What the rest of the report already hides, as marks for each row of the counts.

    A hidden number of patients with or without the outcome is hidden at every threshold. A hidden
    split into flagged and not flagged carries over only at an audited threshold.
    """
    at_threshold, sizes = hidden.of_groups(counts), hidden.of_groups(counts.drop("threshold"))
    return sizes.with_columns(at_threshold.select(pl.col("^.*_split$") & is_audited))


def _calibration(
    sums: CalibrationBins, hidden: HiddenMarks, settings: CurveSettings
) -> pl.DataFrame:
    """The calibration curves. A bin whose lower edge is hidden is merged into the bin below."""
    table = sums.scores.with_rows(
        sums.plan.with_columns(threshold=lookup(sums.edges, pl.col("bin"), pl.Float64)), [], "bin"
    )
    bins = collect(table.plan, "in-memory")
    named = tidy.tidy(table.publish(bins.lazy(), ["group", "threshold"]), ["group"])
    joined = rate_is_hidden(hidden.of_groups(named), TPR, FPR)
    too_few = size_is_hidden(hidden.of_groups(named.drop("threshold")))
    start = pl.when(~pl.col("joined")).then("bin").forward_fill().over("order").fill_null(0)
    by_class = [name for name in sums.scores.values if name in (*CLASSES, *SCORE_WEIGHTS)]
    merged = (
        bins.with_columns(joined=joined)
        .with_columns(bin=pl.when(pl.col("bin").is_not_null()).then(start))
        .filter(~too_few & settings.selection.in_drawn_blocks(named))
        .group_by(*sums.keys, "bin")
        .agg(pl.col(*_SUMS, *by_class).sum(), *design_aggregations(sums.scores))
    )
    plan = curves(replace(sums, plan=merged.lazy()), settings.confidence)
    return tidy.tidy(plan, CALIBRATION_COLUMNS)


def _steps(bins: pl.DataFrame) -> list[float]:
    """The thresholds at which to draw one model's curves.

    The range of the scores, without the outer 0.5% of patients at each end, is cut into equal
    steps. Each step gives the bin edge that has the fewest digits.
    """
    edges = bins.group_by("bin_low").agg(pl.col("n").sum()).sort("bin_low")
    share, edge = pl.col("n").cum_sum() / pl.col("n").sum(), pl.col("bin_low")
    inner = edges.filter(share >= 0.005, share.shift(fill_value=0) <= 0.995)
    step = ((edge - edge.min()) / (edge.max() - edge.min()) * _STEPS).floor()
    roundest = edge.get(edge.cast(pl.String).str.len_chars().arg_min())
    return inner.group_by(step=step).agg(roundest)["bin_low"].sort().to_list()
