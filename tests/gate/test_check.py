"""Verdicts, and the gate."""

import pickle

import polars as pl
import pytest

from polars_fair import FairnessError, InputError


def comparison(*rows, attribute="race"):
    names = ["independence", "independence_low", "independence_high"]
    names = names[: len(rows[0])] if rows else names[:1]
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.Float64), orient="row").with_columns(
        attribute=pl.lit(attribute), group_1=pl.lit("Black"), group_2=pl.lit("White")
    )


def bounded(*rows):
    """A comparison as it is made with intervals, from each gap and its limits."""
    return comparison(*rows).with_columns(
        n_1=100,
        n_2=100,
        excluded_1=0,
        excluded_2=0,
        gate_cases_1=50,
        gate_cases_2=50,
        gate_lost_cases_1=0,
        gate_lost_cases_2=0,
        gate_model=pl.lit("useful"),
        gate_level=0.95,
        gate_family=len(rows),
        gate_independence_low="independence_low",
    )


def verdicts(table, **options):
    return table.fair.check(tolerance=0.1, **options)["verdict"].to_list()


def test_without_confidence_the_value_decides():
    table = comparison((0.05,), (0.4 - 0.3,), (0.1001,), (None,), (float("nan"),))
    assert verdicts(table, confidence=None) == ["pass", "pass", "fail", "undefined", "undefined"]


def test_with_intervals_the_whole_interval_decides():
    table = bounded((0.05, 0, 0.1), (0.05, 0, 0.2), (0.15, 0.1, 0.2), (0.2, 0.11, 0.3))
    assert verdicts(table) == ["pass", "inconclusive", "inconclusive", "fail"]


def test_a_comparison_without_intervals_is_refused_even_among_others():
    with pytest.raises(InputError, match=r"has no intervals.*confidence=None"):
        verdicts(comparison((0.05,)))
    with pytest.raises(InputError, match="Some rows of this comparison have no intervals"):
        verdicts(pl.concat([bounded((0.05, 0, 0.2)), comparison((0.05,))], how="diagonal"))


@pytest.mark.parametrize(
    "lost",
    [
        "independence_high",
        "gate_model",
        "gate_level",
        "gate_independence_low",
        "excluded_1",
        "gate_lost_cases_2",
    ],
)
def test_a_comparison_that_has_lost_a_column_is_refused(lost):
    with pytest.raises(InputError, match=f"has lost '{lost}'"):
        verdicts(bounded((0.05, 0, 0.08)).drop(lost))


def test_counts_and_their_comparisons_get_one_verdict(glaucoma):
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "sensitive": "race"}
    counts = glaucoma.head(8_000).fair.counts(**options)
    expected = verdicts(counts)
    assert {*expected} == {"pass", "fail", "inconclusive"}
    for more in ({}, {"adjust": "holm"}):
        assert verdicts(counts.fair.compare(confidence=0.95, **more)) == expected


def test_a_dict_checks_only_the_metrics_it_names():
    table = comparison((0.15,)).with_columns(sufficiency=0.9, equalized_odds=0.15)
    checked = table.fair.check(
        tolerance={"equalized_odds": 0.2, "demographic_parity": 0.1}, confidence=None
    )
    assert checked.select("metric", "tolerance", "verdict").rows() == [
        ("independence", 0.1, "fail"),
        ("equalized_odds", 0.2, "pass"),
    ]


@pytest.mark.parametrize(
    ("tolerance", "message"),
    [
        ({"sufficiency": 0.1}, "has only 'independence'"),
        ({"independance": 0.1}, "Did you mean"),
        ({}, "at least one"),
        (-0.1, "0 to below 1"),
        (float("nan"), "0 to below 1"),
        (None, "at_least"),
    ],
)
def test_a_bad_tolerance_is_refused(tolerance, message):
    with pytest.raises(InputError, match=message):
        comparison((0.05,)).lazy().fair.check(tolerance=tolerance)


def test_enforce_returns_the_table_when_all_pass():
    assert bounded((0.05, 0, 0.1)).lazy().fair.enforce(tolerance=0.1)["verdict"].to_list() == [
        "pass"
    ]


def test_the_error_says_which_pairs_failed_and_by_how_much():
    table = bounded((0.05, 0, 0.2), (0.25, 0.2, 0.3), (0.01, 0, 0.02)).with_columns(site=31337)
    with pytest.raises(FairnessError) as caught:
        table.fair.enforce(tolerance=0.1)
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error).splitlines()[:2] == [
        "2 of 3 checks did not pass (1 fail, 1 inconclusive):",
        "  row 1, fail: race, 'Black' against 'White': "
        "independence 0.25 (0.2 to 0.3) is 0.15 over the tolerance of 0.1",
    ]
    assert "31337" not in str(error)
    assert error.table.equals(table.fair.check(tolerance=0.1))


def test_allow_lets_through_only_what_it_names():
    table = bounded((0.05, 0, 0.2), (None, None, None))
    assert table.fair.enforce(tolerance=0.1, allow=["inconclusive", "undefined"]).height == 2
    for allow in ("inconclusive", "undefined"):
        with pytest.raises(FairnessError, match="1 of 2"):
            table.fair.enforce(tolerance=0.1, allow=allow)
    with pytest.raises(InputError, match="allow="):
        table.fair.enforce(tolerance=0.1, allow="fail")


@pytest.mark.parametrize(
    "table",
    [
        comparison((0.05,)).clear(),
        pl.concat([comparison((0.05,)), comparison((None,), attribute="sex")]),
        comparison((0.05,), (None,)).with_columns(model=pl.Series(["old", "new"])),
    ],
)
def test_checking_nothing_never_passes(table):
    with pytest.raises(FairnessError, match="Nothing was checked"):
        table.fair.enforce(tolerance=0.1, confidence=None, allow=["inconclusive", "undefined"])


def test_bad_data_under_a_lazy_gate_is_an_input_error():
    data = pl.LazyFrame({"y": [1, None], "p": 1, "g": "a"})
    with pytest.raises(InputError, match="null or NaN in 1 row"):
        data.fair.counts(y_true="y", y_pred="p", sensitive="g").fair.enforce(tolerance=0.1)


def test_patient_rows_are_not_mistaken_for_a_comparison(glaucoma):
    with pytest.raises(InputError, match="not a comparison"):
        glaucoma.fair.check(tolerance=0.1)
