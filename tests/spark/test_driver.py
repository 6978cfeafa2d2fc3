"""What a driver prints, in a process of its own that logs as Spark does by default."""

import os
import subprocess
import sys

import pyspark
import pytest

import polars_fair.spark

DRIVER = """
import sys
import polars_fair.spark
from pyspark.sql import SparkSession, functions as sql

settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def failing(value):
    with open("rows.csv", "w") as file:
        file.write(f"y,p,g\\n1,1,a\\n{value},0,b\\n")
    text = spark.read.csv("rows.csv", header=True)
    typed = spark.read.csv("rows.csv", "y int, p int, g string", header=True, mode="FAILFAST")
    return text.withColumn("y", sql.col("y").cast("int")), typed


for frame in failing("SECRET"):
    try:
        polars_fair.spark.counts(frame, y_true="y", y_pred="p", sensitive="g")
    except (polars_fair.InputError, RuntimeError):
        print("refused")
try:
    failing("UNRELATED")[0].collect()
except Exception:
    print("failed")
"""


def test_a_failing_value_is_not_printed_and_logging_comes_back(tmp_path):
    driver = subprocess.run(
        [sys.executable, "-c", DRIVER],
        cwd=tmp_path,
        env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert driver.stdout.split() == ["refused", "refused", "failed"]
    assert [line for line in driver.stderr.splitlines() if "SECRET" in line] == []
    assert "UNRELATED" in driver.stderr.partition("TaskSetManager")[2]


def test_an_older_spark_is_refused_by_its_version(monkeypatch):
    monkeypatch.setattr(pyspark, "__version__", "3.5.1")
    with pytest.raises(ImportError, match=r"Spark 4 or later, not 3\.5\.1"):
        polars_fair.spark.counts(None, y_true="y", y_pred="p", sensitive="g")
