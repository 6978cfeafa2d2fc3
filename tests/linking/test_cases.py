"""A worked example, real data, and bad input."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_fair
from tests.frames import refused


def at(hour, day=1):
    return datetime(2025, 3, day) + timedelta(hours=hour)


SCORES = pl.DataFrame(
    [
        ("A", at(8), 0.2),
        ("A", at(10), 0.6),
        ("A", at(13), 0.9),
        ("B", at(8), 0.3),
        ("C", at(13), 0.8),
    ],
    schema=["stay", "at", "risk"],
    orient="row",
)
EVENTS = pl.DataFrame({"stay": ["A", "C"], "onset": at(12)})
HOW = {"on": "stay", "score_time": "at", "event_time": "onset", "y_score": "risk"}
HOW |= {"window": "3h", "observed_until": date(2025, 3, 2), "keep": "max"}
A, B, C = ("A", 0.6, True, False), ("B", 0.3, False, False), ("C", None, True, True)
EARLY_A = ("A", 0.2, False, False)


def link(scores=SCORES, events=EVENTS, way="eager", method="link_outcomes", **options):
    if way == "eager":
        return getattr(scores.fair, method)(events, **HOW | options)
    return getattr(scores.lazy().fair, method)(events.lazy(), **HOW | options).collect(engine=way)


def essentials(rows):
    return rows.select("stay", "risk", "outcome", "unscored").rows()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [A, B, C]),
        ({"keep": "all"}, [EARLY_A, A, B, C]),
        ({"keep": "first"}, [EARLY_A, B, C]),
        ({"keep": "last"}, [A, B, C]),
        ({"lead": "2h"}, [("A", None, True, True), B, C]),
        ({"keep": "all", "observed_until": at(12.5)}, [EARLY_A, B]),
    ],
    ids=str,
)
def test_the_worked_example(way, options, expected):
    assert essentials(link(way=way, **options)) == expected


def test_the_columns_of_the_result():
    rows = link(SCORES.with_columns(ward=pl.Series([*"pqrst"])), name="sepsis")
    assert rows.columns == ["stay", "at", "risk", "ward", "sepsis", "time_to_event", "unscored"]
    assert rows.select("at", "ward", "time_to_event").rows() == [
        (at(10), "q", timedelta(hours=2)),
        (at(8), "s", None),
        (at(12), "t", timedelta(0)),
    ]


@pytest.mark.parametrize("keep", ["all", "first", "last", "max"])
def test_an_event_a_week_later_is_ignored(keep):
    events = pl.concat([EVENTS, pl.DataFrame({"stay": "B", "onset": at(8, day=8)})])
    assert B in essentials(link(events=events, keep=keep))


@pytest.mark.parametrize("ids", [["1", "3"], [1.0, 3.0], [" 001", "3.0"]], ids=str)
@pytest.mark.parametrize("dtype", [pl.Int32, pl.String])
def test_repeats_order_and_the_type_of_an_id_change_nothing(ids, dtype):
    scores = SCORES.with_columns(stay=pl.Series([1, 1, 1, 2, 3]).cast(dtype))
    events = EVENTS.with_columns(stay=pl.Series(ids))
    found = link(scores.reverse(), pl.concat([events, events]))
    assert_frame_equal(found.drop("stay"), link().drop("stay"))


def test_each_model_gets_its_own_highest_score():
    scores = SCORES.with_columns(other=1 - pl.col("risk"))
    rows = link(scores, y_score=["risk", "other"], window="4h")
    assert rows.select("at", "risk", "other").rows()[::2] == [
        (at(10), 0.6, 0.8),
        (at(12), None, None),
    ]


def test_a_score_on_the_day_of_an_event_with_no_time_is_not_usable():
    scores = pl.DataFrame(
        {"stay": [*"AAC"], "at": [at(23), at(1, 2), at(1, 2)], "risk": [0.6, 0.9, 0.8]}
    )
    events = EVENTS.with_columns(onset=date(2025, 3, 2))
    assert essentials(link(scores, events, window="2d", observed_until="2025-04-01")) == [A, C]


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ("%Y-%m-%d %H:%M", {}),
        ("%Y-%m-%dT%H:%M:%S%.3f", {}),
        ("%Y/%-m/%-d %-H:%M:%S", {}),
        ("%d.%m.%Y %H:%M", {"date_format": "%d.%m.%Y %H:%M"}),
        ("%-m/%-d/%Y %-I:%M %p", {"date_format": "%m/%d/%Y %I:%M %p"}),
    ],
)
def test_times_as_text(written, options):
    scores = SCORES.with_columns(pl.col("at").dt.to_string(written))
    events = EVENTS.with_columns(pl.col("onset").dt.to_string(written))
    assert_frame_equal(link(scores, events, **options), link())


def test_offsets_in_text_are_followed():
    scores = SCORES.with_columns(pl.col("at").dt.to_string("%FT%TZ"))
    events = EVENTS.with_columns(
        onset=pl.Series(["2025-03-01 07:00-05:00", "2025-03-01 17:30+0530"])
    )
    assert essentials(link(scores, events)) == [A, B, C]


def test_a_gate_does_not_pass_when_most_of_a_group_s_cases_are_unscored():
    stay = pl.col("stay")
    stays = pl.DataFrame({"stay": range(200_000)}).with_columns(
        g=stay % 2, case=stay // 2 % 33 == 0
    )
    late = pl.col("case") & (pl.col("g") == 1) & (stay // 66 % 10 > 0)
    scores = stays.with_columns(
        at=pl.when(late).then(at(13)).otherwise(at(10)),
        risk=pl.when("case").then(0.9).otherwise(0.1),
    )
    rows = link(scores, stays.filter("case").select("stay", onset=at(12)))
    audit = {"y_true": "outcome", "y_score": "risk", "threshold": 0.5, "sensitive": "g"}
    with pytest.raises(polars_fair.InputError, match="risk"):
        rows.fair.counts(**audit)
    verdicts = rows.fair.counts(**audit, incomplete="drop").fair.check(tolerance=0.1)["verdict"]
    assert "pass" not in verdicts


def test_the_diabetes_events_give_its_outcome(public_data):
    rows = pl.read_parquet(public_data / "diabetes.parquet")
    scores = rows.join(
        pl.read_parquet(public_data / "diabetes-scoring-times.parquet"), on="encounter_id"
    )
    events = pl.read_parquet(public_data / "diabetes-events.parquet")
    for keep in ("all", "max"):
        found = scores.fair.link_outcomes(
            events,
            on="encounter_id",
            score_time="ScoringTime",
            event_time="EventTime",
            y_score="score",
            window="2d",
            observed_until=date(2100, 1, 1),
            keep=keep,
        )
        assert found.height == rows.height
        assert found["outcome"].equals(found["readmitted"].cast(bool))


@pytest.mark.parametrize("recurrent", [False, True])
def test_many_scores_and_events_of_one_unit_are_not_multiplied(recurrent):
    # Their product would be a billion rows.
    minutes = pl.lit(at(0)) + pl.duration(minutes=pl.int_range(100_000))
    scores = pl.select(stay=pl.lit("A"), at=minutes, risk=0.5)
    events = scores.gather_every(10, 9).select("stay", onset="at")
    rows = link(scores, events, keep="all", recurrent=recurrent, observed_until="2030-01-01")
    assert rows.height == (90_000 if recurrent else 9)


def test_the_flow_of_each_group_follows_that_of_everyone():
    scores = SCORES.with_columns(sex=pl.Series(["F", "F", "F", "f", "M"]))
    events = pl.concat([EVENTS, pl.DataFrame({"stay": "D", "onset": at(1)})])
    flow = link(scores, events, method="link_flow", sensitive="sex")
    assert flow.filter(pl.col("units") > 0).select("attribute", "group", "fate").rows() == [
        *((None, None, fate) for fate in ("positive", "unscored", "negative", "no_scores")),
        ("sex", "F", "positive"),
        ("sex", "F", "negative"),
        ("sex", "M", "unscored"),
    ]


def without(frame, name):
    return frame.with_columns(pl.col(name).shift())


@pytest.mark.parametrize("method", ["link_outcomes", "link_flow"])
@pytest.mark.parametrize(
    ("tables", "pieces"),
    [
        ({"scores": without(SCORES, "at")}, ["'at'", "null"]),
        ({"events": without(EVENTS, "onset")}, ["'onset'", "null"]),
        ({"scores": without(SCORES, "stay")}, ["'stay'", "null", "scores"]),
        ({"events": without(EVENTS, "stay")}, ["'stay'", "null", "events"]),
        ({"events": EVENTS.with_columns(stay=pl.lit("Z"))}, ["No event"]),
        ({"events": EVENTS.clear()}, ["No event"]),
        (
            {
                "events": EVENTS.with_columns(
                    onset=pl.Series(["2025-03-01 12:00", "03/01/2025 12:00"])
                )
            },
            ["'onset'", "date_format"],
        ),
        ({"events": EVENTS.with_columns(stay=pl.Series(["A", "NA"]))}, ["'stay'", "null"]),
    ],
)
def test_a_bad_value_is_named_from_a_lazy_plan_too(way, method, tables, pieces):
    with refused(way, *pieces):
        link(way=way, method=method, **tables, window="1d")


@pytest.mark.parametrize(
    ("options", "pieces"),
    [
        (
            {"events": EVENTS.with_columns(pl.col("onset").dt.replace_time_zone("UTC"))},
            ["'at'", "zone"],
        ),
        ({"lead": "3h"}, ["lead", "window"]),
        ({"window": "3 hours"}, ["window"]),
        ({"window": 3}, ["window"]),
        ({"keep": "highest"}, ["keep"]),
        ({"events": EVENTS.with_columns(onset=pl.lit("45717.5"))}, ["'onset'", "date_format"]),
        ({"name": "risk"}, ["'risk'", "name"]),
        ({"scores": SCORES.with_columns(outcome=1)}, ["'outcome'", "name"]),
        ({"observed_until": "July"}, ["observed_until"]),
        ({"event_time": "onest"}, ["'onset'"]),
        ({"events": EVENTS.with_columns(onset=45_717.5)}, ["'onset'", "Float64"]),
    ],
)
def test_a_bad_argument_is_refused_at_once(options, pieces):
    options = {"scores": SCORES} | options
    with refused("eager", *pieces):
        link(options.pop("scores").lazy(), **options)


def one_stay(at, onset, ids=("1", "1"), **options):
    scores = pl.DataFrame({"stay": [ids[0]], "at": [at], "risk": [0.9]})
    events = pl.DataFrame({"stay": [ids[1]], "onset": [onset]})
    return link(scores, events, **{"window": "24h", "observed_until": "2025-07-01"} | options)


@pytest.mark.parametrize(
    ("at", "onset", "options"),
    [
        ("2025-03-01 08:00 AM", "2025-03-01 02:00 PM", {"date_format": "%Y-%m-%d %I:%M %p"}),
        ("20250301 0800", "20250301 1400", {"date_format": "%Y%m%d %H%M"}),
        ("01/03/2025 21:00 -0500", date(2025, 3, 2), {"date_format": "%d/%m/%Y %H:%M %z"}),
        (at(8), at(14), {"ids": ("123", "123.00")}),
        (at(8), at(14), {"ids": ("1200000", "1.2e+06")}),
    ],
)
def test_times_and_ids_as_people_save_them_give_a_case_in_time(at, onset, options):
    assert one_stay(at, onset, **options).select("outcome", "unscored").rows() == [(True, False)]


def test_a_year_of_two_digits_is_not_taken_for_antiquity():
    with pytest.raises(polars_fair.InputError) as caught:
        one_stay("01/03/2025 08:00", "01/03/25 14:00", date_format="%d/%m/%Y %H:%M")
    assert caught.value.column == "onset"


def test_a_time_of_day_below_many_dates_is_not_dropped():
    onsets = ["2024-01-01"] * 1_000 + ["2025-03-01 00:00:00", "2025-03-01 12:00"]
    events = pl.DataFrame({"stay": "A", "onset": onsets})
    assert link(events=events[:-1], window="1d", observed_until="2026-01-01").height == 2
    with pytest.raises(polars_fair.InputError) as caught:
        link(events=events, window="1d")
    assert caught.value.column == "onset"
