"""How well a score ranks and predicts within each group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.errors import bad_argument, unknown_name
from polars_fair.formats.labels import group_name
from polars_fair.formats.opening import unnamed
from polars_fair.formats.scores import CLASSES
from polars_fair.formats.table import ScoreTable, Table
from polars_fair.lazy.expressions import note_of, sentence
from polars_fair.metrics import FPR, SELECTION_RATE, TPR
from polars_fair.options.values import Bins, as_list
from polars_fair.request.calibration import edges_in
from polars_fair.scores.areas import MOST_DOUBT, TOO_COARSE, area_of, areas, with_heaviest
from polars_fair.scores.coarse import with_sums
from polars_fair.scores.fits import FITTED, INTERCEPT, SLOPE, fitted_limits, with_fits
from polars_fair.scores.ranks import EXACT_DESIGN, exact_column
from polars_fair.stats.auroc import Area, with_auroc_limits
from polars_fair.stats.normal import alpha_of, tail
from polars_fair.stats.score_design import AUROC_DESIGN

_ON_PROBABILITIES = ("brier", "observed_expected", "ece")
_USUAL = ("auroc", *_ON_PROBABILITIES)
_PRECISION = "average_precision"
_FITS = (SLOPE, INTERCEPT)
_KNOWN = (*_USUAL, _PRECISION, *_FITS)


@dataclass(frozen=True)
class SummaryRequest:
    """One call of `score_metrics`, apart from the scores."""

    edges: Sequence[float]
    alpha: float | None
    metrics: Sequence[str]

    @property
    def needs_fine_bins(self) -> bool:
        return any(name in _FITS for name in self.metrics)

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
    limited = [name for name in request.metrics if name in ("auroc", *_FITS)]
    groups = summarised(table, request, limited if request.alpha else [])
    columns = []
    for name in request.metrics:
        ends = ["min", "max"] if name == "auroc" and not table.exact else []
        ends += ["low", "high"] if request.alpha and name in limited else []
        columns += [name, *(f"{name}_{end}" for end in ends)]
    plan = groups.plan.with_columns(
        note=note_on(request.metrics, with_interval=request.alpha is not None)
    )
    return groups.publish(unnamed(plan), ["group", "n", *columns, "excluded", "note"])


def summarised(table: ScoreTable, request: SummaryRequest, limited: Sequence[str]) -> Table:
    """A row for each group: the metrics, the limits of those `limited`, and facts for notes."""
    fitted = [
        name for name in FITTED if name in limited or (name in request.metrics and name in _FITS)
    ]
    table = with_fits(table, fitted) if fitted else table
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
        pl.col(CLASSES[0]).sum(),
        pl.col("^fit_.*$").first(),
        (pl.col("n") * ~(total / pl.col("mass")).is_between(0, 1, "none") * (pl.col("mass") > 0))
        .sum()
        .alias("certain"),
    )
    if exact:
        # The bins have already shown where each statistic is undefined.
        replaced = {
            name: pl.when(pl.col(name).is_not_null()).then(column) for name, column in exact.items()
        }
        groups = groups.with_columns(**replaced, doubt=0.0)
    area = area_of(table)
    if EXACT_DESIGN in carried:
        groups, area = (
            groups.drop(AUROC_DESIGN.to_schema(), strict=False).unnest(EXACT_DESIGN),
            replace(area, clustered=True),
        )
    return table.with_rows(_with_metrics(groups, request, area, limited), [])


def _chosen(metrics: str | Sequence[str] | None, edges: Sequence[float]) -> list[str]:
    if (edges[0], edges[-1]) != (0, 1):
        raise bad_argument("bins", "must run from 0 to 1 for score_metrics.")
    chosen = as_list(_USUAL if metrics is None else metrics)
    if unknown := [name for name in chosen if name not in _KNOWN]:
        raise unknown_name("score metric", unknown[0], _KNOWN, "metrics")
    if not chosen:
        raise bad_argument("metrics", "needs at least one metric.")
    return list(dict.fromkeys(chosen))


def _with_metrics(
    plan: pl.LazyFrame, request: SummaryRequest, area: Area, limited: Sequence[str]
) -> pl.LazyFrame:
    events, total = pl.col("events"), pl.col("total")
    mass = events + pl.col("others")
    are_probabilities = pl.col("probabilities") & (mass > 0)
    fits = {n: pl.col(f"fit_{n}").struct["value"] for n in _FITS if n in request.metrics}
    plan = plan.with_columns(
        brier=pl.when(are_probabilities).then(pl.col("errors") / mass),
        observed_expected=pl.when(are_probabilities & (total > 0)).then(events / total),
        ece=pl.when(are_probabilities & ~pl.col("cut")).then(pl.col("misses") / mass),
        **{name: pl.when(are_probabilities).then(value) for name, value in fits.items()},
    )
    if request.alpha is None:
        return plan
    if "auroc" in limited:
        plan = with_auroc_limits(plan, tail(request.alpha / 2), area)
    return plan.with_columns(
        pl.when(pl.col(name).is_not_null()).then(limit).alias(f"{name}_{end}")
        for name in limited
        if name != "auroc"
        for end, limit in zip(
            ("low", "high"), fitted_limits(name, request.alpha, area), strict=True
        )
    )


def note_on(chosen: Sequence[str], *, with_interval: bool) -> pl.Expr:
    """On the result of `summarised`: why some metrics are null, or need care."""

    def reason(condition: pl.Expr, text: str) -> pl.Expr:
        return pl.when(condition).then(sentence(text, " in ", group_name(pl.col("group"))))

    are_probabilities, ranking = pl.col("probabilities"), ("auroc", _PRECISION)
    outcome_occurs_once = pl.col("auroc").is_not_null() & pl.col("variance").is_null()
    can_be_fitted = are_probabilities & (pl.col("events") > 0) & (pl.col("others") > 0)
    improper = pl.when(~are_probabilities).then(
        pl.lit("scores outside 0 to 1 are not probabilities")
    )
    uneven = pl.when(are_probabilities, "cut").then(
        pl.lit("an edge in bins is not one of the table's")
    )
    reasons = [
        ((*ranking, *_FITS), reason(pl.col("events") == 0, TPR.undefined_when)),
        (["auroc", *_FITS], reason(pl.col("others") == 0, FPR.undefined_when)),
        (ranking, reason(pl.col("doubt") > MOST_DOUBT, TOO_COARSE)),
        ((*_ON_PROBABILITIES, *_FITS), improper),
        (
            _FITS,
            reason(
                are_probabilities & (pl.col("certain") > 0), "the fit leaves out scores of 0 or 1"
            ),
        ),
        *(
            ([name], reason(can_be_fitted & pl.col(name).is_null(), f"{name} does not converge"))
            for name in _FITS
        ),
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
