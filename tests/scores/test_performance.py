"""The validation table, against scikit-learn, statsmodels and plain arithmetic."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from sklearn import metrics

import polars_fair
from tests.frames import run, scans

SCORED = {"y_true": "y", "y_score": "s", "sensitive": "g"}


def cohort(size=3_000, seed=0):
    random = np.random.default_rng(seed)
    logit = random.normal(-1.5, 1, size)
    return pl.DataFrame(
        {
            "s": 1 / (1 + np.exp(-logit)),
            "y": random.random(size) < 1 / (1 + np.exp(-(1.4 * logit + 0.3))),
            "g": random.choice(["a", "b"], size),
            "site": random.choice(["x", "z"], size),
            "w": random.integers(1, 6, size).astype(float),
            "id": random.integers(0, size // 3, size),
        }
    )


def by_other_libraries(y, score, threshold, w=None):
    y, score = np.asarray(y, dtype=int), np.asarray(score, dtype=float)
    w = np.ones(len(y)) if w is None else np.asarray(w)
    flag, logit, family = score >= threshold, np.log(score / (1 - score)), sm.families.Binomial()
    tn, fp, fn, tp = metrics.confusion_matrix(y, flag, sample_weight=w).ravel()
    net_benefit = (tp - fp * threshold / (1 - threshold)) / w.sum()
    slope = sm.GLM(y, sm.add_constant(logit), family, var_weights=w).fit().params[1]
    intercept = sm.GLM(y, np.ones(len(y)), family, offset=logit, var_weights=w).fit().params[0]
    return {
        "prevalence": np.average(y, weights=w),
        "selection_rate": np.average(flag, weights=w),
        "sensitivity": metrics.recall_score(y, flag, sample_weight=w),
        "specificity": metrics.recall_score(y, flag, pos_label=0, sample_weight=w),
        "ppv": metrics.precision_score(y, flag, sample_weight=w),
        "npv": tn / (tn + fn),
        "number_needed_to_evaluate": (tp + fp) / tp,
        "net_benefit": net_benefit,
        "standardized_net_benefit": net_benefit / np.average(y, weights=w),
        "auroc": metrics.roc_auc_score(y, score, sample_weight=w),
        "brier": metrics.brier_score_loss(y, score, sample_weight=w),
        "observed_expected": (w * y).sum() / (w * score).sum(),
        "calibration_slope": slope,
        "calibration_intercept": intercept,
    }


def assert_agrees(table, expected):
    found = dict(table.select("measure", "value").rows())
    assert [*found] == [*expected]
    # These come from the bins of the score table.
    loose = {"auroc": 0.001, "calibration_slope": 0.005, "calibration_intercept": 0.005}
    for name, value in expected.items():
        assert found[name] == pytest.approx(value, abs=loose.get(name, 1e-7)), name


@pytest.mark.parametrize("weight", [None, "w"])
def test_every_measure_agrees_with_other_libraries(way, weight):
    rows = cohort()
    table = run(way, rows, "performance", y_score="s", threshold=0.2173, weight=weight)
    assert table["attribute"][0] is None
    for group in (None, "a", "b"):
        own = rows.filter(g=group) if group else rows
        expected = by_other_libraries(own["y"], own["s"], 0.2173, own[weight] if weight else None)
        found = table.filter(pl.col("group").eq_missing(group))
        assert_agrees(found, expected)
        assert set(found.select("n", "events").rows()) == {(own.height, own["y"].sum())}
    assert table.select(pl.col("value").is_between("low", "high").all(ignore_nulls=False)).item()


def test_the_diabetes_data_agrees_with_other_libraries(public_data):
    rows = pl.read_parquet(public_data / "diabetes.parquet")
    table = rows.fair.performance(
        y_true="readmitted", y_score="score", threshold=0.15, sensitive="race"
    )
    everyone = table.filter(pl.col("attribute").is_null())
    assert_agrees(everyone, by_other_libraries(rows["readmitted"], rows["score"], 0.15))
    assert round(everyone.filter(measure="calibration_slope")["value"].item(), 2) == 1.59
    for (race,), own in rows.group_by("race"):
        found = table.filter(pl.col("group").eq_missing(race), attribute="race")
        assert_agrees(found, by_other_libraries(own["readmitted"], own["score"], 0.15))


def test_the_slope_has_the_interval_of_a_regression():
    rows = cohort(20_000)
    logit = (rows["s"] / (1 - rows["s"])).log().to_numpy()
    fit = sm.GLM(rows["y"].cast(int).to_numpy(), sm.add_constant(logit), sm.families.Binomial())
    found = rows.fair.performance(**SCORED, measures="calibration_slope").row(0, named=True)
    assert [found["low"], found["high"]] == pytest.approx(fit.fit().conf_int()[1], abs=0.01)


@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"cluster": "id"}], ids=str)
def test_stored_tables_of_two_sites_give_what_the_rows_give(design):
    rows = cohort()
    expected = rows.fair.performance(**SCORED, threshold=0.2, **design)
    scores = rows.fair.score_counts(**SCORED, by="site", **design)
    assert_frame_equal(scores.fair.performance(by=[], threshold=0.2), expected)
    counted = rows.fair.counts(**SCORED, threshold=0.2, by="site", **design).fair.performance(by=[])
    same = expected.filter(pl.col("measure").is_in(counted["measure"].implode()))
    assert counted["measure"].n_unique() == 9
    assert_frame_equal(counted.select(same.columns), same)


def test_copies_of_a_patient_do_not_narrow_any_interval_with_cluster():
    once = cohort(1_500).with_row_index("patient")
    tables = [
        rows.fair.performance(**SCORED, threshold=0.2, cluster="patient").head(14)
        for rows in (once, pl.concat([once] * 9))
    ]
    narrow, wide = (table["high"] - table["low"] for table in reversed(tables))
    assert (narrow / wide).min() > 0.85


def test_a_measure_that_cannot_be_had_is_null_with_a_note():
    healthy = pl.DataFrame({"s": [0.1, 0.15, 0.05], "y": False, "g": "c"})
    rows = pl.concat([cohort(300).select(healthy.columns), healthy])
    table = rows.fair.performance(**SCORED, threshold=0.2).filter(group="c")
    undefined = table.filter(pl.col("value").is_null())
    assert set(undefined["measure"]) == {
        *("sensitivity", "ppv", "number_needed_to_evaluate", "standardized_net_benefit"),
        *("auroc", "calibration_slope", "calibration_intercept"),
    }
    assert undefined["note"].null_count() == 0
    assert undefined["low"].null_count() == undefined.height


def test_scores_that_separate_the_outcomes_have_no_slope():
    rows = pl.DataFrame({"s": [0.1, 0.2, 0.8, 0.9] * 20, "y": [0, 0, 1, 1] * 20, "g": "a"})
    slope = rows.fair.performance(**SCORED, measures="calibration_slope").row(0, named=True)
    assert slope["value"] is None
    assert slope["note"]


def test_the_input_decides_the_measures():
    rows = cohort(300).with_columns(p=pl.col("s") > 0.2)

    def measures(**options):
        return set(rows.fair.performance(sensitive="g", **options)["measure"])

    assert measures(y_pred="p") == {"selection_rate"}
    assert {"sensitivity", "npv"} <= measures(y_true="y", y_pred="p")
    assert not {"net_benefit", "auroc"} & measures(y_true="y", y_pred="p")
    assert "sensitivity" not in measures(y_true="y", y_score="s")
    with pytest.raises(polars_fair.InputError, match="'auroc'") as caught:
        measures(y_true="y", y_pred="p", measures="auroc")
    assert caught.value.argument == "measures"


def test_it_is_lazy_and_scans_once(tmp_path):
    cohort(300).write_parquet(path := tmp_path / "rows.parquet")
    plan = pl.scan_parquet(path).fair.performance(**SCORED, threshold=0.2, by="site")
    assert scans(plan) == 1
    assert plan.collect().schema == plan.collect_schema()


def test_quantiles_cut_at_those_of_the_whole_cohort():
    rows = cohort(5_000)
    table = rows.fair.calibration(**SCORED, quantiles=5)
    sizes = table.group_by("bin_low").agg(pl.col("n").sum())["n"]
    assert sizes.to_list() == pytest.approx([1_000] * 5, rel=0.03)


def test_the_clinic_s_names_are_those_of_rates():
    rows = cohort(300)
    table = rows.fair.performance(**SCORED, threshold=0.2, measures=["recall", "precision", "tnr"])
    assert table["measure"].head(3).to_list() == ["sensitivity", "ppv", "specificity"]
    with pytest.raises(polars_fair.InputError, match="equal_opportunity") as caught:
        rows.fair.audit(**SCORED, threshold=0.2, metrics="sensitivity")
    assert "predictive_parity" not in str(caught.value)
