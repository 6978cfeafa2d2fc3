"""One Spark session on the loopback address, with two executors in processes of their own.

POLARS_FAIR_SPARK_MASTER=local[1] starts sooner.
"""

import os
import secrets
import socket

import pytest
from pyspark.sql import SparkSession

MASTER = os.environ.get("POLARS_FAIR_SPARK_MASTER", "local-cluster[2,1,1024]")
LOOPBACK = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "180s",
        "spark.cores.max": "2",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "2",
        # Spark would otherwise merge these tiny partitions, and hide a total made too early.
        "spark.sql.adaptive.coalescePartitions.enabled": "false",
        "spark.sql.session.timeZone": "America/Chicago",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": LOOPBACK,
        "spark.connect.grpc.binding.port": str(free_port()),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", LOOPBACK)
        patch.setenv("SPARK_CONNECT_AUTHENTICATE_TOKEN", secrets.token_hex())
        session = SparkSession.builder.master(MASTER).config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture
def configure(spark):
    """Change Spark's settings for one test."""
    before = {}

    def change(key, value):
        before.setdefault(key, spark.conf.get(key))
        spark.conf.set(key, value)

    yield change
    for key, value in before.items():
        spark.conf.set(key, value)
