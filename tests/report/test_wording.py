import pytest
from hypothesis import given
from hypothesis import strategies as st

from polars_fair.definitions import METRICS, RATES
from polars_fair.report.wording import patients, percent, percents


@given(st.floats(1e-9, 1 - 1e-9), st.integers(0, 2))
def test_only_nobody_is_0_percent_and_only_everybody_is_100(share, decimals):
    shown = percent(share, decimals)
    assert shown[0] in "<>" or 0 < float(shown[:-1]) < 100


@pytest.mark.parametrize(
    ("shares", "shown"),
    [
        ((0.61, 0.74), ("61%", "74%")),
        ((0.171, 0.169), ("17.1%", "16.9%")),
        ((0.0101, 0.0104), ("1.01%", "1.04%")),
        ((0.0004, 0.2), ("<0.1%", "20.0%")),
        ((0.0, 1.0), ("0.0%", "100.0%")),
    ],
)
def test_two_shares_have_the_decimals_that_tell_them_apart(shares, shown):
    assert percents(*shares) == shown


@pytest.mark.parametrize(
    ("label", "phrase"),
    [
        ("Black", "Black patients"),
        ("non-White", "non-White patients"),
        ("75+", "patients with a “75+”"),
        ("true", "patients with a “true”"),
        (None, "patients with no recorded a"),
        ("pooled: x, y", "patients in the merged group “x, y”"),
    ],
)
def test_a_group_is_named_so_that_the_sentence_reads(label, phrase):
    assert patients("a", label) == phrase


def test_every_rate_and_metric_has_its_plain_words():
    assert all(rate.meaning and "{shares}" in rate.sentence for rate in RATES)
    assert all(metric.asks.endswith("?") and metric.matters for metric in METRICS)
