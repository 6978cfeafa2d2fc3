"""Each command gives what the library gives, and each flag is the library's argument."""

import inspect
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_fair
from polars_fair.errors import dashed

SCORE = "--y-true surgery --y-score risk_b --threshold 0.2"
RACE = shlex.split(f"{SCORE} --sensitive race")
OPTIONS = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}


@pytest.fixture
def cohort(tmp_path, glaucoma):
    rows = glaucoma.head(4_000).with_columns(flag=(pl.col("risk_a") > 0.2) + 1)
    rows.write_csv(tmp_path / "rows.csv")
    return rows


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (f"{SCORE} --sensitive race race+sex", {"sensitive": ["race", ("race", "sex")]}),
        (
            f"{SCORE} --sensitive race --sensitive sex --intersect 2 --by site --max-groups 9",
            {"sensitive": ["race", "sex"], "intersect": 2, "by": "site"},
        ),
        (f"{SCORE} 0.4 --sensitive race --by age", {"threshold": [0.2, 0.4], "by": "age"}),
        (
            "--y-true surgery --y-score old=risk_a risk_b --threshold old=0.1 risk_b=0.3 "
            "--sensitive race",
            {
                "y_score": {"old": "risk_a", "risk_b": "risk_b"},
                "threshold": {"old": 0.1, "risk_b": 0.3},
            },
        ),
        (
            "--y-true sex --labels Female=true Male=false --y-pred flag --pred-labels 2=true "
            "1=false --sensitive race --missing Asian",
            {
                "y_true": "sex",
                "labels": {"Female": True, "Male": False},
                "missing": "Asian",
                "y_pred": "flag",
                "pred_labels": {2: True, 1: False},
                "y_score": None,
                "threshold": None,
            },
        ),
        (f"{SCORE} --sensitive race --frequency age", {"frequency": "age"}),
        (
            f"{SCORE} --sensitive race --weight risk_a --cluster age --confidence 0.9 --adjust bh",
            {"weight": "risk_a", "cluster": "age", "confidence": 0.9, "adjust": "bh"},
        ),
        (
            f"{SCORE} --sensitive race --versus rest --groups race=White race=",
            {"versus": "rest", "groups": {"race": ["White", None]}},
        ),
        (
            f"{SCORE} --sensitive race --versus race=Black --metrics sufficiency --parts --ratios",
            {"versus": {"race": "Black"}, "metrics": "sufficiency", "parts": True, "ratios": True},
        ),
    ],
)
def test_audit_equals_the_library(call, cohort, tmp_path, flags, options):
    words = ["audit", "rows.csv", *shlex.split(flags), "--output", "out.parquet"]
    assert call(*words) == (0, "", "")
    expected = polars_fair.audit(cohort, **(OPTIONS | options))
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
    code, out, _ = call(*words, "--format", "table")
    assert (code, "By race" in out) == (0, True)


@pytest.mark.parametrize(
    ("command", "functions"),
    [
        ("audit", ["audit", "pool_small"]),
        ("counts", ["counts", "pool_small"]),
        ("check", ["audit", "enforce", "pool_small"]),
        ("report", ["write_report"]),
    ],
)
def test_help_has_a_flag_for_each_library_option_and_an_example(call, command, functions):
    code, out, _ = call(command, "--help")
    signatures = (inspect.signature(getattr(polars_fair, name)) for name in functions)
    names = {name for s in signatures for name in s.parameters} - {"frame"}
    wanted = {"--output" if name == "path" else dashed(name) for name in names}
    assert (code, wanted - set(re.findall(r"--[\w-]+", out))) == (0, set())
    assert f"examples:\n  polars-fair {command}" in out


@pytest.mark.parametrize("form", ["csv", "json"])
def test_machine_output_is_alone_on_stdout_and_equals_the_file(run, cohort, tmp_path, form):
    code, out, err = run("audit", "rows.csv", *RACE, "--format", form, "--output", f"out.{form}")
    assert (code, err, out) == (0, "", (tmp_path / f"out.{form}").read_text())
    table = getattr(pl, f"read_{form}")(io.BytesIO(out.encode()))
    assert_frame_equal(table.drop("note"), polars_fair.audit(cohort, **OPTIONS).drop("note"))


def test_sites_counted_apart_give_a_pooled_and_a_per_site_audit(call, cohort, tmp_path):
    halves = {"a": ("csv", cohort.head(1_500)), "b": ("parquet", cohort.tail(2_500))}
    for name, (suffix, rows) in halves.items():
        rows.write_csv(tmp_path / "site.csv")
        assert call("counts", "site.csv", *RACE, "--output", f"{name}.{suffix}")[0] == 0
    whole = call("audit", "rows.csv", *RACE, "--confidence", 0.95)
    named = ["audit", "--counts", "A=a.csv", "B=b.parquet", "--confidence", 0.95]
    assert call("audit", "--counts", "a.csv", "b.parquet", "--confidence", 0.95) == whole
    assert call(*named, "--by") == whole
    assert {row["source"] for row in json.loads(call(*named, "--format", "json")[1])} == {"A", "B"}


def test_a_mistake_between_sites_is_a_plain_line(run, call, cohort):
    cohort.head(900).write_csv("other.csv")
    call("counts", "other.csv", *RACE, "--output", "a.csv")
    call("counts", "rows.csv", *RACE, "sex", "--output", "b.csv")
    code, _, err = run("audit", "--counts", "a.csv", "b.csv")
    assert code == 2
    assert re.fullmatch("polars-fair: error: .*'sex' in 'b.csv' but not in 'a.csv'.*\n", err)


@pytest.mark.parametrize("command", ["counts", "audit"])
def test_min_count_pools_small_groups(call, cohort, tmp_path, command):
    cohort.head(700).write_csv(tmp_path / "few.csv")
    out = call(command, "few.csv", *RACE, "--min-count", 11, "--format", "json")[1]
    pooled = polars_fair.pool_small(polars_fair.counts(cohort.head(700), **OPTIONS))
    shown = {row[key] for row in json.loads(out) for key in row if key.startswith("group")}
    assert shown == set(pooled["group"])
    assert "Asian" not in shown


def test_report_takes_rows_or_counts(call, cohort, tmp_path):
    call("counts", "rows.csv", *RACE, "--output", "c.json")
    own = [
        "--title",
        "Ward <9>",
        "--outcome",
        "had surgery",
        "--tolerance",
        0.1,
        "--output",
        "r.html",
    ]
    for source in (["rows.csv", *RACE], ["--counts", "c.json", "--min-count", 11]):
        assert call("report", *source, *own) == (0, "", "Wrote r.html\n")
        page = (tmp_path / "r.html").read_text(encoding="utf-8")
        assert "Ward &lt;9&gt;" in page
        assert "had surgery" in page
        (tmp_path / "r.html").unlink()


def test_the_demo_starts_with_white_against_non_white_and_writes_a_report(run, tmp_path, glaucoma):
    code, out, _ = run("demo", "--report", "demo.html")
    gap = polars_fair.audit(glaucoma, **OPTIONS, versus="rest", groups={"race": "White"})
    pairs = [line for line in out.splitlines() if " vs " in line]
    assert code == 0
    assert "synthetic" in out
    assert re.match(f"White vs non-White .* {gap['equalized_odds'].item():.3f} ", pairs[1])
    assert "synthetic" in (tmp_path / "demo.html").read_text(encoding="utf-8")


def test_the_module_is_the_command(run):
    module = subprocess.run([sys.executable, "-m", "polars_fair", "--version"], capture_output=True)
    assert (
        module.stdout.decode() == run("--version")[1] == f"polars-fair {polars_fair.__version__}\n"
    )


def test_the_commands_in_the_manual_run_and_print_what_it_says(call, tmp_path, glaucoma):
    glaucoma.write_csv(tmp_path / "extract.csv")
    page = (Path(__file__).parents[2] / "docs" / "command.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", page, re.S)
    assert blocks
    for commands, shown in blocks:
        for line in commands.replace("\\\n", " ").splitlines():
            code, out, err = call(*shlex.split(line, comments=True)[1:])
            assert code != 2, err
        assert not shown or out == shown
