"""The arguments of `counts`, resolved once against the schema."""

from dataclasses import dataclass
from typing import Literal, Required, TypeAlias, TypedDict, Unpack

import polars as pl

from polars_fair.counting.columns import IntoValues, Source
from polars_fair.counting.grouping import (
    DEFAULT_MAX_GROUPS,
    Grouping,
    Missing,
    Sensitive,
    Strata,
    resolve_grouping,
)
from polars_fair.counting.models import Model, Models, Thresholds, resolve_models
from polars_fair.counting.readings import Check, Labels, Reading, read_outcome
from polars_fair.counting.sampling import Sampling, resolve_sampling
from polars_fair.counting.table import refuse_collisions
from polars_fair.definitions import COUNTS_TABLE_COLUMNS
from polars_fair.errors import unknown_name

Incomplete: TypeAlias = Literal["raise", "drop"]


class CohortOptions(TypedDict, total=False):
    """The arguments of everything that reads patient rows."""

    y_true: Required[IntoValues]
    sensitive: Required[Sensitive]
    intersect: int | None
    by: Strata
    labels: Labels | None
    missing: Missing
    incomplete: Incomplete
    max_groups: int


class CountOptions(CohortOptions, total=False):
    """The arguments of `counts`."""

    y_pred: Models | None
    y_score: Models | None
    threshold: Thresholds | None
    pred_labels: Labels | None
    frequency: IntoValues | None
    weight: IntoValues | None
    cluster: IntoValues | None


@dataclass(frozen=True)
class Cohort:
    """The patients, their outcome and their groups."""

    source: Source
    outcome: Reading
    grouping: Grouping
    drop_incomplete: bool


@dataclass(frozen=True)
class Request:
    """One call of `counts`."""

    cohort: Cohort
    models: tuple[Model, ...]
    sampling: Sampling

    def readings(self) -> dict[str, Reading]:
        """The outcome and the models, under their names inside a plan."""
        models = {f"m{index}": model.reading for index, model in enumerate(self.models)}
        return {"y": self.cohort.outcome, **models}

    def inputs(self) -> dict[str, pl.Expr]:
        """Every column to read."""
        readings = {key: reading.expr for key, reading in self.readings().items()}
        return self.cohort.grouping.inputs() | readings | self.sampling.inputs()

    def checks(self) -> list[Check]:
        """Everything to refuse."""
        drop = self.cohort.drop_incomplete
        checks = (r.checks(pl.col(key), drop_incomplete=drop) for key, r in self.readings().items())
        return [check for own in checks for check in own] + self.sampling.checks()


def resolve_cohort(frame: pl.DataFrame | pl.LazyFrame, options: CohortOptions) -> Cohort:
    """Check the arguments that every method on rows shares."""
    source = Source(frame)
    incomplete = options.get("incomplete", "raise")
    if incomplete not in ("raise", "drop"):
        raise unknown_name("incomplete= choice", incomplete, ("raise", "drop"))
    outcome = read_outcome(source.one(options["y_true"], "y_true"), options.get("labels"))
    grouping = resolve_grouping(
        source,
        sensitive=options["sensitive"],
        intersect=options.get("intersect"),
        by=options.get("by"),
        missing=options.get("missing"),
        max_groups=options.get("max_groups", DEFAULT_MAX_GROUPS),
    )
    refuse_collisions((column.name for column in grouping.strata), COUNTS_TABLE_COLUMNS)
    return Cohort(source, outcome, grouping, incomplete == "drop")


def resolve_request(frame: pl.DataFrame | pl.LazyFrame, **options: Unpack[CountOptions]) -> Request:
    """Check the arguments of `counts`."""
    cohort = resolve_cohort(frame, options)
    models = resolve_models(
        cohort.source,
        y_pred=options.get("y_pred"),
        y_score=options.get("y_score"),
        threshold=options.get("threshold"),
        pred_labels=options.get("pred_labels"),
    )
    sampling = resolve_sampling(
        cohort.source,
        frequency=options.get("frequency"),
        weight=options.get("weight"),
        cluster=options.get("cluster"),
    )
    return Request(cohort, models, sampling)
