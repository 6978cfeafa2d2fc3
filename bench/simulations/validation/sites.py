"""The size, power and coverage of `heterogeneity`. Each run is a stratum of one call."""

from dataclasses import dataclass

import numpy as np
import polars as pl

_GAP = 0.08


@dataclass(frozen=True)
class Network:
    """Sites with two groups, whose recalls differ by 8 points on average.

    Attributes:
        sites: How many there are.
        cases: The range of the first group's expected cases at a site, even on a log scale.
        ratio: How many times as large the second group is.
        recall: The range of the first group's recall at a site, were the gap the same at all.
    """

    sites: int
    cases: tuple[float, float]
    ratio: float = 3.0
    recall: tuple[float, float] = (0.55, 0.75)


def summary(network: Network, runs: int, tau: float = 0.0) -> dict[str, float]:
    """How often a difference is `found`, and the coverage of the `mean` and of a `new` site's gap.

    The sites' true gaps are normal, with the standard deviation `tau`. Each share is of the runs in
    which it is defined, and `defined` is the share that has all three.
    """
    random, shape = np.random.default_rng(65), (runs, network.sites, 1)
    expected = np.exp(random.uniform(*np.log(network.cases), shape))
    cases = random.poisson(expected * [1, network.ratio])
    departure = random.normal(0, tau, shape) * [0.5, -0.5]
    recall = random.uniform(*network.recall, shape) + departure - [0, _GAP]
    tp = random.binomial(cases, recall.clip(0, 1)).ravel()
    run, site, group = np.indices(cases.shape).reshape(3, -1)
    keys = {"run": run, "site": site, "attribute": "g", "group": group.astype(str)}
    cells = {"n": cases.ravel() + 40, "tp": tp, "fp": 8, "fn": cases.ravel() - tp, "tn": 32}
    counts = pl.DataFrame(keys | cells | {"excluded": 0})
    result = counts.fair.heterogeneity(across="site", metrics="equal_opportunity")
    new_gap = pl.lit(pl.Series(random.normal(_GAP, tau, runs)))
    return result.select(
        found=(pl.col("p") < 0.05).mean(),
        mean=pl.lit(_GAP).is_between("diff_low", "diff_high").mean(),
        new=new_gap.is_between("predicted_low", "predicted_high").mean(),
        defined=pl.col("predicted_low").is_not_null().mean(),
    ).row(0, named=True)


def found_with_visits(sites: int, patients: int, agree: float, runs: int, tau: float = 0) -> float:
    """How often sites are found to differ in the share flagged, when patients return.

    Each group has so many `patients` at a site. Most come once or twice, and a few very often. A
    visit repeats the patient's own flag with the chance `agree`.
    """
    random, shape = np.random.default_rng(66), (runs, sites, 2, patients)
    run, site, group, _ = np.indices(shape).reshape(4, -1)
    chance = (0.45 + random.normal(0, tau, (runs, sites))[run, site] * (group - 0.5)).clip(0, 1)
    own = random.random(len(run)) < chance
    patient = np.repeat(
        np.arange(len(run)), np.ceil(random.lognormal(0.7, 0.9, len(run))).astype(int)
    )
    repeats, afresh = random.random((2, len(patient)))
    flag = np.where(repeats < agree, own[patient], afresh < chance[patient])
    keys = {"run": run[patient], "site": site[patient], "g": group[patient], "id": patient}
    counts = pl.DataFrame(keys | {"flag": flag}).fair.counts(
        y_pred="flag", sensitive="g", by=["run", "site"], cluster="id"
    )
    return (counts.fair.heterogeneity(across="site", metrics="independence")["p"] < 0.05).mean()
