"""`overall=True` adds the row that a constant attribute would have."""

import polars as pl
import pytest
from hypothesis import given
from sklearn.metrics import roc_auc_score

from tests import frames
from tests.frames import run


@given(frames.cohorts(), frames.attributes, frames.strata, frames.ways)
def test_the_overall_rates_are_those_of_everyone_once(cohort, attributes, by, way):
    options = {"by": by, "y_pred": ["p", "q"], "incomplete": "drop", "weight": "w"}
    counts = run(way, cohort, "counts", sensitive=attributes, **options)
    result = counts.fair.rates(overall=True, confidence=0.9)
    overall = result.filter(pl.col("attribute").is_null(), pl.col("group").is_null())
    assert result.drop_nulls("attribute").equals(counts.fair.rates(confidence=0.9))
    everyone = run(way, cohort.with_columns(g=1), "counts", **options).fair.rates(confidence=0.9)
    expected = everyone.drop("attribute", "group").rows()
    assert overall.drop("attribute", "group").rows() == [*map(pytest.approx, expected)]


def test_a_filtered_attribute_does_not_shrink_the_cohort(glaucoma):
    counts = glaucoma.fair.counts(y_true="surgery", y_pred="surgery", sensitive=["sex", "race"])
    assert counts.slice(1).fair.rates(overall=True)["n"][-1] == glaucoma.height


@pytest.mark.parametrize("lazy", [False, True])
def test_the_overall_auroc_is_scikit_learns(glaucoma, lazy):
    options = {"y_true": "surgery", "y_score": ["risk_a", "risk_b"], "sensitive": ["race", "sex"]}
    rows = glaucoma.lazy() if lazy else glaucoma
    exact = rows.fair.score_metrics(**options, overall=True).lazy().collect()
    binned = rows.fair.score_counts(**options).fair.score_metrics(overall=True).lazy().collect()
    truth = [roc_auc_score(glaucoma["surgery"], glaucoma[name]) for name in options["y_score"]]
    for result, room in ((exact, 1e-12), (binned, 1e-4)):
        assert (
            result.select("attribute", "group", "n")[[7, 15]].rows() == [(None, None, 39_090)] * 2
        )
        assert result["auroc"][[7, 15]].to_list() == pytest.approx(truth, abs=room)
