"""The one Spark query, which makes the totals that `counting/remote.py` describes.

It uses the DataFrame API alone. A faulty row is counted only under its checks.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as sql

from polars_fair.counting.slots import Slots, slots_of
from polars_fair.counting.states import Family, measures_of, state_of
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.request.resolve import Request
from polars_fair.spark.call import Call
from polars_fair.spark.engine import SPARK
from polars_fair.spark.inputs import case, inputs, refused_rows, rows_with_levels, watched
from polars_fair.spark.patient_ids import bucket_of_number


def query(call: Call, families: Sequence[Family]) -> DataFrame:
    """Build the query. Nothing runs yet."""
    request, slots = call.request, slots_of(call.request)
    watching = watched(call)
    rows = rows_with_levels(call).select(*_named(inputs(call) | watching))
    totals = _by_state(rows, request, dict(enumerate(families)), [*watching])
    return _without_crowds(totals, slots, request)


def _by_state(
    rows: DataFrame, request: Request, families: dict[int, Family], watching: Sequence[str]
) -> DataFrame:
    slots, variant = slots_of(request), sql.col("variant")
    state = case(
        (variant == index, state_of(family, request, SPARK)) for index, family in families.items()
    )
    by_family = {index: measures_of(family, request, SPARK) for index, family in families.items()}
    measures = {
        name: case((variant == index, by_family[index][name]) for index in families)
        for name in by_family[0]
    }
    rows = _repeated(rows, len(families)).withColumn("state", state)
    keys = [*_keys(request, slots), "state"]
    if request.sampling.cluster:
        bucketed = variant.isin([index for index, family in families.items() if family.bucketed])
        bucket = sql.when(bucketed, bucket_of_number(sql.col("cluster"))).otherwise(0)
        rows, keys = rows.withColumn("bucket", bucket), [*keys, "bucket"]
    return (
        _in_slots(rows, request, slots)
        .groupBy(*keys)
        .agg(
            sql.count("*").alias("rows"),
            *_sums(measures | {name: sql.col(name) for name in watching}),
        )
    )


def _repeated(rows: DataFrame, variants: int) -> DataFrame:
    numbers = sql.explode(sql.lit(list(range(variants)))) if variants > 1 else sql.lit(0)
    return rows.withColumn("variant", numbers)


def _in_slots(rows: DataFrame, request: Request, slots: Slots) -> DataFrame:
    """Repeat each row for each of its slots, and fill in the keys."""
    slot, numbers = sql.col("slot"), sql.lit(list(range(len(slots.parts))))
    if faults := [refused_rows(check) for check in request.row_checks()]:
        checks = sql.array(*(sql.when(fault, -1 - index) for index, fault in enumerate(faults)))
        numbers = sql.when(sql.greatest(sql.lit(False), *faults), checks).otherwise(numbers)
    columns = [sql.col(key) for key in request.grouping.column_keys]

    keys = {
        key.name: case((slot == n, columns[column]) for n, column in key.columns.items())
        for key in slots.keys
    }
    return rows.withColumn("slot", sql.explode(numbers)).withColumns(keys)


def _without_crowds(totals: DataFrame, slots: Slots, request: Request) -> DataFrame:
    """Mark each slot that has too many groups or strata, and keep only one of its rows.

    So the values of a column of ids never reach the driver.
    """
    slot = Window.partitionBy("slot")
    limit = sql.lit(request.grouping.max_groups)
    names = [f"crowded{position}" for position in range(request.grouping.width)]
    totals = totals.filter(sql.col("slot").isNotNull())
    limited = {name: ([k.name for k in slots.keys_at(at)], limit) for at, name in enumerate(names)}
    if strata := request.grouping.strata_keys:
        limited["crowded_strata"] = strata, sql.lit(request.grouping.max_strata)
    for name, (keys, most) in limited.items():
        ordered = slot.orderBy(*keys)
        ranks = {"rank": sql.dense_rank().over(ordered), "line": sql.row_number().over(ordered)}
        totals = totals.withColumns(ranks).withColumn(name, sql.max("rank").over(slot) > most)
    crowded = sql.greatest(sql.lit(False), *limited)
    return totals.filter(~crowded | (sql.col("line") == 1)).drop("rank", "line")


def _keys(request: Request, slots: Slots) -> list[str]:
    strata = request.grouping.strata_keys
    return [*strata, "slot", *(key.name for key in slots.keys), "variant"]


def _sums(values: dict[str, Column]) -> Sequence[Column]:
    return _named(
        {name: (sql.max if name == MAXIMUM else sql.sum)(value) for name, value in values.items()}
    )


def _named(values: dict[str, Column]) -> Sequence[Column]:
    return [value.alias(name) for name, value in values.items()]
