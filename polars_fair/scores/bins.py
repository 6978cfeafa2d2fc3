"""Count scores by group, outcome and bin: the one scan behind everything on scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import TypeAlias, Unpack

import polars as pl

from polars_fair.counting.codes import unsigned
from polars_fair.counting.columns import Column
from polars_fair.counting.keys import States
from polars_fair.counting.models import Models, model_columns, numbers_in
from polars_fair.counting.readings import Check, Reading, edges_reached, score_values, subject
from polars_fair.counting.request import Cohort, CohortOptions, resolve_cohort
from polars_fair.counting.table import Table, in_order
from polars_fair.counting.tally import Job, read, tally
from polars_fair.errors import InputError
from polars_fair.plans import lookup

Bins: TypeAlias = int | Sequence[float]

MAX_BINS = 1_000


@dataclass(frozen=True)
class Scores:
    """The resolved arguments of a method on scores."""

    cohort: Cohort
    models: tuple[tuple[str | None, Column], ...]
    edges: tuple[float, ...]

    @property
    def bins(self) -> int:
        return len(self.edges) - 1

    @property
    def keys(self) -> list[str]:
        """The columns of `binned` that identify one group under one model."""
        return [*self.cohort.grouping.strata_keys, "model", "attribute", "group"]

    def table(self, plan: pl.LazyFrame, values: Sequence[str], *after: str) -> Table:
        """Order rows by `keys` and then `after`, and name their attributes and models."""
        grouping, names = self.cohort.grouping, [name for name, _ in self.models]
        plan = in_order(plan, self.keys[:-1], *after).with_columns(
            attribute=lookup(grouping.attribute_names, pl.col("attribute"), pl.String),
            model=lookup(names, pl.col("model"), pl.String),
        )
        strata = tuple(column.name for column in grouping.strata)
        return Table(plan, strata, () if names[0] is None else ("model",), tuple(values))


def resolve_scores(
    frame: pl.DataFrame | pl.LazyFrame,
    y_score: Models,
    bins: Bins,
    **options: Unpack[CohortOptions],
) -> Scores:
    """Check the arguments against the schema."""
    cohort = resolve_cohort(frame, options)
    return Scores(cohort, tuple(model_columns(cohort.source, y_score, "y_score")), _edges(bins))


def summed(scores: Scores) -> pl.LazyFrame:
    """Per group and `bin`: `n`, `events`, and the sums of the scores and of their squares.

    The null bin holds the `excluded` rows. A score that no bin holds is an error.
    """
    job = _job(scores, _range_checks)
    totals = pl.col("n", "events", "excluded", *job.measures).sum()
    return _binned(scores, job).group_by(*scores.keys, "bin").agg(totals)


def ranked(scores: Scores) -> pl.LazyFrame:
    """Per group, `bin` and `outcome`, a row or more with the sums of `summed`, for any score.

    `ranks` lists the scores' ranks in order, and `outside` counts those beyond 0 to 1.
    """
    job = _job(scores, lambda *_: [])
    outside = (pl.col("complete") & ~pl.col("score").is_between(0, 1)).cast(pl.UInt32)
    return _binned(
        scores, replace(job, measures={**job.measures, "outside": outside}, ranked="score")
    )


def _edges(bins: Bins) -> tuple[float, ...]:
    if isinstance(bins, Integral) and not isinstance(bins, bool) and 1 <= int(bins) <= MAX_BINS:
        # Division gives the very float that a user would type: 3 / 10 is 0.3, and 3 * 0.1 is not.
        return tuple(step / int(bins) for step in range(int(bins) + 1))
    edges = numbers_in(bins) or []
    ascending = all(low < high for low, high in pairwise(edges))
    if not (2 <= len(edges) <= MAX_BINS + 1 and ascending and edges[0] >= 0 and edges[-1] <= 1):
        raise InputError(
            f"bins= takes a count from 1 to {MAX_BINS}, or ascending edges between 0 and 1, "
            "such as [0, 0.1, 0.3, 1]."
        )
    return tuple(edges)


def _states_per_model(scores: Scores) -> int:
    """An excluded row is state 0; any other is 1, plus the outcome, plus twice the bin."""
    return 2 * scores.bins + 1


def _job(scores: Scores, limits: Callable[[Column, Sequence[float]], list[Check]]) -> Job:
    cohort, model, score = scores.cohort, pl.col("model"), pl.col("score")
    drop = cohort.drop_incomplete
    checks = [
        Check(check.rows & (model == 0), check.before, check.after)
        for check in cohort.outcome.checks(pl.col("y"), drop_incomplete=drop)
    ]
    for index, (_, column) in enumerate(scores.models):
        own = Reading(subject(column, "y_score"), score).checks(score, drop_incomplete=drop)
        own += limits(column, scores.edges)
        checks += [Check(c.rows & (model == index), c.before, c.after) for c in own]
    count = _states_per_model(scores) * len(scores.models)
    dtype = unsigned(count.bit_length())
    within = pl.when("complete").then((pl.col("y") & 1) + pl.col("bin").cast(dtype) * 2 + 1)
    state = within.fill_null(0) + model.cast(dtype) * _states_per_model(scores)
    states = States(state, range(count), count.bit_length())
    counted = pl.when("complete").then(score)
    return Job(cohort.grouping, [states], checks, {"total": counted, "squares": counted * counted})


def _range_checks(column: Column, edges: Sequence[float]) -> list[Check]:
    score, name = pl.col("score"), subject(column, "y_score")
    probability = score.is_between(0, 1)
    after = (
        ". Calibration needs probabilities: convert percentages and logits in y_score=, "
        "and turn a placeholder such as -1 into null."
    )
    checks = [Check(~probability, f"{name} is outside 0 to 1 in ", after)]
    if (edges[0], edges[-1]) != (0, 1):
        low, high = pl.Series([edges[0], edges[-1]]).cast(score_values(column)[1])
        outside = probability & ~score.is_between(low, high)
        after = ". Give bins= edges from 0 to 1."
        checks.append(Check(outside, f"{name} is outside the edges of the bins in ", after))
    return checks


def _binned(scores: Scores, job: Job) -> pl.LazyFrame:
    """Count one row for each patient row and model, and read the states back."""
    cohort = scores.cohort
    shared = {**cohort.grouping.inputs(), "y": cohort.outcome.expr}
    values = [score_values(column) for _, column in scores.models]
    shared["complete"] = pl.all_horizontal(
        expr.is_not_null() for expr in (cohort.outcome.expr, *(value for value, _ in values))
    )
    models = {
        f"m{index}": pl.struct(
            model=pl.lit(index, pl.UInt16),
            score=value.cast(pl.Float64),
            bin=edges_reached(value, dtype, scores.edges[1:-1]).cast(pl.UInt16),
        )
        for index, (value, dtype) in enumerate(values)
    }
    rows = read(cohort.source, shared | models)
    if len(models) > 1:
        rows = rows.unpivot(list(models), index=list(shared)).select(*shared, m0="value")
    state, size = pl.col("state"), _states_per_model(scores)
    within = pl.when(state % size > 0).then(state % size - 1)
    return tally(rows.unnest("m0"), job, cohort.source.height).with_columns(
        model=state // size,
        bin=within // 2,
        outcome=within % 2,
        n=pl.col("rows") * within.is_not_null(),
        events=pl.col("rows") * (within % 2),
        excluded=pl.col("rows") * within.is_null(),
    )
