"""Spark puts each patient in the bucket that Polars does, so their counts add up."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_fair
import polars_fair.spark
from tests.spark.engines import agreed, on_spark

MOMENTS = [datetime(2021, 3, 14, 2, 30, 0, 500), datetime(1969, 12, 31), datetime(2024, 7, 1)]
IDS = {
    "integers": [0, 123, -5, 2**31 - 1, 2**63 - 1, -(2**63)],
    "floats": [
        0.0,
        -0.0,
        123.0,
        -5.0,
        1.5,
        0.1,
        2.0**53,
        1e15,
        12_345_678.5,
        0.0001,
        1e20,
        -(2.0**70),
    ],
    "narrow floats": pl.Series([123.0, 0.7, 2.0**24], dtype=pl.Float32),
    "decimals": pl.Series(
        map(Decimal, ["123", "1.50", "-7", "0", "100", "0.01", "1e25"]), dtype=pl.Decimal(38, 2)
    ),
    "dates": [date(2020, 1, 2), date(1500, 1, 1), date(9999, 12, 31)],
    "timestamps": MOMENTS,
    "timestamps in a zone": [moment.replace(tzinfo=UTC) for moment in MOMENTS],
    "text": [
        *("007", "123.0", "123.", "+5", "-5", "1.50", "1e3", "9" * 38, "9" * 39, "12\n"),
        *("  123 ", " MRN-1  ", "\tMRN-1", "Zoë 漢字 🙂", "1234567x", "x" * 7, "long id " * 40),
    ],
}


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_every_type_of_id_has_the_bucket_that_polars_gives(spark, ids):
    rows = pl.DataFrame({"id": ids}).with_columns(g=pl.int_range(pl.len()), y=1, p=1)
    assert agreed(spark, rows, cluster="id").height == len(ids)


def test_a_part_counted_on_spark_merges_into_the_intervals_of_one_count(spark, public_data):
    rows = pl.read_parquet(public_data / "diabetes.parquet")
    options = {"y_true": "readmitted", "y_score": "score", "threshold": 0.15}
    options |= {"sensitive": ["race", "gender"], "cluster": "patient_nbr"}
    part = np.random.default_rng(0).integers(0, 3, rows.height)
    as_text = rows.cast({"patient_nbr": pl.String})
    parts = [
        polars_fair.spark.counts(on_spark(spark, as_text.filter(part == 0)), **options),
        rows.filter(part == 1).fair.counts(**options),
        as_text.filter(part == 2).fair.counts(**options),
    ]
    merged = pl.concat(parts).fair.compare(confidence=0.95)
    assert_frame_equal(merged, rows.fair.audit(**options, confidence=0.95), rel_tol=1e-9)
