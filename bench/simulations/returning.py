"""Synthetic patients who come back, clinics that groups share, and a few very heavy rows.

Each run is a stratum of one call. Outcomes and flags are cut from normal values that are partly the
patient's own, so the true rates are exactly those asked for.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from statistics import NormalDist

import numpy as np
import polars as pl

import polars_fair

CUT = np.vectorize(NormalDist().inv_cdf)
PREVALENCE, TPR, FPR, AUROC = 0.22, 0.65, 0.25, 0.76
FLAGS = {"y_true": "y", "y_pred": "p", "sensitive": "g"}
SCORES = {"y_true": "y", "y_score": "s", "sensitive": "g"}
CELLS = {"tp": (1, 1), "fp": (0, 1), "fn": (1, 0), "tn": (0, 0)}
_MONTHS = 10


@dataclass(frozen=True)
class Visits:
    """Two groups whose rows are in clusters.

    Attributes:
        clusters: How many patients, or clinics, each group has.
        rows: The mean number of a group's rows in a cluster. A patient's are geometric.
        alike: The correlation of the normal values within a cluster.
        clinics: Whether the two groups are in the same clusters, whose sizes vary less.
        weighted: Whether each cluster has a weight of 1 to 8.
    """

    clusters: tuple[int, int]
    rows: float
    alike: float = 0.6
    clinics: bool = False
    weighted: bool = False

    @property
    def arguments(self) -> dict[str, str]:
        return {"cluster": "id"} | ({"weight": "w"} if self.weighted else {})


def visits(design: Visits, runs: int, gap: float = 0.0, seed: int = 51) -> pl.DataFrame:
    """The rows of some runs. The first group's recall and AUROC are `gap` lower."""
    random, parts = np.random.default_rng(seed), []
    traits = ids = None
    for group, count in enumerate(design.clusters):
        if traits is None or not design.clinics:
            traits = random.normal(size=(4, runs * count))
            ids = random.integers(10**6, 10**9, runs * count)
        if design.clinics:
            sizes = random.integers(design.rows // 2, design.rows * 3 // 2, runs * count)
        else:
            sizes = random.geometric(1 / design.rows, runs * count)
        cluster = np.repeat(np.arange(runs * count), sizes)
        illness, signal, luck = (
            design.alike**0.5 * trait[cluster]
            + (1 - design.alike) ** 0.5 * random.normal(size=len(cluster))
            for trait in traits[:3]
        )
        y, lost = illness < CUT(PREVALENCE), gap * (group == 0)
        cuts = np.where(y, CUT(TPR - lost), CUT(FPR))
        risk = 1 / (1 + np.exp(1.4 - illness))
        columns = {
            "run": cluster // count,
            "id": ids[cluster],
            "month": random.integers(0, _MONTHS, len(cluster)),
            "w": random.integers(1, 9, runs * count)[cluster],
            "y": y,
            "p": signal < cuts,
            # Another model, with the same true rates as the first has when there is no gap.
            "other": 0.8 * signal + 0.6 * luck < np.where(y, CUT(TPR), CUT(FPR)),
            "s": 1 / (1 + np.exp(2 - signal - y * 2**0.5 * CUT(AUROC - lost))),
            # A risk that is calibrated but for the gap, and its outcome.
            "risk": risk,
            "event": signal < _probit(np.clip(risk + lost, 0, 0.999)),
        }
        parts.append(pl.DataFrame(columns).with_columns(g=group))
    return pl.concat(parts)


def _probit(chance: np.ndarray) -> np.ndarray:
    grid = np.linspace(-5, 5, 2_001)
    return np.interp(chance, [NormalDist().cdf(z) for z in grid], grid)


def _share(table: pl.DataFrame, found: pl.Expr) -> float:
    """How often something is so, of the runs in which it is defined."""
    return table.select(found.mean()).item()


def _covers(name: str, truth: float) -> pl.Expr:
    return (pl.col(f"{name}_low") <= truth) & (pl.col(f"{name}_high") >= truth)


def _width(name: str) -> pl.Expr:
    return pl.col(f"{name}_high") - pl.col(f"{name}_low")


def pooled(design: Visits, runs: int, gap: float = 0.0, **comparing) -> dict[str, float]:
    """Months that are counted apart and then pooled, or standardized over."""
    rows = visits(design, runs, gap)
    counts = polars_fair.counts(rows, **FLAGS, **design.arguments, by=["run", "month"])
    asked = {"by": "run", "metrics": "equal_opportunity", "parts": True, "confidence": 0.95}
    result = counts.fair.compare(**asked, **comparing).filter(group_1="0")
    return {
        "found": _share(result, pl.col("equal_opportunity_p") < 0.05),
        "covered": _share(result, _covers("tpr_diff", -gap)),
        "width": _share(result, _width("tpr_diff")),
        "ideal": 2 * 1.96 * result["tpr_diff"].std(),
    }


def exact_width(design: Visits, runs: int) -> float:
    """The width that `pooled` would give from every patient's own totals, as format 1 held them."""
    rows, weight = visits(design, runs), pl.col("w") if design.weighted else pl.lit(1.0)
    cells = {
        c: (weight * (pl.col("y") == y) * (pl.col("p") == p)).sum() for c, (y, p) in CELLS.items()
    }
    pairs = combinations_with_replacement(CELLS, 2)
    moments = (
        rows.group_by("run", "id", group=pl.col("g").cast(pl.String))
        .agg(**cells)
        .group_by("run", "group")
        .agg((pl.col(a) * pl.col(b)).sum().alias(f"c2_{a}_{b}") for a, b in pairs)
    )
    counts = polars_fair.counts(rows, **FLAGS, by="run", weight=design.arguments.get("weight"))
    table = counts.join(moments, on=["run", "group"])
    result = table.fair.compare(metrics="equal_opportunity", parts=True, confidence=0.95)
    return _share(result, _width("tpr_diff"))


def areas(design: Visits, runs: int, gap: float = 0.0) -> dict[str, float]:
    """AUROC from pooled months of a score table and from the rows, and the gap between two."""
    rows, truth = visits(design, runs, gap), AUROC - gap
    table = polars_fair.score_counts(rows, **SCORES, **design.arguments, by=["run", "month"])
    binned = table.fair.score_metrics(by="run", metrics="auroc", confidence=0.95).filter(group="0")
    asked = {"by": "run", "cluster": "id", "metrics": "auroc", "confidence": 0.95}
    exact = polars_fair.score_metrics(rows, **SCORES, **asked).filter(group="0")
    gaps = table.fair.compare_scores(by="run", confidence=0.95)
    return {
        "table": _share(binned, _covers("auroc", truth)),
        "rows": _share(exact, _covers("auroc", truth)),
        "found": _share(gaps, pl.col("auroc_gap_p") < 0.05),
    }


def calibration(design: Visits, runs: int, gap: float = 0.0) -> dict[str, float]:
    """A calibration curve's coverage of a calibrated score, and the test between two groups."""
    rows, names = (
        visits(design, runs, gap),
        {"y_true": "event", "y_score": "risk", "sensitive": "g"},
    )
    table = polars_fair.score_counts(rows, **names, cluster="id", by="run")
    curve = table.fair.calibration(confidence=0.95).filter(pl.col("n") >= 10, group="1")
    inside = pl.col("mean_score").is_between("observed_rate_low", "observed_rate_high")
    tests = table.fair.compare_calibration(confidence=0.95)
    return {
        "covered": _share(curve, inside),
        "found": _share(tests, pl.col("calibration_gap_p") < 0.05),
    }


def models(design: Visits, runs: int, gap: float = 0.0) -> dict[str, float]:
    """The change in a gap, from a model that has it to one that has none."""
    names = FLAGS | {"y_pred": ["p", "other"], "metrics": "equal_opportunity"}
    result = polars_fair.compare_models(
        visits(design, runs, gap),
        **names,
        **design.arguments,
        baseline="p",
        by="run",
        confidence=0.95,
    )
    return {
        "covered": _share(result, _covers("change", -gap)),
        "found": _share(result, pl.col("change_high") < 0),
    }


@dataclass(frozen=True)
class Weights:
    """Independent rows in two groups.

    Attributes:
        rows: The size of each group.
        kind: "rare" for a `share` of rows that weigh `heavy`, "pareto", or "even" for 1 to 8.
        share: See `kind`.
        heavy: See `kind`.
        unlike: How much lower the recall of the "rare" rows is.
    """

    rows: tuple[int, int]
    kind: str = "rare"
    share: float = 0.0
    heavy: float = 1.0
    unlike: float = 0.0


def weighted(design: Weights, runs: int, gap: float = 0.0) -> dict[str, float]:
    """Coverage and the test. `widened` is the width over that of the same table without `w_max`."""
    random, parts = np.random.default_rng(52), []
    for group, size in enumerate(design.rows):
        count = size * runs
        is_heavy = random.random(count) < design.share
        weights = {
            "rare": np.where(is_heavy, design.heavy, 1.0),
            "pareto": 1 + random.pareto(1.3, count),
            "even": random.integers(1, 9, count),
        }
        y = random.random(count) < PREVALENCE
        recall = TPR - gap * (group == 0) - design.unlike * is_heavy
        p = random.random(count) < np.where(y, recall, FPR)
        columns = {"run": np.arange(count) // size, "y": y, "p": p, "w": weights[design.kind]}
        parts.append(pl.DataFrame(columns).with_columns(g=group))
    heavy_mass = design.share * design.heavy
    truth = TPR - gap - design.unlike * heavy_mass / (heavy_mass + 1 - design.share)
    counts = polars_fair.counts(pl.concat(parts), **FLAGS, by="run", weight="w")
    rates, plain = (
        table.fair.rates(confidence=0.95).filter(group="0")
        for table in (counts, counts.drop("w_max", strict=False))
    )
    result = counts.fair.compare(metrics="equal_opportunity", parts=True, confidence=0.95)
    return {
        "rate": _share(rates, _covers("tpr", truth)),
        "difference": _share(result, _covers("tpr_diff", -gap)),
        "found": _share(result, pl.col("equal_opportunity_p") < 0.05),
        "widened": _share(rates, _width("tpr")) / _share(plain, _width("tpr")),
    }


@dataclass(frozen=True)
class Episodes:
    """Two groups of a steady size, in which a patient is seen monthly and then replaced.

    Attributes:
        size: Each group's visits in a month.
        lengths: The shortest and the longest episode, in months.
        months: How many months there are. The first six are the baseline.
        step: How much the first group's share flagged rises, from the eleventh month.
    """

    size: int
    lengths: tuple[int, int]
    months: int = 30
    step: float = 0.0


# The bar depends on alpha over the number of series. So this many runs, as models of one call at
# this many times alpha, are each held to the bar of a call of their own.
_TOGETHER = 19


def alarms(design: Episodes, runs: int, *, ids: bool) -> float:
    """The share of runs with any alarm. With a step, it must come within a year of that."""
    random, found = np.random.default_rng(53), []
    shape = (_TOGETHER * 2 * design.size, design.months)
    seat, month = (index.ravel() for index in np.indices(shape))
    group = seat // design.size % 2
    for _ in range(-(-runs // _TOGETHER)):
        length = random.integers(design.lengths[0], design.lengths[1] + 1, shape[0])
        episode = (month + random.integers(0, length)[seat]) // length[seat]
        patient = seat * design.months + episode
        trait = random.normal(size=len(seat))[patient]
        signal = 0.7**0.5 * trait + 0.3**0.5 * random.normal(size=len(seat))
        cut = np.where((group == 0) & (month >= 10), CUT(0.3 + design.step), CUT(0.3))
        columns = {"run": seat // design.size // 2, "month": month, "g": group, "p": signal < cut}
        rows = pl.DataFrame(columns | {"id": patient + random.integers(10**9)})
        counts = polars_fair.counts(
            rows, y_pred="p", sensitive="g", by=["run", "month"], cluster="id" if ids else None
        )
        apart = counts.rename({"run": "model"}).cast({"model": pl.String})
        result = apart.fair.trend(
            over="month", metrics="independence", confidence=1 - 0.05 * _TOGETHER
        )
        in_time = pl.col("month").is_between(10, 21) if design.step else pl.lit(True)
        found += result.group_by("model").agg((pl.col("alarm") & in_time).any())["alarm"].to_list()
    return float(np.mean(found))
