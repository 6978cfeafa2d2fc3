"""Seeded simulations on synthetic patients: do the intervals and p-values mean what they say?"""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np
import polars as pl

import polars_fair
from polars_fair.definitions import METRICS, Metric

DESIGNS = ("plain", "weights", "clusters", "both")
# Group 2's recall and false positive rate, roughly. Group 1 has the first of them.
GAPS = {"none": (0.8, 0.1), "small": (0.75, 0.12), "large": (0.5, 0.3)}
_POPULATION = 200_000
_MOST_VISITS = 6


@dataclass(frozen=True)
class Scenario:
    """Two samples of patients, of `sizes`, from populations that differ by `gap`."""

    design: str
    sizes: tuple[int, int]
    prevalence: float
    gap: str


@cache
def population(design: str, prevalence: float, gap: str) -> tuple[pl.DataFrame, np.ndarray]:
    """Every kind of patient, as the counts table of one such patient, and each kind's share.

    With weights (1, 3 or 10), heavier patients are flagged more often. With clusters, a patient has
    1 to 6 visits, and half the variance behind both outcome and prediction is the patient's own.
    """
    random = np.random.default_rng(0)
    weighted, clustered = design in ("weights", "both"), design in ("clusters", "both")
    shape = (_POPULATION, _MOST_VISITS)
    weight = random.choice([1, 3, 10] if weighted else [1] * 3, _POPULATION, p=[0.6, 0.3, 0.1])
    visits = 1 + clustered * np.minimum(random.poisson(2, _POPULATION), _MOST_VISITS - 1)
    illness, flag = (
        (random.normal(size=(_POPULATION, 1)) + random.normal(size=shape)) / 2**0.5 for _ in "yp"
    )
    cut = NormalDist().inv_cdf
    y = illness < cut(prevalence)
    p = flag - 0.15 * np.log(weight)[:, None] < np.where(y, *map(cut, GAPS[gap]))
    came = np.arange(_MOST_VISITS) < visits[:, None]
    cells = [((2 * y + p == cell) & came).sum(axis=1) for cell in range(4)]
    kinds, people = np.unique(np.column_stack([weight, *cells]), axis=0, return_counts=True)
    rows = pl.DataFrame(
        {
            "kind": np.repeat(np.arange(len(kinds)), 4),
            "weight": np.repeat(kinds[:, 0], 4),
            "y": [0, 0, 1, 1] * len(kinds),
            "p": [0, 1, 0, 1] * len(kinds),
            "visits": kinds[:, 1:].ravel(),
        }
    )
    counts = polars_fair.counts(
        rows,
        y_true="y",
        y_pred="p",
        sensitive="kind",
        frequency="visits",
        weight="weight" if weighted else None,
        cluster="kind" if clustered else None,
    )
    return counts.drop("attribute", "group"), people / _POPULATION


def coverage(scenario: Scenario, runs: int) -> pl.DataFrame:
    """Per metric: the share of defined runs whose 95% interval holds the truth, and its width.

    Counts are additive, so a sample's table is the sum of its patients' tables. `spread` is the
    range of the middle 95% of the estimates.
    """
    random = np.random.default_rng(1)
    samples, truths = [], []
    for group, size, gap in zip("ab", scenario.sizes, ("none", scenario.gap), strict=True):
        kinds, shares = population(scenario.design, scenario.prevalence, gap)
        drawn = random.multinomial(size, shares, runs).astype(float) @ kinds.to_numpy()
        sample = pl.DataFrame(drawn, schema=kinds.columns, orient="row").cast(kinds.schema)
        samples.append(sample.with_row_index("run").with_columns(group=pl.lit(group)))
        truths.append(dict(zip(kinds.columns, shares @ kinds.to_numpy(), strict=True)))
    counts = pl.concat(samples).with_columns(attribute=pl.lit("g"))
    result = polars_fair.compare(counts, metrics=[m.name for m in METRICS], confidence=0.95)
    rows = []
    for metric in METRICS:
        value, low, high = (pl.col(metric.name + end) for end in ("", "_low", "_high"))
        rows.append(
            result.select(
                metric=pl.lit(metric.name),
                covered=pl.lit(_true_gap(metric, truths)).is_between(low, high).mean(),
                width=(high - low).median(),
                spread=value.quantile(0.975) - value.quantile(0.025),
            )
        )
    return pl.concat(rows)


def _true_gap(metric: Metric, truths: list[dict[str, float]]) -> float:
    def mass(truth: dict[str, float], cells: tuple[str, ...]) -> float:
        return sum(truth.get(f"w_{cell}", truth[cell]) for cell in cells)

    shares = ([mass(t, r.numerator) / mass(t, r.denominator) for t in truths] for r in metric.parts)
    return float(sum(abs(first - second) for first, second in shares))


def calibration_flags(sizes: tuple[int, int], shift: float, runs: int) -> float:
    """How often `compare_calibration` gives p < 0.05.

    Group 1's scores are Beta(1, 6) and group 2's are Beta(2, 4). Group 1 is calibrated, and group
    2's true log-odds are `shift` above its scores'.
    """
    random = np.random.default_rng(2)
    samples = []
    for group, size, shape, own in zip("ab", sizes, ((1, 6), (2, 4)), (0, shift), strict=True):
        score = random.beta(*shape, size * runs)
        odds = score * np.exp(own)
        outcome = random.random(score.size) < odds / (odds + 1 - score)
        run = np.repeat(np.arange(runs, dtype=np.int16), size)
        samples.append(pl.LazyFrame({"run": run, "y": outcome, "s": score, "g": group}))
    result = polars_fair.compare_calibration(
        pl.concat(samples), y_true="y", y_score="s", sensitive="g", by="run", confidence=0.95
    )
    flagged = (pl.col("calibration_gap_p") < 0.05).fill_null(False)
    return float(result.select(flagged.mean()).collect().item())
