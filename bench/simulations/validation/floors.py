"""False fails of `check` with floors, and how often `sample_multiple` settles a verdict."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import polars_fair
from bench.simulations.returning import CELLS, FPR, PREVALENCE, TPR

FLOORS = {"at_least": {"sensitivity": TPR}, "at_most": {"fpr": FPR}}
_TOLERANCE = 0.1


def _cells(random: np.random.Generator, sizes: np.ndarray, tpr: np.ndarray) -> np.ndarray:
    """The four cells of each run and group."""
    ill, well = PREVALENCE, 1 - PREVALENCE
    chances = np.broadcast_arrays(ill * tpr, well * FPR, ill * (1 - tpr), well * (1 - FPR))
    return random.multinomial(sizes, np.stack(chances, -1))


def _counts(cells: np.ndarray) -> pl.DataFrame:
    run, group = np.indices(cells.shape[:2]).reshape(2, -1)
    keys = {"run": run, "attribute": "g", "group": group.astype(str), "n": cells.sum(-1).ravel()}
    columns = dict(zip(CELLS, cells.reshape(-1, 4).T, strict=True))
    return pl.DataFrame(keys | columns | {"excluded": 0})


def _checked(cells: np.ndarray, together: int, **arguments) -> pl.DataFrame:
    """The verdicts, from calls that each have `together` runs as strata."""
    calls = _counts(cells).group_by(call=pl.col("run") // together, maintain_order=True)
    return pl.concat(polars_fair.check(counts, **arguments) for _, counts in calls)


def fails(
    sizes: tuple[int, ...], runs: int, tolerance: float, missed: float = 0.0, together: int = 1
) -> float:
    """The share of runs in which any row fails. Every group's recall is `missed` below its floor.

    Runs that are `together` share a call at that many times alpha. That holds each to nearly the
    bar of a call of its own: the gaps beyond the tolerance are counted over all of them.
    """
    tpr = np.full((runs, len(sizes)), TPR - missed)
    cells = _cells(np.random.default_rng(62), np.array(sizes), tpr)
    arguments = {"tolerance": tolerance, "confidence": 1 - 0.05 * together, **FLOORS}
    return _checked(cells, together, **arguments).filter(verdict="fail")["run"].n_unique() / runs


@dataclass(frozen=True)
class Study:
    """Two groups, and one verdict on the first.

    Attributes:
        sizes: Today's patients in each group.
        missed: The range from which the shortfall in the first group's true recall is drawn.
        metric: The gap that is held to 0.1, or None for a floor 0.1 below the usual recall.
    """

    sizes: tuple[int, int]
    missed: tuple[float, float]
    metric: str | None = None


def settled(study: Study, runs: int, together: int, effort: float = 1.0) -> dict[str, float]:
    """Of the inconclusive runs, the share that was `given` a multiple, and of those, `settled`.

    Today's patients are kept, and the share `effort` of the further ones is added. Runs that are
    `together` are one family, as the strata of any call are.
    """
    random, sizes = np.random.default_rng(63), np.array(study.sizes)
    tpr = TPR - np.outer(random.uniform(*study.missed, runs), [1, 0])
    limit = (
        {"tolerance": {study.metric: _TOLERANCE}}
        if study.metric
        else {"at_least": {"sensitivity": TPR - _TOLERANCE}}
    )
    today = _cells(random, sizes, tpr)
    before = _checked(today, together, **limit).filter(group_1="0").sort("run")
    multiple = before["sample_multiple"]
    further = effort * np.outer(multiple.fill_null(1).to_numpy() - 1, sizes)
    grown = today + _cells(random, further.round().astype(int), tpr)
    after = _checked(grown, together, **limit).filter(group_1="0").sort("run")
    verdicts = after["verdict"].filter(multiple.is_not_null())
    return {
        "cases": len(verdicts),
        "given": len(verdicts) / (before["verdict"] == "inconclusive").sum(),
        "multiple": multiple.median(),
        "settled": verdicts.is_in(["pass", "fail"]).mean(),
    }
