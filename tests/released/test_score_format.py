"""Tables in score format 1 open with the same results, and add up with those counted today."""

import hashlib
import json
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import polars_fair
from polars_fair.request.grid import bins_of
from tests.released import probes

FOLDER = Path(__file__).parent / "score_format_1"
STORED = [FOLDER / f"{name}.{suffix}" for name in probes.SCORED for suffix in probes.FORMATS]


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_stored_table_opens_with_the_same_results(path):
    then = json.loads((FOLDER / "results" / f"{path.stem}.json").read_text())
    now = probes.as_recorded(probes.opened_scores(path), then)
    assert now == [pytest.approx(row, abs=2e-9) for row in then]


@pytest.mark.parametrize("name", probes.SCORED)
def test_the_same_rows_are_still_counted_into_the_same_table(name):
    stored = polars_fair.read_counts(FOLDER / f"{name}.parquet")
    added_in_format_2 = ["excluded_positives", "w_max"]
    counted = probes.scored(name).drop(added_in_format_2, strict=False)
    assert_frame_equal(counted, stored, rel_tol=1e-12, abs_tol=0)


@pytest.mark.parametrize(
    ("limits", "digest"), [((0.0, 1.0), "8da00ea644b3"), ((-3.0, 24.0), "d527df68c2fd")]
)
def test_no_edge_has_moved(limits, digest):
    assert hashlib.sha256(json.dumps(bins_of(limits)).encode()).hexdigest().startswith(digest)
