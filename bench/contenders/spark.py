"""polars-fair on Spark, and the GROUPING SETS query that one would write by hand."""

import os
from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions

import polars_fair.spark
from bench.contenders.ours import cells
from bench.worker import Task


def counts(files: list[str], warm_up: list[str], attributes: list[str]) -> Task:
    def run(frame: DataFrame) -> Any:
        return polars_fair.spark.counts(frame, y_true="y", y_pred="p", sensitive=attributes)

    return Task(_warmed(run, files, warm_up), cells)


def refusal(files: list[str], warm_up: list[str], attributes: list[str]) -> Task:
    def run(frame: DataFrame) -> Any:
        with_id = frame.withColumn("id", functions.monotonically_increasing_id())
        try:
            polars_fair.spark.counts(with_id, y_true="y", y_pred="p", sensitive=[*attributes, "id"])
        except polars_fair.InputError as error:
            return error.column
        raise SystemExit("An id column was not refused.")

    return Task(_warmed(run, files, warm_up))


def grouping_sets(files: list[str], warm_up: list[str], attributes: list[str]) -> Task:
    names, sets = ", ".join(attributes), ", ".join(f"({name})" for name in attributes)
    query = (
        f"SELECT {names}, count(*) AS n, sum(y) AS y, sum(p) AS p, sum(y * p) AS tp "
        f"FROM {{cohort}} GROUP BY GROUPING SETS ({sets})"
    )

    def answer(table: Any) -> list[list[Any]]:
        return [
            [name, r[name], tp, r["p"] - tp, r["y"] - tp, r["n"] - r["y"] - r["p"] + tp]
            for r in table.to_pylist()
            for name, tp in ((name, r["tp"]) for name in attributes)
            if r[name] is not None
        ]

    def run(frame: DataFrame) -> Any:
        return frame.sparkSession.sql(query, cohort=frame).toArrow()

    return Task(_warmed(run, files, warm_up), answer)


def _warmed(
    run: Callable[[DataFrame], Any], files: list[str], warm_up: list[str]
) -> Callable[[], Any]:
    """Start Spark on every core, and let the JVM compile the query before the clock runs."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    run(spark.read.parquet(*warm_up))
    return lambda: run(spark.read.parquet(*files))
