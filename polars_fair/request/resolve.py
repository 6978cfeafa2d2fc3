"""The arguments of `counts`, resolved once against the schema."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias, get_args

import polars as pl

from polars_fair.errors import arg, bad_argument, unknown_name
from polars_fair.lazy.guards import Check
from polars_fair.options import Counting
from polars_fair.options.values import Incomplete
from polars_fair.request.attributes import Grouping, resolve_grouping
from polars_fair.request.columns import InputCheck, InputFrame
from polars_fair.request.models import Model, resolve_models
from polars_fair.request.outcomes import Reading, read_outcome, refuse_lone_swap
from polars_fair.request.sampling import Sampling, resolve_sampling
from polars_fair.request.scale import Scale


@dataclass(frozen=True)
class Cohort:
    """The patients, their outcome and their groups."""

    source: InputFrame
    outcome: Reading
    grouping: Grouping
    drop_incomplete: bool


@dataclass(frozen=True)
class Request(Cohort):
    """One call of `counts`.

    Attributes:
        models: The models to audit.
        sampling: The `frequency`, `weight` and `cluster` columns.
        outcomes: Whether `y_true` was given. If not, every row is counted as a negative.
        scales: The scores that have no `score_range`, whose scale must therefore be checked.
        engine: If the rows are in Spark or a database, the function that counts them there. It
            takes a request and its families, and gives the totals that `counting/remote.py`
            describes.
    """

    models: tuple[Model, ...]
    sampling: Sampling
    outcomes: bool = field(default=True, kw_only=True)
    scales: tuple[Scale, ...] = field(default=(), kw_only=True)
    engine: Callable[..., pl.DataFrame] | None = field(default=None, kw_only=True)

    @property
    def given(self) -> list[str]:
        """The arguments that were given, of those that add columns to a table."""
        return [*self.sampling.given, *(["y_true"] if self.outcomes else [])]

    def readings(self) -> dict[str, Reading]:
        """The outcome and the models, under their names inside a plan."""
        models = {f"m{index}": model.reading for index, model in enumerate(self.models)}
        return {"y": self.outcome, **models}

    def inputs(self) -> dict[str, pl.Expr]:
        """Every column to read."""
        readings = {key: reading.expr for key, reading in self.readings().items()}
        kinds = {key: rows for scale in self.scales for key, rows in scale.inputs.items()}
        return self.grouping.inputs() | readings | self.sampling.inputs() | kinds

    def checks(self) -> list[Check]:
        """Everything to refuse."""
        return [*self.row_checks(), *(check for scale in self.scales for check in scale.checks())]

    def row_checks(self) -> list[InputCheck]:
        """The checks that find an input null or unreadable."""
        drop = self.drop_incomplete
        checks = (r.checks(key, drop_incomplete=drop) for key, r in self.readings().items())
        return [check for of_reading in checks for check in of_reading] + self.sampling.checks()


Resolver: TypeAlias = Callable[[pl.LazyFrame, Counting], Request]


def resolve_cohort(source: InputFrame, options: Counting) -> Cohort:
    """Check the arguments that every method on rows shares."""
    incomplete = options.incomplete
    if incomplete not in get_args(Incomplete):
        raise unknown_name("incomplete= choice", incomplete, get_args(Incomplete), "incomplete")
    outcome = read_outcome(source.one(options.y_true, "y_true"), options.labels)
    return Cohort(source, outcome, resolve_grouping(source, options), incomplete == "drop")


def resolve_request(
    frame: pl.DataFrame | pl.LazyFrame, options: Counting, *, now: bool = False
) -> Request:
    """Check the arguments of `counts`.

    Pass `now=True` if the plan will be run at once, so that even a lazy frame may be read early.
    """
    if not (outcomes := options.y_true is not None):
        if options.labels is not None:
            raise bad_argument("labels", f"applies to the outcome, which needs {arg('y_true')}.")
        options = replace(options, y_true=pl.lit(False))
    cohort = resolve_cohort(InputFrame(frame, now=now), options)
    models = resolve_models(cohort.source, options)
    for model in (model for model in models if not model.thresholds):
        refuse_lone_swap(cohort.outcome, model.reading)
    sampling = resolve_sampling(cohort.source, options)
    scales = tuple(
        Scale.of(f"scale{index}", model.reading.column, model.thresholds)
        for index, model in enumerate(models)
        if model.thresholds and model.reading.limits is None
    )
    return Request(
        **vars(cohort), models=models, sampling=sampling, outcomes=outcomes, scales=scales
    )
