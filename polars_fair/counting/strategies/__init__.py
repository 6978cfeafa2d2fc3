"""The ways to count in one scan. They differ in speed and memory, never in the result.

Each is a `Reducer`. From the rows, it gives the words of each key, its number of `rows` and
its measures. It counts the faulty rows under the key of their check.
"""

from collections.abc import Callable
from typing import TypeAlias

import polars as pl

from polars_fair.counting.job import Job
from polars_fair.counting.packing import Packing

Reducer: TypeAlias = Callable[[pl.LazyFrame, Packing, Job], pl.LazyFrame]
