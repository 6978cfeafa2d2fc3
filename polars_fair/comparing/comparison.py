"""The metrics for pairs of groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from polars_fair.comparing.case_mix import standardized
from polars_fair.comparing.pairs import Pairing, pair, resolve_pairing
from polars_fair.comparing.usefulness import with_model_state
from polars_fair.errors import arg, bad_argument, fixed_by
from polars_fair.formats.comparison import (
    CASE_COLUMNS,
    CLOSING_COLUMNS,
    GATE_FAMILY,
    GATE_LEVEL,
    GATE_MODEL,
    PAIR_COLUMNS,
    case_columns,
    gate_coverage,
    gate_low,
    gate_noise,
    gate_other,
)
from polars_fair.formats.labels import group_name
from polars_fair.formats.model_states import state_note
from polars_fair.formats.opening import open_counts, outcomes_needed
from polars_fair.formats.packed import PACKED
from polars_fair.formats.stored import AnyStored
from polars_fair.formats.table import Table
from polars_fair.lazy.expressions import note_of, sentence, total
from polars_fair.metrics import METRICS, PREVALENCE, SELECTION_RATE, Metric, Rate, metric_named
from polars_fair.options import Comparing
from polars_fair.options.values import Strata, as_list
from polars_fair.request.resolve import Request
from polars_fair.stats import gaps
from polars_fair.stats.design import GroupTotals, with_design
from polars_fair.stats.gap_intervals import add_gap_intervals, correlations
from polars_fair.stats.multiplicity import adjusted, check_adjust, with_family
from polars_fair.stats.normal import alpha_of
from polars_fair.stats.p_values import add_p_values
from polars_fair.stats.pairing import add_pair_sizes, joint_margin_squared, shared
from polars_fair.stats.patients_needed import smoothed_variance


@dataclass(frozen=True)
class CompareRequest:
    """The checked arguments of one call of `compare`.

    Attributes:
        pairing: Which groups are compared.
        metrics: The gaps to measure.
        alpha: One minus the confidence level, or None for no intervals.
        options: The arguments as they were given.
        mix: The strata named in `standardize`.
        for_gate: Whether to add the columns from which the gate works out the patients needed.
    """

    pairing: Pairing
    metrics: tuple[Metric, ...]
    alpha: float | None
    options: Comparing
    mix: tuple[str, ...] = ()
    for_gate: bool = False

    @property
    def rates(self) -> list[Rate]:
        return list(dict.fromkeys(rate for metric in self.metrics for rate in metric.parts))

    @property
    def needs_outcomes(self) -> bool:
        return any(metric.needs_outcome for metric in self.metrics)

    def check(self, request: Request) -> None:
        """Before any row is read, refuse what these rows cannot give."""
        self.pairing.check(request.grouping)
        if not request.outcomes and self.needs_outcomes:
            raise outcomes_needed()

    @property
    def columns(self) -> list[str]:
        """The result's columns after the keys."""
        limits = () if self.alpha is None else ("_low", "_high")
        tested = (*limits, "_p") if limits else ()
        kinds = ["diff"] if self.options.parts else []
        if self.options.ratios:
            kinds.append("ratio")
        return [
            *PAIR_COLUMNS,
            *(metric.name + suffix for metric in self.metrics for suffix in ("", *tested)),
            *(f"{r.name}_{kind}{s}" for kind in kinds for r in self.rates for s in ("", *limits)),
            *(("coverage_1", "coverage_2") if self.mix else ()),
            *CLOSING_COLUMNS,
            GATE_MODEL,
            *CASE_COLUMNS,
            *((GATE_LEVEL, GATE_FAMILY) if limits else ()),
            *(gate_low(metric.name) for metric in self.metrics if limits),
            *(gate_coverage(metric.name) for metric in self.metrics if self.mix),
            *(
                c(m.name)
                for m in self.metrics
                for c in (gate_noise, gate_other)
                if limits and self.for_gate
            ),
        ]


def compared_counts(stored: AnyStored, by: Strata, options: Comparing) -> pl.LazyFrame:
    """The plan of `compare`."""
    comparison = resolve_comparison(options)
    return compared(opened_for(stored, by, comparison), comparison)


def opened_for(stored: AnyStored, by: Strata, comparison: CompareRequest) -> Table:
    """Open a counts table with the strata that a comparison needs."""
    options = comparison.options
    for name in comparison.mix:
        stored.require_stratum(name, "standardize")
    kept = None if by is None else [*as_list(by), *comparison.mix]
    return open_counts(
        stored,
        kept,
        needs_outcomes=comparison.needs_outcomes,
        exact_labels=options.exact_labels,
        known_parts=True,
    )


def resolve_comparison(options: Comparing) -> CompareRequest:
    """Check the arguments of `compare`."""
    chosen = [metric for metric in METRICS if metric.default]
    if options.metrics is not None and not (
        chosen := [*map(metric_named, as_list(options.metrics))]
    ):
        raise bad_argument("metrics", "needs at least one metric.")
    alpha = alpha_of(options.confidence)
    check_adjust(options.adjust, alpha)
    if options.simultaneous and alpha is None:
        raise fixed_by("confidence", f"{arg('simultaneous', True)} widens intervals, which need")
    pairing, metrics = resolve_pairing(options), tuple(dict.fromkeys(chosen))
    if not all(isinstance(name, str) for name in as_list(options.standardize)):
        advice = f"Put an expression in {arg('by')}, and give its name here."
        raise bad_argument("standardize", f"takes the names of strata. {advice}")
    mix = tuple(dict.fromkeys(as_list(options.standardize)))
    return CompareRequest(pairing, metrics, alpha, options, mix)


def compared(table: Table, comparison: CompareRequest, *extra_columns: str) -> pl.LazyFrame:
    """The plan from an opened counts table to the published comparison.

    `extra_columns` names more columns to publish, each ending in `_1` or `_2` for a side of the
    pair. They may be `prevalence`, a rate, its numerator `<rate>_hits` or its denominator
    `<rate>_rows`.
    """
    rates, options = comparison.rates, comparison.options
    columns = {metric.name: gaps.gap(metric) for metric in comparison.metrics}
    columns[GATE_MODEL] = pl.col(f"{GATE_MODEL}_1")
    notes = [state_note(columns[GATE_MODEL]), pl.col("note")]
    if options.parts:
        columns |= {f"{rate.name}_diff": gaps.difference(rate) for rate in rates}
    if options.ratios:
        columns |= {f"{rate.name}_ratio": gaps.ratio(rate) for rate in rates}
        notes += map(_no_ratio, rates)
    strata = zip(table.keys, table.strata, strict=False)
    mix_keys = [key for key, name in strata if name in comparison.mix]
    table = with_design(table, [key for key in table.keys if key not in mix_keys])
    design, precise = GroupTotals(pl.col, table.values), comparison.alpha is not None
    if comparison.mix:
        table, plan = standardized(
            table, comparison.mix, comparison.pairing, comparison.metrics, precise=precise
        )
    else:
        marked = replace(table, plan=with_model_state(table.plan, table))
        plan = pair(
            marked, comparison.pairing, partial(_describe, table, comparison, bool(extra_columns))
        )
        plan = add_pair_sizes(plan, design, rates, comparison.metrics) if precise else plan
    plan = plan.with_columns(**columns, note=note_of(*notes))
    if comparison.alpha is not None:
        plan = _with_uncertainty(plan, design, comparison, comparison.alpha)
    return table.publish(plan, [*comparison.columns, *extra_columns])


def _with_uncertainty(
    plan: pl.LazyFrame, design: GroupTotals, comparison: CompareRequest, alpha: float
) -> pl.LazyFrame:
    metrics, options = comparison.metrics, comparison.options
    names = [metric.name for metric in metrics]
    plan = add_gap_intervals(with_family(plan, names, alpha), metrics, design, alpha)
    if options.simultaneous:
        plan = plan.with_columns(**{f"{name}_low": gate_low(name) for name in names})
    plan = add_p_values(plan, metrics, design)
    plan = adjusted(plan, [f"{metric.name}_p" for metric in metrics], options.adjust)
    if comparison.for_gate:
        plan = plan.with_columns(
            c for metric in metrics for c in _for_patients_needed(metric, design)
        )
    if options.parts or options.ratios:
        plan = gaps.add_part_intervals(plan, comparison.rates, alpha, design)
    return plan


def _describe(
    table: Table, comparison: CompareRequest, with_extras: bool, column: Callable[[str], pl.Expr]
) -> dict[str, pl.Expr]:
    """What is worked out once for each group, rather than for each of its pairs."""
    design, rates = GroupTotals(column, table.values), comparison.rates
    described = design.columns(rates, precise=comparison.alpha is not None)
    described[GATE_MODEL] = pl.col(GATE_MODEL)
    described |= case_columns(column, column("tp") + column("fn"), table.values)
    if comparison.alpha is not None:
        described |= correlations(design, comparison.metrics)
        described |= {PACKED: column(PACKED)} if design.bucketed else {}
    where = (" with any weight in " if design.weighted else " in ", group_name(column("group")))

    def undefined(rate: Rate) -> pl.Expr:
        return pl.when(design.mass(rate.denominator) == 0).then(
            sentence(rate.undefined_when, *where)
        )

    # In an empty group every rate is undefined, so one reason is given for them all.
    empty = undefined(SELECTION_RATE)
    reasons = [*map(undefined, {rate.undefined_when: rate for rate in rates}.values())]
    described["note"] = pl.coalesce(empty, note_of(*reasons))
    if with_extras:
        described[PREVALENCE.name] = design.rate(PREVALENCE)
        for rate in rates:
            described[f"{rate.name}_hits"] = total(map(column, rate.numerator))
            described[f"{rate.name}_rows"] = total(map(column, rate.denominator))
    return described


def _no_ratio(rate: Rate) -> pl.Expr:
    reason = sentence(f"{rate.name} is 0 in ", group_name(pl.col("group_2")))
    return pl.when(pl.col(f"{rate.name}_2") == 0).then(reason)


def _for_patients_needed(metric: Metric, design: GroupTotals) -> list[pl.Expr]:
    """A metric's `gate_noise` and `gate_other`."""

    def variance(rate: Rate) -> pl.Expr:
        one, two = (smoothed_variance(s.value, s.size()).sqrt() for s in design.sides([rate]))
        return joint_margin_squared(one, two, shared(rate, design))

    sizes = [gaps.difference(rate).abs() for rate in metric.parts]
    other = (sizes[0] - sizes[1]).abs() if len(sizes) > 1 else pl.lit(None, pl.Float64)
    noise = total(map(variance, metric.parts)).sqrt()
    return [noise.alias(gate_noise(metric.name)), other.alias(gate_other(metric.name))]
