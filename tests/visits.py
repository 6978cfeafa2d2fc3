"""A cohort in which patients return, month after month."""

from itertools import combinations_with_replacement

import numpy as np
import polars as pl

import polars_fair

SCORED = {"y_true": "y", "y_score": "s", "sensitive": "g", "cluster": "id"}
FLAGGED = SCORED | {"threshold": 0.5}


def visits(size=6_000, patients=1_200, months=8):
    """Weights are multiples of a half, so that their sums are exact in any order."""
    random = np.random.default_rng(0)
    patient = random.integers(0, patients, size)
    risk = random.beta(1.5, 2.5, patients)[patient]
    return pl.DataFrame(
        {
            "id": patient,
            "g": np.array(["a", "b", "c"])[patient % 3],
            "month": random.integers(0, months, size),
            "y": random.random(patients)[patient] < risk,
            "s": (risk + random.normal(0, 0.05, size)).clip(0.01, 0.99),
            "old": (risk + random.normal(0, 0.2, size)).clip(0.01, 0.99),
            "w": random.integers(1, 8, size) / 2,
        }
    )


def as_format_1(counts):
    """Plain counts as format 1 stored them with `cluster`, if each row was a patient."""
    return counts.drop("excluded_positives").with_columns(
        (pl.col(a) * float(a == b)).alias(f"c2_{a}_{b}")
        for a, b in combinations_with_replacement(("tp", "fp", "fn", "tn"), 2)
    )


def bucket_of_each(ids):
    """Each patient's bucket, from a count in which the patient is a group."""
    alone = pl.DataFrame({"id": ids.unique()}).with_columns(y=1, p=1)
    counts = polars_fair.counts(
        alone, y_true="y", y_pred="p", sensitive="id", cluster="id", max_groups=60_000
    )
    return dict(counts.select(pl.col("group").cast(pl.Int64), "cluster_bucket").rows())


VISITS = visits()
