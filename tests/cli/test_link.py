"""`polars-fair link`, and the commands that take its rows."""

import contextlib
import io
import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

PAGE = (Path(__file__).parents[2] / "docs" / "linking.md").read_text(encoding="utf-8")
SCORES = """STAY,at,Risk,Age
007,2025-03-01 08:00,0.2,30
007,2025-03-01 10:00,0.6,30
8,2025-03-01 08:00,0.3,70
9,2025-03-01 13:00,0.8,80
"""
EVENTS = """Stay;Onset;Type
7;01.03.2025 12:00;Sepsis
8;01.03.2025 09:00;Fall
9;01.03.2025 12:00;sepsis
"""
LINK = shlex.split(
    "link scores.csv --events events.csv --on stay --score-time at --event-time onset --y-score "
    "risk --window 3h --observed-until 2025-03-02 --keep max --event-where Type=Sepsis "
    "--date-format '%d.%m.%Y %H:%M'"
)


def block(language, index=0):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.S | re.M)[index]


@pytest.fixture
def link(call, tmp_path):
    (tmp_path / "scores.csv").write_text(SCORES)
    (tmp_path / "events.csv").write_text(EVENTS)
    return lambda *words: call(*LINK, *words)


def test_a_row_with_an_empty_score_makes_an_unscored_case(link, tmp_path):
    (tmp_path / "scores.csv").write_text(
        f"{SCORES}20,2025-03-01 10:00,,70\n21,2025-03-01 10:00,,70\n"
    )
    (tmp_path / "events.csv").write_text(f"{EVENTS}20;01.03.2025 12:00;Sepsis\n")
    assert link("-o", "rows.parquet", "--unscored-as", 0)[0] == 0
    rows = pl.read_parquet("rows.parquet").filter(pl.col("stay").is_in(["20", "21"]))
    assert rows.select("risk", "outcome", "unscored").rows() == [(0, True, True), (0, False, False)]


def test_it_tells_of_events_that_are_no_cases(link, tmp_path):
    never_scored = "".join(f"{stay};01.03.2025 12:00;Sepsis\n" for stay in (20, 21, 22))
    (tmp_path / "events.csv").write_text(f"{EVENTS}{never_scored}8;01.03.2025 20:00;Sepsis\n")
    code, out, err = link("--sensitive", "age", "--bands", "age=65")
    assert (code, re.findall(r"\d+", err)) == (0, ["3"])
    assert re.search(r"65 and over +0 +1 +1 +0 +100.0% +1\n", out)


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv"])
def test_it_writes_the_rows_and_prints_each_group_s_flow(link, call, name):
    code, out, err = link("-o", name, "--sensitive", "age", "--bands", "age=65")
    assert code == 0
    rows = pl.read_parquet(name) if name.endswith("parquet") else pl.read_csv(name)
    assert rows.select("risk", "age", "outcome", "unscored").rows() == [
        (0.6, 30, True, False),
        (0.3, 70, False, False),
        (None, 80, True, True),
    ]
    assert re.search(r"in all +4 +3 +2\n", out)
    assert re.search(r"65 and over +0 +1 +1 +0 +100.0%", out)
    assert re.findall(r"\d+", err) == ["3", "1"]
    counted = ("--y-true", "outcome", "--y-score", "risk", "--threshold", 0.5, "--sensitive", "age")
    assert "1 excluded" in call("counts", name, *counted, "--incomplete", "drop")[1]


@pytest.mark.parametrize(
    ("words", "pieces"),
    [
        (["--event-where", "Type=Sepsys"], ["--event-where", "'Sepsys'"]),
        (["--lead", "4h"], ["--lead", "--window"]),
        (["--event-time", "Type"], ["'Type'", "--date-format"]),
        (["--name", "risk"], ["'risk'", "--name"]),
        (["-o", "events.csv"], ["'events.csv'", "inputs"]),
        (["--min-count", "11"], ["--min-count"]),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(link, words, pieces, tmp_path):
    code, _, err = link("-o", "rows.parquet", *words)
    assert code == 2
    assert re.search(".*".join(map(re.escape, pieces)), err)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.csv", "scores.csv"]


def test_the_manual_s_job_gives_the_rows_of_its_python(call):
    names = {}
    with contextlib.redirect_stdout(io.StringIO()):
        exec(block("python") + block("python", 1), names)
    names["scores"].write_csv("scores.csv")
    names["events"].with_columns(Type=pl.lit("Sepsis")).write_csv("events.csv")
    Path("sepsis.toml").write_text(block("toml"))
    codes = [call(*shlex.split(line)[1:])[0] for line in block("sh").splitlines()]
    assert codes == [0, 0, 0, 0, 1]
    found = pl.read_parquet("rows.parquet").cast({"stay": pl.Int64}).sort("stay")
    assert found["unscored"].sum() == 174
    assert_frame_equal(found, names["rows"].with_columns(pl.col("risk").fill_null(0)))
    assert len([*Path("store").glob("**/*.parquet")]) == 6
