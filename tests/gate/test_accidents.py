"""Checks that would pass by accident."""

import numpy as np
import polars as pl
import pytest

from polars_fair import FairnessError, InputError
from tests.frames import run

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ALLOW = ["inconclusive", "undefined"]
ROWS = pl.DataFrame({"y": [1, 0, 1, 0] * 50, "s": [0.9, 0.1] * 100, "g": [*"aabb"] * 50})


def verdicts(table, **options):
    return table.fair.check(**{"tolerance": 0.1, "confidence": None} | options)["verdict"].to_list()


@pytest.mark.parametrize("confidence", [None, 0.95])
@pytest.mark.parametrize(
    ("scale", "threshold", "note"),
    [(1, 20, "the model flags nobody"), (100, 2, "the model flags everybody")],
)
def test_a_model_that_flags_nobody_or_everybody_cannot_pass(
    way, confidence, scale, threshold, note
):
    options = {"y_score": pl.col("s") * scale, "threshold": threshold, "confidence": confidence}
    result = run(way, ROWS, "equalized_odds", **options)
    assert result.select("equalized_odds", "note").rows() == [(0, note)]
    assert result.fair.check(tolerance=0.1, confidence=confidence).select(
        "verdict", "note"
    ).rows() == [("undefined", note)]
    with pytest.raises(FairnessError, match=note):
        result.fair.enforce(tolerance=0.1, confidence=confidence, allow=ALLOW)


def test_one_such_threshold_of_a_sweep_stops_the_gate_even_from_a_stored_audit():
    result = run("eager", ROWS, "equalized_odds", y_score="s", threshold=[0.5, 20])
    stored = pl.read_csv(result.write_csv().encode())
    assert verdicts(stored) == ["pass", "undefined"]
    with pytest.raises(FairnessError, match="threshold 20"):
        stored.fair.enforce(tolerance=0.1, confidence=None, allow=ALLOW)


@pytest.mark.parametrize(("rows", "allowed"), [(4, True), (200, False)])
def test_a_stratum_that_flags_nobody_may_be_allowed_only_if_chance_explains_it(rows, allowed):
    sites = pl.concat([ROWS.with_columns(site=1), ROWS.head(rows).with_columns(s=0.0, site=2)])
    result = run("eager", sites, "counts", y_score="s", threshold=0.5, by="site")
    gate = {"tolerance": {"equalized_odds": 0.2}}
    assert verdicts(result, **gate) == ["pass", "undefined"]
    if allowed:
        assert result.fair.enforce(**gate, allow=ALLOW).height == 2
    else:
        with pytest.raises(FairnessError):
            result.fair.enforce(**gate, allow=ALLOW)


def test_two_groups_without_a_flag_beside_a_third_with_some_are_an_ordinary_pair():
    rows = pl.DataFrame({"y": 1, "p": [0, 0, 1], "g": ["the model flags nobody", "b", "c"]})
    result = run("eager", rows, metrics=["independence", "sufficiency"])
    assert verdicts(result, tolerance={"independence": 0.1}) == ["fail", "pass", "fail"]


def test_max_excluded_fails_a_pair_whose_outcomes_are_mostly_missing(way):
    known = (pl.col("g") == "a") | (pl.int_range(pl.len()) < 43)
    rows = ROWS.with_columns(y=pl.when(known).then("y"))
    result = run(way, rows, "counts", y_score="s", threshold=0.5, incomplete="drop")
    gate = {"tolerance": {"equalized_odds": 0.1}}
    checked = result.lazy().fair.check(**gate, max_excluded=0.1).collect()
    assert checked.select("verdict", "note").rows() == [
        ("fail", "79% of the rows in b were excluded")
    ]
    assert verdicts(result, **gate, max_excluded=0.79) == ["pass"]
    with pytest.raises(FairnessError, match="79%"):
        result.fair.enforce(tolerance=0.1, max_excluded=0.1, allow=ALLOW)
    with pytest.raises(FairnessError, match="max_excluded="):
        result.lazy().fair.enforce(**gate, allow=ALLOW)


def test_a_group_that_is_wholly_excluded_fails_though_its_gap_is_null():
    rows = ROWS.with_columns(y=pl.when(g="a").then("y"))
    result = run("eager", rows, "independence", y_score="s", threshold=0.5, incomplete="drop")
    assert verdicts(result, max_excluded=0.5) == ["fail"]


@pytest.mark.parametrize(("most", "dropped"), [(10, []), (True, []), (0.1, ["excluded_2"])])
def test_max_excluded_is_refused_where_it_could_not_work(most, dropped):
    result = run("eager", ROWS, y_score="s", threshold=0.5).drop(dropped)
    with pytest.raises(InputError) as caught:
        result.fair.check(tolerance=0.1, max_excluded=most)
    assert caught.value.argument == "max_excluded"


@pytest.mark.parametrize("size", [3, 300])
def test_small_calibrated_groups_neither_fail_nor_pass_on_evidence(size):
    random = np.random.default_rng(1)
    s = random.uniform(0, 0.9 if size > 3 else 0.01, 2 * size)
    rows = pl.DataFrame({"s": s, "y": random.random(s.size) < s, "g": ["a", "b"] * size})
    plain = run("eager", rows, "compare_calibration", y_score="s")
    assert verdicts(plain, tolerance=0.05) == ["fail" if size > 3 else "pass"]
    tested = run("eager", rows, "compare_calibration", y_score="s", confidence=0.95)
    assert verdicts(tested, tolerance=0.05, confidence=0.95) == ["inconclusive"]
