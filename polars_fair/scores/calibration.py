"""Each group's calibration curve, and the gap between two groups' curves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.comparing.pairs import pair
from polars_fair.counting.cells import whole_total
from polars_fair.errors import bad_argument
from polars_fair.formats.comparison import (
    CASE_COLUMNS,
    CLOSING_COLUMNS,
    GATE_EFFECT,
    GATE_LEVEL,
    PAIR_COLUMNS,
    case_columns,
)
from polars_fair.formats.counts import COUNTS, EXCLUDED_CASES
from polars_fair.formats.labels import group_name
from polars_fair.formats.packed import PACKED, RecordLayout
from polars_fair.formats.scores import CLASSES
from polars_fair.formats.spreading import totals_of
from polars_fair.formats.table import ScoreTable, Table
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import lookup, sentence, sum_where
from polars_fair.metrics import CALIBRATION_GAP, PREVALENCE, SELECTION_RATE
from polars_fair.options import Comparing
from polars_fair.scores.coarse import CalibrationBins
from polars_fair.stats import residuals
from polars_fair.stats.design import GroupTotals, with_moments
from polars_fair.stats.margins import RateColumns, add_margins, unseen_share
from polars_fair.stats.multiplicity import adjusted, with_family
from polars_fair.stats.normal import USUAL_ALPHA, Tail, alpha_of, quantile, tail, z_to_t
from polars_fair.stats.proportions import wilson_margin
from polars_fair.stats.residuals import Bin
from polars_fair.stats.score_design import residual_design, within_levels

_SUMS = ("mass", "events", "total", "squares", "hits")
_P_VALUE = f"{CALIBRATION_GAP}_p"


def curves(bins: CalibrationBins, confidence: float | None) -> pl.LazyFrame:
    """The plan of `calibration`."""
    alpha = alpha_of(confidence)
    n, mass = pl.col("n"), pl.col("mass")
    observed = pl.when(mass > 0).then(pl.col("events") / mass)
    columns: dict[str, pl.Expr] = {
        "bin_low": lookup(bins.edges, pl.col("bin"), pl.Float64),
        "bin_high": lookup(bins.edges, pl.col("bin") + 1, pl.Float64),
        "n": n,
        "mean_score": pl.when(mass > 0).then(pl.col("total") / mass).clip(0, 1),
        "observed_rate": observed,
    }
    if bins.by_quantile:
        columns |= {name: pl.col(name) for name in ("bin_low", "bin_high")}
    plan = bins.plan
    if alpha is not None:
        plan = _with_limits(plan, bins.scores, alpha)
        columns |= {f"observed_rate_{end}": pl.col(f"prevalence_{end}") for end in ("low", "high")}
    plan = (
        plan.with_columns(pl.col("excluded").sum().over(bins.keys))
        .filter((n > 0) | (pl.len().over(bins.keys) == 1))
        .with_columns(**columns)
    )
    table = bins.scores.with_rows(plan, [], "bin")
    return table.publish(table.plan, ["group", *columns, "excluded"])


def _with_limits(plan: pl.LazyFrame, table: ScoreTable, alpha: float) -> pl.LazyFrame:
    """Add `prevalence_low` and `prevalence_high`, the limits of each bin's observed rate."""
    sample = RateColumns(PREVALENCE, heavy=MAXIMUM in table.values)
    mass, side = pl.col("mass"), tail(alpha / 2)
    squares = table.mass(CLASSES[0], "w2") + table.mass(CLASSES[1], "w2")
    size = mass**2 / squares
    if PACKED in table.values:
        plan = _with_design_effect(plan, table, side)
        size = (size / pl.col("effect")).clip(1)
    columns = {
        PREVALENCE.name: pl.when(mass > 0).then(pl.col("events") / mass),
        sample.name("size"): size,
    }
    if sample.heavy:
        columns[sample.name("unseen")] = unseen_share(pl.col("typical"), mass, pl.col("n"))
    return add_margins(plan.with_columns(**columns), [sample], side, wilson_margin).with_columns(
        prevalence_low=(sample.value - sample["below"]).clip(0, 1),
        prevalence_high=(sample.value + sample["above"]).clip(0, 1),
    )


def _with_design_effect(plan: pl.LazyFrame, table: ScoreTable, side: Tail) -> pl.LazyFrame:
    """Add each bin's design `effect`, which is that of the coarse bins that it lies in."""
    values = COUNTS.values("cluster", *(["weight"] if table.weighted else []))
    layout, ends = RecordLayout.of(table.values), (pl.col("first_coarse"), pl.col("last_coarse"))
    sources = {f"in_{n}": COUNTS.sources[n] for n in values if n not in (PACKED, MAXIMUM)}
    plan = plan.with_columns(in_packed=within_levels(*ends, layout))
    plan = plan.with_columns(totals_of(pl.col("in_packed"), layout, sources).struct.unnest())
    plan = with_moments(plan, table.values, "in_{}".format)
    design = GroupTotals(lambda name: pl.col(f"in_{name}"), [n for n in values if n != MAXIMUM])
    sample = design.sample(PREVALENCE)
    plan = design.add_sizes(
        plan.with_columns(**design.columns([PREVALENCE], precise=True)), [sample]
    )
    return plan.with_columns(effect=1 / (sample.size(side.z) * sample["per_row"]))


def calibration_gaps(bins: CalibrationBins, options: Comparing) -> pl.LazyFrame:
    """The plan of `compare_calibration`."""
    comparison = resolve_comparison(options)
    pairing, alpha = comparison.pairing, comparison.alpha
    if bins.scores.weighted and alpha is not None:
        raise bad_argument("confidence", "has no test of calibration for a weighted table.")
    table = _by_group(bins)
    buckets = RecordLayout.of(bins.scores.values) if PACKED in bins.scores.values else None
    plan = _gaps(
        pair(table, pairing, partial(_describe, len(bins.edges) - 1, table.values, buckets)),
        table,
        alpha is not None,
    )
    tested: list[str] = [] if alpha is None else [_P_VALUE]
    shared: list[str] = ["shared_bins", "coverage_1", "coverage_2"]
    columns = [*PAIR_COLUMNS, CALIBRATION_GAP, *tested, *shared, *CLOSING_COLUMNS, *CASE_COLUMNS]
    if alpha is not None:
        plan, columns = (
            with_family(plan, [CALIBRATION_GAP], alpha),
            [*columns, GATE_LEVEL, GATE_EFFECT],
        )
    return table.publish(adjusted(plan, tested, comparison.options.adjust), columns)


def _by_group(bins: CalibrationBins) -> Table:
    """One row per group, with a column for each bin's sums, so that groups can be pooled."""
    sums = {
        f"{name}_in_{index}": sum_where(name, pl.col("bin") == index)
        for index in range(len(bins.edges) - 1)
        for name in _SUMS
    }
    values = bins.scores.values
    totals = ["n", "excluded", "mass", *(n for n in (CLASSES[0], EXCLUDED_CASES) if n in values)]
    buckets = [PACKED] if PACKED in values else []
    plan = bins.plan.group_by(bins.keys).agg(
        *map(whole_total, totals), *(pl.col(name).first() for name in buckets), **sums
    )
    return replace(
        bins.scores.with_rows(plan, [*totals, *sums, *buckets]), layout=RecordLayout.of(values)
    )


def _describe(
    bins: int, values: Sequence[str], buckets: RecordLayout | None, column: Callable[[str], pl.Expr]
) -> dict[str, pl.Expr]:
    nobody = sentence(SELECTION_RATE.undefined_when, " in ", group_name(column("group")))
    effect = pl.lit(1.0)
    if buckets:
        design, z = (
            residual_design(column(PACKED), buckets).struct,
            pl.lit(quantile(USUAL_ALPHA / 2)),
        )
        effect = (
            design.with_fields(
                effect=pl.field("effect") * (z_to_t(z, pl.field("freedom")) / z) ** 2
            )
            .struct["effect"]
            .clip(1)
        )
    return {
        **case_columns(column, column(CLASSES[0]), values),
        "effect": effect,
        "bins": pl.concat_list(
            pl.struct(column(f"{name}_in_{index}").alias(name) for name in _SUMS)
            for index in range(bins)
        ),
        "mass": column("mass"),
        "note": pl.when(column("n") == 0).then(nobody),
    }


def _gaps(paired: pl.LazyFrame, table: Table, tested: bool) -> pl.LazyFrame:
    """Set each pair's bins side by side, and add them up."""
    first, second = (
        Bin(
            **{
                field: pl.col(f"bins_{side}").struct[name]
                for field, name in zip(("n", *_SUMS[1:]), _SUMS, strict=True)
            },
            effect=pl.col(f"effect_{side}"),
        )
        for side in (1, 2)
    )
    shared = (first.n > 0) & (second.n > 0)
    weight = pl.when(shared).then(2 / (1 / first.n + 1 / second.n))
    terms: dict[str, pl.Expr] = {
        "weight": weight,
        "distance": weight * (first.residual - second.residual).abs(),
        "shared_bins": shared.cast(pl.Int64),
        "covered_1": first.n * shared,
        "covered_2": second.n * shared,
    }
    totals = [pl.col(*terms).sum()]
    any_shared = pl.col("shared_bins") > 0
    reasons: list[pl.Expr] = [pl.when(~any_shared).then(pl.lit("no bin holds both groups"))]
    if tested:
        totals += (value.alias(name) for name, value in residuals.totals().items())
        untested = pl.lit("no p-value: no shared bin holds both outcomes")
        reasons.append(pl.when(pl.col(_P_VALUE).is_null()).then(untested))
    # A group with no partner has no second list of bins, and `explode` needs two of equal length.
    # So its own list stands in, and is set to null afterwards.
    partnered, kept = (
        pl.col("mass_2") > 0,
        ("mirror", "mass_1", "mass_2", "effect_1", "effect_2", *CASE_COLUMNS),
    )
    bins = (
        paired.with_row_index("pair")
        .with_columns(pl.col("bins_2").fill_null(pl.col("bins_1")))
        .explode("bins_1", "bins_2")
        .with_columns(bins_2=pl.when(partnered).then("bins_2"))
        .with_columns(**terms)
    )
    pairs = (
        (residuals.with_bin_terms(bins, first, second) if tested else bins)
        .group_by("pair", maintain_order=True)
        .agg(pl.col(*table.keys, *PAIR_COLUMNS, *CLOSING_COLUMNS, *kept).first(), *totals)
    )
    return (residuals.with_p_value(pairs, _P_VALUE) if tested else pairs).with_columns(
        pl.when(any_shared).then(pl.col("distance") / pl.col("weight")).alias(CALIBRATION_GAP),
        pl.max_horizontal("effect_1", "effect_2").alias(GATE_EFFECT),
        coverage_1=pl.when(pl.col("mass_1") > 0).then(pl.col("covered_1") / pl.col("mass_1")),
        coverage_2=pl.when(partnered).then(pl.col("covered_2") / pl.col("mass_2")),
        note=pl.coalesce("note", *reasons),
    )
