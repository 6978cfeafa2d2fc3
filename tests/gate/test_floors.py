"""Limits on each group's own rates, and how many more patients would settle a verdict."""

import polars as pl
import pytest
from scipy import stats

import polars_fair


def counts(**groups):
    """From each group's tp, fn, fp and tn."""
    cells = [(1, 1), (1, 0), (0, 1), (0, 0)]
    rows = [(g, *c, k) for g, sizes in groups.items() for c, k in zip(cells, sizes, strict=True)]
    frame = pl.DataFrame(rows, schema=["g", "y", "p", "k"], orient="row")
    return frame.fair.counts(y_true="y", y_pred="p", sensitive="g", frequency="k")


def test_a_model_that_serves_all_equally_badly_meets_the_tolerance_and_fails_the_floor():
    table = counts(a=(4_000, 6_000, 1_000, 9_000), b=(4_000, 6_000, 1_000, 9_000))
    checked = table.fair.check(tolerance=0.1, at_least={"sensitivity": 0.7}, at_most={"fpr": 0.3})
    assert set(checked.filter(pl.col("bound").is_null())["verdict"]) == {"pass"}
    own = checked.drop_nulls("bound").select("group_1", "metric", "value", "verdict")
    assert own.rows() == [
        (group, *row) for group in "ab" for row in (("tpr", 0.4, "fail"), ("fpr", 0.1, "pass"))
    ]
    with pytest.raises(polars_fair.FairnessError):
        table.fair.enforce(at_least={"recall": 0.7})


def test_a_floor_is_judged_by_its_interval_or_else_by_its_value():
    table = counts(a=(900, 100, 100, 900), b=(13, 7, 10, 90), c=(0, 0, 5, 50))
    checked = table.fair.check(at_least={"tpr": 0.7})
    assert checked["verdict"].to_list() == ["pass", "inconclusive", "undefined"]
    assert checked["value"][2] is None
    assert checked["low"][1] == pytest.approx(stats.binomtest(13, 20).proportion_ci().low, abs=0.04)
    by_value = table.fair.check(at_least={"tpr": 0.7}, confidence=None)
    assert by_value["verdict"].to_list() == ["pass", "fail", "undefined"]


def test_a_model_that_flags_everybody_does_not_pass_a_floor():
    checked = counts(a=(500, 0, 500, 0), b=(500, 0, 500, 0)).fair.check(at_least={"tpr": 0.7})
    assert set(checked["verdict"]) == {"undefined"}


def test_a_group_that_lost_most_of_its_cases_does_not_pass_a_floor():
    rows = pl.DataFrame({"y": [1, 1, 0], "p": [1, None, 0], "g": "a", "k": [100, 200, 9_000]})
    table = rows.fair.counts(
        y_true="y", y_pred="p", sensitive="g", frequency="k", incomplete="drop"
    )
    assert table.fair.check(at_least={"tpr": 0.7})["verdict"].item() == "undefined"


def test_a_check_needs_some_limit_and_a_floor_needs_counts():
    table = counts(a=(9, 1, 1, 9), b=(9, 1, 1, 9))
    with pytest.raises(polars_fair.InputError, match=r"tolerance.*at_least"):
        table.fair.check()
    with pytest.raises(polars_fair.InputError, match=r"at_least.*counts table"):
        table.fair.compare(confidence=0.95).fair.check(at_least={"tpr": 0.5})
    with pytest.raises(polars_fair.InputError, match="at_least"):
        table.fair.check(at_least={"tpr": 70})


def test_that_many_times_the_patients_settle_a_verdict():
    def check(times):
        a, b = ([k * times for k in sizes] for sizes in ((40, 10, 10, 90), (39, 11, 10, 90)))
        table = counts(a=a, b=b)
        return table.fair.check(tolerance=0.1, metrics="equal_opportunity").row(0, named=True)

    now = check(1)
    assert now["verdict"] == "inconclusive"
    later = check(round(now["sample_multiple"]))
    assert (later["verdict"], later["sample_multiple"]) == ("pass", None)


def test_no_size_settles_a_gap_that_is_on_the_tolerance():
    table = counts(a=(8_000, 2_000, 100, 900), b=(7_000, 3_000, 100, 900))
    row = table.fair.check(tolerance=0.1, metrics="equal_opportunity").row(0, named=True)
    assert row["verdict"] == "inconclusive"
    assert row["sample_multiple"] is None or row["sample_multiple"] > 20
    assert row["sample_multiple"] or row["note"]
