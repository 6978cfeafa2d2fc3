"""Per-group rates, against fairlearn, scikit-learn and statsmodels."""

import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fairlearn
from sklearn import metrics as sklearn
from statsmodels.stats.proportion import proportion_confint

from polars_fair import InputError
from tests.visits import as_format_1

PEERS = {
    "selection_rate": fairlearn.selection_rate,
    "tpr": fairlearn.true_positive_rate,
    "fpr": fairlearn.false_positive_rate,
    "tnr": fairlearn.true_negative_rate,
    "fnr": fairlearn.false_negative_rate,
    "ppv": sklearn.precision_score,
    "accuracy": sklearn.accuracy_score,
    "npv": lambda y, p, **kw: sklearn.precision_score(y, p, pos_label=0, **kw),
    "false_omission_rate": lambda y, p, **kw: 1 - sklearn.precision_score(y, p, pos_label=0, **kw),
    "prevalence": lambda y, _, sample_weight=None: np.average(y, weights=sample_weight),
}


@pytest.fixture(scope="module")
def patients(glaucoma):
    flagged = pl.col("risk_b") >= 0.2
    return (
        glaucoma.drop_nulls()
        .head(3000)
        .select("race", "age", y=pl.col("surgery").cast(int), p=flagged.cast(int))
    )


@pytest.mark.parametrize("weight", [None, "age"])
def test_rates_agree_with_fairlearn_and_scikit_learn(patients, weight):
    extra = {"sample_weight": patients[weight].to_numpy()} if weight else {}
    expected = fairlearn.MetricFrame(
        metrics=PEERS,
        y_true=patients["y"].to_numpy(),
        y_pred=patients["p"].to_numpy(),
        sensitive_features=patients["race"].to_numpy(),
        sample_params=dict.fromkeys(PEERS, extra),
    ).by_group
    counts = patients.fair.counts(y_true="y", y_pred="p", sensitive="race", weight=weight)
    rates = counts.fair.rates()
    assert rates["group"].to_list() == list(expected.index)
    assert rates["n"].sum() == 3000
    np.testing.assert_allclose(rates.select(list(PEERS)), expected[list(PEERS)], atol=1e-12)


@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.999])
def test_intervals_are_wilsons(confidence):
    cases = [(0, 1), (1, 1), (0, 30), (1, 30), (29, 30), (30, 30), (81, 263), (7, 10**10)]
    counts = pl.DataFrame(cases, schema=["tp", "n"], orient="row").with_columns(
        attribute=pl.lit("g"),
        group=pl.int_range(pl.len()).cast(pl.String),
        fn=pl.col("n") - pl.col("tp"),
        fp=0,
        tn=0,
        excluded=0,
    )
    rates = counts.fair.rates(confidence=confidence)
    expected = [proportion_confint(x, n, 1 - confidence, "wilson") for x, n in cases]
    np.testing.assert_allclose(rates.select("tpr_low", "tpr_high"), expected, atol=1e-12)
    assert (rates["tpr_low"][2], rates["tpr_high"][5]) == (0, 1)
    assert rates.select("fpr", "fpr_low", "fpr_high").null_count().row(0) == (8, 8, 8)


def test_any_other_column_is_a_stratum_and_models_are_never_pooled(patients):
    counts = patients.fair.counts(y_true="y", y_pred=["p", "y"], sensitive="race")
    months = pl.concat(counts.with_columns(month=month) for month in (2, 1))
    assert months.fair.rates()["month"].to_list() == [1] * 8 + [2] * 8
    pooled = months.fair.rates(by=[])
    assert pooled["model"].to_list() == ["p"] * 4 + ["y"] * 4
    assert pooled["n"].equals(counts["n"] * 2)
    with pytest.raises(InputError, match="Did you mean 'month'"):
        months.fair.rates(by="months")


def test_patient_rows_are_not_mistaken_for_counts(patients):
    with pytest.raises(InputError, match=r"not a whole counts table.*audit"):
        patients.fair.rates()


def test_weighted_counts_do_not_merge_with_unweighted(patients):
    options = {"y_true": "y", "y_pred": "p", "sensitive": "race"}
    tables = [patients.fair.counts(**options), patients.fair.counts(weight="age", **options)]
    with pytest.raises(InputError, match="same weight="):
        pl.concat(tables, how="diagonal").fair.rates()


@pytest.mark.parametrize("damage", [{"w2_tp": 0.0}, {"tp": 0, "fp": pl.col("tp") + pl.col("fp")}])
def test_weights_that_no_rows_could_give_are_refused(patients, damage):
    counts = patients.fair.counts(y_true="y", y_pred="p", sensitive="race", weight="age")
    with pytest.raises(InputError, match="does not fit its cell in 4 rows"):
        counts.with_columns(**damage).fair.rates()


def test_a_moment_of_format_1_that_no_rows_could_give_is_refused(patients):
    counts = patients.fair.counts(y_true="y", y_pred="p", sensitive="race")
    old = as_format_1(counts)
    assert old.fair.rates().equals(counts.fair.rates())
    with pytest.raises(InputError, match="does not fit its cell in 4 rows"):
        old.with_columns(c2_fn_fn=0.0).fair.rates()
