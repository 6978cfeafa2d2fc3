"""Weights and repeated patients."""

from collections import defaultdict
from itertools import combinations_with_replacement

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tests import oracle
from tests.frames import attributes, cohorts, run, ways

INTERVALS = {"confidence": 0.95, "parts": True, "incomplete": "drop"}


@given(cohorts(), attributes, ways)
def test_moments_match_a_loop(frame, sensitive, way):
    frame = frame.with_columns(w2=pl.col("w") ** 2)
    options = {"sensitive": sensitive, "missing": ["Unknown"], "incomplete": "drop"}
    counts = run(way, frame, "counts", weight="w", cluster="patient", **options)

    def loop(rows, times=None):
        return oracle.counts(rows.to_dicts(), sensitive, missing=["Unknown"], times=times)

    assert oracle.as_counts(counts) == loop(frame)
    expected = defaultdict(lambda: defaultdict(float))
    for name in ("w", "w2"):
        for key, cells in loop(frame, name).items():
            expected[key] |= {f"{name}_{cell}": cells[cell] for cell in oracle.CELLS.values()}
    for visits in frame.partition_by("patient"):
        for key, cells in loop(visits, "w").items():
            for a, b in combinations_with_replacement(oracle.CELLS.values(), 2):
                expected[key][f"c2_{a}_{b}"] += cells[a] * cells[b]
    for row in counts.to_dicts():
        moments = expected["p", row["attribute"], row["group"]]
        assert {name: row[name] for name in counts.columns[8:]} == pytest.approx(dict(moments))


@given(cohorts(), st.sampled_from([["g"], ["h", ("g", "k")]]), ways)
def test_a_sweeps_moments_by_stratum_match_a_loop(frame, sensitive, way):
    options = {"y_score": ["s", "w"], "threshold": [0.1, 0.5, 1], "by": "f", "incomplete": "drop"}
    counts = run(way, frame, "counts", sensitive=sensitive, cluster="patient", **options)
    keys, squares = ["f", "model", "threshold", "attribute", "group"], defaultdict(int)
    each = run("eager", frame, "counts", sensitive=sensitive, **options | {"by": ["f", "patient"]})
    for row in each.to_dicts():
        for a, b in combinations_with_replacement(oracle.CELLS.values(), 2):
            squares[str([row[key] for key in keys]).replace("-0.0", "0.0"), a, b] += row[a] * row[b]
    for row in counts.to_dicts():
        key = str([row[key] for key in keys]).replace("-0.0", "0.0")
        for a, b in combinations_with_replacement(oracle.CELLS.values(), 2):
            assert row[f"c2_{a}_{b}"] == squares[key, a, b]


@pytest.mark.parametrize("option", [{"weight": pl.lit(250.0)}, {"cluster": "patient_id"}])
def test_equal_weights_and_single_visits_change_no_interval(glaucoma, option):
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}
    few = glaucoma.head(300)
    assert_frame_equal(
        few.fair.audit(**options, **option, **INTERVALS).drop("note"),
        few.fair.audit(**options, **INTERVALS).drop("note"),
        abs_tol=1e-9,
    )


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
    limits = pl.col("^.*_(low|high)$")
    np.testing.assert_allclose(copied.select(limits), once.select(limits), atol=5e-4)


def test_large_samples_get_the_cluster_robust_standard_error():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(20_000), random.integers(1, 6, 20_000))
    p = random.random(patient.size) < random.beta(1, 2, 20_000)[patient]
    w = random.uniform(0.5, 3, 20_000)[patient]
    data = pl.DataFrame({"patient": patient, "p": p, "w": w, "y": 1, "g": "a"})
    counts = run("eager", data, "counts", weight="w", cluster="patient")
    fit = sm.WLS(p * 1.0, np.ones(p.size), w).fit(cov_type="cluster", cov_kwds={"groups": patient})
    limits = counts.fair.rates(confidence=0.95).select("tpr_low", "tpr_high")
    np.testing.assert_allclose(np.diff(limits), np.diff(fit.conf_int()), rtol=1e-3)


def test_one_patients_many_visits_count_as_one():
    data = pl.DataFrame({"p": [0, 1] * 50, "y": 1, "g": "a", "patient": 7})
    rates = run("eager", data, "counts", cluster="patient").fair.rates(confidence=0.95)
    assert rates["tpr_high"].item() - rates["tpr_low"].item() > 0.85
