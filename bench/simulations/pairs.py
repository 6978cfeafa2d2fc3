"""Two groups: every interval, p-value and verdict on a counts table."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from statistics import NormalDist

import numpy as np
import polars as pl

import polars_fair
from polars_fair.metrics import CELLS, METRICS, RATES, Rate

DESIGNS = ("plain", "weights", "clusters", "both")
# Group 2's recall and false positive rate, roughly. Group 1 has the first of them.
GAPS = {"none": (0.7, 0.15), "small": (0.64, 0.19), "large": (0.45, 0.3)}
_POPULATION = 200_000
_MOST_VISITS = 8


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

    With weights (1, 2, 4 or 8), heavier patients are flagged more often. With clusters, a patient
    has 1 to 8 visits, and 60% of the variance behind outcome and prediction is the patient's own.
    The design "heavy" gives one patient in 200 a weight of 50.
    """
    random = np.random.default_rng(0)
    clustered, shape = design in ("clusters", "both"), (_POPULATION, _MOST_VISITS)
    weights = {1: 0.45, 2: 0.3, 4: 0.15, 8: 0.1} if design in ("weights", "both") else {1: 1.0}
    weights = {1: 0.995, 50: 0.005} if design == "heavy" else weights
    weight = random.choice(list(weights), _POPULATION, p=list(weights.values()))
    visits = np.minimum(random.geometric(0.4 if clustered else 1, _POPULATION), _MOST_VISITS)
    illness, flag = (
        0.6**0.5 * random.normal(size=(_POPULATION, 1)) + 0.4**0.5 * random.normal(size=shape)
        for _ in "yp"
    )
    cut = NormalDist().inv_cdf
    y = illness < cut(prevalence)
    p = flag - 0.2 * np.log(weight)[:, None] < np.where(y, *map(cut, GAPS[gap]))
    came = np.arange(_MOST_VISITS) < visits[:, None]
    cells = [((2 * y + p == cell) & came).sum(axis=1) for cell in range(4)]
    kinds, people = np.unique(np.column_stack([weight, *cells]), axis=0, return_counts=True)
    counts = polars_fair.counts(
        rows_of(kinds[:, 1:]).with_columns(weight=np.repeat(kinds[:, 0], 4)),
        y_true="y",
        y_pred="p",
        sensitive="kind",
        frequency="people",
        weight="weight" if len(weights) > 1 else None,
        max_groups=len(kinds),
    )
    if clustered:
        # Each patient's own products, as format 1 held them. `returning.py` simulates buckets.
        mass = {c: pl.col(f"w_{c}" if len(weights) > 1 else c).cast(pl.Float64) for c in CELLS}
        pairs = combinations_with_replacement(CELLS, 2)
        counts = counts.with_columns((mass[a] * mass[b]).alias(f"c2_{a}_{b}") for a, b in pairs)
    return counts.drop("attribute", "group"), people / _POPULATION


def rows_of(cells: np.ndarray) -> pl.DataFrame:
    """Rows with a frequency, from the tn, fp, fn and tp of each `kind`."""
    kinds = len(cells)
    return pl.DataFrame(
        {
            "kind": np.repeat(np.arange(kinds), 4),
            "y": np.tile([0, 0, 1, 1], kinds),
            "p": np.tile([0, 1, 0, 1], kinds),
            "people": cells.ravel(),
        }
    )


def outcomes(scenario: Scenario, runs: int) -> pl.DataFrame:
    """A row for each `kind` of interval and `name`, with the share of defined runs `covered`.

    A metric also has its median `width`, the `spread` of the middle 95% of its estimates, and how
    often p was below 0.05 and 0.001. `too_high` is how often its lower limit was above the true
    gap, and `too_low` how often its upper limit was below.
    """
    counts, (first, second) = _samples(scenario, runs)
    names = [metric.name for metric in METRICS]
    result = polars_fair.compare(counts, metrics=names, parts=True, ratios=True, confidence=0.95)
    rates = polars_fair.rates(counts.filter(group="a"), confidence=0.95)

    def row(table: pl.DataFrame, kind: str, name: str, truth: float, **more: pl.Expr) -> dict:
        low, high = pl.col(f"{name}_low"), pl.col(f"{name}_high")
        covered = pl.lit(truth).is_between(low, high).mean()
        return {
            "kind": kind,
            "name": name,
            **table.select(covered=covered, **more).row(0, named=True),
        }

    found = [row(rates, "rate", rate.name, first[rate]) for rate in RATES]
    for rate in dict.fromkeys(rate for metric in METRICS for rate in metric.parts):
        found.append(row(result, "difference", f"{rate.name}_diff", first[rate] - second[rate]))
        found.append(row(result, "ratio", f"{rate.name}_ratio", first[rate] / second[rate]))
    gaps = {m.name: sum(abs(first[rate] - second[rate]) for rate in m.parts) for m in METRICS}
    for name, gap in gaps.items():
        value, low, high, p = (pl.col(name + end) for end in ("", "_low", "_high", "_p"))
        more = {
            "width": (high - low).median(),
            "spread": value.quantile(0.975) - value.quantile(0.025),
            "found": (p < 0.05).fill_null(False).mean(),
            "found_far": (p < 0.001).fill_null(False).mean(),
            "too_high": (low > gap + 1e-9).fill_null(False).mean(),
            "too_low": (high < gap).fill_null(False).mean(),
        }
        found.append(row(result, "metric", name, gap, **more))
    return pl.DataFrame(found, infer_schema_length=None)


def _samples(scenario: Scenario, runs: int) -> tuple[pl.DataFrame, list[dict[Rate, float]]]:
    """Counts by `run`, and each group's true rates. A sample adds up its patients."""
    random = np.random.default_rng(1)
    samples, truths = [], []
    for group, size, gap in zip("ab", scenario.sizes, ("none", scenario.gap), strict=True):
        kinds, shares = population(scenario.design, scenario.prevalence, gap)
        people = random.multinomial(size, shares, runs)
        drawn = people.astype(float) @ kinds.to_numpy()
        sample = pl.DataFrame(drawn, schema=kinds.columns, orient="row").cast(kinds.schema)
        if "w_max" in kinds:
            sample = sample.with_columns(w_max=((people > 0) * kinds["w_max"].to_numpy()).max(1))
        samples.append(sample.with_row_index("run").with_columns(group=pl.lit(group)))
        mean = dict(zip(kinds.columns, shares @ kinds.to_numpy(), strict=True))
        truths.append({r: _mass(mean, r.numerator) / _mass(mean, r.denominator) for r in RATES})
    return pl.concat(samples).with_columns(attribute=pl.lit("g")), truths


def _mass(mean: dict[str, float], cells: tuple[str, ...]) -> float:
    return float(sum(mean.get(f"w_{cell}", mean[cell]) for cell in cells))


def few_clusters(clusters: int, rate: float, likeness: float, runs: int) -> dict[str, float]:
    """Two groups of clinics with 300 to 700 patients each, whose true rates vary around `rate`.

    `likeness` is the correlation within a clinic. It gives a rate's coverage and its `width` over
    the ideal, which knows the true spread, and how often the groups' p is below 0.05 and 0.001.
    """
    random, shape = np.random.default_rng(4), (runs, 2, clusters)
    sizes, weight = random.integers(300, 701, shape), 1 / likeness - 1
    flagged = random.binomial(sizes, random.beta(rate * weight, (1 - rate) * weight, shape))
    cells = np.stack([sizes - flagged, flagged, 0 * sizes, 0 * sizes], axis=-1).reshape(-1, 4)
    group = pl.col("kind") // clusters
    counts = polars_fair.counts(
        rows_of(cells).with_columns(run=group // 2, g=group % 2),
        y_true="y",
        y_pred="p",
        sensitive="g",
        by="run",
        frequency="people",
        cluster="kind",
    )
    value, low, high = (pl.col("selection_rate" + end) for end in ("", "_low", "_high"))
    rates = polars_fair.rates(counts, confidence=0.95).select(
        covered=pl.lit(rate).is_between(low, high).mean(),
        width=(high - low).median() / (2 * NormalDist().inv_cdf(0.975) * value.std()),
    )
    p = polars_fair.compare(counts, metrics="independence", confidence=0.95)["independence_p"]
    return rates.row(0, named=True) | {"found": (p < 0.05).mean(), "found_far": (p < 0.001).mean()}
