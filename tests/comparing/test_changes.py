"""`compare_models`, against two plain audits and an interval worked out patient by patient."""

from itertools import product
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polars_fair import InputError
from tests import frames, oracle
from tests.frames import refused, run
from tests.visits import bucket_of_each

ROWS = pl.DataFrame(
    {"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "q": [1, 0, 1, 0], "s": 0.5, "g": [*"aabb"]}
)
MODELS = {"y_pred": ["p", "q"], "baseline": "p"}


def changes(way, frame, **options):
    return run(way, frame, "compare_models", **(MODELS | options))


@given(
    frames.cohorts(),
    frames.attributes,
    frames.strata,
    frames.ways,
    st.sampled_from(["pairs", "rest", "largest"]),
    st.sampled_from([{}, {"frequency": "times"}, {"cluster": "patient", "confidence": 0.9}]),
)
def test_each_gap_is_that_of_a_plain_loop(cohort, attributes, by, way, versus, more):
    cohort, names = cohort.with_columns(r=pl.col("s") > 0.4), ["q", "p", "r"]
    options = {"sensitive": attributes, "by": by, "versus": versus, "incomplete": "drop"}
    result = changes(way, cohort, y_pred=names, **options, **more)
    counts = oracle.counts(
        cohort.to_dicts(), attributes, models=names, by=by, times=more.get("frequency")
    )
    expected = oracle.compare(counts, versus)
    assert result.height == len(expected) // 3 * 2 * 4
    for row in result.iter_rows(named=True):
        strata, pair = [row[n] for n in by], (row["attribute"], row["group_1"], row["group_2"])
        old, new = (expected[(*strata, model, *pair)] for model in ("p", row["model"]))
        gaps = old[row["metric"]], new[row["metric"]]
        change = None if None in gaps else gaps[1] - gaps[0]
        found = [row[name] for name in ("n_1", "n_2", "baseline_gap", "gap", "change")]
        assert found == pytest.approx([new["n_1"], new["n_2"], *gaps, change])
        assert row["note"] or not (change is None or new["excluded_1"] or new["excluded_2"])
        if "confidence" in more and change is not None:
            assert row["change_low"] - 1e-12 <= change <= row["change_high"] + 1e-12


def plain_interval(rows, weight, cluster):
    """The limits for equalized odds, from each row's or bucket's influence on the four rates."""
    differences, covariance, sizes = np.zeros(4), np.zeros((4, 4)), []
    cells, pulls = np.array([*product((0, 1), repeat=3)]), np.zeros((4, rows.height))
    unit = (
        pl.col(cluster).replace_strict(bucket_of_each(rows[cluster])) if cluster else pl.row_index()
    )
    for sign, group in ((1, "a"), (-1, "b")):
        own = rows.with_columns(unit=unit).filter(g=group)
        w = own[weight].to_numpy() if weight else np.ones(own.height)
        y, halves = own["y"].to_numpy(), []
        for index, (model, outcome) in enumerate(product("pq", (1, 0))):
            mass, flag = w * (y == outcome), own[model].to_numpy()
            rate = (mass * flag).sum() / mass.sum()
            differences[index] += sign * rate
            pull = np.bincount(own["unit"], mass * (flag - rate), rows.height) / mass.sum()
            size = clusters = mass.sum() ** 2 / (mass**2).sum()
            if cluster:
                shares = np.bincount(own["unit"], mass, 256) / mass.sum()
                per_patient = max(256 * shares.var(ddof=1), 1 / size)
                clusters = 1 / (per_patient + (1 - per_patient) / 256)
                pull *= (256 / 255) ** 0.5
                size = 1 / np.clip(pull @ pull / (rate * (1 - rate)), 1 / size, per_patient)
                pull *= (clusters / (clusters - 1)) ** 0.5
            pulls[index] += sign * pull
            sizes.append(clusters)
            halves.append((cells[:, 0] == outcome) * (cells[:, 1 + index // 2] - rate) / size)
        covariance += 0.5 * np.array(halves) @ np.array(halves).T
    covariance += pulls @ pulls.T
    z = NormalDist().inv_cdf(1 - 0.05 / 4)
    reach, signs = z * (1 + (z * z + 1) / (4 * min(sizes))), [*product((1, -1), repeat=2)]
    vectors = np.array([[[-old[0], -old[1], *new] for old in signs] for new in signs])
    margin = reach * np.einsum("sti,ij,stj->st", vectors, covariance, vectors) ** 0.5
    low, high = vectors @ differences - margin, vectors @ differences + margin
    return (
        max(low.min(axis=1).max(), low.diagonal().min()),
        min(high.max(axis=0).min(), high.diagonal().max()),
    )


@pytest.mark.parametrize(("weight", "cluster"), [*product((None, "w"), (None, "patient"))])
def test_the_interval_is_that_of_each_rows_or_buckets_influence(way, weight, cluster):
    random = np.random.default_rng(0)
    common = random.random(600)
    rows = pl.DataFrame(
        {
            "y": random.integers(0, 2, 600),
            "p": (common < 0.4).astype(int),
            "q": (common + random.normal(0, 0.1, 600) < 0.5).astype(int),
            "w": random.uniform(0.5, 3, 600),
            "patient": (patient := random.integers(0, 200, 600)),
            # Some patients change group.
            "g": np.where((patient < 100) ^ (random.random(600) < 0.1), "a", "b"),
            "other": patient % 3,
        }
    )
    options = {"weight": weight, "cluster": cluster, "sensitive": ["g", "other"]}
    result = changes(way, rows, metrics="equalized_odds", confidence=0.95, **options)
    found = result.select("change_low", "change_high").row(0)
    assert found == pytest.approx(plain_interval(rows, weight, cluster))


def test_the_columns_are_those_of_the_arguments():
    keys = ["site", "model", "baseline", "attribute", "group_1", "group_2", "n_1", "n_2", "metric"]
    values, closing = ["baseline_gap", "gap", "change"], ["note", "model_flags", "baseline_flags"]
    for rows in (own := ROWS.with_columns(site=1), own.clear()):
        assert changes("eager", rows, by="site").columns == [*keys, *values, *closing]
        precise = changes("eager", rows, by="site", confidence=0.9)
        assert precise.columns == [*keys, *values, "change_low", "change_high", *closing]


def test_a_frequency_gives_the_interval_of_repeated_rows():
    options = {"confidence": 0.95, "metrics": "independence"}
    once = changes("eager", ROWS.with_columns(times=9), frequency="times", **options)
    assert once.row(0) == pytest.approx(changes("eager", pl.concat([ROWS] * 9), **options).row(0))


def test_a_model_that_flags_nobody_is_not_just_fairer():
    scores = {"y_score": {"old": "p", "new": "s"}, "threshold": {"old": 1, "new": 20}}
    result = changes("eager", ROWS, y_pred=None, baseline="old", metrics="independence", **scores)
    assert result.select("change", "note").row(0) == (-1, "the model flags nobody")


@pytest.mark.parametrize("more", [{}, {"cluster": "patient"}])
def test_it_scans_once(tmp_path, more):
    ROWS.with_row_index("patient").write_parquet(path := tmp_path / "rows.parquet")
    plan = pl.scan_parquet(path).fair.compare_models(
        y_true="y", y_pred=["p", "q", "y"], baseline="q", sensitive="g", confidence=0.95, **more
    )
    assert frames.scans(plan) == 1
    assert plan.collect().height == 8


@pytest.mark.parametrize("more", [{}, {"cluster": "g", "confidence": 0.95}])
def test_a_bad_row_is_counted_once(way, more):
    with refused(way, "'q'", "is null or NaN in 1 row"):
        changes(way, ROWS.with_columns(q=pl.Series([1, None, 0, 0])), y_pred=[*"pqy"], **more)


@pytest.mark.parametrize(
    ("options", "argument"),
    [
        ({"baseline": "old"}, "baseline"),
        ({"baseline": None}, "baseline"),
        ({"y_pred": "p"}, "y_pred"),
        ({"y_pred": ["p"]}, "y_pred"),
        ({"y_pred": None, "y_score": ["p", "s"], "threshold": [0.1, 0.2]}, "threshold"),
        ({"by": pl.col("g").alias("gap")}, "by"),
    ],
)
def test_bad_arguments_are_refused_before_any_row_is_read(options, argument):
    with pytest.raises(InputError) as caught:
        ROWS.lazy().fair.compare_models(y_true="y", sensitive="g", **(MODELS | options))
    assert caught.value.argument == argument


def test_independence_needs_no_outcome():
    rows = pl.DataFrame({"old": [1, 1, 0, 0], "new": [1, 1, 1, 0], "g": [*"aabb"]})
    names = {"y_pred": ["old", "new"], "baseline": "old", "sensitive": "g"}
    result = rows.fair.compare_models(**names, metrics="independence", confidence=0.95)
    same = rows.fair.compare_models(**names, y_true="new", metrics="independence")
    assert result["change"].item() == same["change"].item() == -0.5
    with pytest.raises(InputError, match="y_true"):
        rows.fair.compare_models(**names)
