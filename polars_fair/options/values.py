"""The types and shapes in which a caller may give an argument."""

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import polars as pl

from polars_fair.errors import quoted, refuse_keywords


class Array(Protocol):
    """A NumPy array, or a Polars or pandas Series."""

    def __array__(self) -> Any: ...


# A column of any engine, such as Polars or Spark.
Number = TypeVar("Number", bound=Any)
IntoColumn: TypeAlias = str | pl.Expr
IntoValues: TypeAlias = IntoColumn | Array
Models: TypeAlias = IntoValues | Sequence[IntoValues] | Mapping[str, IntoValues]
Thresholds: TypeAlias = float | Sequence[float] | Mapping[str, float | Sequence[float]]
Sensitive: TypeAlias = IntoColumn | Sequence[IntoColumn | tuple[IntoColumn, ...]]
Strata: TypeAlias = IntoColumn | Sequence[IntoColumn] | None
Labels: TypeAlias = Mapping[Any, bool | None]
Missing: TypeAlias = str | Sequence[object] | None
ScoreRange: TypeAlias = Sequence[float]
Incomplete: TypeAlias = Literal["raise", "drop"]
Bins: TypeAlias = int | Sequence[float]
Versus: TypeAlias = Literal["pairs", "rest", "largest"] | Mapping[str, Any]
Groups: TypeAlias = Mapping[str, Any]
Adjust: TypeAlias = Literal["holm", "bh"]
Tolerance: TypeAlias = float | Mapping[str, float]
# Spark and databases take names, where Polars takes expressions too.
ModelNames: TypeAlias = str | Sequence[str] | Mapping[str, str]
AttributeNames: TypeAlias = str | Sequence[str | tuple[str, ...]]
Keep: TypeAlias = Literal["all", "first", "last", "max"]
Duration: TypeAlias = str | timedelta
Allowed: TypeAlias = Literal["inconclusive", "undefined"]


def as_list(value: object) -> list[Any]:
    """The value of an argument that takes one item or several, as a list. None gives `[]`."""
    if value is None:
        return []
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return list(value)
    return [value]


def repeated(names: Sequence[str]) -> list[str]:
    """The names that occur more than once."""
    return [name for name in dict.fromkeys(names) if names.count(name) > 1]


def numbers_in(given: Any) -> list[float] | None:
    """A number, or a list or array of numbers, as floats; None if it is anything else."""
    if isinstance(given, pl.Expr):
        return None
    values = as_list(given.__array__().tolist() if hasattr(given, "__array__") else given)
    if any(isinstance(v, bool) or not isinstance(v, Real) or math.isnan(v) for v in values):
        return None
    return [float(value) for value in values]


def is_whole(value: object, least: int, most: float = math.inf) -> bool:
    """Whether a value is a whole number in a range. True is not."""
    return type(value) is not bool and isinstance(value, Integral) and least <= int(value) <= most


def require_keywords(function: str, given: Mapping[str, object], declared: Any) -> None:
    """Check `**options` against their TypedDict: raise for an unknown or a missing keyword."""
    refuse_keywords(function, given, declared.__annotations__)
    if absent := sorted(declared.__required_keys__ - given.keys()):
        raise TypeError(f"{function}() is missing the keyword argument {quoted(absent)}.")
