"""Each group's calibration curve, and the gap between two groups' curves."""

from collections.abc import Callable
from functools import partial

import polars as pl

from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.comparing.pairs import pair
from polars_fair.errors import bad_argument
from polars_fair.formats.comparison import CLOSING_COLUMNS, GATE_LEVEL, PAIR_COLUMNS
from polars_fair.formats.labels import group_name
from polars_fair.formats.table import Table
from polars_fair.lazy.expressions import lookup, sentence, sum_where
from polars_fair.metrics import CALIBRATION_GAP, SELECTION_RATE
from polars_fair.options import Comparing
from polars_fair.scores.coarse import CalibrationBins
from polars_fair.stats import residuals
from polars_fair.stats.multiplicity import adjusted, with_family
from polars_fair.stats.normal import alpha_of, tail
from polars_fair.stats.proportions import wilson
from polars_fair.stats.residuals import Bin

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
    if alpha is not None:
        low, high = wilson(observed, pl.col("size"), tail(alpha / 2))
        columns |= {"observed_rate_low": low, "observed_rate_high": high}
    plan = (
        bins.plan.with_columns(pl.col("excluded").sum().over(bins.keys))
        .filter((n > 0) | (pl.len().over(bins.keys) == 1))
        .with_columns(**columns)
    )
    table = bins.scores.with_rows(plan, [], "bin")
    return table.publish(table.plan, ["group", *columns, "excluded"])


def calibration_gaps(bins: CalibrationBins, options: Comparing) -> pl.LazyFrame:
    """The plan of `compare_calibration`."""
    comparison = resolve_comparison(options)
    pairing, alpha = comparison.pairing, comparison.alpha
    if bins.scores.weighted and alpha is not None:
        raise bad_argument("confidence", "has no test of calibration for a weighted table.")
    table = _by_group(bins)
    plan = _gaps(
        pair(table, pairing, partial(_describe, len(bins.edges) - 1)), table, alpha is not None
    )
    tested: list[str] = [] if alpha is None else [_P_VALUE]
    shared: list[str] = ["shared_bins", "coverage_1", "coverage_2"]
    columns = [*PAIR_COLUMNS, CALIBRATION_GAP, *tested, *shared, *CLOSING_COLUMNS]
    if alpha is not None:
        plan, columns = with_family(plan, [CALIBRATION_GAP], alpha), [*columns, GATE_LEVEL]
    return table.publish(adjusted(plan, tested, comparison.options.adjust), columns)


def _by_group(bins: CalibrationBins) -> Table:
    """One row per group, with a column for each bin's sums, so that groups can be pooled."""
    sums = {
        f"{name}_in_{index}": sum_where(name, pl.col("bin") == index)
        for index in range(len(bins.edges) - 1)
        for name in _SUMS
    }
    totals = ["n", "excluded", "mass"]
    plan = bins.plan.group_by(bins.keys).agg(pl.col(totals).sum(), **sums)
    return bins.scores.with_rows(plan, [*totals, *sums])


def _describe(bins: int, column: Callable[[str], pl.Expr]) -> dict[str, pl.Expr]:
    nobody = sentence(SELECTION_RATE.undefined_when, " in ", group_name(column("group")))
    return {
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
        Bin(*(pl.col(f"bins_{side}").struct.field(name) for name in _SUMS)) for side in (1, 2)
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
    partnered, kept = pl.col("mass_2") > 0, ("mirror", "mass_1", "mass_2")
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
        coverage_1=pl.when(pl.col("mass_1") > 0).then(pl.col("covered_1") / pl.col("mass_1")),
        coverage_2=pl.when(partnered).then(pl.col("covered_2") / pl.col("mass_2")),
        note=pl.coalesce("note", *reasons),
    )
