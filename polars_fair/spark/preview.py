"""Refuse an id from the first rows, before Spark shuffles every one of its values."""

import io
import re
from contextlib import redirect_stdout

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from polars_fair.counting.groups import refuse_crowds, too_many_strata
from polars_fair.lazy.collecting import collect
from polars_fair.spark.call import Call
from polars_fair.spark.fetch import fetch
from polars_fair.spark.inputs import inputs

# If a frame's plan has one of these steps, reading its first rows costs as much as reading all of
# them, or runs the caller's code.
_COSTLY = re.compile(r"Exchange|Aggregate|Sort|Join|Python|Arrow|Pandas|RDD|JDBC|UDF|Local")
_ROWS_PER_VALUE = 10
# Spark's estimate of distinct values has an error of 5%, so one that is this many times the limit
# is surely over it.
_SAFETY_FACTOR = 1.5


def refuse_ids(call: Call) -> None:
    """Raise if the first rows already have far too many groups or strata.

    It never refuses a frame that the whole query would accept.
    """
    if _is_costly(call.frame):
        return
    grouping, read = call.request.grouping, inputs(call)
    values = {key: read[key] for key in grouping.column_keys}
    values["strata"] = sql.xxhash64(sql.lit(0), *(read[key] for key in grouping.strata_keys))
    rows = call.rows().select(*(value.alias(key) for key, value in values.items())).coalesce(1)
    for size in (_ROWS_PER_VALUE * grouping.max_groups, _ROWS_PER_VALUE * grouping.max_strata):
        counts = (sql.approx_count_distinct(key).alias(key) for key in values)
        found = fetch(rows.limit(min(size, 2**31 - 1)).agg(*counts)).row(0, named=True)
        most = _SAFETY_FACTOR * grouping.max_groups + _ROWS_PER_VALUE
        if crowded := [i for i, key in enumerate(grouping.column_keys) if found[key] > most]:
            collect(refuse_crowds(pl.LazyFrame({"i": crowded}), grouping, [pl.col("i")]))
        if found["strata"] > _SAFETY_FACTOR * grouping.max_strata + _ROWS_PER_VALUE:
            raise too_many_strata(grouping)
        if found["strata"] * _ROWS_PER_VALUE < size:
            return


def _is_costly(frame: DataFrame) -> bool:
    with redirect_stdout(io.StringIO()) as plan:
        frame.explain()
    return bool(_COSTLY.search(plan.getvalue()))
