"""Thresholds chosen on a sample, and judged on its population."""

import warnings
from itertools import product
from statistics import NormalDist

import numpy as np
import polars as pl

import polars_fair
from bench.simulations.models import gap
from polars_fair.metrics import CELLS, METRICS, OUTCOME_AND_PREDICTION

# One figure varies a little from group to group. A tuple gives each group its own.
Prevalence = float | tuple[float, ...]


def _population(group: int, prevalence: Prevalence, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The thresholds, and the chance of each outcome and bin in one group."""
    edges, normal = np.linspace(-2.5, 4, steps), NormalDist()
    shift, apart = (0, -0.45, 0.25, -0.2)[group % 4], (1.3, 1.25, 1.35)[group % 3]
    below = [[normal.cdf(edge - shift - y * apart) for edge in edges] for y in (0, 1)]
    own = isinstance(prevalence, tuple)
    ill = prevalence[group] if own else prevalence * (1, 1.5, 0.7)[group % 3]
    return edges, np.diff(below, prepend=0, append=1) * [[1 - ill], [ill]]


def _cells(bins: np.ndarray) -> dict[str, np.ndarray]:
    below = bins.cumsum(axis=-1)[..., :-1]
    above = bins.sum(axis=-1, keepdims=True) - below
    return {c: (above if p else below)[y] for c, (y, p) in OUTCOME_AND_PREDICTION.items()}


def sweep(sizes: tuple[int, ...], prevalence: Prevalence, steps: int, seed: int) -> pl.DataFrame:
    """The counts of a sample of each size."""
    random, parts = np.random.default_rng(seed), []
    for group, size in enumerate(sizes):
        edges, shares = _population(group, prevalence, steps)
        cells = _cells(random.multinomial(size, shares.ravel()).reshape(shares.shape))
        keys = {"threshold": edges, "attribute": "g", "group": str(group), "n": size}
        parts.append(pl.DataFrame(keys | {c: cells[c] for c in CELLS} | {"excluded": 0}))
    return pl.concat(parts)


def thresholds(
    sizes: tuple[int, ...],
    prevalence: Prevalence,
    metric: str,
    tolerance: float,
    runs: int,
    **options,
) -> dict[str, float]:
    """The shares of runs `solved` and in which the true gap `exceeded`, and the benefit `kept`.

    That is the true net benefit over that of the unconstrained choice.
    """
    steps, miss_cost = 200, 1 / float(np.mean(prevalence)) - 1
    edges = _population(0, prevalence, steps)[0]
    truth = [_cells(_population(group, prevalence, steps)[1]) for group in range(len(sizes))]
    own = next(own for own in METRICS if own.name == metric)

    def truly(chosen: pl.DataFrame) -> tuple[float, float]:
        at = np.searchsorted(edges, chosen["threshold"])
        cells = [{c: v[step] for c, v in t.items()} for t, step in zip(truth, at, strict=True)]
        benefit = sum(
            n * (c["tp"] - c["fp"] / miss_cost) for n, c in zip(sizes, cells, strict=True)
        )
        return max(gap(own, one, two) for one, two in product(cells, cells)), benefit

    exceeded, kept = [], []
    for run in range(runs):
        counts = sweep(sizes, prevalence, steps, run)
        if not run:
            best = truly(counts.fair.choose_thresholds(miss_cost=miss_cost, **options))[1]
        try:
            with warnings.catch_warnings(action="ignore", category=polars_fair.InputWarning):
                chosen = counts.fair.choose_thresholds(
                    miss_cost=miss_cost, tolerance={metric: tolerance}, **options
                )
        except polars_fair.FairnessError:
            continue
        largest, benefit = truly(chosen)
        exceeded.append(largest > tolerance)
        kept.append(benefit / best)
    shares = {"solved": len(kept) / runs, "exceeded": sum(exceeded) / runs}
    return shares | {"kept": float(np.median(kept)) if kept else 0.0}


def floors(sizes: tuple[int, ...], least: float, runs: int, **options) -> dict[str, float]:
    """The shares of runs `solved`, and in which any group's true recall `missed` the least."""
    steps, missed = 200, []
    edges = _population(0, 0.15, steps)[0]
    truth = [_cells(_population(group, 0.15, steps)[1]) for group in range(len(sizes))]
    recalls = np.array([own["tp"] / (own["tp"] + own["fn"]) for own in truth])
    for run in range(runs):
        try:
            with warnings.catch_warnings(action="ignore", category=polars_fair.InputWarning):
                chosen = sweep(sizes, 0.15, steps, run).fair.choose_thresholds(
                    miss_cost=4, at_least={"tpr": least}, **options
                )
        except polars_fair.FairnessError:
            continue
        at = np.searchsorted(edges, chosen["threshold"])
        missed.append((recalls[np.arange(len(sizes)), at] < least).any())
    return {"solved": len(missed) / runs, "missed": sum(missed) / runs}
