"""Patients who are in several stored tables, and stores that began in format 1."""

from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_fair import InputError, read_counts
from tests import oracle

DIABETES = "--y-true readmitted --y-score score --sensitive race gender --cluster patient_nbr"
OPTIONS = {"y_true": "y", "y_pred": "p", "sensitive": "g"}
COUNT = "--y-true y --y-pred p --sensitive g --cluster id --partition-by month -o store"


def same(first, second):
    assert_frame_equal(first, second, rel_tol=1e-9, abs_tol=1e-9)


@pytest.mark.parametrize(
    ("command", "method"), [("counts --threshold 0.15", "compare"), ("scores", "score_metrics")]
)
def test_diabetes_counted_in_parts_gives_the_intervals_of_one_count(
    public_data, call, command, method
):
    rows = pl.read_parquet(public_data / "diabetes.parquet")
    part = np.random.default_rng(0).integers(0, 3, rows.height)
    files = {"a.parquet": pl.Int64, "b.csv": pl.String, "c.json": pl.Float64}
    name, *more = command.split()
    for index, (file, dtype) in enumerate(files.items()):
        rows.filter(part == index).cast({"patient_nbr": dtype}).write_parquet("part.parquet")
        assert call(name, "part.parquet", *DIABETES.split(), *more, "-o", file)[0] == 0

    def intervals(table):
        return getattr(table.fair, method)(confidence=0.95)

    options = {"y_true": "readmitted", "y_score": "score", "sensitive": ["race", "gender"]}
    options |= {"threshold": 0.15} if more else {}
    count = rows.fair.counts if more else rows.fair.score_counts
    merged = intervals(read_counts([*files]))
    same(merged, intervals(count(**options, cluster="patient_nbr")))
    high = "independence_high" if more else "auroc_high"
    assert merged[high].sum() > intervals(count(**options))[high].sum()


@pytest.fixture(scope="module")
def visits():
    """Six months of visits by 400 patients, each of whom is usually flagged or usually not."""
    random = np.random.default_rng(0)
    ids = random.integers(0, 400, 6_000)
    chance = random.beta(0.5, 0.5, 400)[ids]
    y, p = (random.random((2, len(ids))) < chance).astype(int)
    month = random.integers(1, 7, len(ids))
    groups = np.array(["a", "b"])[ids % 2]
    return pl.DataFrame({"month": month, "id": ids, "g": groups, "y": y, "p": p, "s": chance})


def in_format_1(rows):
    """Clustered counts by month, with the moments that format 1 stored."""
    cells = {
        cell: ((pl.col("y") == y) & (pl.col("p") == p)).sum().cast(pl.Int64)
        for (y, p), cell in oracle.CELLS.items()
    }
    moments = {
        f"c2_{a}_{b}": (pl.col(a) * pl.col(b)).sum().cast(pl.Float64)
        for a, b in combinations_with_replacement(cells, 2)
    }
    return (
        rows.group_by("month", "id", attribute=pl.lit("g"), group="g")
        .agg(n=pl.len().cast(pl.Int64), **cells, excluded=pl.lit(0, pl.Int64))
        .group_by("month", "attribute", "group")
        .agg(pl.col("n", *cells, "excluded").sum(), **moments)
        .sort("month", "group")
    )


def test_old_moments_pooled_over_k_months_are_k_times_their_sum(visits):
    old = in_format_1(visits)
    added = old.drop("month").group_by("attribute", "group").sum()
    expected = added.with_columns(pl.col("^c2_.*$") * 6).fair.compare(confidence=0.95)
    same(old.fair.compare(by=[], confidence=0.95), expected)
    plainly = added.fair.compare(confidence=0.95)
    assert expected["independence_high"].item() > plainly["independence_high"].item()


def test_a_store_of_format_1_takes_new_months(visits, call):
    visits.write_parquet("all.parquet")
    assert call("counts", "all.parquet", *COUNT.split())[0] == 0
    all_new = read_counts("store")
    old = in_format_1(visits.filter(pl.col("month") <= 3))
    for path in Path("store").glob("*.parquet"):
        month = pl.read_parquet(path)["month"][0]
        settings = pl.read_parquet_metadata(path)
        del settings["ARROW:schema"]
        path.unlink()
        if month <= 3:
            old.filter(month=month).write_parquet(path, metadata=settings)
    visits.filter(pl.col("month") > 3).write_parquet("new.parquet")
    assert call("counts", "new.parquet", *COUNT.split())[0] == 0

    joined = read_counts("store")
    assert joined["cluster_bucket"].is_null().equals(joined["month"] <= 3)
    monthly = [t.fair.compare(confidence=0.95) for t in (old, all_new.filter(pl.col("month") > 3))]
    # The gate's limits depend on how many months are compared at once.
    shown = pl.exclude("^gate_.*$")
    same(joined.fair.compare(confidence=0.95).select(shown), pl.concat(monthly).select(shown))
    same(joined.fair.compare(by=[]), visits.fair.audit(**OPTIONS))
    bound, exact = (t.fair.compare(by=[], confidence=0.95) for t in (joined, all_new))
    assert exact["independence_high"].item() < bound["independence_high"].item() < 1
    trends = [table.fair.trend(over="month") for table in (joined, all_new)]
    assert trends[0]["month"].equals(trends[1]["month"])
    assert trends[0].null_count().equals(trends[1].null_count())
    assert call("audit", "--counts", "store", "--by", "--confidence", 0.95)[0] == 0


@pytest.mark.parametrize("bucket", [300, 256, -1, None])
def test_a_bucket_that_no_count_gives_is_refused(visits, tmp_path, bucket):
    counts = visits.fair.counts(**OPTIONS, cluster="id")
    buckets = counts["cluster_bucket"].cast(pl.Int64).scatter(0, bucket)
    counts.with_columns(buckets).write_csv(path := tmp_path / "counts.csv")
    for table in (lambda: counts.with_columns(buckets), lambda: read_counts(path)):
        with pytest.raises(InputError, match="bucket"):
            table().fair.compare(confidence=0.95)


def score_table(rows, **options):
    return rows.fair.score_counts(y_true="y", y_score="s", sensitive="g", **options)


@pytest.mark.parametrize("method", ["compare", "score_metrics"])
def test_clustered_and_unclustered_tables_do_not_merge(visits, tmp_path, method):
    parts = [
        rows.fair.counts(**OPTIONS, cluster=cluster)
        if method == "compare"
        else score_table(rows, cluster=cluster)
        for rows, cluster in ((visits[:3_000], "id"), (visits[3_000:], None))
    ]
    with pytest.raises(InputError, match="cluster"):
        getattr(pl.concat(parts, how="diagonal").fair, method)()
    for index, part in enumerate(parts):
        part.write_parquet(tmp_path / f"{index}.parquet")
    with pytest.raises(InputError, match="cluster"):
        read_counts(tmp_path / "*.parquet")


@pytest.mark.parametrize("kept", [0, 128])
def test_a_score_table_that_lost_rows_of_buckets_is_refused(visits, kept):
    table = score_table(visits, cluster="id").filter(pl.col("cluster_bucket").fill_null(-1) < kept)
    with pytest.raises(InputError, match="buckets"):
        table.fair.score_metrics(confidence=0.95)
