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

# With these steps in its plan, a frame's first rows cost as much as all, or run the caller's code.
_COSTLY = re.compile(r"Exchange|Aggregate|Sort|Join|Python|Arrow|Pandas|RDD|JDBC|UDF|Local")
_ROWS_EACH = 10
# The estimate's error is 5%, so this is beyond doubt.
_CLEARLY = 1.5


def refuse_ids(call: Call) -> None:
    """It only ever refuses what the whole query would."""
    if _is_costly(call.frame):
        return
    grouping, read = call.request.grouping, inputs(call)
    values = {key: read[key] for key in grouping.column_keys}
    values["strata"] = sql.xxhash64(sql.lit(0), *(read[key] for key in grouping.strata_keys))
    rows = call.rows().select(*(value.alias(key) for key, value in values.items())).coalesce(1)
    for size in (_ROWS_EACH * grouping.max_groups, _ROWS_EACH * grouping.max_strata):
        counts = (sql.approx_count_distinct(key).alias(key) for key in values)
        found = fetch(rows.limit(min(size, 2**31 - 1)).agg(*counts)).row(0, named=True)
        most = _CLEARLY * grouping.max_groups + _ROWS_EACH
        if crowded := [i for i, key in enumerate(grouping.column_keys) if found[key] > most]:
            collect(refuse_crowds(pl.LazyFrame({"i": crowded}), grouping, [pl.col("i")]))
        if found["strata"] > _CLEARLY * grouping.max_strata + _ROWS_EACH:
            raise too_many_strata(grouping)
        if found["strata"] * _ROWS_EACH < size:
            return


def _is_costly(frame: DataFrame) -> bool:
    with redirect_stdout(io.StringIO()) as plan:
        frame.explain()
    return bool(_COSTLY.search(plan.getvalue()))
