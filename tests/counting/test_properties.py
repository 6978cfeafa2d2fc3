"""Seeded random cohorts, against a plain loop and against rearrangements of themselves."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from polars_fair.counting import choose
from polars_fair.counting.packing import Budget
from polars_fair.counting.strategies import batches
from tests import oracle
from tests.frames import WAYS, attributes, cohorts, known_attributes, run, strata, ways

DROP = {"incomplete": "drop"}
models = st.sampled_from([["p"], ["q", "p"]])
versus = st.sampled_from(["pairs", "rest", "largest"])


def same(first, second):
    assert_frame_equal(first, second, rel_tol=1e-9, abs_tol=1e-9)


@given(cohorts(), attributes | known_attributes, strata, models, st.booleans(), st.booleans())
def test_counts_match_a_loop(frame, sensitive, by, y_pred, unknown, aggregated):
    missing, times = ["Unknown", "7"] * unknown, "times" if aggregated else None
    expected = oracle.counts(
        frame.to_dicts(), sensitive, models=y_pred, by=by, missing=missing, times=times
    )
    options = {"sensitive": sensitive, "by": by, "y_pred": y_pred, "missing": missing}
    results = [run(way, frame, "counts", frequency=times, **options, **DROP) for way in WAYS]
    assert oracle.as_counts(results[0], by) == expected
    for result in results[1:]:
        assert_frame_equal(result, results[0])


@given(cohorts(), st.sets(st.sampled_from("ghkb"), min_size=1), strata, models, versus, ways)
def test_comparisons_match_a_loop(frame, names, by, y_pred, versus, way):
    sensitive = [(name,) for name in sorted(names)]
    table = oracle.counts(frame.to_dicts(), sensitive, models=y_pred, by=by)
    result = run(way, frame, sensitive=sensitive, by=by, y_pred=y_pred, versus=versus, **DROP)
    oracle.assert_comparison(result, oracle.compare(table, versus), by)


@given(cohorts(), attributes, strata, ways, st.integers(0, 99))
def test_row_order_changes_nothing(frame, sensitive, by, way, seed):
    options = {"sensitive": sensitive, "by": by, "weight": "w", **DROP}
    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    same(run(way, shuffled, **options), run(way, frame, **options))


@given(cohorts(), attributes, strata, models, versus, st.integers(0, 80), st.booleans())
def test_splitting_and_merging_changes_nothing(frame, sensitive, by, y_pred, versus, cut, weighted):
    options = {"sensitive": sensitive, "by": by, "y_pred": y_pred, **DROP}
    options["weight"] = "w" if weighted else None
    pieces = [run("eager", part, "counts", **options) for part in (frame[cut:], frame[:cut])]
    merged = pl.concat(pieces).fair.compare(versus=versus, confidence=0.9)
    same(merged, run("eager", frame, versus=versus, confidence=0.9, **options))


@given(cohorts(), attributes, ways)
def test_pooling_the_strata_is_counting_without_them(frame, sensitive, way):
    counts = run(way, frame, "counts", sensitive=sensitive, by=["site", "year"], **DROP)
    same(counts.fair.compare(by=[]), run(way, frame, sensitive=sensitive, **DROP))
    same(counts.fair.compare(by="year"), run(way, frame, sensitive=sensitive, by="year", **DROP))


@given(
    cohorts(),
    st.sampled_from([pl.Boolean, pl.UInt8, pl.Int32, pl.Float32, pl.String, pl.Decimal(5, 2)]),
    st.sampled_from([pl.Categorical, pl.Enum(["c", "b", "a", "Unknown", "z"])]),
    st.sampled_from(
        [pl.Int8, pl.UInt16, pl.Int128, pl.Float32, pl.Float64, pl.String, pl.Decimal(9, 3)]
    ),
    ways,
)
def test_dtypes_change_nothing(frame, binary, text, number, way):
    options = {"sensitive": ["g", "k", ("g", "k")], **DROP}
    recast = frame.cast({"y": binary, "p": binary, "g": text, "k": number})
    assert_frame_equal(run(way, recast, **options), run("eager", frame, **options))


@given(cohorts(), known_attributes, st.sampled_from([[], ["b"]]), models, st.booleans())
def test_every_way_of_counting_gives_the_same_table(frame, sensitive, by, y_pred, drop):
    frame = frame if drop else frame.drop_nulls(["y", "p"])
    options = {"sensitive": sensitive, "by": by, "y_pred": y_pred, **(DROP if drop else {})}
    summed = run("streaming", frame, "counts", frequency=pl.lit(1), **options)
    for masks in (True, False):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(choose, "_masks_are_faster", lambda *_, masks=masks: masks)
            patch.setattr(batches, "_length", lambda *_: 7)
            assert_frame_equal(run("streaming", frame, "counts", **options), summed)


@given(cohorts().filter(lambda frame: frame.height > 8), attributes, strata, st.integers(1, 30))
def test_large_eager_frames_are_counted_like_small_ones(frame, sensitive, by, copies):
    frame = pl.concat([frame] * copies)
    expected = run("eager", frame, "counts", sensitive=sensitive, by=by, **DROP)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choose, "_SAMPLED_ABOVE", 4)
        patch.setattr(choose, "_TOO_SMALL_FOR_MASKS", 4)
        result = run("eager", frame, "counts", sensitive=sensitive, by=by, **DROP)
    assert_frame_equal(result, expected)


@given(
    cohorts(),
    attributes,
    st.lists(st.sampled_from([0, 0.1, 0.3, 0.30000001, 0.7, 1, 2]), min_size=2, unique=True),
    st.sampled_from([pl.Float32, pl.Float64]),
    st.sampled_from([{}, {"weight": "w"}, {"cluster": "patient"}, {"frequency": "times"}]),
    ways,
)
def test_a_sweep_is_its_thresholds_one_by_one(frame, sensitive, thresholds, dtype, sampling, way):
    frame = frame.cast({"s": dtype})
    options = {"sensitive": sensitive, "y_score": "s", "by": "year", **sampling, **DROP}
    sweep = run(way, frame, "counts", threshold=thresholds, **options)
    singles = [run("eager", frame, "counts", threshold=t, **options) for t in thresholds]
    same(sweep, pl.concat(singles).sort("year", "threshold", maintain_order=True))


@given(
    cohorts(),
    attributes,
    strata,
    st.sampled_from([{"y_pred": ["p", "q"]}, {"y_score": "s", "threshold": [0.1, 0.5, 0.7]}]),
    st.sampled_from([{}, {"weight": "w"}, {"frequency": "times"}]),
)
def test_no_strategy_changes_the_result(frame, sensitive, by, model, sampling):
    """Blocks of every width, counted together or apart, merged twice or not, and by patient."""
    options = {"sensitive": sensitive, "by": by, **model, **sampling, **DROP}
    expected = run("eager", frame, "counts", **options)
    by_patient = run("streaming", frame, "counts", **options, cluster="patient")
    keys = expected.columns[: expected.columns.index("n")]
    totals = [
        pl.col(name).max() if name == "w_max" else pl.sum(name)
        for name in expected.drop(keys).columns
    ]
    same(by_patient.group_by(keys, maintain_order=True).agg(totals), expected)
    for budget, keys, many in [
        (Budget(1, 64), 1, 0),
        (Budget(1e9, 64), 1, 1e9),
        (Budget(1e30, 999), 1e9, 0),
    ]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(choose, "_BUDGETS", {budget: 0})
            patch.setattr(choose, "_masks_are_faster", lambda *_: False)
            patch.setattr(batches, "_length", lambda *_: 23)
            for name, value in {
                "KEYS_PER_ATTRIBUTE": keys,
                "MANY_KEYS": many,
                "FEW_KEYS": 0,
            }.items():
                patch.setattr(batches, f"_{name}", value)
            patch.setattr(batches, "_TOTALS_PER_BATCH", 31)
            same(run("streaming", frame, "counts", **options), expected)
