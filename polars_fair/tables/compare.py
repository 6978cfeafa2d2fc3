"""The metrics for pairs of groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypedDict, Unpack

import polars as pl

from polars_fair.counting.columns import as_list
from polars_fair.counting.table import Table
from polars_fair.definitions import (
    CLOSING_COLUMNS,
    METRICS,
    PAIR_COLUMNS,
    SELECTION_RATE,
    Metric,
    Rate,
    metric_named,
)
from polars_fair.errors import InputError
from polars_fair.plans import Frame, like, sentence
from polars_fair.stats import gaps
from polars_fair.stats.design import Design
from polars_fair.stats.folding import add_gap_intervals
from polars_fair.stats.multiplicity import Adjust, adjusted, check_adjust
from polars_fair.stats.normal import alpha_of
from polars_fair.tables.pairing import Groups, Pairing, Versus, resolve_pairing
from polars_fair.tables.pairs import note_of, pair, spoken
from polars_fair.tables.stored import open_counts


class PairOptions(TypedDict, total=False):
    """The arguments of `compare` that do not choose strata or metrics."""

    versus: Versus
    groups: Groups | None
    parts: bool
    ratios: bool
    confidence: float | None
    adjust: Adjust | None


@dataclass(frozen=True)
class Comparison:
    """One call of `compare`."""

    pairing: Pairing
    metrics: tuple[Metric, ...]
    parts: bool
    ratios: bool
    alpha: float | None
    adjust: Adjust | None

    @property
    def rates(self) -> list[Rate]:
        return list(dict.fromkeys(rate for metric in self.metrics for rate in metric.parts))

    @property
    def columns(self) -> list[str]:
        """The result's columns after the keys."""
        limits = () if self.alpha is None else ("_low", "_high")
        tested = (*limits, "_p") if limits else ()
        kinds = ["diff"] * self.parts + ["ratio"] * self.ratios
        return [
            *PAIR_COLUMNS,
            *(metric.name + suffix for metric in self.metrics for suffix in ("", *tested)),
            *(f"{r.name}_{kind}{s}" for kind in kinds for r in self.rates for s in ("", *limits)),
            *CLOSING_COLUMNS,
        ]


def compare(
    frame: Frame,
    *,
    by: str | Sequence[str] | None = None,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    confidence: float | None = None,
    adjust: Adjust | None = None,
) -> Frame:
    """From a counts table, one row per pair of groups with the metrics.

    A metric that cannot be computed is null, and the row's `note` says why.

    Args:
        by: The strata to keep; the others are pooled. By default all are kept.
        versus: "pairs" for every pair; "rest" for each group against all other known groups;
            "largest", or a dict such as `{"race": "White"}`, for each against a reference.
        groups: Keeps only the rows of these groups, such as `{"race": "White"}`.
        metrics: By default independence, equalized_odds, overall_accuracy_equality and
            sufficiency. The others are equal_opportunity, predictive_equality and
            predictive_parity.
        parts: Adds the signed differences, group 1 minus group 2, such as `tpr_diff`.
        ratios: Adds the ratios, group 1 over group 2, such as `tpr_ratio`.
        confidence: Adds `<metric>_low`, `<metric>_high` and `<metric>_p` at this level, and
            intervals for any parts and ratios.
        adjust: "holm" or "bh" corrects the p-values for their number. Intervals stay as they are.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 0, 0], "p": [1, 0, 1, 0], "g": ["a", "a", "b", "b"]})
        >>> counts = df.fair.counts(y_true="y", y_pred="p", sensitive="g")
        >>> counts.fair.compare().select("group_1", "group_2", "equalized_odds", "note")
        shape: (1, 4)
        ┌─────────┬─────────┬────────────────┬───────────────────────────┐
        │ group_1 ┆ group_2 ┆ equalized_odds ┆ note                      │
        │ ---     ┆ ---     ┆ ---            ┆ ---                       │
        │ str     ┆ str     ┆ f64            ┆ str                       │
        ╞═════════╪═════════╪════════════════╪═══════════════════════════╡
        │ a       ┆ b       ┆ null           ┆ no positive outcomes in b │
        └─────────┴─────────┴────────────────┴───────────────────────────┘
    """
    comparison = resolve_comparison(
        metrics,
        versus=versus,
        groups=groups,
        parts=parts,
        ratios=ratios,
        confidence=confidence,
        adjust=adjust,
    )
    return like(frame, compared(open_counts(frame, by), comparison))


def resolve_comparison(
    metrics: str | Sequence[str] | None, **options: Unpack[PairOptions]
) -> Comparison:
    """Check the arguments of `compare`."""
    chosen = (
        [m for m in METRICS if m.default]
        if metrics is None
        else [*map(metric_named, as_list(metrics))]
    )
    if not chosen:
        raise InputError("metrics= needs at least one metric.")
    alpha = alpha_of(options.get("confidence"))
    check_adjust(options.get("adjust"), alpha)
    return Comparison(
        resolve_pairing(options.get("versus", "pairs"), options.get("groups")),
        tuple(dict.fromkeys(chosen)),
        bool(options.get("parts")),
        bool(options.get("ratios")),
        alpha,
        options.get("adjust"),
    )


def compared(table: Table, comparison: Comparison) -> pl.LazyFrame:
    """The rest of the plan, from counts to the published comparison."""
    rates, alpha = comparison.rates, comparison.alpha
    columns = {metric.name: gaps.gap(metric) for metric in comparison.metrics}
    if comparison.parts:
        columns |= {f"{rate.name}_diff": gaps.difference(rate) for rate in rates}
    if comparison.ratios:
        columns |= {f"{rate.name}_ratio": gaps.ratio(rate) for rate in rates}
        columns["note"] = note_of(pl.col("note"), *map(_no_ratio, rates))
    plan = pair(table, comparison.pairing, partial(_describe, table, comparison))
    plan = plan.with_columns(**columns)
    if alpha is not None:
        clustered = Design(pl.col, table.values).clustered
        plan = add_gap_intervals(plan, comparison.metrics, alpha, clustered=clustered)
        plan = adjusted(plan, [f"{m.name}_p" for m in comparison.metrics], comparison.adjust)
        if comparison.parts or comparison.ratios:
            plan = gaps.add_part_intervals(plan, rates, alpha)
    return table.publish(plan, comparison.columns)


def _describe(
    table: Table, comparison: Comparison, column: Callable[[str], pl.Expr]
) -> dict[str, pl.Expr]:
    """What is worked out once for each group, rather than for each of its pairs."""
    design, rates = Design(column, table.values), comparison.rates
    described = {rate.name: design.rate(rate) for rate in rates}
    if comparison.alpha is not None:
        described |= {f"{rate.name}_size": design.size(rate) for rate in rates}
        described |= {
            f"{metric.name}_correlation": design.correlation(*metric.parts)
            for metric in comparison.metrics
            if design.clustered and len(metric.parts) == 2
        }
    where = sentence(" with any weight in " if design.weighted else " in ", spoken(column("group")))

    def undefined(rate: Rate) -> pl.Expr:
        return pl.when(design.mass(rate.denominator) == 0).then(
            sentence(rate.undefined_when, where)
        )

    # A group with nobody in it lacks everything, and one reason says so.
    reasons = {rate.undefined_when: rate for rate in rates}.values()
    described["note"] = pl.coalesce(undefined(SELECTION_RATE), note_of(*map(undefined, reasons)))
    return described


def _no_ratio(rate: Rate) -> pl.Expr:
    reason = sentence(f"{rate.name} is 0 in ", spoken(pl.col("group_2")))
    return pl.when(pl.col(f"{rate.name}_2") == 0).then(reason)
