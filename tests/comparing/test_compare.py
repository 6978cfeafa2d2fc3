"""Choosing pairs and columns."""

import datetime as dt

import polars as pl
import pytest

from polars_fair import InputError
from tests.frames import refused, run

DATA = pl.DataFrame(
    {
        "y": [1, 0, 1, 0, 1, 0, 1, 0, 1],
        "p": [1, 0, 1, 1, 0, 0, 1, 0, 0],
        "g": ["White"] * 4 + ["Black"] * 2 + ["Asian"] * 2 + [None],
        "k": [10, 10, 10, 10, 9, 9, 9, 9, None],
    }
)


def pairs(way, **options):
    return run(way, DATA, **options).select("group_1", "group_2").rows()


def test_white_against_non_white_is_one_row(way):
    result = run(way, DATA, versus="rest", groups={"g": "White"})
    assert result.select("group_1", "group_2", "n_1", "n_2", "independence").rows() == [
        ("White", "non-White", 4, 4, 0.5)
    ]


def test_groups_keeps_a_group_on_either_side_and_leaves_other_attributes_alone(way):
    assert pairs(way, sensitive=["g", "k"], groups={"g": ["Black"]}) == [
        *[("Asian", "Black"), ("Black", "White"), ("Black", None)],
        *[("9", "10"), ("9", None), ("10", None)],
    ]
    assert pairs(way, sensitive="k", groups={"k": None}) == [("9", None), ("10", None)]


def test_attributes_without_a_named_reference_use_their_largest_group(way):
    assert pairs(way, sensitive=["g", "k"], versus={"g": "Black"}) == [
        *[("Asian", "Black"), ("White", "Black"), (None, "Black")],
        *[("10", "9"), (None, "9")],
    ]


@pytest.mark.parametrize(
    ("values", "reference"),
    [([1, 2], 1.0), ([True, False], True), ([dt.date(2020, 1, 2), None], dt.date(2020, 1, 2))],
)
def test_a_reference_may_be_given_as_its_value(way, values, reference):
    data = pl.DataFrame({"g": values, "y": 1, "p": [1, 0]})
    result = run(way, data, versus={"g": reference}, parts=True)
    assert result["selection_rate_diff"].to_list() == [-1]


@pytest.mark.parametrize("argument", ["versus", "groups"])
def test_a_group_found_nowhere_is_an_error_that_lists_the_groups(way, argument):
    with refused(way, f"{argument}=", "'Whit'", "'Asian', 'Black', 'White', None."):
        run(way, DATA, **{argument: {"g": "Whit"}})


def test_an_attribute_that_stored_counts_lack_is_an_error():
    with refused("eager", "'race'", "the attributes are 'g'"):
        run("eager", DATA, "counts").fair.compare(versus={"race": "White"})


def test_a_label_that_looks_like_the_end_of_a_message_is_shown_whole():
    data = pl.DataFrame({"g": ['a"] {}', "z"], "y": 1, "p": 1})
    with refused("eager", """'a"] {}', 'z'."""):
        run("eager", data, versus={"g": "b"})


def test_parts_and_ratios_are_signed_and_follow_the_metrics(way):
    metrics = ["predictive_equality", "demographic_parity", "independence"]
    result = run(way, DATA, versus={"g": "White"}, metrics=metrics, parts=True, ratios=True)
    assert result.drop("gate_model").row(0, named=True) == {
        "attribute": "g",
        "group_1": "Asian",
        "group_2": "White",
        "n_1": 2,
        "n_2": 4,
        "predictive_equality": 0.5,
        "independence": 0.25,
        "fpr_diff": -0.5,
        "selection_rate_diff": -0.25,
        "fpr_ratio": 0,
        "selection_rate_ratio": pytest.approx(2 / 3),
        "excluded_1": 0,
        "excluded_2": 0,
        "note": None,
        "gate_cases_1": 1,
        "gate_cases_2": 2,
        "gate_lost_cases_1": 0,
        "gate_lost_cases_2": 0,
    }


def test_a_ratio_to_zero_is_null_with_a_note(way):
    options = {"metrics": "equal_opportunity", "ratios": True, "confidence": 0.95}
    row = run(way, DATA, **options).row(0, named=True)
    assert (row["tpr_ratio"], row["tpr_ratio_low"], row["tpr_ratio_high"]) == (None, None, None)
    assert (row["equal_opportunity"], row["note"]) == (1, "tpr is 0 in Black")


def test_a_group_with_only_excluded_rows_is_still_reported(way):
    data = pl.DataFrame({"g": ["a", "b"], "y": [1, None], "p": 1})
    result = run(way, data, metrics="independence", incomplete="drop")
    row = result.drop(pl.col("^gate_(lost_)?cases_.$")).row(0)
    assert row == (
        "g",
        "a",
        "b",
        1,
        0,
        None,
        0,
        1,
        "the model flags everybody; no rows counted in b",
        "everybody",
    )


def test_weights_leave_no_residue_in_an_empty_rest(way):
    data = pl.DataFrame({"g": list("aaab"), "y": [1, 1, 1, 0], "p": 1, "w": [0.1, 0.2, 0.7, 0.3]})
    row = run(way, data, versus="rest", weight="w", metrics="equal_opportunity").row(0, named=True)
    assert row["equal_opportunity"] is None
    assert row["note"] == "the model flags everybody; no positive outcomes with any weight in non-a"


def test_too_many_pairs_are_refused_and_a_reference_still_works(way):
    data = pl.select(g=pl.int_range(4_473), y=1, p=1)
    with refused(way, "10001628 pairs", "versus="):
        run(way, data, max_groups=5_000)
    assert run(way, data, max_groups=5_000, versus="largest").height == 4_472


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"versus": "White"}, "pass a dict"),
        ({"versus": {"g": None}}, "missing group"),
        ({"versus": {"g": ["White"]}}, "group labels"),
        ({"groups": "White"}, "takes a dict"),
        ({"groups": {"g": []}}, "empty list"),
        ({"metrics": []}, "at least one"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"adjust": "holm"}, "confidence="),
        ({"adjust": "sidak", "confidence": 0.95}, "'holm', 'bh'"),
    ],
)
def test_a_bad_argument_is_refused_at_the_call(options, message):
    with pytest.raises(InputError, match=message):
        DATA.lazy().fair.audit(y_true="y", y_pred="p", sensitive="g", **options)


@pytest.mark.parametrize("name", ["sufficiency", "tpr_diff"])
def test_a_stratum_can_never_be_taken_for_a_metric_later(name):
    counts = run("eager", DATA, "counts").with_columns(pl.lit(0).alias(name))
    with pytest.raises(InputError, match=r"\.alias"):
        counts.fair.compare(metrics="independence")
