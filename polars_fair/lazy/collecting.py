"""Run a plan, or leave it lazy if the caller's frame was."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypeVar

import polars as pl

from polars_fair.errors import InputError, type_name
from polars_fair.lazy.guards import recovered

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
Engine = Literal["streaming", "in-memory"]


def lazy(frame: object) -> pl.LazyFrame:
    """The caller's frame as a plan."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise InputError(
            f"Expected a Polars DataFrame or LazyFrame, not {type_name(frame)}. "
            "polars_fair.scan(source) makes one from a file or Arrow data, and "
            "polars_fair.spark.audit takes a Spark frame."
        )
    return frame.lazy()


def collect(plan: pl.LazyFrame, engine: Engine = "streaming") -> pl.DataFrame:
    """Run a plan, and raise a guard's refusal as `InputError`."""
    with _recovering():
        return plan.collect(engine=engine)


def branching(plan: pl.LazyFrame, step: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.LazyFrame:
    """Apply a step that reads a small table more than once, and keep the plan one chain.

    Given the branches themselves, Polars would scan the patient rows again for each.
    """
    schema = step(pl.LazyFrame(schema=plan.collect_schema())).collect_schema()
    return plan.map_batches(
        lambda table: step(table.lazy()).collect(engine="in-memory"), schema=schema
    )


def in_batches(plan: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """`collect` a plan a batch at a time, in no fixed order."""
    with _recovering():
        yield from plan.collect_batches(maintain_order=False, engine="streaming")


@contextmanager
def _recovering() -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        if (ours := recovered(error)) is None:
            raise
        raise ours from None


def collect_if_eager(frame: Frame, plan: pl.LazyFrame) -> Frame:
    """Collect the plan if the caller's frame is a DataFrame, and otherwise return it as it is.

    The in-memory engine is used, so a plan that is collected must start from a small table.
    """
    if isinstance(frame, pl.LazyFrame):
        return plan
    return collect(plan, "in-memory")
