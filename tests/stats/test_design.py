"""Weights and repeated patients."""

from itertools import product

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from polars_fair.formats.opening import open_counts
from polars_fair.formats.stored import recognise
from polars_fair.metrics import TPR
from polars_fair.stats.design import GroupTotals, with_design
from tests import oracle
from tests.frames import attributes, cohorts, run, ways
from tests.visits import VISITS, bucket_of_each

INTERVALS = {"confidence": 0.95, "parts": True, "incomplete": "drop"}


@given(cohorts(), attributes, ways)
def test_each_buckets_totals_match_a_loop(frame, sensitive, way):
    frame = frame.with_columns(w2=pl.col("w") ** 2)
    options = {"sensitive": sensitive, "missing": ["Unknown"], "incomplete": "drop"}
    counts = run(way, frame, "counts", weight="w", cluster="patient", **options)
    buckets = bucket_of_each(frame["patient"])
    assert set(counts["cluster_bucket"]) == set(buckets.values())
    for (bucket,), found in counts.partition_by("cluster_bucket", as_dict=True).items():
        rows = [row for row in frame.to_dicts() if buckets[row["patient"]] == bucket]
        assert oracle.as_counts(found) == oracle.counts(rows, sensitive, missing=["Unknown"])
        for name in ("w", "w2"):
            sums = oracle.counts(rows, sensitive, missing=["Unknown"], times=name)
            for row, cell in product(found.to_dicts(), oracle.CELLS.values()):
                expected = sums["p", row["attribute"], row["group"]][cell]
                assert row[f"{name}_{cell}"] == pytest.approx(expected)


@given(cohorts(), st.sampled_from([["g"], ["h", ("g", "k")]]), ways)
def test_a_sweeps_buckets_by_stratum_are_the_sums_of_their_patients(frame, sensitive, way):
    options = {"y_score": ["s", "w"], "threshold": [0.1, 0.5, 1], "by": "f", "incomplete": "drop"}
    counts = run(way, frame, "counts", sensitive=sensitive, cluster="patient", **options)
    each = run("eager", frame, "counts", sensitive=sensitive, **options | {"by": ["f", "patient"]})
    bucket = pl.col("patient").replace_strict(
        bucket_of_each(frame["patient"]), return_dtype=pl.Int64
    )
    keys = ["f", "model", "threshold", "attribute", "group", "cluster_bucket"]
    expected = each.with_columns(cluster_bucket=bucket).drop("patient").group_by(keys).sum()
    assert_frame_equal(counts, expected, check_row_order=False, check_dtypes=False)


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_rates_variance_is_that_of_its_buckets(weight):
    rows = VISITS.rename({"id": "patient"}).with_columns(p=pl.col("s") >= 0.5)
    counts = run("eager", rows, "counts", cluster="patient", weight=weight, by="month")
    table = with_design(open_counts(recognise(counts), [], exact_labels=True))
    columns = GroupTotals(pl.col, table.values).columns([TPR], precise=True)
    found = table.plan.select("group", columns["tpr_variance"]).collect()
    rows = rows.with_columns(
        bucket=pl.col("patient").replace_strict(bucket_of_each(rows["patient"]))
    )
    assert found.height == 3
    for group, variance in found.rows():
        cases = rows.filter("y", g=group)
        mass = cases["w"].to_numpy() if weight else np.ones(cases.height)
        hits = np.bincount(cases["bucket"], mass * cases["p"].to_numpy(), 256)
        sizes = np.bincount(cases["bucket"], mass, 256)
        influence = (hits - hits.sum() / sizes.sum() * sizes) / sizes.sum()
        assert variance == pytest.approx(256 * influence.var(ddof=1))


def test_equal_weights_change_no_interval(glaucoma):
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}
    few = glaucoma.head(300)
    assert_frame_equal(
        few.fair.audit(**options, weight=pl.lit(250.0), **INTERVALS).drop("note"),
        few.fair.audit(**options, **INTERVALS).drop("note"),
        abs_tol=1e-9,
    )


def test_single_visits_change_an_interval_only_by_the_noise_of_buckets(glaucoma):
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}

    def widths(**more):
        rates = glaucoma.fair.counts(**options, **more).fair.rates(confidence=0.95)
        return rates.select(pl.col("^.*_high$")).to_numpy() - rates.select("^.*_low$").to_numpy()

    # A standard error from 256 buckets is itself uncertain by 4.4%.
    ratios = widths(cluster="patient_id") / widths()
    assert 0.97 < ratios.mean() < 1.06
    np.testing.assert_allclose(ratios, 1, atol=0.18)


@given(cohorts())
def test_a_frequency_is_that_many_copies_of_its_row(frame):
    options = {"weight": "w", "cluster": "patient", "incomplete": "drop"}
    copies = frame.with_columns(copy=pl.int_ranges("times")).explode("copy")
    assert_frame_equal(
        run("eager", frame, "counts", frequency="times", **options),
        run("eager", copies, "counts", **options),
    )


def test_copying_every_visit_adds_no_certainty(glaucoma):
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "sex"}
    once = glaucoma.head(3000).fair.audit(**options, **INTERVALS)
    copied = pl.concat([glaucoma.head(3000)] * 5).fair.audit(
        cluster="patient_id", **options, **INTERVALS
    )
    widths = [
        own.select("^.*_diff_high$").to_numpy() - own.select("^.*_diff_low$").to_numpy()
        for own in (copied, once)
    ]
    # Taken for patients, the copies would more than halve a width. Buckets add a little noise.
    assert widths[0].size
    np.testing.assert_allclose(*widths, rtol=0.15)


def test_large_samples_get_the_cluster_robust_standard_error():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(20_000), random.integers(1, 6, 20_000))
    p = random.random(patient.size) < random.beta(1, 2, 20_000)[patient]
    w = random.uniform(0.5, 3, 20_000)[patient]
    data = pl.DataFrame({"patient": patient, "p": p, "w": w, "y": 1, "g": "a"})
    counts = run("eager", data, "counts", weight="w", cluster="patient")
    bucket = data["patient"].replace_strict(bucket_of_each(data["patient"])).to_numpy()
    limits = counts.fair.rates(confidence=0.95).select("tpr_low", "tpr_high")
    model = sm.WLS(p * 1.0, np.ones(p.size), w)
    for groups, tolerance in ((bucket, 5e-3), (patient, 0.1)):
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
        np.testing.assert_allclose(np.diff(limits), np.diff(fit.conf_int()), rtol=tolerance)


def test_one_patients_many_visits_count_as_one():
    data = pl.DataFrame({"p": [0, 1] * 50, "y": 1, "g": "a", "patient": 7})
    rates = run("eager", data, "counts", cluster="patient").fair.rates(confidence=0.95)
    assert rates["tpr_high"].item() - rates["tpr_low"].item() > 0.85
