"""Several tables from one pass: the same as from a pass each, and no plan is left waiting."""

import os
import subprocess
import sys

import polars as pl
import pytest

import polars_fair
from polars_fair import InputError

OPTIONS = {
    "y_true": "surgery",
    "y_score": "risk_a",
    "threshold": 0.2,
    "sensitive": ["race", "sex"],
    "cluster": "patient_id",
    "by": ["site", "age_group"],
}


def in_many_batches(rows):
    return polars_fair.scan(rows.to_arrow().to_reader(max_chunksize=500))


@pytest.mark.parametrize("row", [0, 19_999])
@pytest.mark.parametrize(("column", "value"), [("surgery", 7), ("risk_a", None)])
def test_a_bad_row_is_refused_wherever_it_is(glaucoma, tmp_path, row, column, value):
    bad = pl.when(pl.int_range(pl.len()) != row).then(column).otherwise(value)
    rows = in_many_batches(glaucoma.head(20_000).with_columns(bad))
    with pytest.raises(InputError, match=column):
        polars_fair.write_report(rows, path=tmp_path / "audit.html", **OPTIONS)
    assert not list(tmp_path.iterdir())


def test_a_source_that_fails_half_way_gives_its_error_and_no_report(glaucoma, tmp_path):
    def read(columns, *_):
        yield from glaucoma.select(columns).head(10_000).iter_slices(500)
        raise OSError("the share went away")

    rows = pl.io.plugins.register_io_source(read, schema=glaucoma.schema)
    with pytest.raises((OSError, pl.exceptions.ComputeError), match="the share went away"):
        polars_fair.write_report(rows, path=tmp_path / "audit.html", **OPTIONS)
    assert not list(tmp_path.iterdir())


def test_one_thread_is_enough(glaucoma, tmp_path):
    glaucoma.write_parquet(tmp_path / "rows.parquet", row_group_size=500)
    program = (
        "import polars as pl, polars_fair; "
        f"polars_fair.write_report(pl.scan_parquet('rows.parquet'), path='a.html', **{OPTIONS})"
    )
    one_thread = os.environ | {"POLARS_MAX_THREADS": "1"}
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=one_thread, check=True, timeout=300
    )
    assert f"{glaucoma.height:,}" in (tmp_path / "a.html").read_text(encoding="utf-8")
