"""The steps of `counting.states.Engine` in Spark."""

from collections.abc import Iterable, Sequence

from pyspark.sql import Column
from pyspark.sql import functions as sql

from polars_fair.counting.states import EXCLUDED, Engine


class _Spark:
    def column(self, name: str) -> Column:
        return sql.col(name)

    def reading(self, name: str, levels: int, bits: int) -> Column:
        return sql.col(name)

    def people(self) -> Column:
        # Outside ANSI mode, a sum of longs overflows without an error.
        return sql.col("frequency").cast("decimal(18, 0)")

    def or_excluded(self, state: Column, others: Sequence[str]) -> Column:
        return sql.coalesce(sql.when(all_present(map(sql.col, others)), state), sql.lit(EXCLUDED))


SPARK: Engine[Column] = _Spark()


def all_present(values: Iterable[Column]) -> Column:
    """Whether no value is null. A chain of `&` would nest one level deeper for each value."""
    return sql.least(sql.lit(True), sql.lit(True), *(value.isNotNull() for value in values))
