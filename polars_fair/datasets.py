"""Synthetic data for the demo and the docs. No row describes a real person."""

from numbers import Integral

import polars as pl

from polars_fair.errors import InputError

__all__ = ["glaucoma"]

_SHARES: dict[str, dict[str | None, float]] = {
    "site": dict(
        zip(
            (f"Site {s}" for s in "ABCDEFG"), (0.26, 0.2, 0.16, 0.13, 0.11, 0.08, 0.06), strict=True
        )
    ),
    "race": {"White": 0.62, "Black": 0.22, "Hispanic": 0.05, "Asian": 0.06, None: 0.05},
    "sex": {"Female": 0.545, "Male": 0.455},
}
_SURGERY_RATE = 0.17
# In log-odds: how much lower model B scores a Black patient than any other at the same risk.
_PLANTED_BIAS = 0.6


def glaucoma(n: int = 39_090, seed: int = 0) -> pl.DataFrame:
    """A synthetic cohort of glaucoma patients at 7 sites, with two models' risk of surgery.

    17% go on to `surgery`. 54.5% are female; 62% are White, 22% Black, 5% Hispanic, 6% Asian, and
    5% have a null `race`. The mean `age` is 70.

    The chance of surgery rises with an unrecorded severity and with age, and depends on nothing
    else. `risk_a` is that chance, so it is calibrated and treats races and sexes alike. `risk_b`
    has a planted disparity: it is 0.6 lower in log-odds for Black patients, so at any threshold it
    misses more of those who go on to surgery.

    Args:
        n: The number of patients.
        seed: The same seed gives the same cohort.
    """
    import numpy as np

    for name, value in {"n": n, "seed": seed}.items():
        if not (isinstance(value, Integral) and 0 <= int(value) < 2**32):
            raise InputError("n= and seed= must be whole numbers of 0 or more.", argument=name)
    # NumPy keeps this generator's output the same across its versions.
    random = np.random.RandomState(seed)
    drawn = {}
    for name, shares in _SHARES.items():
        bounds = np.cumsum(list(shares.values()))[:-1] * n
        position = np.searchsorted(bounds, random.permutation(n) + 0.5)
        drawn[name] = pl.Series(list(shares), dtype=pl.String).gather(position)
    age = np.clip(np.rint(random.normal(70, 11, n)), 18, 100)
    log_odds = 1.5 * random.normal(size=n) + 0.02 * (age - 70)
    luck = random.logistic(size=n)
    # Choose the intercept so that `_SURGERY_RATE` holds in this sample, and not just on average.
    log_odds -= np.quantile(log_odds + luck, 1 - _SURGERY_RATE) if n else 0
    biased = log_odds - _PLANTED_BIAS * drawn["race"].eq_missing("Black").to_numpy()
    years = pl.col("age")
    return pl.DataFrame(
        {
            "patient_id": np.arange(1, n + 1, dtype=np.int64),
            **drawn,
            "age": age.astype(np.int64),
            "age_group": pl.Series([None] * n, dtype=pl.String),
            "surgery": log_odds + luck > 0,
            "risk_a": np.round(1 / (1 + np.exp(-log_odds)), 4),
            "risk_b": np.round(1 / (1 + np.exp(-biased)), 4),
        }
    ).with_columns(
        age_group=pl.when(years < 60)
        .then(pl.lit("18-59"))
        .when(years < 75)
        .then(pl.lit("60-74"))
        .otherwise(pl.lit("75+"))
    )
