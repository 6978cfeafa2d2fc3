"""What the command says of typing mistakes, and of checks that would pass by accident."""

import json

import polars as pl
import pytest

FLAGS = ["x.csv", "--y-true", "y", "--y-score", "s", "--threshold", 0.5, "--sensitive", "g"]
ROWS = pl.DataFrame({"y": [1, 0] * 100, "s": [0.9, 0.1] * 100, "g": [*"aabb"] * 50})
ROW = pl.int_range(pl.len())


@pytest.mark.parametrize(
    ("words", "nearest"),
    [
        (["check", *FLAGS, "--tolerence", 0.1], "--tolerance"),
        (["audit", *FLAGS, "--max_groups=5"], "--max-groups"),
        (["audit", *FLAGS, "-confidence", 0.9], "--confidence"),
        (["audit", *FLAGS, "--incomplete", "dorp"], "drop"),
        (["audti"], "audit"),
    ],
)
def test_a_mistyped_word_gets_the_nearest(call, words, nearest):
    code, _, err = call(*words)
    assert (code, f"Did you mean {nearest!r}?" in err) == (2, True), err


@pytest.mark.parametrize("form", ["table", "json"])
def test_the_last_line_of_a_check_gives_the_excluded_share(call, tmp_path, form):
    ROWS.with_columns(y=pl.when(ROW < 42).then("y")).write_csv(tmp_path / "x.csv")
    words = ["check", *FLAGS, "--incomplete", "drop", "--tolerance", 0.1, "--format", form]
    code, out, err = call(*words)
    last = (out if form == "table" else err).splitlines()[-1]
    assert (code, last) == (3, "NOT DECIDED: 4 undefined. 79% of the rows were excluded.")
    assert call(*words, "--max-excluded", 0.1)[0] == 1


def test_one_bad_month_is_not_lost_in_the_whole(call, tmp_path):
    months = [ROWS.with_columns(m=1), ROWS.with_columns(m=2, y=pl.when(ROW < 42).then("y"))]
    pl.concat(months).write_csv(tmp_path / "x.csv")
    out = call("check", *FLAGS, "--by", "m", "--incomplete", "drop", "--tolerance", 0.1)[1]
    assert " ".join(out.split()).endswith("40% of the rows were excluded, and 79% in one stratum.")


def test_a_threshold_on_the_wrong_scale_is_not_decided(call, tmp_path):
    ROWS.write_csv(tmp_path / "x.csv")
    allowed = ["--tolerance", "equalized_odds=0.1", "--allow", "undefined"]
    code, out, _ = call("check", *FLAGS, "--threshold", 20, *allowed)
    assert (code, "the model flags nobody" in out) == (3, True)


def test_placeholders_are_excluded_on_request(call, tmp_path):
    ROWS.with_columns(s=pl.when(ROW < 16).then(-1).otherwise("s")).write_csv(tmp_path / "x.csv")
    assert "outside 0 to 1 in 16 rows" in call("audit", *FLAGS)[2]
    _, out, err = call("audit", *FLAGS, "--score-range", 0, 1, "--incomplete", "drop")
    assert (out.startswith("Rows: 184 counted, 16 excluded"), err) == (True, "")


def test_a_missing_value_is_matched_after_trimming(call, tmp_path):
    ROWS.with_columns(pl.col("g").replace("b", " NA ")).write_csv(tmp_path / "x.csv")
    for spelling in ("NA", "na"):
        _, out, err = call("counts", *FLAGS, "--missing", spelling, "--format", "json")
        assert ([row["group"] for row in json.loads(out)], err) == (["a", None], "")
