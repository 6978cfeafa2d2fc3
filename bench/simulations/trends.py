"""Groups counted month after month, and how often `trend` raises an alarm."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

import polars_fair
from bench.simulations.pairs import rows_of

BASELINE, HORIZON = 6, 24
# The bar depends on alpha over the number of series. So this many runs, as strata of one call at
# this many times alpha, are each held to the bar of a call of their own.
_TOGETHER = 19


@dataclass(frozen=True)
class Months:
    """From month `start`, counted from 0, the first group's rates are `step` higher.

    From then on, too, the model keeps only the share `skill` of its tpr - fpr, in every group.
    With `season`, every group's rates swing by so much, while the first group triples in size.
    The `design` is "plain", "weights", or "panel" for the same patients every month, with two
    visits each.
    """

    sizes: tuple[int, ...]
    prevalence: float = 0.17
    rates: tuple[float, float] = (0.7, 0.2)
    step: float = 0.0
    start: int = BASELINE
    skill: float = 1.0
    season: float = 0.0
    design: str = "plain"
    months: int = BASELINE + HORIZON


def _independent(own: Months, random: np.random.Generator) -> pl.DataFrame:
    month, parts = np.arange(own.months), []
    for group, size in enumerate(own.sizes):
        shift = own.step * (month >= own.start) * (group == 0) + own.season * np.sin(month / 2)
        tpr, fpr, ill = own.rates[0] + shift, own.rates[1] + shift, own.prevalence
        tpr = np.where(month >= own.start, fpr + own.skill * (tpr - fpr), tpr)
        cells = np.stack([(1 - ill) * (1 - fpr), (1 - ill) * fpr, ill * (1 - tpr), ill * tpr], 1)
        growth = 1 + 2 * month / own.months * (group == 0 and own.season > 0)
        for weight, share in ({1: 0.7, 5: 0.3} if own.design == "weights" else {1: 1}).items():
            people = random.poisson(size * share * growth, (_TOGETHER, own.months))
            rows = rows_of(random.multinomial(people, cells).reshape(-1, 4))
            parts.append(rows.with_columns(g=group, w=weight))
    kind = pl.col("kind")
    return pl.concat(parts).with_columns(run=kind // own.months, month=kind % own.months)


def _returning(own: Months, random: np.random.Generator) -> pl.DataFrame:
    parts, cut = [], NormalDist().inv_cdf
    for group, size in enumerate(own.sizes):
        run, month, seat, _ = np.indices((_TOGETHER, own.months, size // 2, 2)).reshape(4, -1)
        patient = run * size + seat
        illness, flag = (
            0.5**0.5
            * (random.normal(size=patient.max() + 1)[patient] + random.normal(size=len(run)))
            for _ in "yp"
        )
        y = illness < cut(own.prevalence)
        p = flag < np.where(y, *map(cut, own.rates))
        parts.append(
            pl.DataFrame(
                {"run": run, "month": month, "patient": patient, "y": y, "p": p, "g": group}
            )
        )
    return pl.concat(parts).with_columns(people=1)


def alarms(own: Months, runs: int, within: int = HORIZON, **options) -> dict[str, float]:
    """The share of runs with an alarm `within` so many months of the start, and with one before."""
    random, first = np.random.default_rng(21), []
    returning = own.design == "panel"
    for _ in range(-(-runs // _TOGETHER)):
        counts = polars_fair.counts(
            (_returning if returning else _independent)(own, random),
            y_true="y",
            y_pred="p",
            sensitive="g",
            by=["run", "month"],
            frequency="people",
            weight="w" if own.design == "weights" else None,
            cluster="patient" if returning else None,
        )
        # As models, the runs are never pooled.
        apart = counts.rename({"run": "model"}).cast({"model": pl.String})
        result = apart.fair.trend(over="month", confidence=1 - 0.05 * _TOGETHER, **options)
        first.append(result.group_by("model").agg(pl.col("month").filter("alarm").min()))
    month = pl.col("month")
    shares = {
        "found": month.is_between(own.start, own.start + within - 1),
        "early": month < own.start,
    }
    return pl.concat(first).select(**shares).fill_null(False).mean().row(0, named=True)
