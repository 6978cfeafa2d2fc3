"""AUROC from a score table: how tight its bounds are, and the gap between two groups."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

import polars_fair

NAMES = {"y_true": "y", "y_score": "s", "sensitive": "g"}


def bounds(prevalence: float, spread: float, rows: int) -> dict[str, float]:
    """The bounds' width, and the distance from the exact AUROC, for a calibrated score.

    Its log-odds are normal with this `spread`.
    """
    random = np.random.default_rng(5)
    odds, level = np.exp(random.normal(0, spread, rows)), prevalence
    for _ in range(40):
        level *= prevalence / (risk := level * odds / (1 + level * odds)).mean()
    frame = pl.DataFrame({"y": random.random(rows) < risk, "s": risk, "g": "all"})
    exact = polars_fair.score_metrics(frame, **NAMES)["auroc"].item()
    found = polars_fair.score_metrics(polars_fair.score_counts(frame, **NAMES)).row(0, named=True)
    width, distance = found["auroc_max"] - found["auroc_min"], abs(found["auroc"] - exact)
    return {"auroc": exact, "width": width, "distance": distance}


@dataclass(frozen=True)
class Group:
    """Scores are normal, and the events' have this much `spread`."""

    events: int
    others: int
    auroc: float
    spread: float = 1


def _rows(groups: list[Group], runs: int, weighted: bool) -> pl.DataFrame:
    random, parts = np.random.default_rng(12), []
    for index, own in enumerate(groups):
        size = own.events + own.others
        y = np.tile(np.arange(size) < own.events, runs)
        apart = NormalDist().inv_cdf(own.auroc) * (1 + own.spread**2) ** 0.5
        score = 1 / (1 + np.exp(2 - random.normal(y * apart, np.where(y, own.spread, 1))))
        weight = random.lognormal(0, 0.5 * weighted, y.size)
        columns = {"run": np.repeat(np.arange(runs), size), "y": y, "s": score, "w": weight}
        parts.append(pl.DataFrame(columns | {"g": index}))
    return pl.concat(parts)


def gap(one: Group, two: Group, runs: int, *, weighted: bool = False) -> dict[str, float]:
    """How often the interval covers the true gap, and p is small."""
    rows, weight = _rows([one, two], runs, weighted), "w" if weighted else None
    result = polars_fair.compare_scores(rows, **NAMES, by="run", weight=weight, confidence=0.95)
    low, high, p = (pl.col(f"auroc_gap_{name}") for name in ("low", "high", "p"))
    covered = pl.lit(abs(one.auroc - two.auroc)).is_between(low, high)
    shares = {"covered": covered, "found": p < 0.05, "found_far": p < 0.001}
    return result.select(**shares).fill_null(False).mean().row(0, named=True)


def gate(groups: list[Group], runs: int) -> float:
    """How often any simultaneous lower limit is above 0."""
    table = polars_fair.score_counts(_rows(groups, runs, False), **NAMES, by="run")
    results = (
        polars_fair.compare_scores(own, confidence=0.95, simultaneous=True)
        for own in table.partition_by("run")
    )
    return float(np.mean([result["auroc_gap_low"].max() > 0 for result in results]))
