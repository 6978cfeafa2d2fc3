"""`trend`, against a plain loop over every split, and on periods as people write them."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from polars_fair import InputError
from tests import frames
from tests.frames import run

ONE = {"over": "month", "metrics": "independence"}


def table(months, **groups):
    """Counts from each group's (flagged, size) in each month, or None."""
    rows = [
        {"month": month, "attribute": "g", "group": group, "n": own[1]}
        | {"flagged": own[0], "unflagged": own[1] - own[0], "excluded": 0}
        for group, series in groups.items()
        for month, own in zip(months, series, strict=True)
        if own
    ]
    return pl.DataFrame(rows)


def stepped(months, start):
    a = [(20 if index < start else 70, 100) for index in range(len(months))]
    return table(months, a=a, b=[(200, 1_000)] * len(months))


def test_a_step_is_dated_and_measured():
    result = stepped(range(1, 11), 7).fair.trend(**ONE)
    assert result["alarm"].to_list() == [False] * 7 + [True] * 3
    assert result["since"].to_list()[7:] == [8] * 3
    assert result["change"].to_list()[6:] == pytest.approx([0, 0.5, 0.5, 0.5])
    assert result["note"].to_list() == ["in the baseline"] * 6 + [None] * 4
    assert not stepped(range(1, 11), 7).fair.trend(**ONE, min_change=0.5)["alarm"].any()


@given(st.integers(0, 1_000), st.integers(1, 4))
@settings(max_examples=15)
def test_the_change_is_that_of_the_best_split(seed, baseline):
    random = np.random.default_rng(seed)
    n = random.integers(20, 400, (2, 14))
    x = random.binomial(n, 0.3)
    a, b = ([*zip(x[g].tolist(), n[g].tolist(), strict=True)] for g in (0, 1))
    result = table(range(14), a=a, b=b).fair.trend(**ONE, baseline=baseline)
    p, w = x / n, n[0] * n[1] / n.sum(axis=0)
    for now in range(baseline, 14):
        common, found = np.average(p[:, : now + 1], 1, w[: now + 1]), []
        for since in range(baseline, now + 1):
            sides = slice(0, since), slice(since, now + 1)
            before, after = (np.average((p[0] - p[1])[s], weights=w[s]) for s in sides)
            inverse = sum((w[s] ** 2 / n[:, s]).sum(1) / w[s].sum() ** 2 for s in sides)
            z = abs(after - before) / (common * (1 - common) @ inverse) ** 0.5
            found.append((z, after - before, since))
        assert result.select("change", "since").row(now) == pytest.approx(max(found)[1:])


@given(
    frames.cohorts(),
    st.sampled_from(["pairs", "rest", "largest"]),
    st.sampled_from([{}, {"weight": "w"}, {"cluster": "k"}]),
    st.integers(2, 6),
)
@settings(max_examples=25)
def test_a_periods_rows_do_not_depend_on_later_ones_and_are_its_comparison(
    cohort, versus, design, last
):
    options = {"by": ["year", "patient"], "incomplete": "drop", **design}
    counts = run("eager", cohort.with_columns(pl.col("k").fill_null(0)), "counts", **options)
    earlier, asked = counts.filter(pl.col("patient") <= last), {"over": "patient", "baseline": 2}
    whole = counts.fair.trend(versus=versus, **asked)
    if {last - 1, last} <= {*earlier["patient"]}:
        expected = earlier.lazy().fair.trend(versus=versus, **asked).collect()
        assert_frame_equal(whole.filter(pl.col("patient") <= last), expected)
    assert (
        whole.filter(pl.col("diff").is_null() | pl.col("alarm").is_null())["note"]
        .is_not_null()
        .all()
    )
    if versus != "largest":
        alone = counts.fair.compare(versus=versus, parts=True, confidence=0.95).drop_nulls(
            "tpr_diff"
        )
        columns = ["year", "patient", "group_1", "group_2", "n_1", "n_2", "excluded_2"]
        found = whole.filter(rate="tpr").drop_nulls("diff").select(*columns, "diff", "diff_low")
        assert_frame_equal(found, alone.select(*columns, diff="tpr_diff", diff_low="tpr_diff_low"))


@pytest.mark.parametrize(
    "months",
    [
        [9, 10, 11, 12],
        [2020, 2022, 2024, 2026],
        [202311, 202312, 202401, 202402],
        ["2023-11", "2023-12", "2024-01", "2024-02"],
        ["2023-Q3", "2023-Q4", "2024-Q1", "2024-Q2"],
        ["2020-W51", "2020-W52", "2020-W53", "2021-W01"],
        ["month 8", "month 9", "month 10", "month 11"],
        ["month-8", "month-9", "month-10", "month-11"],
        ["wk-01", "wk-02", "wk-03", "wk-04"],
        [-4, -3, -2, -1],
        [-2, -1, 0, 1],
        [f"2024-0{month}-01T00:00:00" for month in (1, 2, 3, 4)],
        [date(2023, 7, 1), date(2023, 10, 1), date(2024, 1, 1), date(2024, 4, 1)],
        [date(2023, 12, 31), date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31)],
        [date(2024, 2, 12), date(2024, 2, 19), date(2024, 2, 26), date(2024, 3, 4)],
        [datetime(2024, month, 1) for month in (1, 2, 3, 4)],
        pl.Series([datetime(2024, month, 1) for month in (2, 3, 4, 5)]).dt.replace_time_zone(
            "Europe/London"
        ),
        pl.Series(names := ["Jan", "Feb", "Mar", "Apr"], dtype=pl.Enum(names)),
    ],
    ids=lambda months: str(months[0]),
)
def test_a_missing_period_gets_its_rows_and_an_alarm_stands_through_it(months):
    months = pl.Series(months)
    counts = stepped(range(4), 1).with_columns(month=pl.lit(months).gather("month"))
    result = counts.filter(pl.col("month") != months[2]).reverse().fair.trend(**ONE, baseline=1)
    assert result["month"].equals(months)
    assert result["alarm"].to_list() == [False, True, True, True]
    empty = (0, None, months[1], "no rows counted in a; no rows counted in b")
    assert result.select("n_1", "diff", "since", "note").row(2) == empty


@pytest.mark.parametrize(
    "months",
    [
        *(["Jan", "Feb"], ["03/04/2024", "04/04/2024"], ["2024-01", "2024-Q2"], [1, None]),
        *([0.5, 1.5], ["122024", "012025"], [122024, 12025], [31122024, 1012025]),
    ],
    ids=str,
)
def test_periods_with_no_sure_order_are_refused(months):
    with pytest.raises(InputError) as caught:
        stepped(months, 1).fair.trend(**ONE)
    assert caught.value.argument == "over"


def test_a_placeholder_date_is_refused_and_irregular_dates_are_taken_as_they_come():
    days = [date(2024, 1, 1), date(2024, 2, 5), date(2024, 3, 4)]
    assert stepped(days, 1).fair.trend(**ONE)["month"].to_list() == days
    with pytest.raises(InputError, match="placeholder"):
        stepped([date(1900, 1, 1), date(2024, 1, 1), date(2024, 2, 1)], 1).fair.trend(**ONE)


def test_a_shift_in_both_groups_while_one_grows_is_no_change():
    a = [(200, 1_000)] * 8 + [(5_000, 10_000)] * 8
    b = [(2_000, 10_000)] * 8 + [(5_000, 10_000)] * 8
    assert table(range(16), a=a, b=b).fair.trend(**ONE)["change"].abs().max() == pytest.approx(0)


def test_an_old_change_stays_in_sight_past_the_horizon():
    result = stepped(range(100), 6).fair.trend(**ONE)
    assert result.select("alarm", "since").row(-1) == (True, 6)
    assert result["alarm"].tail(70).all()


def test_a_late_group_cannot_be_judged_at_first_and_pooling_is_noted():
    late = [None] * 7 + [(5, 50)] * 2
    result = table(range(9), a=[(20, 100)] * 9, **{"pooled: b, c": late}).fair.trend(**ONE)
    assert result["alarm"].to_list()[6:] == [None, None, False]
    assert result["n_2"].to_list()[6:] == [0, 50, 50]
    assert result["note"].str.contains("were pooled").to_list()[6:] == [False, True, True]


def test_from_rows_it_scans_once(tmp_path, glaucoma):
    glaucoma.with_columns(month=pl.col("age") % 9).write_parquet(path := tmp_path / "rows.parquet")
    counts = pl.scan_parquet(path).fair.counts(
        y_pred="surgery", sensitive="sex", by=["month", "site"]
    )
    plan = counts.fair.trend(by=[], **ONE)
    assert frames.scans(plan) == 1
    assert plan.collect().height == 9


@pytest.mark.parametrize(
    "options",
    [
        {"over": "mnth"},
        {"baseline": 0},
        {"baseline": "old"},
        {"horizon": 0},
        {"min_change": 5},
        {"confidence": None},
    ],
    ids=str,
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(InputError) as caught:
        stepped(range(3), 1).lazy().fair.trend(**ONE | options)
    assert caught.value.argument == next(iter(options))


def test_a_change_is_dated_to_a_period_that_has_patients():
    counts = stepped(range(12), 8).filter(~pl.col("month").is_in([6, 7]))
    assert counts.fair.trend(**ONE).filter("alarm")["since"].to_list() == [8] * 4


def test_the_rest_is_a_mix_that_can_change_and_the_note_says_so():
    notes = stepped(range(8), 9).fair.trend(**ONE, versus="rest")["note"]
    assert notes.str.contains("who makes up the rest").to_list() == [True] * len(notes)
