"""Add up the bins of a score table into those of a calibration curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.counting.cells import whole_total
from polars_fair.errors import arg, bad_argument
from polars_fair.formats.counts import EXCLUDED_CASES
from polars_fair.formats.kinds import BUCKET_BIN
from polars_fair.formats.packed import PACKED
from polars_fair.formats.scores import CLASSES, SCORE_SQUARES, SCORE_SUMS, SCORE_WEIGHTS
from polars_fair.formats.table import ScoreTable
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import lookup
from polars_fair.lazy.guards import fault, guard
from polars_fair.options.values import Bins, is_whole
from polars_fair.request.calibration import MAX_BINS, edges_in
from polars_fair.request.grid import off_grid_fault
from polars_fair.request.scores import edges_reached, widened
from polars_fair.scores.areas import with_heaviest
from polars_fair.stats.margins import HEAVIEST

USUAL_BINS = 10


@dataclass(frozen=True)
class CalibrationBins:
    """A row for each group and `bin`. The null bin holds a group's `excluded` rows.

    Attributes:
        plan: Has `n`, each class's totals, the `design_aggregations`, and these sums:
            `mass` of the weights, `events` of
            the outcomes, `total` of the scores, `squares` of their squares, and `hits` of the
            scores of those who had the outcome.
        edges: The edges of the bins.
        scores: The table that was added up.
        by_quantile: Whether `edges` are shares of the cohort. The plan then has each bin's own
            edges, in `bin_low` and `bin_high`.
    """

    plan: pl.LazyFrame
    edges: Sequence[float]
    scores: ScoreTable
    by_quantile: bool = False

    @property
    def keys(self) -> list[str]:
        """The columns that identify a group."""
        return [*self.scores.keys, "group", "order"]


def with_sums(table: ScoreTable, edges: Sequence[float]) -> pl.LazyFrame:
    """The score table's rows, each with its terms of the sums in `CalibrationBins`.

    It also adds these columns:

    - `bin`: the number of the calibration bin that the row's finer bin starts in.
    - `next`: the upper edge of that calibration bin, or null for the last.
    - `cut`: whether that edge lies inside the finer bin.
    - `outside`: whether the row's mean score is beyond the first or the last edge.

    Unless the table is `exact`, all the scores of one class in a finer bin are taken to be equal.
    """
    masses, totals = [*map(table.mass, CLASSES)], [*map(pl.col, SCORE_SUMS)]
    squares = [
        pl.when(m > 0).then(t * t / m).otherwise(0) for m, t in zip(masses, totals, strict=True)
    ]
    if table.exact:
        squares = [*map(pl.col, SCORE_SQUARES)]
    mass, total, at = pl.col("mass"), pl.col("total"), pl.col("bin")
    inside = (total / mass).is_between(*widened((edges[0], edges[-1]), pl.Float64()))
    return (
        table.plan.with_columns(
            bin=edges_reached(pl.col("bin_low"), pl.Float64(), edges[1:-1]),
            mass=masses[0] + masses[1],
            events=masses[0],
            total=totals[0] + totals[1],
            hits=totals[0],
            squares=squares[0] + squares[1],
        )
        .with_columns(next=lookup([*edges[1:-1], None], at, pl.Float64))
        .with_columns(
            outside=(mass > 0) & ~inside, cut=(pl.col("bin_high") > pl.col("next")).fill_null(False)
        )
    )


def calibration_bins(
    table: ScoreTable, bins: Bins, quantiles: int | None = None
) -> CalibrationBins:
    """The sums behind calibration. Each bin of a stored table must fit inside one of `bins`.

    With `quantiles`, the bins hold equal shares of the cohort, as nearly as the fine ones allow.
    """
    edges = edges_in(bins) if quantiles is None else edges_in(1)
    outside = (
        f"The table has scores outside {edges[0]:g} to {edges[-1]:g}. Calibration needs "
        f"probabilities, and {arg('bins')} that hold them all."
    )
    beyond = pl.col("outside").any()
    faults = (
        fault(beyond, outside, argument="bins"),
        off_grid_fault(pl.col("cut"), pl.col("next"), "bins"),
    )
    keys = [*table.keys, "group", "order"]
    lost = [whole_total(EXCLUDED_CASES)] if EXCLUDED_CASES in table.values else []
    rows = with_sums(with_heaviest(table), edges)
    if quantiles is not None:
        rows, edges = _cut_at_quantiles(rows, table, quantiles), edges_in(quantiles)
    if PACKED in table.values:
        rows = rows.with_columns(first_coarse=BUCKET_BIN, last_coarse=BUCKET_BIN)
    plan = (
        guard(rows, [] if table.exact else [pl.coalesce(faults)])
        .group_by(*keys, "bin")
        .agg(
            pl.col("n", "excluded", "mass", "events", "total", "squares", "hits").sum(),
            pl.col(name for name in table.values if name in (*CLASSES, *SCORE_WEIGHTS)).sum(),
            *lost,
            pl.col("bin_low", "bin_high").first(),
            *design_aggregations(table),
        )
    )
    if PACKED in table.values:
        plan = plan.with_columns(pl.col(PACKED).first(ignore_nulls=True).over("order"))
    return CalibrationBins(plan, edges, table, quantiles is not None)


def check_quantiles(quantiles: int | None, bins: Bins) -> None:
    """Check the `quantiles` argument."""
    if quantiles is not None and not is_whole(quantiles, 1, MAX_BINS):
        raise bad_argument("quantiles", f"takes a count from 1 to {MAX_BINS}: 10 for deciles.")
    if quantiles is not None and not is_whole(bins, USUAL_BINS, USUAL_BINS):
        raise bad_argument("quantiles", f"stands in place of {arg('bins')}. Give one of them.")


def _cut_at_quantiles(rows: pl.LazyFrame, table: ScoreTable, quantiles: int) -> pl.LazyFrame:
    """Set `bin` by the share of the whole cohort below the middle of each fine bin."""
    # Each attribute covers the whole cohort.
    cohort, low = [*table.variants, "attribute"], pl.col("bin_low")
    mass = pl.col("mass") * low.is_not_null()
    middle = (pl.col("through").max() - mass.sum() / 2).over(*cohort, "bin_low")
    share = (middle / mass.sum().over(cohort)).fill_nan(0).round(12)
    rows = rows.with_columns(through=mass.cum_sum().over(cohort, order_by="bin_low"))
    number = (share * quantiles).floor().clip(0, quantiles - 1).cast(pl.UInt32)
    return rows.with_columns(bin=pl.when(low.is_not_null()).then(number)).with_columns(
        low.min().clip(0, 1).over(*cohort, "bin"),
        pl.col("bin_high").max().clip(0, 1).over(*cohort, "bin"),
    )


def design_aggregations(table: ScoreTable) -> list[pl.Expr]:
    """How the columns that intervals need are merged, from the table's bins into wider ones."""
    found = [pl.col(HEAVIEST, "typical").first()] if MAXIMUM in table.values else []
    if PACKED in table.values:
        found += [pl.col("first_coarse").min(), pl.col("last_coarse").max()]
        found.append(pl.col(PACKED).first(ignore_nulls=True))
    return found
