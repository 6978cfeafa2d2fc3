import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polars_fair.metrics import METRICS, RATES
from polars_fair.report.wording import decimals_for, patients, percent, the_rest
from tests.report.pages import table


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


@pytest.mark.parametrize(
    ("attribute", "label", "phrase"),
    [
        ("age", "70+", "patients aged 70+"),
        ("AgeGroup", "18-59", "patients aged 18-59"),
        ("age", "(under 18)", "patients aged under 18"),
        ("age", "18 to <40", "patients aged 18 to <40"),
        ("age_band", "65 and over", "patients aged 65 and over"),
        ("age", "[70-80)", "patients aged [70-80)"),
        ("age_group", "3", "patients with age_group “3”"),
        ("stage", "1-2", "patients with stage “1-2”"),
        ("gestational_age", "37+", "patients with gestational_age “37+”"),
        ("age & race", "70+ & Black", "Black patients aged 70+"),
        ("age & payer", "70+ & None", "patients aged 70+ with payer “None”"),
        ("R & D", "1", "patients with R & D “1”"),
    ],
)
def test_an_age_band_and_each_part_of_an_intersection_are_in_their_place(attribute, label, phrase):
    assert patients(attribute, label, {}) == phrase


@pytest.mark.parametrize(
    ("attribute", "label", "phrase"),
    [
        ("race", "White", "non-White patients"),
        ("race", None, "patients with a recorded race"),
        ("age", "70+", "patients other than those aged 70+"),
        ("age & race", "70+ & Black", "patients other than Black patients aged 70+"),
        ("a", "pooled: x, y", "patients other than those in the merged group “x, y”"),
    ],
)
def test_the_rest_takes_non_only_before_a_plain_word(attribute, label, phrase):
    assert the_rest(attribute, label, {"pooled: x, y": ["x", "y"]}) == phrase


def test_no_sentence_puts_non_before_an_intersection(report):
    cells = {"70+ & None": (300, 200, 700, 1800), "70+ & MC": (800, 200, 200, 1800)}
    counts = table(cells | {"18-69 & MC": (800, 200, 200, 1800)})
    counts = counts.with_columns(attribute=pl.lit("age & payer"))
    page = report(counts, versus="rest", metrics="equal_opportunity", tolerance=0.1)
    assert (
        "missed 70% of patients aged 70+ with payer “None” (700 of 1,000) and 20% of patients "
        "other than those aged 70+ with payer “None” (400 of 2,000)"
    ) in page.findings[0]
    first_page = page["verdict"] + page["findings"]
    assert "between “70+ & None” and the rest" in first_page
    assert "non-" not in first_page


def test_every_rate_and_metric_has_its_plain_words():
    assert all(rate.meaning for rate in RATES)
    assert all("{shares}" in rate.harm.sentence for metric in METRICS for rate in metric.parts)
    assert all(metric.asks.endswith("?") and metric.matters for metric in METRICS)
