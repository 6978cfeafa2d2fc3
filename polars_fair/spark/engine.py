"""The steps of `counting.states.Engine` in Spark."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from pyspark.sql import Column
from pyspark.sql import functions as sql

from polars_fair.counting.states import Engine
from polars_fair.formats.packed import EXCLUDED


class _Spark:
    def column(self, name: str) -> Column:
        return sql.col(name)

    def reading(self, name: str, levels: int, bits: int) -> Column:
        return sql.col(name)

    def people(self) -> Column:
        # Outside ANSI mode, a sum of longs overflows without an error.
        return sql.col("frequency").cast("decimal(18, 0)")

    def reached(self, reading: Column, starts: Sequence[int]) -> Column:
        table = ",".join(str(bisect_right(starts, level)) for level in range(starts[-1] + 1))
        array = sql.split(sql.lit(table), ",").cast("array<int>")
        return sql.when(
            reading.isNotNull(), sql.get(array, sql.least(reading, sql.lit(starts[-1])))
        )

    def if_anybody(self, value: Column) -> Column:
        return sql.when(sql.col("frequency") > 0, value).otherwise(0.0)

    def or_excluded(self, state: Column, outcome: Column, others: Sequence[str]) -> Column:
        complete = sql.when(all_present(map(sql.col, others)), state)
        return sql.coalesce(complete, outcome, sql.lit(EXCLUDED))


SPARK: Engine[Column] = _Spark()


def all_present(values: Iterable[Column]) -> Column:
    """Whether no value is null. A chain of `&` would nest one level deeper for each value."""
    return sql.least(sql.lit(True), sql.lit(True), *(value.isNotNull() for value in values))
