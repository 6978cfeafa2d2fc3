"""The synthetic cohort is what its description says."""

import polars as pl
import pytest

from polars_fair import InputError, datasets


def test_the_cohort_has_the_stated_make_up(glaucoma):
    race = pl.col("race")
    shares = glaucoma.select(
        "surgery",
        female=pl.col("sex") == "Female",
        **{name: race.eq_missing(name) for name in ("White", "Black", "Hispanic")},
        unknown=race.is_null(),
    ).mean()
    assert shares.row(0) == pytest.approx((0.17, 0.545, 0.62, 0.22, 0.05, 0.05), abs=1e-4)
    assert (glaucoma.height, glaucoma["site"].n_unique()) == (39_090, 7)
    assert glaucoma["age"].mean() == pytest.approx(70, abs=0.2)


def test_the_seed_decides_the_cohort():
    assert datasets.glaucoma(100, seed=1).equals(datasets.glaucoma(100, seed=1))
    assert not datasets.glaucoma(100, seed=1).equals(datasets.glaucoma(100, seed=2))
    assert datasets.glaucoma(0).schema == datasets.glaucoma(1).schema


def test_only_model_b_misses_more_black_patients(glaucoma):
    recall = (
        glaucoma.filter("surgery", pl.col("race").is_in(["Black", "White"]))
        .group_by("race")
        .agg((pl.col("risk_a", "risk_b") >= 0.2).mean())
        .sort("race")
    )
    assert abs(recall["risk_a"].diff()[1]) < 0.03
    assert recall["risk_b"].diff()[1] > 0.12


def test_a_negative_size_is_refused():
    with pytest.raises(InputError, match="n="):
        datasets.glaucoma(-1)
