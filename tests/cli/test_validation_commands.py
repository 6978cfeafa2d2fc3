"""`performance`, `subgroups` and `heterogeneity`, floors in `check`, and levels in `trend`."""

import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_fair
from tests.cli.test_reading_once import rows_parsed  # noqa: F401

ROWS = ("rows.csv", "--y-true", "surgery", "--y-score", "risk_b", "--sensitive", "race")
CUT = (*ROWS, "--threshold", 0.2)
NAMES = {"y_true": "surgery", "y_score": "risk_b", "sensitive": "race"}
CONFIG = 'y_true = "surgery"\ny_score = "risk_b"\nsensitive = "race"\nthreshold = 0.2\n'
OUT, JSON = ("--output", "out.parquet"), ("--format", "json")


@pytest.fixture
def rows(tmp_path):
    cohort = polars_fair.datasets.glaucoma(20_000)
    cohort.write_csv(tmp_path / "rows.csv")
    return pl.read_csv(tmp_path / "rows.csv")


def sensitivity(rows, threshold=0.2):
    return (rows.filter(pl.col("surgery") == 1)["risk_b"] >= threshold).mean()


def written():
    return pl.read_parquet("out.parquet")


def line_with(out, *words):
    return next(line for line in out.splitlines() if all(word in line for word in words))


@pytest.mark.parametrize("more", [{}, {"cluster": "patient_id"}, {"by": "sex", "weight": "age"}])
def test_performance_reads_the_rows_once_at_any_threshold(call, rows, rows_parsed, more):  # noqa: F811
    options = [word for name, value in more.items() for word in (f"--{name}", value)]
    assert call("performance", *ROWS, "--threshold", 0.123456, *options, *OUT) == (0, "", "")
    assert sum(rows_parsed) == rows.height
    assert_frame_equal(written(), rows.fair.performance(**NAMES, threshold=0.123456, **more))
    if "by" not in more:
        found = written().filter(group="Black", measure="sensitivity")["value"].item()
        assert found == pytest.approx(sensitivity(rows.filter(race="Black"), 0.123456))


def test_performance_takes_either_stored_table_and_a_configuration(call, rows):
    call("scores", *ROWS, "--by", "sex", "-o", "scores.parquet")
    call("counts", *CUT, "--by", "sex", "-o", "counts.parquet")
    Path("a.toml").write_text(f'{CONFIG}[performance]\nmeasures = "recall"\nconfidence = "none"')
    for source in ("scores.parquet", "counts.parquet"):
        code, out, _ = call("performance", "--config", "a.toml", "--counts", source, "--by", *JSON)
        cohort = json.loads(out)[0]
        assert (code, cohort["n"], "low" in cohort) == (0, rows.height, False)
        assert cohort["value"] == pytest.approx(sensitivity(rows))
    code, _, err = call("performance", "--counts", "counts.parquet", "--measures", "auroc")
    assert (code, "--measures" in err) == (2, True)


def test_the_view_of_performance_has_a_column_for_each_group(call, rows, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    code, out, _ = call("performance", *CUT, 0.3)
    assert (code, out.startswith("Rows: 20,000 counted")) == (0, True)
    cohort, races = out.split("By race")
    assert f"{sensitivity(rows, 0.3):.3f}" in line_with(cohort, "Sensitivity at 0.3")
    assert f"{sensitivity(rows.filter(race='Black')):.3f}" in line_with(races, "Sensitivity at 0.2")
    assert f"{rows['surgery'].sum():,}" in line_with(cohort, "Events")
    assert (out.count("AUROC"), "None" in out) == (2, False)


def test_subgroups_names_the_planted_harm(call, rows):
    words = ("subgroups", *CUT, "--sensitive", "sex", "--rates", "fnr", "--depth", 2)
    code, out, _ = call(*words)
    assert (code, out.startswith("Rows: 20,000 counted")) == (0, True)
    assert f"{1 - sensitivity(rows.filter(race='Black')):.3f}" in line_with(out, "race: Black")
    assert call(*words, *OUT) == (0, "", "")
    names = NAMES | {"sensitive": ["race", "sex"], "threshold": 0.2}
    assert_frame_equal(written(), rows.fair.find_subgroups(**names, rates="fnr", depth=2))


def test_finding_no_subgroup_is_said_to_prove_nothing(call, rows):
    Path("a.toml").write_text(CONFIG.replace("risk_b", "risk_a") + "[subgroups]\nmin_size = 30")
    words = ("subgroups", "rows.csv", "--config", "a.toml")
    code, out, _ = call(*words)
    assert (code, "20,000 counted" in out, "does not prove" in out) == (0, True, True)
    code, out, err = call(*words, *JSON)
    assert (code, json.loads(out), "does not prove" in err) == (0, [], True)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (("subgroups", "--depth", 0), "--depth"),
        (("subgroups", "--sensitive", "race+sex"), "--sensitive"),
        (("performance", "--measures", "aurok"), "'auroc'"),
        (("heterogeneity",), "--across"),
        (("check", "--at-least", "tpr=70"), "--at-least"),
        (("trend", "--over", "site", "--levels", "--versus", "rest"), "--levels"),
        (("report", "--levels", "-o", "a.html"), "no option --levels"),
    ],
)
def test_a_bad_option_is_named(call, rows, words, named):
    code, out, err = call(words[0], *CUT, *words[1:])
    assert (code, out, named in err) == (2, "", True)


def test_heterogeneity_from_rows_and_from_each_sites_file(call, rows):
    counts = rows.fair.counts(**NAMES, threshold=0.2, by="site")
    expected = counts.fair.heterogeneity(across="site", versus={"race": "White"})
    assert call("heterogeneity", *CUT, "--across", "site", "--versus", "race=White", *OUT)[0] == 0
    assert_frame_equal(written(), expected)
    for (site,), part in counts.partition_by("site", as_dict=True, include_key=False).items():
        part.write_parquet(f"{site}.parquet")
    files = [f"{site}={site}.parquet" for site in counts["site"].unique()]
    Path("a.toml").write_text('across = "source"\nversus = {race = "White"}')
    words = ("heterogeneity", "--config", "a.toml", "--counts", *files)
    assert call(*words, *OUT)[0] == 0
    assert_frame_equal(written(), expected)
    out = call(*words)[1]
    recall = expected.filter(group_1="Black", rate="tpr").row(0, named=True)
    assert out.startswith("Rows: 20,000 counted")
    assert f"{recall['diff']:+.3f}" in line_with(out, "Black", "Recall")


def test_a_floor_needs_no_tolerance_and_is_shown_as_one_group(call, rows):
    black = sensitivity(rows.filter(race="Black"))
    assert call("check", *CUT, "--at-least", "sensitivity=0.1")[0] == 0
    code, out, _ = call("check", *CUT, "--at-least", "sensitivity=0.9", "--at-most", "fpr=0.9")
    assert (code, " vs " in out) == (1, False)
    assert f"{black:.3f}" in line_with(out, "Black", "Sensitivity", "FAIL", "at least 0.9")
    assert line_with(out, "Black", "pass", "at most 0.9")


def test_a_configurations_floor_reaches_check_beside_the_tolerance(call, rows):
    Path("a.toml").write_text(f"{CONFIG}tolerance = 0.9\nat_least = {{sensitivity = 0.9}}")
    code, out, _ = call("check", "rows.csv", "--config", "a.toml")
    assert (code, "Black vs White" in out, "at least 0.9" in out) == (1, True, True)


def test_an_inconclusive_row_shows_the_patients_needed(call, rows):
    floor = round(sensitivity(rows.filter(race="Asian")) - 0.03, 2)
    words = ("check", *CUT, "--at-least", f"tpr={floor}", "--groups", "race=Asian")
    multiple = json.loads(call(*words, *JSON)[1])[0]["sample_multiple"]
    code, out, _ = call(*words)
    assert (code, multiple > 1) == (3, True)
    assert line_with(out, "Asian", "inconclusive").endswith(f" {multiple:g}x")


def test_a_ceiling_on_flags_needs_no_outcomes(call, rows):
    words = ("check", "rows.csv", *CUT[3:], "--at-most")
    assert call(*words, "selection_rate=0.01")[0] == 1
    code, _, err = call(*words, "fpr=0.5")
    assert (code, "--y-true" in err) == (2, True)


def test_levels_catch_a_change_that_is_the_same_for_every_group(call):
    flagged = [200] * 7 + [400] * 2
    cells = [
        (month, group, flag, n if flag else 1_000 - n)
        for month, n in enumerate(flagged)
        for group in "ab"
        for flag in (0, 1)
    ]
    pl.DataFrame(cells, ["month", "g", "p", "k"], orient="row").write_csv("x.csv")
    keys = 'y_pred = "p"\nsensitive = "g"\nfrequency = "k"\nmetrics = "independence"\n'
    Path("a.toml").write_text(f'{keys}over = "month"\nversus = {{g = "a"}}')
    words = ("trend", "x.csv", "--config", "a.toml")
    assert call(*words)[0] == 0
    code, out, _ = call(*words, "--levels")
    assert (code, "3 of 3 rates" in out, " vs " in out, "None" in out) == (1, True, False, False)
    assert " 0.400" in line_with(out, "Everyone")
    for who in ("the whole cohort", "g, a"):
        assert f"{who}: selection rate (selection_rate) has moved by +0.200 since 7" in out
