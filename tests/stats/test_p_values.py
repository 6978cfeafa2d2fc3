"""P-values against Fisher's exact test."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from tests.stats.test_gap_intervals import counts_of


def ours(tables):
    counts = counts_of([((a, b, 0, 0), (c, d, 0, 0)) for (a, b), (c, d) in tables])
    return counts.fair.compare(metrics="equal_opportunity", confidence=0.95)["equal_opportunity_p"]


def tables():
    """Small and large groups, rare and common rates, with counts from 0 far into both tails."""
    for n1, n2, rate in product((1, 3, 10, 40, 300), (3, 40, 1_000, 100_000), (0, 0.01, 0.1, 0.5)):
        x2 = round(n2 * rate)
        for x1 in {0, 1, 2, 3, 5, n1 // 10, n1 // 4, n1 // 2, n1 - 1, n1}:
            if x1 <= n1:
                yield (x1, n1 - x1), (x2, n2 - x2)


def test_it_is_never_below_a_third_of_fishers_in_the_tails_nor_far_above():
    cases = list(tables())
    fisher = np.array([stats.fisher_exact(table).pvalue for table in cases])
    tails = (fisher < 0.01) & (fisher > 1e-250)
    ratio = ours(cases).to_numpy()[tails] / fisher[tails]
    assert tails.sum() > 150
    assert 1 / 3 < ratio.min() < ratio.max() < 2.2


def test_two_of_ten_against_one_percent():
    assert ours([((2, 8), (1_000, 99_000))]).item() == pytest.approx(0.0086, rel=0.03)


def test_billions_of_rows_lose_no_digits():
    n, apart = 4 * 10**10, 3 * 10**5
    z = apart / (2 * n / 4) ** 0.5
    found = ours([((n // 2 + apart, n // 2 - apart), (n // 2, n // 2))]).item()
    assert found == pytest.approx(2 * stats.norm.sf(z), rel=1e-3)


def test_two_parts_double_the_smaller():
    counts = counts_of([((30, 10, 20, 140), (20, 25, 30, 130))])
    names = ["equalized_odds", "equal_opportunity", "predictive_equality"]
    both, *parts = counts.fair.compare(metrics=names, confidence=0.95).select("^.*_p$").row(0)
    assert both == pytest.approx(2 * min(parts))
