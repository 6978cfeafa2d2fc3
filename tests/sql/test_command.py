"""The commands give from a database what they give from a file of the same rows."""

import re
import shlex
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import polars as pl
import pytest

import polars_fair
from tests.test_docs import EXAMPLE, ROOT

PAGE = (ROOT / "docs" / "databases.md").read_text(encoding="utf-8")
MODEL = "--y-true surgery --y-score risk_b --threshold 0.2"


@pytest.fixture(scope="module")
def rows(glaucoma):
    number = pl.int_range(pl.len())
    return glaucoma.head(6_000).select(
        *("surgery", "risk_a", "risk_b", "race", "sex", "site"),
        age=(number * 7 % 90 - 1).cast(pl.Int32),
        visit=datetime(2025, 1, 1) + pl.duration(hours=number),
        patient=number // 2,
        white=number % 3 == 0,
        black=pl.when(number % 4 == 0).then(pl.lit(" Yes")),
    )


@pytest.mark.parametrize(
    "line",
    [
        f"counts {MODEL} --sensitive age --bands age=18,65 --missing -1 --period visit=quarter",
        f"counts {MODEL} --sensitive box+sex --one-of box=white,black --period visit=week",
        f"audit {MODEL} --sensitive race --cluster patient --confidence 0.95",
        f"check {MODEL} --sensitive race --tolerance 0.1",
        f"performance {MODEL} --sensitive sex --measures sensitivity auroc",
        f"subgroups {MODEL} --sensitive race sex --cluster patient",
        f"heterogeneity {MODEL} --sensitive sex --across site",
        f"trend {MODEL} --sensitive sex --period visit=month --over month",
        "choose-thresholds --y-true surgery --y-score risk_b --sensitive sex "
        "--miss-cost 3 --at-least tpr=0.6",
        "compare-models --y-true surgery --y-score risk_a risk_b --baseline risk_a "
        "--threshold 0.2 --sensitive race",
    ],
    ids=lambda line: line.split()[0],
)
def test_a_command_gives_what_it_gives_on_a_file(warehouse, rows, call, line):
    warehouse.load(rows).write_parquet("rows.parquet")
    command, *words = line.split()
    expected = call(command, "rows.parquet", *words)
    assert expected[0] != 2
    assert call(command, "--database", warehouse.url, "--table", "cohort", *words) == expected


def test_the_manual_s_monthly_job_runs_against_postgresql(postgres, rows, call, monkeypatch):
    postgres.load(rows)
    monkeypatch.setenv("POLARS_FAIR_DATABASE", postgres.url)
    Path("audit.toml").write_text(re.search(r"```toml\n(.*?)```", PAGE, re.S)[1])
    lines = re.findall(r"^polars-fair (.*)", PAGE, re.M)
    printed = [call(*shlex.split(line)) for line in lines]
    assert [code for code, *_ in printed] == [0] * len(lines)
    stored = polars_fair.read_counts("store")
    assert stored.filter(attribute="race")["n"].sum() == rows.height
    assert stored["month"].n_unique() == 9
    assert "Black" in Path("audit.html").read_text()
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert urlsplit(postgres.url).password not in written.decode("latin-1") + str(printed)


def test_a_report_comes_straight_from_a_database(warehouse, rows, call):
    warehouse.load(rows)
    words = (
        f"report --table cohort {MODEL} --sensitive race sex --cluster patient -o a.html".split()
    )
    assert call(*words, "--database", warehouse.url)[0] == 0
    assert "Black" in Path("a.html").read_text()


def test_a_fault_is_one_line_with_no_password_and_nothing_is_written(postgres, call):
    wrong = postgres.url.replace("auditor:", "auditor:secret")
    words = f"counts {MODEL} --sensitive race -o a.parquet".split()
    for where in (
        ["--database", wrong, "--table", "cohort"],
        ["--table", "cohort", wrong],
        ["--table", "cohort"],
    ):
        code, out, err = call(*words, *where)
        assert (code, out, err.count("\n")) == (2, "", 1)
        assert "secret" not in err
    assert not [*Path().iterdir()]


def test_the_manual_s_python_runs(postgres, rows, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    postgres.load(rows)
    with postgres.plain() as connection:
        names = {"connection": connection}
        for test, code, _ in EXAMPLE.findall(PAGE):
            if test == "tests/sql/test_command.py":
                exec(code, names)
    assert names["counts"].filter(attribute="sex")["n"].sum() == rows.height
    assert names["validation"].filter(measure="auroc")["value"][0] > 0.7
    assert "GROUP BY" in capsys.readouterr().out
