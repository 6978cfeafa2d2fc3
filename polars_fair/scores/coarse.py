"""Add up the bins of a score table into those of a calibration curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.counting.cells import whole_total
from polars_fair.errors import arg
from polars_fair.formats.counts import EXCLUDED_CASES
from polars_fair.formats.kinds import BUCKET_BIN
from polars_fair.formats.packed import PACKED
from polars_fair.formats.scores import CLASSES, SCORE_SQUARES, SCORE_SUMS, SCORE_WEIGHTS
from polars_fair.formats.table import ScoreTable
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import lookup
from polars_fair.lazy.guards import fault, guard
from polars_fair.options.values import Bins
from polars_fair.request.calibration import edges_in
from polars_fair.request.grid import off_grid_fault
from polars_fair.request.scores import edges_reached, widened
from polars_fair.scores.areas import with_heaviest
from polars_fair.stats.margins import HEAVIEST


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
    """

    plan: pl.LazyFrame
    edges: Sequence[float]
    scores: ScoreTable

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


def calibration_bins(table: ScoreTable, bins: Bins) -> CalibrationBins:
    """The sums behind calibration. Each bin of a stored table must fit inside one of `bins`."""
    edges = edges_in(bins)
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
    if PACKED in table.values:
        rows = rows.with_columns(first_coarse=BUCKET_BIN, last_coarse=BUCKET_BIN)
    plan = (
        guard(rows, [] if table.exact else [pl.coalesce(faults)])
        .group_by(*keys, "bin")
        .agg(
            pl.col("n", "excluded", "mass", "events", "total", "squares", "hits").sum(),
            pl.col(name for name in table.values if name in (*CLASSES, *SCORE_WEIGHTS)).sum(),
            *lost,
            *design_aggregations(table),
        )
    )
    if PACKED in table.values:
        plan = plan.with_columns(pl.col(PACKED).first(ignore_nulls=True).over("order"))
    return CalibrationBins(plan, edges, table)


def design_aggregations(table: ScoreTable) -> list[pl.Expr]:
    """How the columns that intervals need are merged, from the table's bins into wider ones."""
    found = [pl.col(HEAVIEST, "typical").first()] if MAXIMUM in table.values else []
    if PACKED in table.values:
        found += [pl.col("first_coarse").min(), pl.col("last_coarse").max()]
        found.append(pl.col(PACKED).first(ignore_nulls=True))
    return found
