"""How well a score ranks and predicts within each group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.errors import bad_argument, unknown_name
from polars_fair.formats.labels import group_name
from polars_fair.formats.opening import unnamed
from polars_fair.formats.table import ScoreTable, Table
from polars_fair.lazy.expressions import note_of, sentence
from polars_fair.metrics import FPR, SELECTION_RATE, TPR
from polars_fair.options.values import Bins, as_list
from polars_fair.request.calibration import edges_in
from polars_fair.scores.areas import MOST_DOUBT, TOO_COARSE, area_of, areas, with_heaviest
from polars_fair.scores.coarse import with_sums
from polars_fair.scores.ranks import EXACT_DESIGN, exact_column
from polars_fair.stats.auroc import Area, with_auroc_limits
from polars_fair.stats.normal import alpha_of, tail

_ON_PROBABILITIES = ("brier", "observed_expected", "ece")
_USUAL = ("auroc", *_ON_PROBABILITIES)
_PRECISION = "average_precision"


@dataclass(frozen=True)
class SummaryRequest:
    """One call of `score_metrics`, apart from the scores."""

    edges: Sequence[float]
    alpha: float | None
    metrics: Sequence[str]

    @property
    def rank_statistics(self) -> list[str]:
        """The statistics to ask of `ranked_scores`, when the input is patient rows."""
        needed = {
            "auroc": True,
            "variance": self.alpha is not None,
            _PRECISION: _PRECISION in self.metrics,
        }
        return [name for name, is_needed in needed.items() if is_needed]


def resolve_summaries(
    bins: Bins, confidence: float | None, metrics: str | Sequence[str] | None
) -> SummaryRequest:
    """Check the arguments."""
    edges = edges_in(bins)
    return SummaryRequest(edges, alpha_of(confidence), _chosen(metrics, edges))


def summaries(table: ScoreTable, request: SummaryRequest) -> pl.LazyFrame:
    """The plan of `score_metrics`. An `exact` table is one from `ranked_scores`."""
    table, hits, total = with_heaviest(table), pl.col("hits"), pl.col("total")
    miss = (pl.col("events") - total).sum().abs()
    are_probabilities = ~pl.col("outside").any()
    plan = with_sums(table, request.edges).with_columns(
        errors=pl.col("squares") + pl.col("events") - 2 * hits,
        probabilities=are_probabilities.over(table.variants)
        if table.variants
        else are_probabilities,
        misses=(miss / pl.len()).over("order", "bin"),
    )
    exact = {name: exact_column(name) for name in request.rank_statistics if table.exact}
    carried = [name for name in table.values if name in (*exact.values(), EXACT_DESIGN)]
    groups = areas(
        table,
        plan,
        pl.col(*table.keys, "group", "probabilities", *carried).first(),
        pl.col("n", "excluded", "total", "misses").sum(),
        pl.col("errors").sum().clip(0),
        pl.col("cut").any(),
    )
    bounds = ["auroc_min", "auroc_max"]
    if exact:
        # The bins have already shown where each statistic is undefined.
        replaced = {
            name: pl.when(pl.col(name).is_not_null()).then(column) for name, column in exact.items()
        }
        groups, bounds = groups.with_columns(**replaced, doubt=0.0), []
    area = area_of(table)
    if EXACT_DESIGN in carried:
        groups, area = groups.unnest(EXACT_DESIGN), replace(area, clustered=True)
    return _published(table.with_rows(groups, []), request, area, bounds)


def _chosen(metrics: str | Sequence[str] | None, edges: Sequence[float]) -> list[str]:
    if (edges[0], edges[-1]) != (0, 1):
        raise bad_argument("bins", "must run from 0 to 1 for score_metrics.")
    chosen = as_list(_USUAL if metrics is None else metrics)
    if unknown := [name for name in chosen if name not in (*_USUAL, _PRECISION)]:
        raise unknown_name("score metric", unknown[0], (*_USUAL, _PRECISION), "metrics")
    if not chosen:
        raise bad_argument("metrics", "needs at least one metric.")
    return list(dict.fromkeys(chosen))


def _published(
    table: Table, request: SummaryRequest, area: Area, bounds: Sequence[str]
) -> pl.LazyFrame:
    plan, after_auroc, chosen, alpha = table.plan, [*bounds], request.metrics, request.alpha
    if alpha is not None and "auroc" in chosen:
        plan = with_auroc_limits(plan, tail(alpha / 2), area)
        after_auroc += ["auroc_low", "auroc_high"]
    events, total = pl.col("events"), pl.col("total")
    mass = events + pl.col("others")
    are_probabilities = pl.col("probabilities") & (mass > 0)
    plan = plan.with_columns(
        brier=pl.when(are_probabilities).then(pl.col("errors") / mass),
        observed_expected=pl.when(are_probabilities & (total > 0)).then(events / total),
        ece=pl.when(are_probabilities & ~pl.col("cut")).then(pl.col("misses") / mass),
        note=_note(chosen, with_interval=alpha is not None),
    )
    columns = (
        name for metric in chosen for name in (metric, *(after_auroc if metric == "auroc" else ()))
    )
    return table.publish(unnamed(plan), ["group", "n", *columns, "excluded", "note"])


def _note(chosen: Sequence[str], *, with_interval: bool) -> pl.Expr:
    def reason(condition: pl.Expr, text: str) -> pl.Expr:
        return pl.when(condition).then(sentence(text, " in ", group_name(pl.col("group"))))

    are_probabilities, ranking = pl.col("probabilities"), ("auroc", _PRECISION)
    outcome_occurs_once = pl.col("auroc").is_not_null() & pl.col("variance").is_null()
    improper = pl.when(~are_probabilities).then(
        pl.lit("scores outside 0 to 1 are not probabilities")
    )
    uneven = pl.when(are_probabilities, "cut").then(
        pl.lit("an edge in bins is not one of the table's")
    )
    reasons = [
        (ranking, reason(pl.col("events") == 0, TPR.undefined_when)),
        (["auroc"], reason(pl.col("others") == 0, FPR.undefined_when)),
        (ranking, reason(pl.col("doubt") > MOST_DOUBT, TOO_COARSE)),
        (_ON_PROBABILITIES, improper),
        (
            ["observed_expected"],
            reason(are_probabilities & (pl.col("total") == 0), "every score is 0"),
        ),
        (["ece"], uneven),
        (
            ["auroc"] if with_interval else [],
            reason(outcome_occurs_once, "no interval: an outcome occurs only once"),
        ),
    ]
    found = note_of(*(text for metrics, text in reasons if {*metrics} & {*chosen}))
    weightless = reason(pl.col("events") + pl.col("others") == 0, "no weight")
    return pl.coalesce(reason(pl.col("n") == 0, SELECTION_RATE.undefined_when), weightless, found)
