"""The arguments of `score_counts`: a sweep with a threshold at every edge of the grid."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import polars as pl

from polars_fair.errors import arg, bad_argument
from polars_fair.formats.scores import SCORES
from polars_fair.formats.strata import refuse_collisions
from polars_fair.options import Counting
from polars_fair.request.columns import Column, InputCheck, InputFrame
from polars_fair.request.grid import bins_of, bucket_edges, edges_of, open_bucket_edges, open_edges
from polars_fair.request.models import Model, model_columns
from polars_fair.request.outcomes import Range
from polars_fair.request.resolve import Request, resolve_cohort
from polars_fair.request.sampling import resolve_sampling
from polars_fair.request.scores import (
    PROBABILITIES,
    read_score,
    resolve_range,
    score_values,
    within,
)

# The outermost edge of bins that must hold any score. A score farther from 0 is clipped to it
# before it is added up.
FARTHEST = 1e15


@dataclass(frozen=True)
class ScoreRequest(Request):
    """One call of `score_counts`.

    Attributes:
        limits: The lowest and the highest score.
        assumed: Whether the limits are the default, since no `score_range` was given. A score
            outside them is then an error, and is never excluded.
        edges: The edges of the bins, including the two outermost.
        coarse_edges: With `cluster`, the edges between the bins in which each bucket is counted.
    """

    limits: Range
    assumed: bool
    edges: Sequence[float]
    coarse_edges: Sequence[float] = ()
    # Whether the scores' squares are added up too. A stored score table has none.
    exact: ClassVar[bool] = False

    @property
    def columns(self) -> list[Column]:
        return [model.reading.column for model in self.models]

    @property
    def coarse_starts(self) -> tuple[int, ...]:
        """For each coarse bin but the first, the number of the first fine bin in it."""
        lowered = (edge - abs(edge) * 1e-11 for edge in self.coarse_edges)
        return tuple(bisect_left(self.edges, edge, 1) for edge in lowered)

    def score(self, model: Model) -> pl.Expr:
        """A model's score as it is added up.

        It is 0 where there is no score, and null where the score is outside an assumed range.
        """
        value, dtype = score_values(model.reading.column, model.reading.limits)
        score = value.fill_null(0)
        valid = pl.when(within(score, dtype, self.limits) if self.assumed else True)
        return valid.then(score.cast(pl.Float64).clip(self.edges[0], self.edges[-1]))

    def inputs(self) -> dict[str, pl.Expr]:
        """Every column to read, with each model's score as `score0`, `score1` and so on."""
        scores = {f"score{index}": self.score(model) for index, model in enumerate(self.models)}
        return super().inputs() | scores

    def row_checks(self) -> list[InputCheck]:
        remedy = (
            f"Give the lowest and the highest real score, as in {arg('score_range', (0, 100))}. "
            f"With {arg('incomplete', 'drop')}, any other is then excluded."
        )
        outside = (
            column.input_check(f"score{index}", "is outside 0 to 1", remedy)
            for index, column in enumerate(self.columns if self.assumed else ())
        )
        return [*super().row_checks(), *outside]


def resolve_score_request(
    frame: pl.DataFrame | pl.LazyFrame, options: Counting, *, now: bool = False
) -> ScoreRequest:
    """Check the arguments against the schema."""
    options.require("a score table")
    cohort = resolve_cohort(InputFrame(frame, now=now), options)
    refuse_collisions((column.name for column in cohort.grouping.strata), SCORES.columns)
    given = resolve_range(options.score_range)
    limits = given or PROBABILITIES
    if not math.isfinite(limits[1] - limits[0]):
        raise bad_argument("score_range", "must be finite for a score table, whose bins span it.")
    edges = edges_of(limits)
    models = tuple(
        Model(name, read_score(column, edges, given), edges)
        for name, column in model_columns(cohort.source, options.y_score, "y_score")
    )
    sampling = resolve_sampling(cohort.source, options)
    return ScoreRequest(
        **vars(cohort),
        models=models,
        sampling=sampling,
        limits=limits,
        assumed=not given,
        edges=bins_of(limits),
        coarse_edges=bucket_edges(limits),
    )


def binned_like(request: Request) -> ScoreRequest:
    """Turn a request for counts into a request for a score table of the same scores.

    Its bins have an edge at each threshold. If the scores' range is known, the other edges are
    those of a stored table, so that both give the same results. Otherwise they hold any score.
    """
    limits = request.models[0].reading.limits
    cuts = [cut for model in request.models for cut in model.thresholds if abs(cut) < FARTHEST]
    # Such a score is refused if it is outside 0 to 1.
    are_risks = limits is None and all(scale.expects_probability for scale in request.scales)
    known = PROBABILITIES if are_risks else limits
    if known and math.isfinite(known[1] - known[0]):
        edges, coarse = bins_of(known), bucket_edges(known)
    else:
        inner = sorted(edge for edge in open_edges(limits) if abs(edge) < FARTHEST)
        known, edges = PROBABILITIES, [-FARTHEST, *inner, FARTHEST]
        coarse = sorted({*open_bucket_edges(limits), *(tenth / 10 for tenth in range(1, 10))})
    fields: dict[str, Any] = vars(request)
    binned = ScoreRequest(**fields, limits=known, assumed=False, edges=edges, coarse_edges=coarse)
    return with_edges(binned, cuts or [edges[1]])


def with_edges(request: ScoreRequest, thresholds: Sequence[float]) -> ScoreRequest:
    """A request whose fine and coarse bins also have an edge at some thresholds."""
    if not thresholds:
        return request
    inside = [cut for cut in thresholds if request.edges[0] < cut < request.edges[-1]]
    edges = sorted({*request.edges, *inside})
    models = tuple(
        Model(m.name, read_score(m.reading.column, edges[1:-1], m.reading.limits), (*edges[1:-1],))
        for m in request.models
    )
    coarse = sorted({*request.coarse_edges, *(cut for cut in thresholds if cut > edges[0])})
    return replace(request, models=models, edges=edges, coarse_edges=coarse)
