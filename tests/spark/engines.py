"""Give the same rows and arguments to Spark and to Polars."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_fair
import polars_fair.spark


def on_spark(spark, frame):
    """The rows, dealt out to two partitions so that every group has to be merged."""
    # createDataFrame would drop the difference between the two kinds of timestamp.
    naive = any(isinstance(t, pl.Datetime) and not t.time_zone for t in frame.dtypes)
    if naive:
        spark.conf.set("spark.sql.timestampType", "TIMESTAMP_NTZ")
    try:
        plain = frame.cast({pl.Enum: pl.String, pl.Categorical: pl.String})
        return spark.createDataFrame(plain.to_arrow()).repartition(2)
    finally:
        spark.conf.unset("spark.sql.timestampType")


def with_defaults(options):
    """Unless told otherwise, y is the outcome, p the prediction, g the attribute."""
    return (
        {"y_true": "y", "sensitive": "g"}
        | ({} if "y_score" in options else {"y_pred": "p"})
        | options
    )


def agreed(spark, frame, method="counts", **options):
    """Spark's result, once it has been found equal to that of Polars."""
    options = with_defaults(options)
    result = getattr(polars_fair.spark, method)(on_spark(spark, frame), **options)
    expected = getattr(polars_fair, method)(frame, **options)
    # Sums of weights and of scores depend on the order of the rows in their last digits.
    exact = "weight" not in options and method != "score_counts"
    assert_frame_equal(result, expected, check_exact=exact, rel_tol=1e-11, abs_tol=1e-12)
    return result


def refusal(spark, frame, method="counts", **options):
    """Spark's error sentence, once it has been found equal to that of Polars."""
    options = with_defaults(options)
    with pytest.raises(polars_fair.InputError) as expected:
        getattr(polars_fair, method)(frame, **options)
    with pytest.raises(polars_fair.InputError) as raised:
        getattr(polars_fair.spark, method)(on_spark(spark, frame), **options)
    assert str(raised.value) == str(expected.value)
    return str(raised.value)
