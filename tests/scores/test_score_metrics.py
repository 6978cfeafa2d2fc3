"""AUROC and its companions, against scikit-learn and the definitions."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from polars.testing import assert_frame_equal
from scipy import optimize, stats
from sklearn.metrics import brier_score_loss, roc_auc_score

from tests import oracle
from tests.frames import attributes, cohorts, run, strata, ways


def interval(positives, negatives):
    """DeLong's variance from every positive against every negative, and a root finder."""
    wins = (np.sign(np.subtract.outer(positives, negatives)) + 1) / 2
    delong = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    area, (p, n) = wins.mean(), wins.shape

    def variance(t):
        shape = (1 - t) / (2 - t) + t / (1 + t)
        return t * (1 - t) * (1 + ((p + n) / 2 - 1) * shape) / ((p - 1) * (n - 1))

    def beyond(t):
        return (area - t) ** 2 - stats.norm.isf(0.025) ** 2 * raised * variance(t)

    raised = max(1, delong / variance(area)) if 0 < area < 1 else 1
    low = optimize.brentq(beyond, 0, area - 1e-9) if area > 0 else 0
    return low, optimize.brentq(beyond, area + 1e-9, 1) if area < 1 else 1


@given(cohorts(), attributes, strata, ways)
def test_every_column_matches_its_definition(frame, sensitive, by, way):
    frame = frame.with_columns(t=1 - pl.col("s") ** 2)
    options = {"sensitive": sensitive, "by": by, "missing": ["Unknown"], "incomplete": "drop"}
    result = run(
        way, frame, "score_metrics", y_score=["s", "t"], bins=4, confidence=0.95, **options
    )
    groups = defaultdict(list)
    for row in frame.to_dicts():
        for parts in sensitive:
            group = oracle.group_of(row, parts, ["Unknown"])
            groups[(*(row[name] for name in by), " & ".join(parts), group)].append(row)
    assert result.height == 2 * len(groups)
    for found in result.to_dicts():
        rows = groups[tuple(found[name] for name in (*by, "attribute", "group"))]
        complete = [row for row in rows if None not in (row["y"], row["s"])]
        y, s = (np.array([row[name] for row in complete]) for name in ("y", found["model"]))
        expected = dict.fromkeys(["auroc", "auroc_low", "auroc_high", "brier", "ece"])
        expected |= {"n": len(y), "excluded": len(rows) - len(y)}
        expected["observed_expected"] = y.sum() / s.sum() if s.sum() else None
        if len(y):
            expected["brier"] = np.mean((y - s) ** 2)
            bins = np.minimum((s * 4).astype(int), 3)
            expected["ece"] = np.abs(np.bincount(bins, y - s)).sum() / len(y)
        if 0 < y.sum() < len(y):
            expected["auroc"] = np.mean(np.sign(np.subtract.outer(s[y == 1], s[y == 0]))) / 2 + 0.5
        if 1 < y.sum() < len(y) - 1:
            expected["auroc_low"], expected["auroc_high"] = interval(s[y == 1], s[y == 0])
        for name, value in expected.items():
            assert found[name] == pytest.approx(value, abs=1e-6 if "auroc_" in name else 1e-9)
        assert found["note"] is not None or None not in expected.values()


def test_auroc_and_brier_match_scikit_learn(glaucoma, way):
    result = run(
        way, glaucoma, "score_metrics", y_true="surgery", y_score="risk_b", sensitive="race"
    )
    for race, auroc, brier in result.select("group", "auroc", "brier").rows():
        y, s = glaucoma.filter(pl.col("race").eq_missing(race))["surgery", "risk_b"]
        assert (auroc, brier) == pytest.approx(
            (roc_auc_score(y, s), brier_score_loss(y, s)), abs=1e-12
        )


def test_a_points_scale_gets_only_its_auroc_even_in_a_group_with_low_points(way):
    data = pl.DataFrame({"y": [0, 1, 0, 1], "s": [3, 12, 0, 1], "t": 0.5, "g": list("aabb")})
    result = run(way, data, "score_metrics", y_score=["s", "t"])
    assert result.select("auroc", "brier", "observed_expected", "ece", "note").rows() == [
        *[(1, None, None, None, "scores outside 0 to 1 are not probabilities")] * 2,
        *[(0.5, 0.25, 1, 0, None)] * 2,
    ]


def test_one_class_gives_a_null_auroc_and_a_note(way):
    data = pl.DataFrame({"y": [0, 1], "s": 0.5, "g": ["a", None]})
    assert run(way, data, "score_metrics", y_score="s").select("auroc", "note").rows() == [
        (None, "no positive outcomes in a"),
        (None, "no negative outcomes in the missing group"),
    ]


def test_both_zeros_tie_and_infinities_rank(way):
    infinity = float("inf")
    data = pl.DataFrame({"y": [1, 0, 1, 0], "s": [-0.0, 0.0, infinity, -infinity], "g": "a"})
    assert run(way, data, "score_metrics", y_score="s")["auroc"].item() == 3.5 / 4


def test_perfect_separation_of_four_people_proves_little(way):
    data = pl.DataFrame({"y": [0, 0, 1, 1], "s": [0.1, 0.2, 0.8, 0.9], "g": "a"})
    result = run(way, data, "score_metrics", y_score="s", confidence=0.95)
    assert (result["auroc_low"].item() < 0.5, result["auroc_high"].item()) == (True, 1)


def test_attributes_with_keys_of_several_words_keep_their_own_groups(way):
    data = pl.DataFrame({"y": 0, "s": 0.5, "g": "a", "k": [1, 2], "site": 7, "year": 2020})
    options = {"y_score": ["s", "y"], "sensitive": ["g", "k"], "by": ["site", "year"]}
    result = run(way, data, "score_metrics", **options)
    assert result.select("group", "n").rows() == 2 * [("a", 2), ("1", 1), ("2", 1)]


@pytest.mark.parametrize(("one", "dtype"), [(1 + 2e-16, pl.Float64), (1 + 1.2e-7, pl.Float32)])
def test_a_score_that_is_one_but_for_rounding_is_one(way, one, dtype):
    def results(top):
        data = pl.DataFrame({"y": [0, 1, 0, 1], "s": pl.Series([0.25, top, 1, 0], dtype=dtype)})
        methods = ("score_metrics", "calibration")
        return [run(way, data.with_columns(g=1), method, y_score="s") for method in methods]

    assert one > 1
    for rounded, exact in zip(results(one), results(1.0), strict=True):
        assert_frame_equal(rounded, exact, abs_tol=1e-6)
