"""A report on returning patients has intervals for its scores, whatever it is written from."""

import re

import polars as pl
import pytest

from tests.visits import FLAGGED, SCORED, VISITS

AUROC = r"(?<!vs )\b([abc]) (0\.\d+) \((0\.\d+) to (0\.\d+)"


def test_auroc_has_the_clustered_intervals_from_rows_and_from_a_score_table(report):
    months = VISITS.fair.score_counts(**SCORED, by="month")
    expected = months.fair.score_metrics(by=[], confidence=0.95)
    expected = expected.select("auroc", "auroc_low", "auroc_high").to_numpy()
    independent = VISITS.fair.score_metrics(**SCORED | {"cluster": None}, confidence=0.95)
    assert (expected[:, 1] < independent["auroc_low"].to_numpy() - 0.01).all()
    for page in (
        report(VISITS, **FLAGGED),
        report(VISITS, **FLAGGED, by="month", over="month"),
        report(months, by=[]),
        report(months, threshold=0.5, over="month", min_count=1),
    ):
        shown = sorted(re.findall(AUROC, page["validation"]))
        numbers = [float(number) for row in shown for number in row[1:]]
        assert numbers == pytest.approx(expected.ravel(), abs=6e-4)


def test_stored_months_give_the_rates_of_one_count(report):
    months = report(VISITS.fair.counts(**FLAGGED, by="month"), over="month")
    assert months["groups"] == report(VISITS.fair.counts(**FLAGGED))["groups"]
    assert re.search(r"\d to \d", months["groups"])


def test_a_group_that_is_all_excluded_is_named(report):
    rows = VISITS.with_columns(s=pl.when(pl.col("g") != "c").then("s"))
    assert "excluded for g “c”" in report(rows, **FLAGGED, incomplete="drop")["unknown"]


def test_the_command_writes_one_from_stored_tables(call):
    VISITS.fair.counts(**FLAGGED, by="month").write_parquet("counts.parquet")
    VISITS.fair.score_counts(**SCORED, by="month").write_parquet("scores.parquet")
    for source in ("counts.parquet --over month", "scores.parquet --by"):
        assert (
            call("report", "--counts", *source.split(), "--min-count", 20, "-o", "r.html")[0] == 0
        )
