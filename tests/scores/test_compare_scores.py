"""The gap in AUROC. Its coverage and its test are simulated in tests/stats."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from polars_fair import FairnessError, read_counts

NAMES = {"y_true": "y", "y_score": "s", "sensitive": "g"}
FLAGS = ["--y-true", "y", "--y-score", "s", "--sensitive", "g"]


@pytest.fixture(scope="module")
def rows():
    """Scores have two decimals, so that a table loses nothing. Group c's are the weakest."""
    random = np.random.default_rng(0)
    y, g = random.random(6_000) < 0.2, random.integers(0, 4, 6_000)
    s = (0.4 + y * np.where(g == 2, 0.03, 0.15) + random.normal(0, 0.1, y.size)).clip(0, 1).round(2)
    frame = pl.DataFrame(
        {"y": y, "s": s, "w": random.random(y.size), "site": np.arange(y.size) % 2}
    )
    return frame.with_columns(g=pl.Series(["a", "b", "c", None]).gather(g))


@pytest.mark.parametrize("versus", ["pairs", "rest", {"g": "b"}])
@pytest.mark.parametrize("weight", [None, "w"])
def test_each_side_has_the_auroc_of_its_own_rows(rows, versus, weight):
    result = rows.fair.compare_scores(**NAMES, versus=versus, weight=weight, by="site")
    assert result.height == {"pairs": 12, "rest": 8}.get(str(versus), 6)
    for pair in result.to_dicts():
        first, second = (pl.col("g").eq_missing(pair[f"group_{side}"]) for side in (1, 2))
        second = ~first & pl.col("g").is_not_null() if versus == "rest" else second
        sides = [rows.filter(own, site=pair["site"]) for own in (first, second)]
        exact = [roc_auc_score(r["y"], r["s"], sample_weight=weight and r["w"]) for r in sides]
        assert [pair["n_1"], pair["n_2"]] == [own.height for own in sides]
        found = [pair[name] for name in ("auroc_1", "auroc_2", "auroc_gap")]
        assert found == pytest.approx([*exact, abs(exact[0] - exact[1])])


def test_the_rest_of_two_groups_is_the_other(rows):
    two = rows.filter(pl.col("g") <= "b").fair.score_counts(**NAMES, weight="w")
    pairs, rest = (
        two.fair.compare_scores(versus=versus, confidence=0.95, adjust="holm").drop("group_2")
        for versus in ("pairs", "rest")
    )
    assert_frame_equal(rest.head(1), pairs)


def test_worst_check_enforce_and_the_plots_take_it(rows):
    result = rows.fair.compare_scores(**NAMES, confidence=0.95, simultaneous=True)
    assert "c" in result.fair.worst().select("group_1", "group_2").row(0)
    weak = [pair.count("c") > 0 for pair in result.select("group_1", "group_2").rows()]
    verdicts = result.fair.check(tolerance={"auroc_gap": 0.1})["verdict"]
    assert verdicts.to_list() == ["fail" if own else "pass" for own in weak]
    with pytest.raises(FairnessError, match="3 of 6 checks did not pass"):
        result.fair.enforce(tolerance=0.1)
    for plot in (result.fair.plot.gaps, result.fair.plot.matrix):
        assert "AUROC gap" in plot().to_json()


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"s": 0.5 + pl.col("s") / 4_000}, "too close together"),
        ({"s": 0.3}, "every score is the same"),
        ({"y": False}, "no positive outcomes"),
    ],
)
def test_what_the_table_cannot_tell_never_passes(rows, change, note):
    result = rows.with_columns(**change).fair.compare_scores(**NAMES, confidence=0.95)
    assert result["note"].str.contains(note).all()
    assert result.select(pl.col("^auroc_gap.*$").count()).row(0) == (0, 0, 0, 0)
    assert {*result.fair.check(tolerance=0.1)["verdict"]} == {"undefined"}


@pytest.mark.parametrize("simultaneous", [False, True])
def test_a_single_event_decides_nothing(rows, simultaneous):
    lone = pl.DataFrame({"y": [True, False, False], "s": [0.1, 0.5, 0.6], "g": "lone"})
    both = pl.concat([rows.filter(g="a").select(lone.columns), lone])
    result = both.fair.compare_scores(**NAMES, confidence=0.95, simultaneous=simultaneous)
    assert result.select("^auroc_gap_.*$").row(0) == (0, 1, None)
    assert result.fair.check(tolerance=0.1)["verdict"].to_list() == ["inconclusive"]


def test_the_command_stores_merges_and_checks_scores(rows, call):
    for site in (0, 1):
        rows.filter(site=site).write_csv(f"rows{site}.csv")
        assert call("scores", f"rows{site}.csv", *FLAGS, "--output", f"{site}.csv")[0] == 0
    stored, table = ["--counts", "0.csv", "1.csv"], rows.fair.score_counts(**NAMES)
    assert call("scores", *stored, "--output", "all.parquet")[0] == 0
    assert_frame_equal(read_counts("all.parquet"), table)
    assert f"{table.fair.score_metrics()['auroc'][0]:.3f} [" in call("scores", *stored)[1]
    assert "AUROC gap" in call("audit", *stored)[1]
    for source in (stored, ["rows0.csv", "rows1.csv", *FLAGS, "--metrics", "auroc_gap"]):
        codes = [call("check", *source, "--tolerance", own)[0] for own in (0.1, "auroc_gap=0.5")]
        assert codes == [1, 0]
    for flags, expected in (
        (["--threshold", "0.5"], rows.fair.audit(**NAMES, threshold=0.5)),
        (["--metrics", "calibration_gap"], rows.fair.compare_calibration(**NAMES)),
    ):
        found = json.loads(call("audit", *stored, *flags, "--format", "json")[1])
        assert found == [pytest.approx(row) for row in expected.to_dicts()]
    assert call("report", *stored, "--threshold", "0.5", "--output", "audit.html")[0] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("counts --counts s.parquet", "is a score table"),
        ("report --counts c.parquet --threshold 0.5 --output a.html", "--threshold cannot"),
        ("audit --counts s.parquet --min-count 11", "is a score table"),
        ("audit --counts s.parquet --metrics independence", "--threshold T"),
        ("audit --counts s.parquet --parts", "--parts does not apply to auroc_gap"),
        ("audit --counts s.parquet --threshold 0.12321", "nearest edge is 0.123,"),
        ("audit --counts s.parquet --metrics auroc_gap independence", "Ask for it alone"),
        ("audit --counts c.parquet --metrics auroc_gap", "not a score table"),
        ("audit --counts c.parquet --threshold 0.5", "already counted"),
        ("scores --counts c.parquet", "not a score table"),
    ],
)
def test_the_command_says_which_table_it_needs(rows, call, words, message):
    rows.fair.score_counts(**NAMES).write_parquet("s.parquet")
    rows.fair.counts(**NAMES, threshold=0.5).write_parquet("c.parquet")
    code, out, err = call(*words.split())
    assert (code, out) == (2, "")
    assert message in err
