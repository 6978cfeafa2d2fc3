"""With `cluster`, months that were counted apart add up to what one count gives."""

from functools import cache

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_fair
from tests.visits import SCORED, VISITS

SURE, REST = {"confidence": 0.95}, {"confidence": 0.95, "versus": "rest"}
CALLS = [
    ("counts", "compare", SURE | {"parts": True, "ratios": True}),
    ("counts", "compare", REST),
    ("counts", "rates", SURE | {"overall": True}),
    ("counts", "check", {"tolerance": 0.1}),
    ("counts", "check", REST | {"tolerance": 0.1}),
    ("counts", "choose_thresholds", {"miss_cost": 2, "tolerance": {"independence": 0.3}}),
    ("score_counts", "score_metrics", SURE | {"overall": True}),
    ("score_counts", "calibration", SURE),
    ("score_counts", "compare_calibration", SURE),
    ("score_counts", "compare_calibration", REST),
    ("score_counts", "compare_scores", SURE),
    ("score_counts", "compare_scores", REST),
    ("score_counts", "check", {"tolerance": 0.1}),
]


@cache
def tables(kind, weight):
    """The table of all the visits, and the tables of each month, one after another."""
    options = SCORED | {"weight": weight} | ({"threshold": [0.3, 0.5]} if kind == "counts" else {})
    count = getattr(polars_fair, kind)
    months = [count(month, **options, by="month") for month in VISITS.partition_by("month")]
    return count(VISITS, **options), pl.concat(months)


@pytest.mark.parametrize(
    ("kind", "method", "options", "weight"),
    [
        (*call, weight)
        for call in CALLS
        for weight in (None, "w")
        if not (weight and call[1] == "compare_calibration")
    ],
)
def test_pooled_months_give_the_results_of_one_count(kind, method, options, weight):
    (whole, months), function = tables(kind, weight), getattr(polars_fair, method)
    expected = function(whole, **options)
    assert expected.height
    assert "cluster_bucket" not in expected.columns
    for table in (months, months.lazy()):
        pooled = function(table, **options, by=[]).lazy().collect()
        assert_frame_equal(pooled, expected, rel_tol=1e-9, abs_tol=1e-12)
