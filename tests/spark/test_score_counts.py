"""Spark's score table equals that of Polars."""

import numpy as np
import polars as pl
import pytest

from polars_fair.request.grid import edges_of
from tests.spark.engines import agreed, refusal


@pytest.fixture(scope="module")
def rows():
    """Scores on every edge and between them, with nulls, NaN and both ends."""
    random = np.random.default_rng(0)
    s = pl.Series([*edges_of((0.0, 1.0)), *random.random(500), None, float("nan"), -1e-9, 1 + 1e-9])
    draws = {"y": 2, "g": 3, "site": 2, "people": 3, "points": 26}
    columns = {name: random.integers(0, most, s.len()) for name, most in draws.items()}
    frame = pl.DataFrame({"s": s, "w": random.random(s.len())} | columns)
    return frame.with_columns(narrow=pl.col("s").reverse().cast(pl.Float32))


@pytest.mark.parametrize(
    "options",
    [
        {"y_score": ["s", "narrow"], "sensitive": ["g", ("g", "people")], "by": "site"},
        {"y_score": "s", "weight": "w", "frequency": "people", "score_range": (0, 0.5)},
        {"y_score": "points", "frequency": "people", "score_range": (0, 24), "missing": 2},
        {"y_score": ["s", "narrow"], "weight": "w", "frequency": "people", "cluster": "points"},
    ],
    ids=["models", "weighted", "points", "clustered"],
)
def test_the_table_is_that_of_polars(spark, rows, options):
    assert agreed(spark, rows, "score_counts", incomplete="drop", **options)["excluded"].sum()


def test_bad_scores_get_the_same_errors(spark, rows):
    assert "null or NaN in 2 rows" in refusal(spark, rows, "score_counts", y_score="s")
    assert "outside 0 to 1" in refusal(spark, rows, "score_counts", y_score="points")
