"""Quick, seeded versions of the `validation` simulations. The limits allow for their few runs."""

from dataclasses import replace

import pytest

from bench.simulations import trends
from bench.simulations.returning import Visits
from bench.simulations.trends import Months
from bench.simulations.validation import floors, measures, sites, subgroups
from bench.simulations.validation.floors import Study
from bench.simulations.validation.measures import Model
from bench.simulations.validation.sites import Network
from bench.simulations.validation.subgroups import Patients

MODEL = Model(30, -2.0, 0.2)
GROUPS = (200, 600, 2_000)


@pytest.mark.parametrize(
    "model",
    [Model(30, -4.1, 0.04), replace(MODEL, slope=1.6, shift=0.7), replace(MODEL, weights="even")],
)
def test_every_interval_of_the_validation_table_covers_with_30_events(model):
    covered, _ = measures.coverage(model, 1_000 if model.centre < -4 else 400)
    assert covered.keys() == measures.true_values(model).keys()
    assert {name: share for name, share in covered.items() if share < 0.915} == {}


def test_repeat_visits_need_cluster_and_are_covered_with_it():
    model = Model(100, -0.4, 0.4, visits=4)
    assert min(measures.coverage(model, 300)[0].values()) >= 0.91
    assert min(measures.coverage(model, 300, ids=False)[0].values()) < 0.85


def test_scores_that_are_too_extreme_are_found():
    assert measures.coverage(replace(MODEL, events=150, slope=0.6), 50)[1] >= 0.9


def test_the_slope_and_the_intercept_are_those_of_a_regression_on_the_rows():
    pytest.importorskip("statsmodels")
    assert measures.distance_from_statsmodels(replace(MODEL, slope=1.6, shift=0.7), 5) <= 0.005


def test_groups_right_at_their_floors_and_the_tolerance_seldom_fail():
    assert floors.fails(GROUPS, 190, 0.0, together=19) <= 0.07


def test_a_model_that_serves_every_group_equally_badly_fails():
    assert floors.fails(GROUPS, 5, 0.1, missed=0.15) == 1


@pytest.mark.parametrize(
    "study", [Study((500, 1_500), (0, 0.3), "equal_opportunity"), Study((400, 900), (-0.1, 0.3))]
)
def test_the_sample_multiple_settles_most_cases_and_a_quarter_of_it_does_not(study):
    found = floors.settled(study, 1_000, 1_000)
    assert found["cases"] >= 300
    assert found["settled"] >= 0.75
    assert floors.settled(study, 1_000, 1_000, effort=0.25)["settled"] < 0.75


@pytest.mark.parametrize(
    "design",
    [Patients(6_000), Patients(2_000, weights=((1, 0.8), (6, 0.2))), Visits((300, 300), 4)],
)
def test_a_search_seldom_lists_anything_with_no_harm(design):
    assert subgroups.listed(design, 2)["anything"] <= 0.14


def test_a_search_of_repeat_visits_goes_wrong_without_cluster():
    assert subgroups.listed(Visits((300, 300), 4), 1, cluster=None, rates="fnr")["anything"] >= 0.2


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_planted_harm_comes_first_and_gives_one_row(depth):
    found = subgroups.listed(Patients(6_000, depth), 1)
    assert found["first"] >= 0.89
    assert found["extra"] < 0.2


@pytest.mark.parametrize(
    "network", [Network(3, (100, 400)), Network(10, (3, 500)), Network(50, (2, 8))]
)
def test_sites_hold_their_level_and_both_intervals_cover(network):
    same, varied = (sites.summary(network, 500, tau) for tau in (0, 0.1))
    assert same["defined"] >= 0.99
    assert same["found"] <= 0.075
    assert min(same["mean"], varied["mean"], varied["new"]) >= 0.91


def test_gaps_that_differ_between_sites_are_found():
    assert sites.summary(Network(20, (20, 200)), 100, 0.1)["found"] >= 0.85


def test_steady_levels_seldom_raise_an_alarm():
    assert trends.alarms(Months((400, 1_200)), 76, levels=True)["found"] <= 0.07


def test_a_model_that_wears_out_for_everyone_shows_only_in_the_levels():
    months = Months((400, 1_200), skill=0.75, start=12)
    assert trends.alarms(months, 19, 12, levels=True)["found"] >= 0.85
    assert trends.alarms(months, 19, 12)["found"] <= 0.2


def test_sites_of_few_patients_with_many_visits_rarely_seem_to_differ():
    assert sites.found_with_visits(15, 30, 1.0, 300) <= 0.06
    assert sites.found_with_visits(8, 80, 0.4, 40, tau=0.15) >= 0.8
