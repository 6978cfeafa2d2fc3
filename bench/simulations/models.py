"""Two models on the same patients, and two groups at a common case mix."""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np
import polars as pl

import polars_fair
from polars_fair.metrics import METRICS, OUTCOME_AND_PREDICTION

USUAL = [metric for metric in METRICS if metric.default]
# Group 2's recall and false positive rate under the baseline, and under the other model.
FAIR, UNFAIR = (0.72, 0.2), (0.57, 0.12)
CHANGES = {
    "no gap": (FAIR, FAIR),
    "no change": (UNFAIR, UNFAIR),
    "halved": (UNFAIR, (0.645, 0.16)),
    "closed": (UNFAIR, FAIR),
    "reversed": ((0.65, 0.16), (0.79, 0.24)),
}
_POPULATION, _VISITS = 200_000, 5


def gap(metric, one: dict[str, np.ndarray], two: dict[str, np.ndarray]) -> np.ndarray:
    def rate(cells, own):
        return sum(cells[c] for c in own.numerator) / sum(cells[c] for c in own.denominator)

    return sum(abs(rate(one, own) - rate(two, own)) for own in metric.parts)


@dataclass(frozen=True)
class Models:
    """`likeness` is the correlation of the two models' scores, given the outcome."""

    design: str
    sizes: tuple[int, int]
    prevalence: float
    change: str
    likeness: float


@cache
def _kinds(design: str, prevalence: float, rates: tuple, likeness: float) -> tuple[np.ndarray, ...]:
    """Each kind of patient's weight, visits in each of the eight cells, and share."""
    random, cut = np.random.default_rng(0), NormalDist().inv_cdf
    shape = (_POPULATION, _VISITS if design == "clusters" else 1)
    weight = random.choice([1, 3, 6], _POPULATION, p=[0.6, 0.3, 0.1]) ** (design == "weights")
    illness, common, *own = (
        0.5**0.5 * (random.normal(size=(_POPULATION, 1)) + random.normal(size=shape))
        for _ in range(4)
    )
    y = illness < cut(prevalence)
    a, b = (
        likeness**0.5 * common + (1 - likeness) ** 0.5 * noise - 0.15 * np.log(weight)[:, None]
        < np.where(y, *map(cut, levels))
        for noise, levels in zip(own, rates, strict=True)
    )
    came = np.arange(shape[1]) < random.geometric(0.45, _POPULATION)[:, None]
    cells = [((4 * y + 2 * a + b == cell) & came).sum(axis=1) for cell in range(8)]
    codes = np.column_stack([weight, *cells]) @ 8 ** np.arange(9)
    kinds, people = np.unique(codes, return_counts=True)
    digits = kinds[:, None] // 8 ** np.arange(9) % 8
    return digits[:, 0], digits[:, 1:], people / _POPULATION


def models(scenario: Models, runs: int) -> pl.DataFrame:
    """By metric: coverage, power, the width, and that over the width of two separate audits."""
    random, parts, truths = np.random.default_rng(2), [], []
    for group, rates in enumerate([(FAIR, FAIR), CHANGES[scenario.change]]):
        weight, cells, shares = _kinds(
            scenario.design, scenario.prevalence, rates, scenario.likeness
        )
        drawn = random.multinomial(scenario.sizes[group], shares, runs)
        run, kind = np.nonzero(drawn)
        people = drawn[run, kind]
        if scenario.design == "clusters":
            run, kind = np.repeat(run, people), np.repeat(kind, people)
            people = np.ones_like(run)
        patient, cell = np.nonzero(cells[kind])
        # The two groups have different patients, so they share no id.
        columns = {"run": run[patient], "patient": 2 * patient + group, "g": group}
        columns |= {"w": weight[kind[patient]]}
        columns |= {"y": cell // 4, "a": cell // 2 % 2, "b": cell % 2}
        parts.append(
            pl.DataFrame(columns | {"people": people[patient] * cells[kind[patient], cell]})
        )
        truths.append(((shares * weight) @ cells).reshape(2, 2, 2))
    options = {"y_true": "y", "y_pred": ["a", "b"], "sensitive": "g", "by": "run"}
    options |= {"frequency": "people", "confidence": 0.95}
    options |= {"weights": {"weight": "w"}, "clusters": {"cluster": "patient"}}.get(
        scenario.design, {}
    )
    rows = pl.concat(parts)
    result = polars_fair.compare_models(rows, baseline="a", **options)
    apart = polars_fair.audit(rows, **options)
    found = []
    for metric in USUAL:
        old, new = (
            gap(
                metric,
                *({c: t.sum(axis)[at] for c, at in OUTCOME_AND_PREDICTION.items()} for t in truths),
            )
            for axis in (2, 1)
        )
        low, high = pl.col("change_low"), pl.col("change_high")
        value, below, above = (pl.col(metric.name + end) for end in ("", "_low", "_high"))
        margins = apart.select("model", down=value - below, up=above - value).partition_by("model")
        ours = result.filter(metric=metric.name).with_columns(
            independent=(margins[0]["down"] ** 2 + margins[1]["up"] ** 2).sqrt()
            + (margins[0]["up"] ** 2 + margins[1]["down"] ** 2).sqrt()
        )
        shares = ours.select(
            metric=pl.lit(metric.name),
            covered=pl.lit(new - old).is_between(low, high).mean(),
            found=((low > 0) | (high < 0)).fill_null(False).mean(),
            width=(high - low).median(),
            over_separate=((high - low) / pl.col("independent")).median(),
        )
        found.append(shares)
    return pl.concat(found)


def case_mix(
    sizes: tuple[int, int], strata: int, prevalence: float, less: float, design: str, runs: int
) -> dict[str, float]:
    """The groups' mixes lean opposite ways, and group 2's rates are `less` in every stratum.

    With weights, patients weigh 1 or 4. With clusters, they have one visit or three alike.
    """
    random, steps = np.random.default_rng(6), np.linspace(-1, 1, strata)
    parts = []
    for group, size in enumerate(sizes):
        mix, ill = np.exp(steps * (1.2 if group else -1.2)), prevalence * (1 + 0.6 * steps)
        tpr, fpr = 0.65 + 0.2 * steps - less * group, 0.3 + 0.15 * steps - less * group
        cells = np.stack([(1 - ill) * (1 - fpr), (1 - ill) * fpr, ill * (1 - tpr), ill * tpr], 1)
        shares = (cells * (mix / mix.sum())[:, None])[:, :, None] * [0.7, 0.3]
        drawn = random.multinomial(size, shares.ravel(), runs).reshape(runs, strata, 4, 2)
        run, stratum, cell, heavy = np.nonzero(drawn)
        columns = {"run": run, "mix": stratum, "g": group, "y": cell // 2, "p": cell % 2}
        parts.append(pl.DataFrame(columns | {"heavy": heavy, "people": drawn[drawn > 0]}))
    rows, options = pl.concat(parts), {"frequency": "people"}
    if design == "weights":
        options["weight"] = 1 + 3 * pl.col("heavy")
    if design == "clusters":
        rows = rows[np.repeat(np.arange(rows.height), rows["people"])].with_row_index("patient")
        options = {"frequency": 1 + 2 * pl.col("heavy"), "cluster": "patient"}
    counts = polars_fair.counts(
        rows, y_true="y", y_pred="p", sensitive="g", by=["run", "mix"], **options
    )
    asked = {"metrics": "equalized_odds", "parts": True, "confidence": 0.95}
    result, crude = (
        counts.fair.compare(standardize="mix", **asked),
        counts.fair.compare(by="run", **asked),
    )
    truths = {"equalized_odds": 2 * less, "tpr_diff": less, "fpr_diff": less}
    covered = result.select(
        pl.lit(truth).is_between(f"{name}_low", f"{name}_high").mean().alias(name)
        for name, truth in truths.items()
    )
    small = (pl.col("equalized_odds_p") < 0.05).fill_null(False).mean()
    found = {"found": result.select(small).item(), "crude": crude.select(small).item()}
    return found | {"covered": min(covered.row(0))}
