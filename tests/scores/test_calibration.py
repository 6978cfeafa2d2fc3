"""Calibration curves, and the gap between two of them."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

from polars_fair import InputError
from tests import oracle
from tests.frames import attributes, cohorts, refused, run, strata, ways


def scored(scores, **columns):
    return pl.DataFrame({"s": scores, "y": 1, "g": "a", **columns})


def test_bins_match_scikit_learn(way):
    random = np.random.default_rng(0)
    s, g = random.beta(1, 4, 2000), random.choice(["a", "b"], 2000)
    y = random.random(2000) < s
    result = run(way, scored(s, y=y, g=g), "calibration", y_score="s", confidence=0.9)
    for group in "ab":
        own = result.filter(group=group)
        expected = calibration_curve(y[g == group], s[g == group], n_bins=10)
        np.testing.assert_allclose(own["observed_rate", "mean_score"].to_numpy().T, expected)
        events, n = (own["observed_rate"] * own["n"]).to_numpy(), own["n"].to_numpy()
        limits = own["observed_rate_low", "observed_rate_high"].to_numpy().T
        np.testing.assert_allclose(limits, proportion_confint(events, n, 0.1, "wilson"), atol=1e-12)


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
@pytest.mark.parametrize("bins", [1, 2, 10, 100])
def test_a_bin_holds_its_lower_edge_and_the_last_holds_one(way, dtype, bins):
    edges = [round(k / bins, 2) for k in range(bins + 1)]
    result = run(way, scored(pl.Series(edges, dtype=dtype)), "calibration", y_score="s", bins=bins)
    assert result["bin_low"].to_list() == edges[:-1]
    assert result["n"].to_list() == [1] * (bins - 1) + [2]


def test_edges_may_be_uneven_and_must_hold_every_score(way):
    options = {"y_score": "s", "bins": [0.05, 0.1, 0.2, 0.7]}
    result = run(way, scored(pl.Series([0.05, 0.7], dtype=pl.Float32)), "calibration", **options)
    assert result.select("bin_low", "bin_high").rows() == [(0.05, 0.1), (0.2, 0.7)]
    with refused(way, "outside the edges of the bins in 2 rows", "bins="):
        run(way, scored([0.01, 0.5, 0.9]), "calibration", **options)


@pytest.mark.parametrize("method", ["calibration", "compare_calibration"])
@pytest.mark.parametrize("bad", [35.0, -1.0, float("inf")])
def test_a_score_that_is_no_probability_is_refused(way, method, bad):
    with refused(way, "'t'", "outside 0 to 1 in 1 row"):
        run(way, scored([0.5, 0.5], t=[0.5, bad]), method, y_score=["s", "t"])


@pytest.mark.parametrize("method", ["calibration", "compare_calibration", "score_metrics"])
def test_incomplete_rows_are_counted_once_however_many_models(way, method):
    data = scored([0.5, None, 0.5], t=0.5, y=[1, 1, None])
    with refused(way, "'y'", "in 1 row.", "'s'", "in 1 row."):
        run(way, data, method, y_score=["s", "t"])


def test_excluded_rows_are_reported_and_shared_by_the_models(way):
    data = scored([0.5, None, float("nan")], t=0.5, g=["a", "a", "b"])
    result = run(way, data, "calibration", y_score=["s", "t"], incomplete="drop")
    assert result.select("group", "bin_low", "n", "mean_score", "excluded").rows() == 2 * [
        ("a", 0.5, 1, 0.5, 1),
        ("b", None, 0, None, 1),
    ]


@pytest.mark.parametrize("bins", [0, 2.5, True, [0.5], [0, 0.5, 0.5, 1], [0, 100], "ten"])
def test_bad_bins_are_refused(bins):
    with pytest.raises(InputError, match="bins="):
        run("eager", scored([0.5]), "calibration", y_score="s", bins=bins)


def loop_gap(first, second):
    bins = defaultdict(lambda: ([], []))
    for side, rows in enumerate((first, second)):
        for row in rows:
            bins[min(int(row["s"] * 4), 3)][side].append(row["y"] - row["s"])
    shared = [(a, b) for a, b in bins.values() if a and b]
    if not shared:
        return None, 0 if first else None
    weights = [2 / (1 / len(a) + 1 / len(b)) for a, b in shared]
    gap = np.average([abs(np.mean(a) - np.mean(b)) for a, b in shared], weights=weights)
    return gap, sum(len(a) for a, _ in shared) / len(first)


@given(cohorts(), attributes, strata, st.sampled_from(["pairs", "rest", "largest"]), ways)
def test_gaps_match_a_loop_over_the_pairs_of_an_audit(frame, sensitive, by, versus, way):
    options = {"y_score": "s", "sensitive": sensitive, "by": by, "versus": versus}
    options["incomplete"] = "drop"
    result = run(way, frame, "compare_calibration", bins=4, confidence=0.95, **options)
    shared = [*by, "attribute", "group_1", "group_2", "n_1", "n_2", "excluded_1", "excluded_2"]
    assert result[shared].equals(run("eager", frame, threshold=0.5, **options)[shared])
    complete = frame.drop_nulls(["y", "s"]).to_dicts()
    for pair in result.to_dicts():
        groups = defaultdict(list)
        for row in complete:
            if all(row[name] == pair[name] for name in by):
                groups[oracle.group_of(row, pair["attribute"].split(" & "))].append(row)
        second = groups[pair["group_2"]] if pair["n_2"] else []
        if versus == "rest":
            second = [
                r for g, rows in groups.items() if g not in (None, pair["group_1"]) for r in rows
            ]
        expected = loop_gap(groups[pair["group_1"]], second)
        assert (pair["calibration_gap"], pair["coverage_1"]) == pytest.approx(expected)
        assert (pair["note"] is None) == (pair["calibration_gap_p"] is not None)


def test_groups_with_no_shared_bin_get_null_and_a_note(way):
    result = run(way, scored([0.1, 0.9], g=["a", "b"]), "compare_calibration", y_score="s")
    assert result.select("calibration_gap", "coverage_1", "coverage_2", "note").rows() == [
        (None, 0, 0, "no bin holds both groups")
    ]


def test_the_planted_disparity_is_found_and_can_be_checked(glaucoma):
    result = glaucoma.fair.compare_calibration(
        y_true="surgery",
        y_score=["risk_a", "risk_b"],
        sensitive="race",
        versus="rest",
        groups={"race": "Black"},
        confidence=0.95,
        adjust="holm",
    )
    calibrated, planted = result["calibration_gap_p"]
    assert calibrated > 0.05
    assert planted < 1e-9
    assert result.fair.check(tolerance=0.03)["verdict"].to_list() == ["pass", "fail"]
