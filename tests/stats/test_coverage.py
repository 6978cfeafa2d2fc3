"""A quick, seeded run of the simulations in bench/."""

import pytest

from bench.simulation import Scenario, calibration_flags, coverage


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
def test_intervals_cover_the_true_gap_without_being_uselessly_wide(scenario):
    found = coverage(scenario, runs=3_000)
    assert found["covered"].min() >= 0.93
    if min(scenario.sizes) >= 300:
        assert (found["width"] / found["spread"]).max() < 1.6


@pytest.mark.parametrize("sizes", [(60, 60), (400, 400)])
def test_calibrated_groups_with_different_scores_are_flagged_about_5_percent_of_the_time(sizes):
    assert 0.03 < calibration_flags(sizes, shift=0, runs=1_500) < 0.07


def test_a_planted_miscalibration_is_found():
    assert calibration_flags((1_500, 1_500), shift=0.6, runs=100) > 0.9
