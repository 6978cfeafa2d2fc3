"""How a lazy plan refuses bad data, and how an eager call reports the same refusal.

A plan cannot raise without a Python callback, but a failed cast prints the text that it could not
convert. So a guard casts its own sentence to a number.
"""

import re
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import polars as pl

from polars_fair.errors import InputError

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)
Engine = Literal["streaming", "in-memory"]

MARK = "polars-fair: "
_FAILED_CAST = re.compile(rf'\["{MARK}(.*?)"(?:, .*)?\](?:\n\n|\n?$)', re.DOTALL)
_FULL_CATEGORIES = re.compile(rf"more categories.*?'{MARK}(.*?)', '[0-9a-f]{{32}}'", re.DOTALL)


def lazy(frame: object) -> pl.LazyFrame:
    """The caller's frame as a plan."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise InputError(
            f"Expected a Polars DataFrame or LazyFrame, not {type(frame).__name__}. "
            "polars_fair.scan(source) makes one from a file, Arrow data or a pandas frame."
        )
    return frame.lazy()


def sentence(*pieces: str | pl.Expr) -> pl.Expr:
    """Join text and values. Unlike `pl.format`, it leaves braces in a user's names alone."""
    return pl.concat_str(pl.lit(piece) if isinstance(piece, str) else piece for piece in pieces)


def rows_phrase(count: pl.Expr) -> pl.Expr:
    """`1 row` or `2 rows`."""
    return sentence(count, pl.when(count == 1).then(pl.lit(" row")).otherwise(pl.lit(" rows")))


def refusal(text: pl.Expr) -> pl.Expr:
    """A predicate that fails with `text` where it is not null, and is otherwise true."""
    return (pl.lit(MARK) + text).alias("input").cast(pl.Int8).is_null()


def guard(plan: pl.LazyFrame, faults: Sequence[pl.Expr]) -> pl.LazyFrame:
    """Fail with every fault that is not null. Each is one sentence about the whole table.

    The predicate reads a whole column, so the optimiser cannot move a later filter or slice
    below it and hide the fault.
    """
    if not faults:
        return plan
    text = pl.concat_str(faults, separator=" ", ignore_nulls=True)
    found = pl.col("_fault").first()
    return (
        plan.with_columns(_fault=text)
        .filter(refusal(pl.when(found != "").then(found)))
        .drop("_fault")
    )


def refused(error: BaseException) -> InputError | None:
    """Our sentence inside a Polars error, if a guard raised it."""
    found = _FAILED_CAST.search(str(error)) or _FULL_CATEGORIES.search(str(error))
    return InputError(found[1]) if found else None


def collect(plan: pl.LazyFrame, engine: Engine = "streaming") -> pl.DataFrame:
    """Run a plan, and raise a guard's refusal as `InputError`."""
    try:
        return plan.collect(engine=engine)
    except pl.exceptions.PolarsError as error:
        if (ours := refused(error)) is None:
            raise
        raise ours from None


def like(frame: Frame, plan: pl.LazyFrame) -> Frame:
    """Eager in, eager out; lazy in, lazy out. An eager `plan` must start from a small table."""
    if isinstance(frame, pl.LazyFrame):
        return plan
    return collect(plan, "in-memory")


def lookup(
    values: Sequence[Any], index: pl.Expr, dtype: pl.DataType | type[pl.DataType]
) -> pl.Expr:
    """`values[index]` for each row."""
    return pl.lit(pl.Series(values, dtype=dtype)).gather(index)


def sum_where(name: str, condition: pl.Expr) -> pl.Expr:
    """A column's sum over some rows. With `filter`, each such sum would be its own group-by."""
    return pl.when(condition).then(name).sum()
