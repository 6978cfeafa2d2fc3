"""What Spark is asked to do, what comes back to the driver, and what only Spark can get wrong."""

import traceback
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from pyspark.sql import functions as sql

import polars_fair
import polars_fair.spark
from polars_fair import InputError
from tests import oracle
from tests.spark.conftest import MASTER
from tests.spark.engines import on_spark

NAMES = {"y_true": "y", "y_pred": "p", "sensitive": "g"}


def patients(spark, count):
    row = sql.col("id")
    return spark.range(count, numPartitions=2).withColumns(
        {"y": row % 2, "p": row % 3 % 2, "g": row % 5, "patient": (row / 3).cast("long")}
    )


@pytest.fixture
def fetched(spark, monkeypatch):
    """Each query that was brought to the driver, with its Arrow table."""
    kind, calls = type(spark.range(0)), []
    original = kind.toArrow

    def spy(frame):
        calls.append((frame, original(frame)))
        return calls[-1][1]

    monkeypatch.setattr(kind, "toArrow", spy)
    return calls


@pytest.mark.skipif("cluster" not in MASTER, reason="the master has no executor processes")
def test_the_cluster_has_two_executors_besides_its_driver(spark):
    assert len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3


@pytest.mark.parametrize("cluster", [None, "patient"])
def test_one_native_scan_sends_only_totals_to_the_driver(spark, fetched, tmp_path, cluster):
    patients(spark, 20_000).write.parquet(path := str(tmp_path / "rows"))
    options = NAMES | {"sensitive": ["g", ("g", "y")], "y_pred": ["p", "y"], "cluster": cluster}
    polars_fair.spark.audit(spark.read.parquet(path), **options)
    (preview, counted), (query, table) = fetched
    assert (counted.num_rows, "Limit 10000" in preview._jdf.queryExecution().toString()) == (
        1,
        True,
    )
    plan = query._jdf.queryExecution().executedPlan().toString().split("== Initial Plan ==")[0]
    assert plan.count("FileScan parquet") == 1
    assert "Python" not in plan
    assert "RDD" not in plan
    assert "id:bigint" not in plan
    assert table.num_rows <= 4 * (5 + 10) * (256 if cluster else 1)


@pytest.mark.parametrize("shuffled", [False, True])
def test_an_id_is_refused_as_strata_before_it_reaches_the_driver(spark, fetched, shuffled):
    frame = patients(spark, 5_000).repartition(3) if shuffled else patients(spark, 5_000)
    with pytest.raises(InputError, match="more than max_strata=100 strata of 'id'"):
        polars_fair.spark.counts(frame, **NAMES, by="id", max_strata=100)
    assert [table.num_rows for _, table in fetched] == [1]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("cluster", [None, "patient"])
def test_an_id_column_is_refused_before_it_reaches_the_driver(spark, fetched, cluster, shuffled):
    frame = patients(spark, 100_000).repartition(3) if shuffled else patients(spark, 100_000)
    options = NAMES | {"sensitive": ["g", ("id", "g"), ("g", "patient")], "cluster": cluster}
    with pytest.raises(InputError, match=r"^[^.]*'id' has more than max_groups=1000.*'patient'"):
        polars_fair.spark.counts(frame, **options)
    ((_, table),) = fetched
    assert table.num_rows <= (4 * 5 * (256 if cluster else 1) + 2 if shuffled else 1)


def test_probabilities_in_y_pred_do_not_reach_the_driver(spark, fetched):
    frame = patients(spark, 10_000).withColumn("p", (sql.col("id") + 1) / 20_000)
    with pytest.raises(InputError, match=r"in 10000 rows\. For probabilities"):
        polars_fair.spark.counts(frame, **NAMES)
    assert fetched[-1][1].num_rows <= 2


def test_a_collation_merges_no_groups_strata_patients_or_labels(spark):
    rows = pl.DataFrame({"y": ["died", "Died"] * 2, "p": [1] * 4, "g": ["a", "a", "A", "A"]})
    rows = rows.with_columns(patient=pl.Series(["x", "X"] * 2))
    frame = on_spark(spark, pl.concat([rows, rows.with_columns(patient=pl.lit("x"))]))
    folded = frame.withColumns({n: sql.collate(n, "UTF8_LCASE") for n in ("y", "g", "patient")})
    options = NAMES | {"labels": {"Died": True, "died": False}, "cluster": "patient"}
    table = polars_fair.spark.counts(folded, **options, exact_labels=True)
    assert set(table.select("group", "cluster_bucket", "tp", "fp").rows()) == {
        (group, oracle.bucket(patient), *cells)
        for group in "Aa"
        for patient, cells in {"x": (1, 2), "X": (1, 0)}.items()
    }


def test_a_failure_in_the_callers_own_column_quotes_no_cell(spark, configure):
    configure("spark.sql.ansi.enabled", "true")
    secret = "Jane Doe"
    frame = on_spark(spark, pl.DataFrame({"y": ["1", secret], "p": [1, 0], "g": ["a", "b"]}))
    with pytest.raises(InputError, match="CAST_INVALID_INPUT") as raised:
        polars_fair.spark.counts(frame.withColumn("y", sql.col("y").cast("int")), **NAMES)
    assert secret not in "".join(traceback.format_exception(raised.value))
    assert raised.value.__context__ is None


def test_a_malformed_file_quotes_no_cell(spark, tmp_path):
    secret = "Jane Doe"
    (path := tmp_path / "rows.csv").write_text(f"1,1,a\n{secret},0,b\n")
    frame = spark.read.csv(str(path), schema="y int, p int, g string", mode="FAILFAST")
    with pytest.raises(RuntimeError, match="FAILED_READ_FILE") as raised:
        polars_fair.spark.counts(frame, **NAMES)
    assert secret not in "".join(traceback.format_exception(raised.value))


def test_two_audits_in_two_threads_keep_their_own_groups(spark):
    def labels(text):
        frame = patients(spark, 10).withColumn("g", sql.lit(text))
        return polars_fair.spark.counts(frame, **NAMES)["group"].to_list()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(labels, "ab")) == [["a"], ["b"]]


def test_columns_that_are_not_named_may_be_anything(spark):
    odd = ["map(1, 2) AS m", "INTERVAL 1 DAY AS i", "parse_json('1') AS v", "1 AS x", "2 AS x"]
    frame = patients(spark, 10).selectExpr("*", *odd)
    assert polars_fair.spark.counts(frame, **NAMES)["n"].to_list() == [2] * 5
    with pytest.raises(InputError, match=r"2 columns named 'x' \(by\)"):
        polars_fair.spark.counts(frame, by="x", **NAMES)
    with pytest.raises(InputError, match=r"'m' \(by\) has the Spark type map"):
        polars_fair.spark.counts(frame, by="m", **NAMES)


def test_only_names_stand_for_columns(spark):
    for given in (sql.col("g"), [("g", pl.col("p"))], pl.Series([1])):
        with pytest.raises(InputError, match=r"sensitive= takes column names.*withColumn"):
            polars_fair.spark.counts(patients(spark, 1), **NAMES | {"sensitive": given})


def test_other_frames_are_refused(spark):
    with pytest.raises(InputError, match="Expected a Spark DataFrame"):
        polars_fair.spark.counts(pl.DataFrame({"y": [1]}), **NAMES)
    with pytest.raises(InputError, match="foreachBatch"):
        polars_fair.spark.counts(spark.readStream.format("rate").load(), **NAMES)
