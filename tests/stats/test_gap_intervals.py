"""Intervals and p-values, against statsmodels, SciPy and the formulas written out."""

import math
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import polars_fair.metrics
from polars_fair import InputError
from polars_fair.metrics import FPR, PPV, TPR, Metric

CELLS = ["tp", "fn", "fp", "tn"]


def counts_of(pairs):
    """A counts table from ((tp, fn, fp, tn), (tp, fn, fp, tn)) for each of some strata."""
    rows = [
        (k, g, *cells) for k, pair in enumerate(pairs) for g, cells in zip("ab", pair, strict=True)
    ]
    return pl.DataFrame(rows, schema=["case", "group", *CELLS], orient="row").with_columns(
        attribute=pl.lit("g"), n=pl.sum_horizontal(CELLS), excluded=0
    )


def random_pairs(count, seed=0):
    random = np.random.default_rng(seed)
    sizes = random.choice([5, 12, 30, 300, 30_000], (count, 2, 2))
    chances = random.choice([0.02, 0.3, 0.5, 0.97], (count, 1, 2))
    hits = random.binomial(sizes, (chances + random.normal(0, 0.1, sizes.shape)).clip(0, 1))
    return np.stack([hits, sizes - hits], axis=-1).reshape(count, 2, 4).tolist()


def limits(x, n, tail):
    low, high = proportion_confint(x, n, 2 * tail, "wilson")
    exact = 1 - (1 - tail) ** (1 / n)
    return min(low, exact) if x == 1 else low, max(high, 1 - exact) if x == n - 1 else high


def lowest(pair, signs, tail):
    """The lower MOVER limit of a signed sum of the differences in tpr and fpr."""
    total = variance = 0
    for (part, sign), (group, side) in product(enumerate(signs), enumerate((1, -1))):
        x, rest = pair[group][2 * part : 2 * part + 2]
        low, high = limits(x, x + rest, tail)
        p = x / (x + rest)
        total += sign * side * p
        variance += (p - low if sign * side > 0 else high - p) ** 2
    return total - math.sqrt(variance)


def lower_limit(pair, parts, alpha):
    return max(lowest(pair, signs, alpha / 2**parts) for signs in product((1, -1), repeat=parts))


UNWIDENED = [(0, 10), (10, 10), (56, 70), (48, 80), (0, 30_000), (2, 4), (29_998, 30_000)]


def test_signed_differences_have_newcombes_interval():
    cases = list(product(UNWIDENED, repeat=2))
    counts = counts_of([[(x, n - x, 0, 0) for x, n in case] for case in cases])
    result = counts.fair.compare(metrics="equal_opportunity", parts=True, confidence=0.9)
    low, high = np.array(
        [confint_proportions_2indep(*a, *b, method="newcomb", alpha=0.1) for a, b in cases]
    ).T
    np.testing.assert_allclose(result["tpr_diff_low"], low, atol=1e-12)
    np.testing.assert_allclose(result["tpr_diff_high"], high, atol=1e-12)
    folded = np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)
    np.testing.assert_allclose(result["equal_opportunity_low"], folded[0], atol=1e-12)
    np.testing.assert_allclose(result["equal_opportunity_high"], folded[1], atol=1e-12)


def test_a_count_of_one_gets_the_exact_binomial_limit():
    counts = counts_of([((1, 29, 0, 0), (10**12, 0, 0, 0))])
    row = counts.fair.compare(parts=True, confidence=0.95).row(0, named=True)
    assert row["tpr_diff_low"] + 1 == pytest.approx(stats.binomtest(1, 30).proportion_ci().low)


def test_two_part_limits_follow_the_formula():
    pairs = random_pairs(200)
    result = counts_of(pairs).fair.compare(metrics="equalized_odds", confidence=0.95)
    high = [max(-lowest(pair, s, 0.025) for s in product((1, -1), repeat=2)) for pair in pairs]
    low = [max(lower_limit(pair, 2, 0.05), 0) for pair in pairs]
    np.testing.assert_allclose(result["equalized_odds_low"], low, atol=1e-12)
    np.testing.assert_allclose(result["equalized_odds_high"], high, atol=1e-12)


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
@pytest.mark.parametrize("simultaneous", [False, True])
def test_limits_hold_the_value_and_are_null_with_it(confidence, simultaneous):
    tiny = list(product(product(range(3), repeat=4), repeat=2))
    counts = counts_of(random_pairs(500, seed=2) + tiny)
    result = counts.fair.compare(confidence=confidence, simultaneous=simultaneous)
    for metric in ("independence", "equalized_odds", "sufficiency"):
        value, low, high, p = (result[metric + s] for s in ("", "_low", "_high", "_p"))
        assert ((low >= 0) & (low <= value) & (value <= high) & (p >= 0) & (p <= 1)).all()
        for column in (low, high, p):
            assert column.is_null().equals(value.is_null())


def test_identical_groups_include_zero_and_four_people_prove_nothing():
    counts = counts_of([((30, 10, 20, 140),) * 2, ((1, 0, 1, 0), (0, 1, 0, 1))])
    result = counts.fair.compare(metrics="equalized_odds", confidence=0.95)
    assert result.select("equalized_odds_low", "equalized_odds_p").rows() == [(0, 1), (0, 1)]


def test_simultaneous_limits_are_exact_ones_at_the_shared_alpha(way):
    cases = [(2, 10), (9, 10), (60, 200), (5_000, 20_000)]
    counts = counts_of([((x, n - x, 0, 0), (10**9, 10**11, 0, 0)) for x, n in cases])
    options = {"metrics": ["equal_opportunity", "predictive_equality"], "confidence": 0.95}
    plan = counts.lazy().fair.compare(**options, simultaneous=True)
    result = plan.collect(engine="streaming" if way == "streaming" else "in-memory")
    # The four null gaps are no comparisons.
    exact = [stats.beta.ppf(0.025 / 4, x, n - x + 1) - 1 / 101 for x, n in cases]
    np.testing.assert_allclose(result["equal_opportunity_low"], exact, atol=4e-3)
    usual = counts.fair.compare(**options)
    assert result.drop("equal_opportunity_low").equals(usual.drop("equal_opportunity_low"))


def test_a_simultaneous_limit_is_not_lost_in_the_noise_of_a_rare_outcome():
    counts = counts_of([((2, 1, 400, 600), (2, 1, 100, 900))])
    result = counts.fair.compare(metrics="equalized_odds", confidence=0.95, simultaneous=True)
    assert 0.2 < result["equalized_odds_low"].item() < 0.3


def test_simultaneous_needs_confidence():
    with pytest.raises(InputError) as caught:
        counts_of(random_pairs(1)).fair.compare(simultaneous=True)
    assert caught.value.argument == "confidence"


@pytest.mark.parametrize("options", [{"adjust": "holm"}, {"adjust": "bh"}, {"simultaneous": True}])
@pytest.mark.parametrize("groups", [None, {"g": "b"}])
def test_two_groups_against_the_rest_are_one_comparison(options, groups):
    counts = counts_of([((30, 10, 20, 140), (20, 25, 40, 130))])
    pair = counts.fair.compare(confidence=0.95, **options).select("^.*_(low|p)$")
    rest = counts.fair.compare(confidence=0.95, versus="rest", groups=groups, **options)
    np.testing.assert_allclose(rest.select(pair.columns), pl.concat([pair] * (1 if groups else 2)))


def test_a_metric_of_three_parts_leaves_the_others_intervals_alone(glaucoma, monkeypatch):
    three = Metric("three", "Three", (TPR, FPR, PPV), default=False)
    monkeypatch.setattr(polars_fair.metrics, "METRICS", (*polars_fair.metrics.METRICS, three))
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}
    counts = glaucoma.fair.counts(**options, cluster=pl.col("age"))
    alone = counts.fair.compare(metrics="equalized_odds", confidence=0.95)
    beside = counts.fair.compare(metrics=["three", "equalized_odds"], confidence=0.95)
    alone = alone.drop("^gate_.*$")
    assert beside.select(alone.columns).equals(alone)
    assert (beside["three_low"] < beside["three"]).all()


def test_ratio_limits_are_where_the_mover_interval_of_a_contrast_reaches_zero():
    pairs = [pair for pair in random_pairs(100, seed=3) if pair[1][0]]
    result = counts_of(pairs).fair.compare(ratios=True, confidence=0.95)
    for pair, (low, high) in zip(
        pairs, result["tpr_ratio_low", "tpr_ratio_high"].rows(), strict=True
    ):
        (a, a_low, a_high), (b, b_low, b_high) = (
            (x / (x + rest), *limits(x, x + rest, 0.025)) for x, rest, *_ in pair
        )
        assert a - low * b == pytest.approx(math.hypot(a - a_low, low * (b_high - b)), abs=1e-9)
        assert high * b - a == pytest.approx(math.hypot(a_high - a, high * (b - b_low)), rel=1e-6)


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize(("adjust", "method"), [("holm", "holm"), ("bh", "fdr_bh")])
def test_adjustment_covers_every_p_value_of_the_call(engine, adjust, method):
    pairs = random_pairs(30, seed=4)
    counts = counts_of([*pairs, *pairs[:3], ((0, 0, 3, 4), (1, 2, 3, 4))])
    raw = counts.fair.compare(confidence=0.95).select("^.*_p$").to_numpy().ravel()
    plan = counts.lazy().fair.compare(confidence=0.95, adjust=adjust)
    expected = raw.copy()
    expected[~np.isnan(raw)] = multipletests(raw[~np.isnan(raw)], method=method)[1]
    result = plan.collect(engine=engine).select("^.*_p$").to_numpy().ravel()
    assert np.isnan(raw).any()
    np.testing.assert_allclose(result, expected, rtol=1e-9)
