"""What people see in a terminal."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from polars_fair.cli.views.terminal import Field, grid

FLAGS = ["--y-true", "y", "--y-pred", "p", "--sensitive", "g"]


def test_notes_excluded_rows_and_the_worst_pair_are_shown(call, tmp_path):
    rows = {"y": [1, 0, 0, 0, None, 1, 0], "p": [1, 0, 1, 1, 1, 0, 0], "g": [*"aabbb", None, None]}
    pl.DataFrame(rows).write_csv(tmp_path / "x.csv")
    metrics = ["--metrics", "independence", "equal_opportunity"]
    assert call("audit", "x.csv", *FLAGS, "--incomplete", "drop", *metrics)[1].splitlines() == [
        "Rows: 6 counted, 1 excluded for a missing outcome, prediction or score.",
        "",
        "By g",
        "Groups              n1  n2  Independence  Equal opportunity",
        "------------------  --  --  ------------  -----------------",
        "a vs b [1]           2   2         0.500          undefined",
        "a vs (missing)       2   2         0.500              1.000",
        "b vs (missing) [1]   2   2         1.000          undefined",
        "[1] no positive outcomes in b",
        "Excluded: 1 in b",
        "",
        "Largest gaps",
        "Metric               Gap  Between            Undefined pairs",
        "-----------------  -----  -----------------  ---------------",
        "Independence       1.000  g: b vs (missing)                0",
        "Equal opportunity  1.000  g: a vs (missing)                2",
    ]


@pytest.mark.parametrize("width", [30, 60, 80, 200])
@pytest.mark.parametrize(
    "command", ["audit --parts --confidence 0.9", "check --tolerance 0.5", "counts"]
)
def test_output_fits_the_width_and_holds_no_escape(call, tmp_path, monkeypatch, command, width):
    labels = ["\x1b]0;title\x07", "\x9b2J\r", "日本語" * 20, "long label " * 9 + "!", "\u202eabc"]
    pl.DataFrame({"g": labels, "y": 1, "p": 0}).write_parquet(tmp_path / "x.parquet")
    monkeypatch.setenv("COLUMNS", str(width))
    name, *own = command.split()
    out = call(name, "x.parquet", *FLAGS, "--by", "g", *own)[1]
    assert max(len(line) + sum(map(line.count, "日本語")) for line in out.split("\n")) <= width
    assert all(line.isprintable() for line in out.split("\n"))
    assert "\\x1b" in out


def test_a_long_table_says_what_it_leaves_out_and_still_finds_the_worst(call, tmp_path):
    pl.DataFrame({"g": range(50), "y": 1, "p": [0] * 49 + [1]}).write_csv(tmp_path / "x.csv")
    out = call("audit", "x.csv", *FLAGS)[1]
    assert "225 more rows are not shown" in out
    assert "g: 0 vs 49" in out


WORDS = st.text("ab 日", min_size=1, max_size=40)


@given(st.lists(st.tuples(WORDS, WORDS, WORDS), min_size=1, max_size=4), st.integers(20, 90))
def test_a_grid_fits_and_cuts_nothing_off(rows, width):
    texts = list(zip(*rows, strict=True))
    lines = grid([Field("x", texts[0]), Field("y", texts[1]), Field("z", texts[2], True)], width)
    assert max(map(cell_len, lines)) <= width
    panels = sum(line.startswith("-") for line in lines)
    first, *others = ("".join(column).count("a") for column in texts)
    assert "".join(lines).count("a") == panels * first + sum(others)
