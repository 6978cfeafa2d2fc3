"""Quick, seeded versions of the `returning` simulations. The limits allow for their few runs."""

from dataclasses import replace

import pytest

from bench.simulations import returning
from bench.simulations.returning import Episodes, Visits, Weights

PATIENTS = Visits((50, 150), 5)
CLINICS = Visits((16, 16), 80, 0.08, clinics=True)


@pytest.mark.parametrize("design", [PATIENTS, replace(PATIENTS, weighted=True)])
def test_pooled_months_hold_their_level_and_are_as_narrow_as_exact_clustering(design):
    found = returning.pooled(design, 200)
    assert found["found"] <= 0.07
    assert found["covered"] >= 0.92
    assert found["width"] <= 1.1 * returning.exact_width(design, 200)


def test_a_real_gap_is_found_in_pooled_and_in_standardized_months():
    for comparing in ({}, {"standardize": "month"}):
        assert returning.pooled(PATIENTS, 60, 0.4, **comparing)["found"] >= 0.7


def test_clinics_that_hold_both_groups_do_not_widen_their_gap():
    found = returning.pooled(CLINICS, 150)
    assert found["width"] <= 1.5 * found["ideal"]
    assert found["covered"] >= 0.92
    assert found["found"] <= 0.07


def test_auroc_and_calibration_allow_for_repeat_visits():
    areas, curves = returning.areas(PATIENTS, 80), returning.calibration(PATIENTS, 80)
    assert min(areas["table"], areas["rows"], curves["covered"]) >= 0.9
    assert max(areas["found"], curves["found"]) <= 0.08


def test_the_change_between_models_allows_for_repeat_visits():
    assert returning.models(PATIENTS, 150, 0.15)["covered"] >= 0.92


def test_heavy_rows_that_a_sample_may_miss_are_allowed_for():
    found = returning.weighted(Weights((300, 3_000), "rare", 0.01, 40, 0.5), 200)
    assert min(found["rate"], found["difference"]) >= 0.93
    assert found["found"] <= 0.05


def test_weights_of_1_to_8_are_hardly_widened():
    assert returning.weighted(Weights((60, 600), "even"), 100)["widened"] <= 1.05


@pytest.mark.parametrize("ids", [True, False])
def test_episodes_raise_few_alarms_and_a_step_is_still_found(ids):
    steady = Episodes(80, (3, 6))
    assert returning.alarms(steady, 76, ids=ids) <= 0.08
    assert returning.alarms(replace(steady, step=0.3, months=22), 19, ids=ids) >= 0.8


def test_false_alarms_do_not_add_up_over_twenty_years():
    assert returning.alarms(Episodes(40, (1, 1), 240), 76, ids=False) <= 0.06
