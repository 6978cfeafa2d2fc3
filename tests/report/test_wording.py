import pytest
from hypothesis import given
from hypothesis import strategies as st

from polars_fair.metrics import METRICS, RATES
from polars_fair.report.wording import decimals_for, patients, percent


@given(st.floats(1e-9, 1 - 1e-9), st.integers(0, 2))
def test_only_nobody_is_0_percent_and_only_everybody_is_100(share, decimals):
    shown = percent(share, decimals)
    assert shown[0] in "<>" or 0 < float(shown[:-1]) < 100


@pytest.mark.parametrize(
    ("shares", "decimals"),
    [
        ((0.61, 0.74, 0.09), 0),
        ((0.448, 0.234, 0.18), 1),
        ((0.19, 0.174, 0.009), 1),
        ((0.0101, 0.0104, 0.0001), 2),
    ],
)
def test_two_shares_and_their_gap_add_up_as_they_are_shown(shares, decimals):
    assert decimals_for(*shares) == decimals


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
    assert patients("a", label, {"pooled: x, y": ["x", "y"]}) == phrase


def test_every_rate_and_metric_has_its_plain_words():
    assert all(rate.meaning for rate in RATES)
    assert all("{shares}" in rate.harm.sentence for metric in METRICS for rate in metric.parts)
    assert all(metric.asks.endswith("?") and metric.matters for metric in METRICS)
