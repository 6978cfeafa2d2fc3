"""Watching each group's own rates."""

import polars as pl
import pytest


def monthly(caught):
    """Two groups with 400 cases a month, of which `caught(month, group)` are flagged."""
    rows = [
        (month, group, *cell)
        for month in range(1, 19)
        for group in "ab"
        for k in [caught(month, group)]
        for cell in ((1, 1, k), (1, 0, 400 - k), (0, 1, 100), (0, 0, 900))
    ]
    frame = pl.DataFrame(rows, schema=["month", "g", "y", "p", "k"], orient="row")
    return frame.fair.counts(y_true="y", y_pred="p", sensitive="g", by="month", frequency="k")


def watched(counts, **options):
    return counts.fair.trend(over="month", metrics="equal_opportunity", **options)


def test_a_decline_for_everyone_leaves_the_gap_alone_and_alarms_in_the_levels():
    counts = monthly(lambda month, group: 320 if month < 13 else 260)
    assert not watched(counts)["alarm"].any()
    alarms = watched(counts, levels=True).filter("alarm")
    assert set(alarms["group_1"]) == {None, "a", "b"}
    assert alarms["month"].min() >= 13


def test_only_the_group_that_declines_and_the_cohort_alarm():
    counts = monthly(lambda month, group: 240 if month >= 13 and group == "b" else 320)
    result = watched(counts, levels=True)
    assert set(result.filter("alarm")["group_1"]) == {None, "b"}
    assert result.filter(group_1="b", month=18)["diff"].item() == pytest.approx(0.6)


def test_steady_rates_raise_no_alarm():
    assert not watched(monthly(lambda month, group: 320), levels=True)["alarm"].any()
