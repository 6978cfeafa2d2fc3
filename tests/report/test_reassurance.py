"""The first page does not reassure where the evidence does not, nor blame the wrong thing."""

import re

import numpy as np
import polars as pl
import pytest

PREDICTED = {"y_true": "y", "y_pred": "p"}
QUIET = "No difference between groups is clear"
USUAL = (400, 100, 200, 800)


def patients(names, groups):
    """Synthetic rows. Each group is its labels, and then its tp, fn, fp and tn."""
    kinds = [(1, 1), (1, 0), (0, 1), (0, 0)]
    cells = [
        (*group[:-4], y, p, size)
        for group in groups
        for (y, p), size in zip(kinds, group[-4:], strict=True)
    ]
    rows = pl.DataFrame(cells, [*names, "y", "p", "n"], orient="row")
    return rows.with_columns(n=pl.int_ranges("n")).explode("n", empty_as_null=False).drop("n")


def test_a_group_that_only_the_search_finds_is_a_finding(report):
    groups = [
        (f"L{number:02}", sex, *((48, 12) if number else (33, 27)), 40, 160)
        for number in range(30)
        for sex in "FM"
    ]
    page = report(patients(["language", "sex"], groups), **PREDICTED, sensitive=["language", "sex"])
    assert "clearly served worse" in page["verdict"]
    assert re.search(r"45% of [^.]*L00[^.]*\(54 of 120\) and 20%", page["findings"])


def test_a_gap_that_the_case_mix_cancels_is_told(report):
    groups = [
        ("Black", "old", 1200, 400, 400, 1600),
        ("Black", "young", 140, 260, 100, 400),
        ("White", "old", 765, 85, 200, 800),
        ("White", "young", 575, 575, 300, 1200),
    ]
    rows = patients(["race", "age"], groups)
    page = report(rows, **PREDICTED, sensitive="race", standardize="age")
    assert QUIET not in page["verdict"]
    assert "same mix of age, sensitivity clearly differs by race" in page["findings"]
    assert "could have been missed" not in page["unknown"]


@pytest.mark.parametrize(("cases", "told"), [((39, 21), True), ((48, 12), False)])
def test_a_gap_that_all_sites_share_is_told(report, cases, told):
    cells = {"Black": (*cases, 40, 160), "White": (160, 40, 120, 480)}
    groups = [(f"S{site}", race, *own) for site in range(20) for race, own in cells.items()]
    rows = patients(["site", "race"], groups)
    page = report(rows, **PREDICTED, sensitive="race", by="site")
    assert (QUIET not in page["verdict"], "same mix of site" in page["findings"]) == (told, told)
    assert "within any one site" in page["findings"]


def test_checks_that_need_as_many_patients_are_settled_together(report):
    cells = {"Black": (39, 21, 40, 160), "White": (160, 40, 120, 480)}
    groups = [(f"S{site}", race, *own) for site in range(20) for race, own in cells.items()]
    counts = patients(["site", "race"], groups).fair.counts(
        **PREDICTED, sensitive="race", by="site"
    )
    assert counts.fair.check(tolerance=0.1)["sample_multiple"].drop_nulls().len() == 20
    assert "20 would probably be settled" in report(counts, tolerance=0.1)["unknown"]


def test_a_model_that_stops_in_the_baseline_is_told(report):
    groups = [
        (month, race, *((800, 200, 400, 1600) if month < 4 else (0, 100, 0, 200)))
        for month in range(1, 5)
        for race in ("Black", "White")
    ]
    rows = patients(["month", "race"], groups)
    page = report(rows, **PREDICTED, sensitive="race", over="month", tolerance=0.1)
    assert "alarm" in page["verdict"]
    assert "flags nobody" in page["findings"]


def test_an_alarm_does_not_push_a_harm_out_of_the_bottom_line(report):
    groups = [(month, "White", *USUAL) for month in range(9)]
    groups += [(month, "Black", 240, 160, 200, 800) for month in range(8)]
    rows = patients(["month", "race"], [*groups, (8, "Black", 100, 300, 200, 800)])
    said = report(rows, **PREDICTED, sensitive="race", over="month")["verdict"]
    assert ("served worse" in said, "alarm" in said) == (True, True)


def test_the_gap_that_could_be_missed_says_that_hidden_groups_are_not_in_it(report):
    groups = [(race, *USUAL) for race in "ABC"] + [("D", 12, 8, 20, 80), ("E", 9, 7, 15, 60)]
    counts = patients(["race"], groups).fair.counts(**PREDICTED, sensitive="race")
    assert "missed, among the groups whose numbers are shown" in report(counts)["unknown"]
    assert "whose numbers are shown" not in report(counts, min_count=1)["unknown"]


def test_groups_that_were_not_chosen_are_named(report):
    groups = [("White", *USUAL), ("Black", *USUAL), ("Asian", 150, 350, 200, 800)]
    counts = patients(["race"], groups).fair.counts(**PREDICTED, sensitive="race")
    page = report(counts, groups={"race": ["Black"]}, versus={"race": "White"})
    assert "no gap was checked for race “Asian”." in page["unknown"]
    assert "no gap was checked" not in report(counts)["unknown"]


def test_a_clear_gap_in_calibration_reaches_the_bottom_line(report):
    rows = patients(["race"], [("White", *USUAL), ("Black", 400, 100, 600, 2400)])
    score = pl.col("p") * 0.5 + 0.1
    page = report(rows.fair.score_counts(y_true="y", y_score=score.alias("s"), sensitive="race"))
    assert "clear gap in calibration" in page["findings"]
    assert QUIET not in page["verdict"]


def test_a_verdict_on_some_metrics_names_them(report):
    groups = [("White", 4000, 1000, 1000, 9000), ("Black", 2000, 2000, 800, 7200)]
    counts = patients(["race"], groups).fair.counts(**PREDICTED, sensitive="race")
    said = report(counts, tolerance={"predictive_equality": 0.05})["verdict"]
    assert "5 points for predictive equality" in said


def test_too_many_excluded_rows_are_not_called_a_gap(report):
    rows = patients(["race"], [("White", *USUAL), ("Black", *USUAL)])
    unknown = rows.filter(race="Black").with_columns(y=pl.lit(None, pl.Int64))
    options = {"incomplete": "drop", "tolerance": 0.1, "max_excluded": 0.3}
    page = report(pl.concat([rows, unknown]), **PREDICTED, sensitive="race", **options)
    assert "does not meet the limit on excluded records" in page["verdict"]
    assert "tolerance" not in page["verdict"]
    assert "Black" in page["unknown"]
    assert ("Too many excluded" in page["gaps"], "Beyond" in page["gaps"]) == (True, False)


@pytest.mark.parametrize(("missed", "shown"), [(3, False), (15, True)])
def test_a_subgroup_does_not_give_away_the_cell_outside_its_parents(report, missed, shown):
    groups = [("Black", "F", 200, 200), ("Black", "M", 400, 50), ("White", "F", 400, 50)]
    groups = [(*group, 200, 800) for group in (*groups, ("White", "M", 60, missed))]
    page = report(patients(["race", "sex"], groups), **PREDICTED, sensitive=["race", "sex"])
    assert "search of combinations" in page["findings"].lower()
    assert ("200 of 400" in page["findings"]) == shown


@pytest.mark.parametrize(("gap", "least", "most"), [(0, 0, 0.06), (0.2, 0.8, 1)])
def test_the_same_mix_of_many_small_sites_rarely_shows_a_false_gap(gap, least, most):
    """Each of 4,000 runs has 40 sites. Group b attends more where the model does worse."""
    random = np.random.default_rng(0)
    run, site, is_b = np.indices((4_000, 40, 2)).reshape(3, -1)
    size = random.poisson(np.where(is_b, 20 + 5 * site, 400 - 5 * site))
    cases = random.binomial(size, 0.04)
    tp = random.binomial(cases, 0.9 - 0.01 * site - gap * is_b)
    fp = random.binomial(size - cases, 0.1)
    counts = pl.DataFrame(
        {"run": run, "site": site, "attribute": "g", "group": np.where(is_b, "b", "a"), "n": size}
        | {"tp": tp, "fp": fp, "fn": cases - tp, "tn": size - cases - fp, "excluded": 0}
    )
    tested = counts.fair.compare(standardize="site", metrics="equal_opportunity", confidence=0.95)
    assert least <= (tested["equal_opportunity_p"] < 0.05).mean() <= most
