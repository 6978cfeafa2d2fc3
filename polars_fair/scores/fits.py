"""Add each group's fitted measures, with their limits, to a score table."""

from collections.abc import Sequence
from dataclasses import fields, replace

import polars as pl

from polars_fair.formats.kinds import BUCKET_BIN
from polars_fair.formats.packed import PACKED, RecordLayout, Records, unpack
from polars_fair.formats.scores import CLASSES, SCORE_SUMS
from polars_fair.formats.table import ScoreTable
from polars_fair.lazy.arrays import np
from polars_fair.stats.auroc import Area
from polars_fair.stats.fits import Bins, Estimate
from polars_fair.stats.margins import with_heavy_miss
from polars_fair.stats.normal import tail, z_to_t
from polars_fair.stats.proportions import wilson

SLOPE, INTERCEPT = "calibration_slope", "calibration_intercept"
_METHODS = {
    "brier": Bins.brier,
    "observed_expected": Bins.observed_share,
    SLOPE: Bins.slope,
    INTERCEPT: Bins.intercept,
}
FITTED = tuple(_METHODS)
_FACTS = [field.name for field in fields(Estimate)]


def with_fits(table: ScoreTable, measures: Sequence[str]) -> ScoreTable:
    """Give every row of a group the struct `fit_<measure>`, with the fields of its `Estimate`."""
    dtype = pl.Struct(dict.fromkeys(_FACTS, pl.Float64))

    def kernel(rows: pl.DataFrame) -> pl.DataFrame:
        if rows.is_empty():
            return rows.with_columns(pl.lit(None, dtype).alias(f"fit_{name}") for name in measures)
        bins = _bins(rows, table)
        with np.errstate(divide="ignore", invalid="ignore"):
            found = {name: pl.DataFrame(vars(_METHODS[name](bins))) for name in measures}
        return rows.with_columns(
            facts.cast(pl.Float64).fill_nan(None).to_struct(f"fit_{name}").gather(bins.group)
            for name, facts in found.items()
        )

    schema = {**table.plan.collect_schema(), **{f"fit_{name}": dtype for name in measures}}
    return replace(table, plan=table.plan.map_batches(kernel, schema=schema))


def _bins(rows: pl.DataFrame, table: ScoreTable) -> Bins:
    group = rows["order"].rle_id().to_numpy().astype(np.intp)
    mass, squares = (
        rows.select(table.mass(n, power) for n in CLASSES[::-1]).to_numpy().T
        for power in ("w", "w2")
    )
    bins = Bins(
        group, int(group[-1]) + 1, mass, squares, rows.select(SCORE_SUMS[::-1]).to_numpy().T
    )
    if PACKED not in table.values:
        return bins
    layout = RecordLayout.of(table.values)
    records = unpack(rows[PACKED], layout)
    values = {
        "mass": records.values[layout.mass],
        "squares": records.values["w2" if table.weighted else "people"],
    }
    buckets = Records(group[records.owner], records.position, values)
    return replace(bins, coarse=rows[BUCKET_BIN].fill_null(0).to_numpy(), buckets=buckets)


def fitted_limits(measure: str, alpha: float, area: Area) -> tuple[pl.Expr, pl.Expr]:
    """A measure's limits, on the result of `areas`, with its struct and the scores' `total`."""
    fit, side = pl.col(f"fit_{measure}").struct, tail(alpha / 2)
    value, variance = fit["value"], fit["variance"]
    if area.clustered:
        variance *= (fit["effect"] * (z_to_t(side.z, fit["freedom"]) / side.z) ** 2).clip(1)
    mass = pl.col("events") + pl.col("others")
    # The weight of the imagined heavy row.
    unseen = (
        pl.col("events") * pl.col("unseen") / (1 - pl.col("unseen")) if area.heavy else pl.lit(0.0)
    )
    if measure in (SLOPE, INTERCEPT):
        margin = side.z * variance.sqrt() + unseen * fit["case_pull"]
        return value - margin, value + margin
    # A value of 0 or 1 has no spread to measure, so there each row counts once.
    measured = pl.when(value > 0, value < 1, variance > 0).then(value * (1 - value) / variance)
    size = measured.otherwise(pl.col("n") / fit["effect"].clip(1))
    low, high = (
        wilson(*with_heavy_miss(p, size, unseen / (mass + unseen)), side)[0]
        for p in (value, 1 - value)
    )
    scale = mass / pl.col("total") if measure == "observed_expected" else pl.lit(1)
    return low * scale, (1 - high) * scale
