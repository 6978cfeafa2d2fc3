"""The report's curves along the score: calibration, rates by threshold, and net benefit.

Each point is a count of patients above some score. So all three are hidden together, and no two
points of a group are a small count apart.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from polars_fair.comparing.net_benefit import net_benefits
from polars_fair.comparing.rates import rates_of
from polars_fair.display import tidy
from polars_fair.formats.counts import COUNTS
from polars_fair.formats.opening import open_counts
from polars_fair.formats.results import BENEFIT_COLUMNS, CALIBRATION_COLUMNS, RATE_COLUMNS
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
from polars_fair.scores.coarse import CalibrationBins
from polars_fair.scores.thresholds import counts_at

_STEPS = 16
_SUMS = ("n", "excluded", "mass", "events", "total")

_Cuts = dict[str, list[float]]


@dataclass(frozen=True)
class Drawing:
    """How the curves are drawn. `hidden` is what the rest of the report hides."""

    showing: Disclosure
    hidden: HiddenMarks
    selection: Selection
    confidence: float | None


class Curves(NamedTuple):
    """Each is None if the scores cannot give it."""

    calibration: pl.DataFrame | None = None
    sweep: pl.DataFrame | None = None
    benefit: pl.DataFrame | None = None


def curves_of(
    table: ScoreTable,
    probable: ScoreTable | None,
    sums: CalibrationBins | None,
    audited: pl.DataFrame | None,
    drawing: Drawing,
) -> Curves:
    """The curves of the blocks that have charts.

    Args:
        table: The scores of all models.
        probable: Those of the models whose scores are risks.
        sums: The calibration bins of those.
        audited: A table with each model's thresholds, unless the report has none.
        drawing: How to draw them.
    """
    bins = collect(table.plan.filter(pl.col("n") > 0), "in-memory")
    if bins.is_empty():
        return Curves()
    model = pl.col("model") if table.variants else pl.lit("")
    steps = {name: _steps(own) for (name,), own in bins.group_by(name=model)}
    risks = (
        [] if probable is None else collect(probable.plan.select(model.unique()))[:, 0].to_list()
    )
    tenths = {name: [*sums.edges[1:-1]] for name in risks} if sums else {}
    used: _Cuts = {}
    if audited is not None:
        used = dict(audited.group_by(name=model).agg(pl.col("threshold").unique()).iter_rows())
    cuts = {n: [*own, *tenths.get(n, ()), *used.get(n, ())] for n, own in steps.items()}
    counts = collect(
        counts_at(table, cuts if table.variants else cuts[""], on_grid=False).as_stored()
    )
    shown = tidy.tidy(counts, COUNTS.columns)
    drawn = drawing.selection.in_drawn_blocks(shown)
    counts, shown = counts.filter(drawn), shown.filter(drawn)
    is_used, is_tenth = _among(shown, used), _among(shown, tenths)
    hidden = hide(
        shown,
        replace(drawing.showing, pooled_over=()),
        already=_from_report(shown, is_used, drawing.hidden),
        settled=is_used,
        turn=~is_tenth,
    )
    sweep = tidy.tidy(rates_of(_opened(counts), drawing.confidence), RATE_COLUMNS)
    sweep = blanked_groups(sweep, hidden.of_groups(sweep))
    if used and all(len(own) == 1 for own in used.values()):
        sweep = sweep.with_columns(
            marker=model.replace_strict({n: own[0] for n, own in used.items()})
        )
    if probable is None:
        return Curves(sweep=sweep)
    along = counts.filter(model.is_in(risks), pl.col("threshold").is_between(0, 1, "none"))
    benefit = tidy.tidy(net_benefits(_opened(along)), BENEFIT_COLUMNS)
    benefit = benefit.filter(~rate_is_hidden(hidden.of_groups(benefit), TPR, FPR))
    return Curves(None if sums is None else _calibration(sums, hidden, drawing), sweep, benefit)


def _opened(counts: pl.DataFrame) -> Table:
    return open_counts(StoredTable(counts, COUNTS), exact_labels=True)


def _among(counts: pl.DataFrame, cuts: _Cuts) -> pl.Series:
    """Which rows are at one of their model's `cuts`."""
    model = pl.col("model") if "model" in counts else pl.lit("")
    found = ((model == name) & pl.col("threshold").is_in(own) for name, own in cuts.items())
    return counts.with_columns(among=pl.any_horizontal(False, *found))["among"]


def _from_report(counts: pl.DataFrame, is_used: pl.Series, hidden: HiddenMarks) -> pl.DataFrame:
    """The marks of each class's size, and at an audited threshold those of its split too."""
    at_threshold, sizes = hidden.of_groups(counts), hidden.of_groups(counts.drop("threshold"))
    return sizes.with_columns(at_threshold.select(pl.col("^.*_split$") & is_used))


def _calibration(sums: CalibrationBins, hidden: HiddenMarks, drawing: Drawing) -> pl.DataFrame:
    """The curves, with a bin merged into the one below it wherever their edge is hidden."""
    table = sums.scores.with_rows(
        sums.plan.with_columns(threshold=lookup(sums.edges, pl.col("bin"), pl.Float64)), [], "bin"
    )
    bins = collect(table.plan, "in-memory")
    named = tidy.tidy(table.publish(bins.lazy(), ["group", "threshold"]), ["group"])
    joined = rate_is_hidden(hidden.of_groups(named), TPR, FPR)
    too_few = size_is_hidden(hidden.of_groups(named.drop("threshold")))
    start = pl.when(~pl.col("joined")).then("bin").forward_fill().over("order").fill_null(0)
    merged = (
        bins.with_columns(joined=joined)
        .with_columns(bin=pl.when(pl.col("bin").is_not_null()).then(start))
        .filter(~too_few & drawing.selection.in_drawn_blocks(named))
        .group_by(*sums.keys, "bin")
        .agg(pl.col(_SUMS).sum(), squares=(pl.col("mass") ** 2 / pl.col("size")).fill_nan(0).sum())
        .with_columns(size=pl.col("mass") ** 2 / pl.col("squares"))
    )
    plan = curves(replace(sums, plan=merged.lazy()), drawing.confidence)
    return tidy.tidy(plan, CALIBRATION_COLUMNS)


def _steps(bins: pl.DataFrame) -> list[float]:
    """The roundest edge in each of some equal steps across all but the outermost scores."""
    edges = bins.group_by("bin_low").agg(pl.col("n").sum()).sort("bin_low")
    share, edge = pl.col("n").cum_sum() / pl.col("n").sum(), pl.col("bin_low")
    inner = edges.filter(share >= 0.005, share.shift(fill_value=0) <= 0.995)
    step = ((edge - edge.min()) / (edge.max() - edge.min()) * _STEPS).floor()
    roundest = edge.get(edge.cast(pl.String).str.len_chars().arg_min())
    return inner.group_by(step=step).agg(roundest)["bin_low"].sort().to_list()
