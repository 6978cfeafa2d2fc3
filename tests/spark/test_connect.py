"""The same calls work from a Spark Connect client, which has no JVM and no RDDs."""

import subprocess
import sys
from pathlib import Path

import pytest

CLIENT = """
import sys
from pyspark.sql import SparkSession
from tests.spark import test_agreement, test_cases, test_query

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
assert "connect" in type(spark.range(1)).__module__
for seed in (0, 1, 7):
    test_agreement.test_random_cohorts_give_the_same_counts(spark, seed)
test_agreement.test_random_cohorts_with_nulls_give_the_same_sentences(spark, 1)
test_cases.test_every_type_of_attribute_gets_the_same_labels(spark)
test_cases.test_any_column_name_works(spark)
test_query.test_columns_that_are_not_named_may_be_anything(spark)
test_query.test_a_failure_in_the_callers_own_column_quotes_no_cell(spark, spark.conf.set)
spark.stop()
"""


def test_a_connect_client_gets_the_same_answers(spark):
    pytest.importorskip("grpc", reason="Spark Connect needs pyspark[connect]")
    port = spark.sparkContext.getConf().get("spark.connect.grpc.binding.port")
    # The client sends its token in the clear only to a host of this name.
    command = [sys.executable, "-c", CLIENT, f"sc://localhost:{port}"]
    # A process of its own, because a client switches all of pyspark over to Connect.
    client = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600
    )
    assert client.returncode == 0, client.stderr[-4000:]
