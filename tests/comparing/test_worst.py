"""The largest gaps."""

import polars as pl
import pytest
from hypothesis import given
from scipy import stats

from tests import oracle
from tests.frames import attributes, cohorts, run, strata


@given(cohorts(), attributes, strata)
def test_worst_matches_a_loop(frame, sensitive, by):
    result = run("eager", frame, sensitive=sensitive, by=by, y_pred=["p", "q"], incomplete="drop")
    keys, expected = [*by, "model", "attribute"], []
    for key, part in result.partition_by(keys, as_dict=True).items():
        for metric in oracle.METRICS:
            defined = [row for row in part.to_dicts() if row[metric] is not None]
            top = max(defined, key=lambda row: round(row[metric], 10), default={})
            pair = (top.get(name) for name in ("group_1", "group_2", "n_1", "n_2", metric))
            expected.append((*key, metric, *pair, part.height, part.height - len(defined)))
    assert result.fair.worst().rows() == result.lazy().fair.worst().collect().rows() == expected


def test_worst_carries_the_pairs_interval_with_a_margin_for_the_choice(glaucoma):
    options = {"y_true": "surgery", "y_score": "risk_b", "threshold": 0.2, "confidence": 0.95}

    def both(sensitive):
        result = glaucoma.fair.equalized_odds(sensitive=sensitive, **options)
        top = result.top_k(1, by="equalized_odds").select(pl.col("^equalized_odds(_low|_high)?$"))
        return top.row(0), result.fair.worst().select("value", "low", "high").row(0)

    (value, low, high), found = both("race")
    stretch = stats.norm.isf(0.05 / 4 / 10) / stats.norm.isf(0.05 / 4)
    assert found == pytest.approx((value, value - (value - low) * stretch, high), abs=1e-4)
    top, found = both(pl.col("race").eq_missing("Black"))
    assert found == top
