"""The warehouse recipe in docs/scale.md, run as printed, gives the audit of the rows themselves."""

import sqlite3
from contextlib import closing

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_fair
from tests.test_docs import EXAMPLE, ROOT

PAGE = (ROOT / "docs" / "scale.md").read_text(encoding="utf-8")
(RECIPE,) = (
    code for test, code, _ in EXAMPLE.findall(PAGE) if test == "tests/storage/test_warehouse.py"
)
OPTIONS = {"y_true": "surgery", "sensitive": ["race", "sex"], "by": "site"}


def in_duckdb(rows):
    connection = duckdb.connect()
    connection.from_arrow(rows.to_arrow()).create("cohort")
    return connection


def in_sqlite(rows):
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE cohort ({', '.join(rows.columns)})")
    connection.executemany(
        f"INSERT INTO cohort VALUES ({', '.join('?' * rows.width)})", rows.rows()
    )
    return connection


@pytest.fixture(params=[in_duckdb, in_sqlite])
def follow(request):
    """Load rows into a database, run the recipe with some of its text changed, give its names."""

    def run(rows, *changes):
        code = RECIPE
        for old, new in changes:
            assert old in code
            code = code.replace(old, new)
        with closing(request.param(rows)) as connection:
            exec(code, names := {"connection": connection})
        return names

    return run


def counted(rows, **options):
    counts = rows.fair.counts(y_score="risk_b", threshold=0.2, **OPTIONS, **options)
    return counts.drop("threshold")


def with_gaps(rows):
    row = pl.int_range(pl.len())
    score = pl.when(row == 1).then(float("nan")).when(row > 1).then("risk_b")
    return rows.head(3000).with_columns(risk_b=score)


def test_the_recipe_gives_the_counts_and_intervals_of_the_rows(follow, glaucoma):
    assert (glaucoma["risk_b"] == 0.2).any()
    names = follow(glaucoma)
    assert names["reduced"].height <= 7 * 5 * 2 * 4
    assert_frame_equal(names["counts"], counted(glaucoma))
    assert_frame_equal(names["pooled"], counted(glaucoma).fair.compare(by=[], confidence=0.95))


def test_null_and_nan_scores_are_refused_rather_than_classified(follow, glaucoma):
    with pytest.raises(polars_fair.InputError, match=r"'flagged' \(y_pred\) is null"):
        follow(with_gaps(glaucoma))


def test_null_and_nan_scores_can_be_counted_as_excluded(follow, glaucoma):
    rows = with_gaps(glaucoma)
    counts = follow(rows, ('"people"', '"people", incomplete="drop"'))["counts"]
    assert_frame_equal(counts, counted(rows, incomplete="drop"))
    assert counts.filter(attribute="sex")["excluded"].sum() == 2


def test_a_column_that_starts_with_many_nulls_is_read(follow, glaucoma):
    row = pl.int_range(pl.len())
    rows = glaucoma.head(400).with_columns(site=row, race=pl.when(row > 300).then("race"))
    assert_frame_equal(follow(rows)["counts"], counted(rows))


@pytest.mark.parametrize("argument", ["weight", "cluster"])
def test_weights_and_clusters_go_in_the_group_by(follow, glaucoma, argument):
    rows = glaucoma.head(3000).with_columns(extra=pl.col("patient_id") % 40 / 4)
    names = follow(
        rows, ("site, race,", "extra, site, race,"), ('"people"', f'"people", {argument}="extra"')
    )
    assert_frame_equal(names["counts"], counted(rows, **{argument: "extra"}), rel_tol=1e-9)
