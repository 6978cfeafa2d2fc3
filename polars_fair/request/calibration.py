"""The arguments of calibration and `score_metrics` on rows: a score table in the bins asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import ClassVar

import polars as pl

from polars_fair.errors import arg, bad_argument
from polars_fair.lazy.guards import Check
from polars_fair.options.rows import Counting
from polars_fair.options.values import Bins, is_whole, numbers_in
from polars_fair.request.binning import FARTHEST, ScoreRequest
from polars_fair.request.columns import Column, InputFrame
from polars_fair.request.grid import bucket_edges, edges_of
from polars_fair.request.models import Model, model_columns
from polars_fair.request.resolve import resolve_cohort
from polars_fair.request.sampling import resolve_sampling
from polars_fair.request.scale import Scale
from polars_fair.request.scores import (
    PROBABILITIES,
    read_score,
    resolve_range,
    score_values,
    widened,
    within,
)

MAX_BINS = 1_000


@dataclass(frozen=True)
class CalibrationRequest(ScoreRequest):
    """A request for a score table in the caller's bins. It is for immediate use, not for storing.

    Attributes:
        ranked: Whether the scores are ranked too. Ranks need no probabilities, so a score outside
            0 to 1 is then allowed, and falls in an extra bin at either end.
    """

    ranked: bool = False
    exact: ClassVar[bool] = True

    def score(self, model: Model) -> pl.Expr:
        score = score_values(model.reading.column, model.reading.limits)[0].cast(pl.Float64)
        if not self.ranked:
            return score
        # A score that differs from 1 only by rounding must tie with 1.
        return pl.when(_is_probability(score)).then(score.clip(0, 1)).otherwise(score)

    def checks(self) -> list[Check]:
        checks = super().checks()
        for index, column in enumerate(() if self.ranked else self.columns):
            checks += _range_checks(column, pl.col(f"score{index}"), self.edges)
        return checks


def resolve_calibration(
    frame: pl.DataFrame | pl.LazyFrame,
    options: Counting,
    bins: Bins,
    *,
    ranked: bool = False,
    fine: bool = False,
) -> CalibrationRequest:
    """Check the arguments against the schema. `fine` adds the edges of a stored score table."""
    options.require("scores")
    cohort = resolve_cohort(InputFrame(frame), options)
    columns = model_columns(cohort.source, options.y_score, "y_score")
    limits, edges = resolve_range(options.score_range), edges_in(bins)
    coarse = bucket_edges(PROBABILITIES) if fine else edges[1:-1]
    edges = tuple(sorted({*edges, *edges_of(PROBABILITIES)})) if fine else edges
    if ranked:
        low, high = widened(PROBABILITIES, pl.Float64())
        edges = (-FARTHEST, low, *edges[1:-1], high, FARTHEST)
    inner = edges[1:-1]
    without_range = columns if ranked and limits is None else []
    return CalibrationRequest(
        **vars(cohort),
        models=tuple(
            Model(name, read_score(column, inner, limits), inner) for name, column in columns
        ),
        sampling=resolve_sampling(cohort.source, options),
        scales=tuple(
            Scale.of(f"scale{index}", column, ()) for index, (_, column) in enumerate(without_range)
        ),
        limits=PROBABILITIES,
        assumed=False,
        edges=edges,
        coarse_edges=coarse,
        ranked=ranked,
    )


def edges_in(bins: Bins) -> tuple[float, ...]:
    """Check the `bins` argument."""
    if isinstance(bins, Integral) and is_whole(bins, 1, MAX_BINS):
        # Division gives the very float that a user would type: 3 / 10 is 0.3, and 3 * 0.1 is not.
        return tuple(step / int(bins) for step in range(int(bins) + 1))
    edges = numbers_in(bins) or []
    ascending = all(low < high for low, high in pairwise(edges))
    if not (2 <= len(edges) <= MAX_BINS + 1 and ascending and edges[0] >= 0 and edges[-1] <= 1):
        example = "or ascending edges between 0 and 1, such as [0, 0.1, 0.3, 1]."
        raise bad_argument("bins", f"takes a count from 1 to {MAX_BINS}, {example}")
    return tuple(edges)


def _is_probability(score: pl.Expr) -> pl.Expr:
    return within(score, pl.Float64(), PROBABILITIES)


def _range_checks(column: Column, score: pl.Expr, edges: Sequence[float]) -> list[Check]:
    probability = _is_probability(score)
    remedy = (
        f"Calibration needs probabilities: convert percentages and logits in {arg('y_score')}, "
        f"and exclude a placeholder such as -1 with {arg('score_range', PROBABILITIES)}."
    )
    checks = [column.check(~probability, "is outside 0 to 1", remedy)]
    if (edges[0], edges[-1]) != (0, 1):
        low, high = pl.Series([edges[0], edges[-1]]).cast(score_values(column)[1])
        outside = probability & ~score.clip(0, 1).is_between(low, high)
        remedy = "Give bins= edges from 0 to 1."
        checks.append(column.check(outside, "is outside the edges of the bins", remedy))
    return checks
