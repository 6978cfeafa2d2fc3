"""A quick, seeded run of the simulations in bench/."""

from dataclasses import replace

import pytest

from bench.simulations import areas, audits, gates, scores
from bench.simulations.areas import Group
from bench.simulations.choices import floors, thresholds
from bench.simulations.gates import Cohort
from bench.simulations.models import Models, case_mix, models
from bench.simulations.pairs import Scenario, few_clusters, outcomes
from bench.simulations.scores import Curves
from bench.simulations.trends import Months, alarms


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("plain", (30, 30), 0.02, "none"),
        Scenario("plain", (30_000, 30_000), 0.17, "none"),
        Scenario("plain", (300, 3_000), 0.5, "large"),
        Scenario("weights", (30, 300), 0.17, "none"),
        Scenario("clusters", (300, 300), 0.17, "none"),
        Scenario("both", (30, 30), 0.17, "none"),
        Scenario("both", (3_000, 3_000), 0.17, "large"),
    ],
    ids=str,
)
def test_intervals_cover_the_truth_without_being_uselessly_wide(scenario):
    found = outcomes(scenario, runs=3_000)
    assert found["covered"].min() >= 0.93
    if min(scenario.sizes) >= 300:
        assert (found["width"] / found["spread"]).max() < 1.6
    if scenario.gap == "none":
        assert found["found"].max() < 0.06
        assert found["found_far"].max() < 0.004
    else:
        assert found.filter(name="equalized_odds")["found"].item() > 0.95
        assert found["too_low"].max() < 0.05


@pytest.mark.parametrize("clusters", [5, 20])
def test_a_few_large_clusters_get_nearly_the_ideal_interval(clusters):
    found = few_clusters(clusters, rate=0.2, likeness=0.01, runs=1_000)
    assert found["covered"] >= 0.93
    assert found["width"] < 1.5
    assert found["found"] < 0.06


def test_holm_rarely_has_a_false_finding_among_intersections_and_finds_a_real_one():
    assert audits.findings("holm", excess=0, runs=40) <= 0.05
    assert audits.findings("holm", excess=0.06, runs=10) >= 0.9


@pytest.mark.parametrize("route", ["counts", "a comparison", "the command", "the report"])
def test_the_default_gate_rarely_fails_identical_groups_or_passes_a_gap(route):
    assert gates.gate(Cohort((200,) * 12), 20, route)["failed"] <= 0.05
    over = Cohort((1_500, 1_500), missed=0.15, worse=1)
    assert gates.gate(over, 20, route, ["equal_opportunity"])["passed"] <= 0.05


def test_the_default_gate_decides_on_large_groups_where_values_alone_fail_small_ones():
    large = Cohort((30_000,) * 5)
    assert (
        gates.gate(large, 5)["passed"] == gates.gate(replace(large, missed=0.15), 5)["failed"] == 1
    )
    assert gates.gate(Cohort((200,) * 12), 5, "values")["failed"] == 1


@pytest.mark.parametrize("flagged", [0.1, 0.5])
def test_the_rule_on_useless_models_rarely_stops_a_sound_one_or_passes_noise(flagged):
    assert gates.stopped(0.65, 200, 0.1, flagged, runs=2_000)["undefined"] < 0.01
    assert gates.stopped(0.5, 200, 0.1, flagged, runs=2_000)["pass"] < 0.05


def test_only_a_site_with_shuffled_scores_is_stopped():
    assert (gates.weak_site(5, 200, 0, runs=10), gates.weak_site(5, 200, 1, runs=10)) == (0, 1)


def test_a_floor_holds_on_new_patients_only_with_the_margin():
    found = floors((6_000, 6_000), 0.85, runs=40, per_group="g")
    assert (found["solved"], found["missed"] <= 0.05) == (1, True)
    assert floors((6_000, 6_000), 0.85, runs=20, per_group="g", confidence=None)["missed"] > 0.3


def test_a_model_that_loses_its_skill_raises_an_alarm_and_one_that_keeps_most_does_not():
    one = {"runs": 57, "metrics": "independence"}
    assert alarms(Months((500, 500), skill=0), within=1, **one)["found"] > 0.9
    assert alarms(Months((500, 500), skill=0.6), **one)["found"] <= 0.06


def test_the_worst_of_many_gaps_is_rarely_overstated():
    found = audits.worst("10 of 500", excess=0, runs=60)
    assert found["any_overstated"] > 0.2
    assert found["overstated"] <= 0.05


@pytest.mark.parametrize(
    ("curves", "size"),
    [(Curves(), 60), (Curves(), 300), (Curves(offset=-0.7), 2_000), (Curves("rare", -0.7), 2_000)],
    ids=str,
)
def test_groups_on_one_curve_are_rarely_told_apart(curves, size):
    found = scores.calibration(curves, (size, size), runs=600)
    assert 0 < found["found"] <= 0.06
    assert found["failed"] <= 0.05


@pytest.mark.parametrize("curves", [Curves(shift=0.3), Curves(tilt=0.5)], ids=str)
def test_a_planted_miscalibration_is_found(curves):
    assert scores.calibration(curves, (3_000, 3_000), runs=100)["found"] > 0.8


@pytest.mark.parametrize(("events", "truth"), [(5, 0.85), (30, 0.7)])
def test_the_interval_of_auroc_covers_with_few_events(events, truth):
    assert 0.93 <= scores.auroc(events, 300, truth, spread=1, runs=1_000)["covered"] < 0.995


@pytest.mark.parametrize(("less", "weighted"), [(0, False), (0, True), (0.1, False)])
def test_the_interval_of_a_gap_in_auroc_covers_from_ten_events(less, weighted):
    found = areas.gap(Group(10, 60, 0.8 - less), Group(40, 80, 0.8), runs=500, weighted=weighted)
    assert 0.93 <= found["covered"] < 0.995
    assert less or 0 < found["found"] <= 0.06


def test_a_planted_gap_in_auroc_is_found():
    assert areas.gap(Group(200, 400, 0.7), Group(200, 400, 0.8), runs=50)["found"] > 0.8


@pytest.mark.parametrize("prevalence", [0.001, 0.2])
def test_the_bounds_on_auroc_are_close_even_for_a_weak_model(prevalence):
    found = areas.bounds(prevalence, spread=0.5, rows=100_000)
    assert found["distance"] < found["width"] / 2 < 0.0015


@pytest.mark.parametrize(
    "scenario",
    [
        Models("plain", (50, 500), 0.05, "no gap", 0.9),
        Models("plain", (3_000, 3_000), 0.2, "no change", 0.9),
        Models("plain", (3_000, 3_000), 0.2, "reversed", 0.5),
        Models("weights", (1_000, 1_000), 0.2, "halved", 0.9),
        Models("clusters", (100, 100), 0.2, "no change", 0.9),
    ],
    ids=str,
)
def test_the_interval_of_a_change_between_models_covers(scenario):
    assert models(scenario, runs=1_000)["covered"].min() >= 0.93


def test_models_that_agree_get_a_narrower_interval_and_a_real_change_is_found():
    alike, apart = (
        models(Models("plain", (3_000, 3_000), 0.2, "halved", r), 200) for r in (0.9, 0)
    )
    ratio = alike["width"] / apart["width"]
    # The gap in sufficiency is near 0 here, where pairing helps less.
    assert ratio[:3].max() <= 0.8
    assert ratio[3] < 0.9
    assert alike.filter(metric="equalized_odds")["found"].item() > 0.7


@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
def test_case_mix_alone_is_rarely_taken_for_a_gap_and_a_real_gap_is_found(design):
    null, real = (case_mix((800, 800), 4, 0.2, less, design, runs=600) for less in (0, 0.15))
    assert min(null["covered"], real["covered"]) >= 0.93
    assert null["found"] <= 0.06 < 0.8 < min(null["crude"], real["found"])


@pytest.mark.parametrize("per_group", [None, "g"])
def test_chosen_thresholds_hold_on_new_patients_only_with_the_margin(per_group):
    design = ((20_000, 3_000), 0.2, "independence", 0.03)
    found = thresholds(*design, runs=40, per_group=per_group)
    assert (found["solved"], found["exceeded"] <= 0.05) == (1, True)
    assert thresholds(*design, runs=20, per_group=per_group, confidence=None)["exceeded"] > 0.1


@pytest.mark.parametrize(
    "months",
    [
        Months((50, 5_000)),
        Months((50, 200, 900), 0.02, (0.5, 0.02)),
        Months((900, 900), season=0.1),
    ],
    ids=str,
)
def test_steady_groups_rarely_raise_an_alarm_in_two_years(months):
    assert alarms(months, runs=150)["found"] <= 0.06


def test_a_step_is_found_within_a_year_unless_it_is_below_the_least_change():
    one = {"runs": 300, "metrics": "independence"}
    assert (
        alarms(Months((100, 1_000), rates=(0.2, 0.2), step=0.1), within=12, **one)["found"] >= 0.65
    )
    wobble = Months((5_000, 5_000), step=0.02)
    assert alarms(wobble, min_change=0.05, **one)["found"] <= 0.05 < alarms(wobble, **one)["found"]


def test_the_margin_holds_where_a_group_is_large_and_its_flagged_patients_are_few():
    found = thresholds((20_000, 19_000), (0.02, 0.3), "predictive_parity", 0.1, 60, per_group="g")
    assert found["exceeded"] <= 0.02 < 0.4 < found["solved"]
