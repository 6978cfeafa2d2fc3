"""Differences across sites, against a published method where the sites are large."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

import polars_fair
from polars_fair.stats.sites import chi_square_above


def across(sites, **options):
    """From each site's flagged patients and size in group a, and then in group b."""
    rows = [
        (site, group, flag, size - flagged if not flag else flagged)
        for site, both in enumerate(sites)
        for group, (flagged, size) in zip("ab", both, strict=True)
        for flag in (0, 1)
    ]
    frame = pl.DataFrame(rows, schema=["site", "g", "p", "k"], orient="row").filter(pl.col("k") > 0)
    counts = frame.fair.counts(y_pred="p", sensitive="g", by="site", frequency="k")
    result = counts.fair.heterogeneity(across="site", metrics="independence", **options)
    return result.row(0, named=True)


def test_large_sites_agree_with_dersimonian_and_laird():
    flagged = np.array([(900, 800), (1_000, 830), (870, 860), (950, 790), (930, 850), (990, 900)])
    rates = flagged / 2_000
    expected = combine_effects(
        rates[:, 0] - rates[:, 1], (rates * (1 - rates)).sum(axis=1) / 2_000, method_re="chi2"
    )
    found = across([[(int(k), 2_000) for k in site] for site in flagged])
    assert found["sites"] == 6
    assert found["diff"] == pytest.approx(expected.mean_effect_re, abs=0.001)
    assert found["tau"] == pytest.approx(expected.tau2**0.5, abs=0.001)
    assert found["p"] == pytest.approx(expected.test_homogeneity().pvalue, rel=0.1)
    limits = [found[name] for name in ("predicted_low", "diff_low", "diff_high", "predicted_high")]
    assert limits == sorted(limits)


def test_opposite_gaps_do_not_pass_for_none():
    found = across([[(700, 1_000), (300, 1_000)], [(300, 1_000), (700, 1_000)]] * 2)
    assert found["diff"] == pytest.approx(0)
    assert found["p"] < 1e-6
    assert found["predicted_high"] > 0.4


def test_sites_without_a_group_are_counted_in_the_note():
    found = across([[(50, 100), (40, 100)], [(50, 100), (45, 100)], [(50, 100), (0, 0)]])
    assert (found["sites"], found["n_1"] >= 200, found["predicted_low"]) == (2, True, None)
    assert "1 of 3" in found["note"]


def test_one_site_gives_nulls_and_not_agreement():
    found = across([[(50, 100), (40, 100)]])
    assert [found[name] for name in ("diff", "tau", "p")] == [None] * 3
    assert found["note"]


def test_a_missing_stratum_is_named():
    counts = pl.DataFrame({"g": ["a", "b"], "p": [0, 1]}).fair.counts(y_pred="p", sensitive="g")
    with pytest.raises(polars_fair.InputError, match="hospital"):
        counts.fair.heterogeneity(across="hospital", metrics="independence")


@pytest.mark.parametrize("freedom", [1, 2.5, 9, 49])
def test_the_chi_square_tail_is_that_of_scipy(freedom):
    tails = [0.9, 0.5, 0.05, 0.01]
    frame = pl.DataFrame({"x": stats.chi2.isf(tails, freedom), "freedom": float(freedom)})
    found = frame.select(chi_square_above(pl.col("x"), pl.col("freedom"))).to_series()
    assert found.to_list() == pytest.approx(tails, rel=0.05)


@pytest.mark.parametrize("versus", ["pairs", {"g": "a"}])
def test_a_group_that_has_a_site_to_itself_keeps_a_row(versus):
    cells = {"attribute": "g", "n": 100, "tp": 30, "fp": 10, "fn": 10, "tn": 50, "excluded": 0}
    counts = pl.DataFrame({"site": [1, 1, 2, 2, 3, 4], "group": [*"ababca"]} | cells)
    result = counts.fair.heterogeneity(across="site", metrics="equal_opportunity", versus=versus)
    assert result.height == 2
    assert result.filter(group_1="c").select("sites", "diff").rows() == [(0, None)]
