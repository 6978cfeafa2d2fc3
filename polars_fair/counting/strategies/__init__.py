"""The ways to count in one scan. They differ in speed and memory, never in the result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import polars as pl

from polars_fair.counting.packing import Packing
from polars_fair.counting.states import States
from polars_fair.plans import Check
from polars_fair.request.attributes import Grouping

Reducer: TypeAlias = Callable[[pl.LazyFrame, Packing, "Job"], pl.LazyFrame]


@dataclass(frozen=True)
class Job:
    """The expressions refer to the columns that `read` selected.

    `measures` are added up, and `carried` columns are further keys. A job whose totals are more
    than sums brings its own `reducer`, which gives the `extra` columns too.

    A reducer takes the coded rows to the words of each key and its number of `rows`. It counts
    faulty rows under their check's key.
    """

    grouping: Grouping
    families: Sequence[States]
    checks: Sequence[Check]
    measures: Mapping[str, pl.Expr] = field(default_factory=dict)
    carried: Sequence[str] = ()
    reducer: Reducer | None = None
    extra: Sequence[str] = ()
