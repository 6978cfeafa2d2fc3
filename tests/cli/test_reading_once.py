"""The command reads its rows once, whatever turns up after the first of them."""

import json

import polars as pl
import pytest

from polars_fair.cli import rows
from polars_fair.extracts import delimited, extract

OPTIONS = ["--y-true", "y", "--y-score", "risk", "--threshold", "0.5", "--format", "json"]
FIRST_ROWS = "y;risk;age\n" + "1;1;40\n" * 3_000


@pytest.fixture
def rows_parsed(monkeypatch):
    """The height of every block that is parsed from a text file."""
    heights, read_block = [], delimited._read_block

    def counting(*arguments, **options):
        block = read_block(*arguments, **options)
        heights.append(block.rows.height)
        return block

    monkeypatch.setattr(delimited, "_read_block", counting)
    return heights


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(extract, "SMALL_EXTRACT", 0)


def cells(out):
    return [
        tuple(row[name] for name in ("group", "tp", "fp", "fn", "tn")) for row in json.loads(out)
    ]


def test_a_small_text_file_is_parsed_once(call, tmp_path, rows_parsed):
    (tmp_path / "x.csv").write_text(FIRST_ROWS + "no;0,25;40\n")
    assert cells(call("counts", "x.csv", *OPTIONS, "--sensitive", "age")[1]) == [
        ("40", 3_000, 0, 0, 1)
    ]
    assert sum(rows_parsed) == 3_001


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ("no;0.25;70", ("65 and over", 0, 0, 0, 1)),
        ("1.0;0,25;70,5", ("65 and over", 0, 0, 1, 0)),
        ("YES;.7;> 89", ("65 and over", 1, 0, 0, 0)),
        ("0;7,5E-1;-1.0", (None, 0, 1, 0, 0)),
    ],
)
def test_a_large_file_may_change_its_notation(call, tmp_path, large, monkeypatch, late, expected):
    (tmp_path / "x.csv").write_text(f"{FIRST_ROWS}{late}\n")
    opened, open_extract = [], rows.open_extract
    monkeypatch.setattr(
        rows, "open_extract", lambda *given: opened.append(1) or open_extract(*given)
    )
    bands = ["--sensitive", "age", "--bands", "age=65", "--missing", "-1"]
    assert cells(call("counts", "x.csv", *OPTIONS, *bands)[1]) == [
        ("(under 65)", 3_000, 0, 0, 0),
        expected,
    ]
    assert len(opened) == 1


@pytest.mark.parametrize(
    ("late", "facts"),
    [
        ("maybe;1;40", ["'y'", "1 row", "--labels"]),
        ("1;high;40", ["'risk'", "1 row", "3,001"]),
        ("1;1,234;40", ["'risk'", "--decimal"]),
    ],
)
def test_a_late_value_that_cannot_be_read_is_refused(call, tmp_path, large, late, facts):
    (tmp_path / "x.csv").write_text(f"{FIRST_ROWS}{late}\n")
    code, out, err = call("counts", "x.csv", *OPTIONS, "--sensitive", "age")
    assert (code, out, [fact for fact in facts if fact not in err]) == (2, "", [])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["A", " A", "b ", "b"])])
@pytest.mark.parametrize("more", [[], ["--cluster", "id"], ["--exact-labels"]])
def test_padding_in_a_typed_file_is_trimmed_in_one_count(call, tmp_path, monkeypatch, dtype, more):
    frame = pl.DataFrame({"y": 1, "risk": 0.9, "id": 7, "site": ["A", " A"], "g": ["b ", "b"]})
    frame.cast({"site": dtype, "g": dtype}).write_parquet(tmp_path / "x.parquet")
    opened, open_extract = [], rows.open_extract
    monkeypatch.setattr(
        rows, "open_extract", lambda *given: opened.append(1) or open_extract(*given)
    )
    out = call("counts", "x.parquet", *OPTIONS, "--sensitive", "g", "--by", "site", *more)[1]
    assert {(row["site"], row["group"], row["n"]) for row in json.loads(out)} == {("A", "b", 2)}
    assert len(opened) == 1
