"""Real data, against results computed with pandas and scikit-learn."""

from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

import polars_fair
from tests.extracts.sources import delta, iceberg, statistical

COMPAS = {"y_true": "label_value", "y_pred": "score", "sensitive": ["race", "sex", "age_cat"]}
DIABETES = {"y_true": "readmitted", "y_score": "score", "sensitive": ["race", "gender", "age"]}


def both_ways(scan, method, **options):
    yield getattr(scan.collect().fair, method)(**options)
    yield getattr(scan.fair, method)(**options).collect()


def assert_matches(result, path):
    expected = pl.read_csv(path)
    assert_frame_equal(result.select(expected.columns), expected, rel_tol=0, abs_tol=1e-9)


def test_every_compas_pair_matches(public_data):
    for result in both_ways(pl.scan_csv(public_data / "compas.csv"), "audit", **COMPAS):
        assert_matches(result, public_data / "compas.expected.csv")


@pytest.mark.parametrize("threshold", [0.15, 0.5])
def test_every_diabetes_pair_matches(public_data, threshold):
    scan = pl.scan_parquet(public_data / "diabetes.parquet")
    expected = public_data / f"diabetes.expected-at-{threshold}.csv"
    for result in both_ways(scan, "audit", threshold=threshold, **DIABETES):
        assert_matches(result, expected)
    for sweep in both_ways(scan, "audit", threshold=[0.15, 0.3, 0.5], **DIABETES):
        assert_matches(sweep.filter(threshold=threshold), expected)


def test_diabetes_auroc_and_brier_match(public_data):
    scan = pl.scan_parquet(public_data / "diabetes.parquet")
    for result in both_ways(scan, "score_metrics", **DIABETES):
        assert_matches(result, public_data / "diabetes.expected-scores.csv")


def test_the_diabetes_score_table_agrees_with_scikit_learn(public_data):
    rows = pl.read_parquet(public_data / "diabetes.parquet")
    chosen = ["auroc", "brier", "average_precision"]
    exact = rows.fair.score_metrics(**DIABETES, metrics=chosen).to_dicts()
    binned = rows.fair.score_counts(**DIABETES).fair.score_metrics(metrics=chosen).to_dicts()
    for own, found in zip(exact, binned, strict=True):
        group = rows.filter(pl.col(own["attribute"]).eq_missing(own["group"]))
        if (y := group["readmitted"]).sum():
            precision = average_precision_score(y, group["score"])
            assert own["average_precision"] == pytest.approx(precision, abs=1e-12)
            assert found["average_precision"] == pytest.approx(precision, abs=0.001)
            assert found["auroc_min"] <= roc_auc_score(y, group["score"]) <= found["auroc_max"]
        assert found["brier"] == pytest.approx(brier_score_loss(y, group["score"]), abs=1e-7)


def test_diabetes_net_benefit_is_that_of_dcurves(public_data):
    # From dcurves 1.1.7, which cannot be installed beside pandas 3: the model, and treating all.
    expected = {
        ("AfricanAmerican", 0.1): (0.047334090963, 0.016087790326),
        ("AfricanAmerican", 0.3): (0.008979939728, -0.265029983867),
        ("Asian", 0.1): (0.045647558386, 0.003892427459),
        ("Asian", 0.3): (0.008416742493, -0.280709736124),
    }
    table = pl.scan_parquet(public_data / "diabetes.parquet").fair.score_counts(**DIABETES)
    result = table.fair.at_thresholds(threshold=[0.1, 0.3]).fair.net_benefit().collect()
    for (race, threshold), theirs in expected.items():
        ours = result.filter(group=race, threshold=threshold).select("net_benefit", "treat_all")
        assert ours.row(0) == pytest.approx(theirs, abs=1e-12)


def test_repeat_visits_widen_the_diabetes_intervals(public_data):
    scan = pl.scan_parquet(public_data / "diabetes.parquet")
    options = {"threshold": 0.15, "confidence": 0.95, **DIABETES}
    visits = scan.fair.audit(**options).collect()
    for patients in both_ways(scan, "audit", cluster="patient_nbr", **options):
        assert_matches(patients, public_data / "diabetes.expected-at-0.15.csv")
        assert (patients["independence_high"] > visits["independence_high"]).all()


def test_propublicas_published_table():
    published = pl.DataFrame(
        {
            "race": ["Black"] * 4 + ["White"] * 4,
            "y": [0, 0, 1, 1] * 2,
            "p": [0, 1, 0, 1] * 2,
            "people": [990, 805, 532, 1369, 1139, 349, 461, 505],
        }
    )
    result = published.fair.audit(y_true="y", y_pred="p", sensitive="race", frequency="people")
    assert result.row(0)[5:9] == pytest.approx((0.240200, 0.411298, 0.031669, 0.099795), abs=5e-7)


def stored(name, write):
    return lambda rows, folder: (write(rows, folder / name), folder / name)[1]


SOURCES = {
    "csv": stored("x.csv", pl.DataFrame.write_csv),
    "ndjson": stored("x.ndjson", pl.DataFrame.write_ndjson),
    **{ending: stored(f"x.{ending}", statistical) for ending in ("dta", "sav", "xpt")},
    "delta": lambda rows, folder: delta(rows, folder, "age"),
    "iceberg": lambda rows, folder: iceberg(rows, folder, "age"),
    "duckdb": lambda rows, _: duckdb.from_arrow(rows.to_arrow()),
    "stream": lambda rows, _: rows.to_arrow().to_reader(1_000),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_diabetes_gives_the_same_audit_from_every_source(public_data, tmp_path, call, kind):
    rows = pl.read_parquet(public_data / "diabetes.parquet").cast({pl.Int8: pl.Int32})
    source, expected = SOURCES[kind](rows, tmp_path), public_data / "diabetes.expected-at-0.15.csv"
    audit = polars_fair.scan(source).fair.audit(threshold=0.15, **DIABETES)
    assert_matches(audit.collect(), expected)
    if isinstance(source, Path):
        flags = "--y-true readmitted --y-score score --threshold 0.15 --sensitive race gender age"
        assert call("audit", source, *flags.split(), "--output", "audit.parquet")[0] == 0
        assert_matches(pl.read_parquet("audit.parquet"), expected)
