"""Every command works on returning patients, from rows and from the tables that it stored."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.defaults.routes import configure
from tests.visits import FLAGGED, SCORED, VISITS

ROWS = ("rows.parquet", "--config", "audit.toml")
OUT = ("-o", "out.parquet")
PROTECTED = ("--min-count", 11)
TINY = VISITS.with_columns(g=pl.when(pl.col("id") < 3).then(pl.lit("tiny")).otherwise("g"))


@pytest.fixture
def stored(call):
    TINY.write_parquet("rows.parquet")
    TINY.fair.counts(**FLAGGED, by="month").write_parquet("counts.parquet")
    TINY.fair.counts(**SCORED, threshold=[0.3, 0.5], by="month").write_csv("sweep.csv")
    TINY.fair.score_counts(**SCORED, by="month").write_parquet("scores.parquet")


@pytest.mark.parametrize(
    ("command", "method", "options"),
    [
        ("counts", "counts", FLAGGED),
        ("scores", "score_counts", SCORED),
        ("audit", "audit", FLAGGED),
    ],
)
def test_a_table_is_the_librarys_and_its_view_has_no_buckets(
    call, stored, command, method, options
):
    configure(options)
    expected = getattr(TINY.fair, method)(**options)
    source = "scores.parquet" if command == "scores" else "counts.parquet"
    for words in (ROWS, ("--counts", source, "--by")):
        assert call(command, *words, *OUT)[0] == 0
        assert_frame_equal(pl.read_parquet("out.parquet"), expected)
        code, out, _ = call(command, *words)
        assert (code, "tiny" in out, len(out.splitlines()) < 60) == (0, True, True)
    code, out, _ = call(command, *ROWS, *PROTECTED)
    assert (code, out) == (2, "")


@pytest.mark.parametrize(
    "words",
    [
        "check --counts counts.parquet --tolerance 0.1 --by",
        "check --counts scores.parquet --tolerance 0.1 --metrics auroc_gap --by",
        "check --counts scores.parquet --tolerance 0.1 --metrics calibration_gap --by",
        "check --counts scores.parquet --tolerance 0.1 --threshold 0.5 --by",
        "trend --counts counts.parquet --over month",
        "choose-thresholds --counts sweep.csv --miss-cost 2 --by",
        "choose-thresholds --counts scores.parquet --miss-cost 2 --by",
        "choose-thresholds rows.parquet --config audit.toml --miss-cost 2",
        "compare-models rows.parquet --config audit.toml --y-score s old --threshold 0.5 "
        "--baseline old --confidence 0.95",
    ],
)
def test_min_count_blanks_the_group_of_three_patients(call, stored, words):
    configure(SCORED)
    code, _, err = call(*words.split(), *OUT)
    assert code != 2, err
    plain = pl.read_parquet("out.parquet")
    assert call(*words.split(), *PROTECTED, *OUT)[0] == call(*words.split(), *PROTECTED)[0] == code
    protected = pl.read_parquet("out.parquet")
    assert ("cluster_bucket" in plain, protected.height) == (False, plain.height)
    tiny = protected.filter(pl.any_horizontal(pl.col("^group(_[12])?$") == "tiny"))
    measured = pl.selectors.float() - pl.selectors.matches("threshold|tolerance")
    assert (tiny.height > 0, tiny.select(measured.count()).sum_horizontal().item()) == (True, 0)
