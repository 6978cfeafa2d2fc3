"""How often each interval of `performance` covers the population's value.

A patient's true log-odds are normal, so each true value is a sum over a fine grid.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

import polars_fair

_GRID = np.linspace(-7, 7, 14_001)
_DENSITY = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()
_SLOPE, _INTERCEPT = "calibration_slope", "calibration_intercept"
# With `weights="sampled"`, one in so many patients without the outcome is kept.
_SAMPLED = 5


@dataclass(frozen=True)
class Model:
    """One group and its scores.

    Attributes:
        events: The expected number of rows with the outcome.
        centre: The mean of the true log-odds, whose standard deviation is 1.2.
        threshold: The score from which a row is flagged.
        slope: The true calibration slope.
        shift: What is added to the log-odds of the scores.
        weights: None, "even" for 1 to 8, or "sampled" for a case-control study.
        visits: The mean number of a patient's rows, which are alike in risk and in luck.
    """

    events: int
    centre: float
    threshold: float
    slope: float = 1.0
    shift: float = 0.0
    weights: str | None = None
    visits: float = 1.0

    def risk(self, illness: np.ndarray) -> np.ndarray:
        return _logistic(self.centre + 1.2 * illness)

    def log_odds(self, illness: np.ndarray) -> np.ndarray:
        return self.centre + self.shift + 1.2 * illness / self.slope


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))


def true_values(model: Model) -> dict[str, float]:
    """Each measure in the population."""
    risk, log_odds = model.risk(_GRID), model.log_odds(_GRID)
    score, cases, others = _logistic(log_odds), _DENSITY * risk, _DENSITY * (1 - risk)
    flagged, ill = score >= model.threshold, cases.sum()
    tp, fp = cases @ flagged, others @ flagged
    benefit = tp - fp * model.threshold / (1 - model.threshold)
    shifts = np.linspace(-3, 3, 121)
    expected = _logistic(log_odds + shifts[:, None]) @ _DENSITY
    return {
        "prevalence": ill,
        "selection_rate": tp + fp,
        "sensitivity": tp / ill,
        "specificity": 1 - fp / (1 - ill),
        "ppv": tp / (tp + fp),
        "npv": (1 - ill - fp) / (1 - tp - fp),
        "number_needed_to_evaluate": (tp + fp) / tp,
        "net_benefit": benefit,
        "standardized_net_benefit": benefit / ill,
        "auroc": cases @ (others.cumsum() - others / 2) / (ill * (1 - ill)),
        "brier": cases @ (1 - score) ** 2 + others @ score**2,
        "observed_expected": ill / (_DENSITY @ score),
        _SLOPE: model.slope,
        _INTERCEPT: np.interp(ill, expected, shifts),
    }


def _rows(model: Model, runs: int) -> pl.DataFrame:
    random = np.random.default_rng(61)
    each = round(model.events / (_DENSITY @ model.risk(_GRID)) / model.visits)
    patient = np.repeat(np.arange(runs * each), random.geometric(1 / model.visits, runs * each))
    illness, luck = 0.5**0.5 * (
        random.normal(size=(2, runs * each))[:, patient] + random.normal(size=(2, len(patient)))
    )
    y = np.interp(luck, _GRID, _DENSITY.cumsum() - _DENSITY / 2) < model.risk(illness)
    columns = {
        "run": patient // each,
        "id": patient,
        "y": y,
        "s": _logistic(model.log_odds(illness)),
    }
    rows = pl.DataFrame(columns)
    if model.weights == "sampled":
        is_kept = y | (random.random(len(y)) < 1 / _SAMPLED)
        return rows.with_columns(w=np.where(y, 1, _SAMPLED)).filter(is_kept)
    return rows.with_columns(w=random.integers(1, 9, runs * each)[patient])


def _performance(rows: pl.DataFrame, model: Model, runs: int, *, ids: bool) -> pl.DataFrame:
    """Each run is a group. Its intervals are its own, whatever the other groups hold."""
    table = polars_fair.performance(
        rows,
        y_true="y",
        y_score="s",
        threshold=model.threshold,
        sensitive="run",
        weight="w" if model.weights else None,
        cluster="id" if ids else None,
        max_groups=runs,
    )
    return table.filter(pl.col("attribute").is_not_null())


def coverage(model: Model, runs: int, *, ids: bool = True) -> tuple[dict[str, float], float]:
    """Each measure's coverage, and how often the slope's interval leaves out 1.

    A missing interval counts as a miss.
    """
    table = _performance(_rows(model, runs), model, runs, ids=ids and model.visits > 1)
    truth = pl.col("measure").replace_strict(true_values(model), return_dtype=pl.Float64)
    covers = truth.is_between("low", "high").fill_null(False)
    covered = table.group_by("measure", maintain_order=True).agg(covered=covers.mean())
    found = table.filter(measure=_SLOPE).select((~pl.lit(1).is_between("low", "high")).mean())
    return dict(covered.iter_rows()), found.item()


def distance_from_statsmodels(model: Model, runs: int) -> float:
    """The largest difference in a slope or an intercept from a regression on the rows."""
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    rows, distances = _rows(model, runs), []
    table = _performance(rows, model, runs, ids=False)
    for (run,), own in rows.group_by("run"):
        y, score = own["y"].to_numpy().astype(float), own["s"].to_numpy()
        log_odds, ones = np.log(score / (1 - score)), np.ones(len(y))
        fitting = {
            "family": Binomial(),
            "var_weights": own["w"].to_numpy() if model.weights else ones,
        }
        theirs = {
            _SLOPE: GLM(y, np.column_stack([ones, log_odds]), **fitting).fit().params[1],
            _INTERCEPT: GLM(y, ones, offset=log_odds, **fitting).fit().params[0],
        }
        ours = dict(table.filter(group=str(run)).select("measure", "value").iter_rows())
        distances += [abs(ours[name] - value) for name, value in theirs.items()]
    return max(distances)
