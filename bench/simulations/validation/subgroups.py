"""What `find_subgroups` lists among five attributes, with no harm and with a planted one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import polars_fair
from bench.simulations import returning
from bench.simulations.returning import CELLS, FPR, PREVALENCE, TPR, Visits

_SHARES = {
    "a": (1 / 12, 1 / 4, 1 / 3, 1 / 3),
    "b": (1 / 3,) * 3,
    "c": (1 / 4,) * 4,
    "d": (1 / 2,) * 2,
    "e": (1 / 2,) * 2,
}
# At each depth, the attributes whose first values make a subgroup of one patient in twelve.
_HARMED = {1: "a", 2: "bc", 3: "bde"}
_HARM = 0.25
# Strata share alpha evenly. So this many runs, as strata of one call at this many times alpha, are
# each held to the bar of a call of their own.
TOGETHER = 19


@dataclass(frozen=True)
class Patients:
    """Independent patients.

    Attributes:
        cases: How many have the outcome. A twelfth of them are in a harmed subgroup.
        depth: How many attributes the harmed subgroup has, or 0 for no harm.
        weights: Each weight, with its share of the patients.
    """

    cases: int
    depth: int = 0
    weights: tuple[tuple[int, float], ...] = ((1, 1.0),)


def _drawn(design: Patients, random: np.random.Generator) -> pl.DataFrame:
    """One call's runs, with a row for each kind of patient and the number of `people`."""
    weights, weight_shares = np.array(design.weights).T
    shares = {"run": np.ones(TOGETHER), "w": weight_shares, "cell": np.ones(4), **_SHARES}
    indices = np.indices([len(each) for each in shares.values()]).reshape(len(shares), -1)
    kind = dict(zip(shares, indices, strict=True))
    share = np.prod([np.array(shares[name])[kind[name]] for name in shares], 0)
    y, p = np.array([*CELLS.values()], bool)[kind.pop("cell")].T
    harm = _HARM * np.all([kind[n] == 0 for n in _HARMED[design.depth]], 0) if design.depth else 0
    flagged = np.where(y, TPR - harm, FPR)
    patients = design.cases * np.where(y, 1, 1 / PREVALENCE - 1)
    people = random.poisson(patients * share * np.where(p, flagged, 1 - flagged))
    return pl.DataFrame(kind | {"w": weights[kind["w"]], "y": y, "p": p, "people": people})


def _returning(design: Visits, random: np.random.Generator) -> pl.DataFrame:
    """One call's runs, in which a patient keeps the same attributes at every visit."""
    rows = returning.visits(design, TOGETHER, seed=random.integers(10**9))
    ids, patient = np.unique(rows["id"].to_numpy(), return_inverse=True)
    return rows.with_columns(
        pl.Series(name, random.choice(len(shares), len(ids), p=shares)[patient])
        for name, shares in _SHARES.items()
    )


def listed(design: Patients | Visits, calls: int, **changed) -> dict[str, float]:
    """The shares of runs that list `anything` and the harmed subgroup `first`, and `extra` rows.

    Each call has `TOGETHER` runs.
    """
    random, found = np.random.default_rng(64), []
    if isinstance(design, Visits):
        draw, arguments, harmed = _returning, design.arguments, ""
    else:
        weight = "w" if len(design.weights) > 1 else None
        draw, harmed = _drawn, _HARMED.get(design.depth, "")
        arguments = {"frequency": "people", "weight": weight}
    planted = (
        (pl.col("rate") == "fnr")
        & (pl.col("attribute") == " & ".join(harmed))
        & (pl.col("group") == " & ".join("0" for _ in harmed))
    )
    for _ in range(calls):
        table = polars_fair.find_subgroups(
            draw(design, random),
            y_true="y",
            y_pred="p",
            sensitive=[*_SHARES],
            by="run",
            confidence=1 - 0.05 * TOGETHER,
            **(arguments | changed),
        )
        by_run = table.group_by("run").agg(
            anything=1, first=planted.first(), extra=(~planted).sum()
        )
        found.append(by_run.drop("run"))
    return (pl.concat(found).sum() / (calls * TOGETHER)).row(0, named=True)
