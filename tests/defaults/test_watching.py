"""`trend` does not stay quiet when the model stops working or a group vanishes."""

import numpy as np
import polars as pl
import pytest

import polars_fair
from polars_fair.trends.health import marked_groups
from tests.defaults.routes import COHORT

MONTH, RACE, RISK = pl.col("month"), pl.col("race"), pl.col("risk_a")
LATE = MONTH >= 9


@pytest.fixture(scope="module")
def visits():
    return polars_fair.datasets.glaucoma(50_000).with_columns(month=pl.col("patient_id") % 10 + 1)


def watched(call, rows, **more):
    counts = rows.fair.counts(**COHORT | {"y_score": "risk_a", "by": "month"}, **more)
    counts.write_parquet("counts.parquet")
    eager, lazy = (own.fair.trend(over="month") for own in (counts, counts.lazy()))
    assert eager.equals(lazy.collect())
    code, out, _ = call("trend", "--counts", "counts.parquet", "--over", "month")
    return eager, code, " ".join(out.split())


def test_a_steady_model_is_quiet(call, visits):
    table, code, _ = watched(call, visits)
    assert (code, table["model_state"].is_null().all(), table["absent_1"].any()) == (0, True, False)


@pytest.mark.parametrize(
    ("score", "state"), [(0.0, "nobody"), (1.0, "everybody"), (RISK.shuffle(1), "weaker")]
)
def test_a_model_that_stops_working_raises_an_alarm(call, visits, score, state):
    rows = visits.with_columns(risk_a=pl.when(LATE).then(score).otherwise(RISK))
    table, code, out = watched(call, rows)
    assert (code, "the model has stopped working" in out) == (1, True)
    assert table.filter(LATE).select("alarm", "model_state").unique().rows() == [(True, state)]
    assert table.filter(~LATE)["model_state"].is_null().all()


def test_a_group_that_is_renamed_as_its_gap_opens_is_named(call, visits):
    last = MONTH == 10
    rows = visits.with_columns(
        risk_a=pl.when(last).then("risk_b").otherwise(RISK),
        race=pl.when(last).then(RACE.replace("Black", "African American")).otherwise(RACE),
    )
    _, code, out = watched(call, rows)
    assert (code, "race, Black: the group is gone" in out) == (3, True)


@pytest.mark.parametrize("lost", [pl.lit(True), pl.col("surgery") == 1])
def test_a_group_whose_scores_go_missing_is_named(call, visits, lost, tmp_path):
    unscored = (MONTH == 10) & (RACE == "Black") & lost & (pl.col("patient_id") % 30 == 9)
    rows = visits.with_columns(risk_a=pl.when(~unscored.fill_null(False)).then(RISK))
    table, code, out = watched(call, rows, incomplete="drop")
    marked = marked_groups(table, "incomplete").select("month", "group")
    assert (code, marked.rows(), "race, Black: far more" in out) == (3, [(10, "Black")], True)
    counts = pl.read_parquet("counts.parquet")
    polars_fair.write_report(counts, path=tmp_path / "a.html", over="month", tolerance=0.5)
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "latest period raises an alarm" in page
    assert "far more of “Black” was excluded" in page


@pytest.mark.parametrize(
    ("patients", "visits_each", "usual"),
    [(40, 1, 0.02), (60, 4, 0.08), (150, 2, 0.4), (900, 3, 0.1)],
)
def test_steady_exclusion_is_rarely_marked_and_a_jump_is(patients, visits_each, usual):
    """Each of 200 groups is one run: 24 steady months, then one with 50 points more excluded."""
    shares = np.tile([usual] * 24 + [usual + 0.5], 200)
    excluded = np.random.default_rng(0).binomial(patients, shares) * visits_each
    counted = patients * visits_each - excluded
    counts = pl.DataFrame(
        {"month": np.tile(range(25), 200), "group": np.repeat(range(200), 25).astype(str)}
        | {"n": counted, "flagged": counted // 2, "unflagged": counted - counted // 2}
    ).with_columns(attribute=pl.lit("g"), excluded=excluded)
    table = counts.fair.trend(over="month", metrics="independence", versus="rest")
    marked = marked_groups(table, "incomplete")
    assert marked.filter(MONTH < 24)["group"].n_unique() <= 0.02 * 200
    assert marked.filter(MONTH == 24).height >= 0.95 * 200


def test_a_small_group_stays_marked_for_as_long_as_it_has_no_scores():
    counts = pl.DataFrame(
        [(month, "big", 900, 0) for month in range(30)]
        + [(month, "small", *((18, 0) if month < 6 else (0, 18))) for month in range(30)],
        ["month", "group", "n", "excluded"],
        orient="row",
    ).with_columns(attribute=pl.lit("g"), flagged=pl.col("n") // 2, unflagged=pl.col("n") // 2)
    table = counts.fair.trend(over="month", metrics="independence")
    assert marked_groups(table, "incomplete")["month"].to_list() == [*range(6, 30)]


def test_the_rest_is_marked_when_its_groups_have_no_rows_of_their_own(visits):
    rows = visits.with_columns(risk_a=pl.when((MONTH < 10) | (RACE == "Black")).then(RISK))
    counts = rows.fair.counts(**COHORT | {"y_score": "risk_a", "by": "month"}, incomplete="drop")
    table = counts.fair.trend(over="month", versus="rest", groups={"race": "Black"})
    assert table.filter("incomplete_2")["month"].unique().to_list() == [10]


def test_long_stays_that_are_never_scored_rarely_mark_a_group():
    """Each of 100 groups has 25 stays a month for 24 months. One stay in 20 has no score."""
    random = np.random.default_rng(0)
    stay = np.repeat(np.arange(60_000), random.geometric(1 / 8, 60_000))
    rows = pl.DataFrame(
        {"stay": stay, "month": stay % 24, "g": stay // 600, "p": random.random(len(stay)) < 0.3}
    ).with_columns(p=pl.when(pl.Series(random.random(60_000) > 0.05)[stay]).then("p"))
    counts = rows.fair.counts(
        y_pred="p", sensitive="g", by="month", cluster="stay", incomplete="drop"
    )
    table = counts.fair.trend(over="month", metrics="independence", versus="largest")
    assert marked_groups(table, "incomplete")["group"].n_unique() <= 5


def test_a_group_that_is_only_respelt_is_watched_under_its_first_spelling(call, visits):
    rows = visits.with_columns(
        risk_a=pl.when(LATE).then("risk_b").otherwise(RISK),
        race=pl.when(MONTH > 2).then(RACE.str.to_uppercase()).otherwise(RACE),
    )
    parts = [
        own.fair.counts(**COHORT | {"y_score": "risk_a", "by": "month"})
        for own in rows.partition_by("month")
    ]
    table = pl.concat(parts).fair.trend(over="month", versus={"race": "white"})
    assert table.filter("alarm").select("group_1", "group_2").unique().rows() == [
        ("Black", "White")
    ]


@pytest.mark.parametrize(("usual", "alarm"), [(300, True), (985, False)])
def test_without_outcomes_a_model_that_starts_to_flag_nearly_everybody_is_an_alarm(usual, alarm):
    flagged = pl.Series([usual] * 14 + [997] * 2)
    counts = pl.DataFrame(
        {"month": [n // 2 for n in range(16)], "attribute": "g", "group": [*"ab"] * 8, "n": 1_000}
        | {"flagged": flagged, "unflagged": 1_000 - flagged, "excluded": 0}
    )
    alarms = counts.fair.trend(over="month", metrics="independence")["alarm"].to_list()
    assert alarms == [False] * 7 + [alarm]
