"""The names that readers know the measures of `performance` by."""

import polars as pl

from polars_fair.formats.labels import label
from polars_fair.lazy.expressions import sentence

MEASURE_TITLES = {
    "prevalence": "Prevalence",
    "selection_rate": "Share flagged",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "number_needed_to_evaluate": "Number needed to evaluate",
    "net_benefit": "Net benefit",
    "standardized_net_benefit": "Standardized net benefit",
    "auroc": "AUROC",
    "brier": "Brier score",
    "observed_expected": "Observed/expected ratio",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
# What each measure of calibration is for a model whose risks are right.
CALIBRATED = {"observed_expected": 1.0, "calibration_slope": 1.0, "calibration_intercept": 0.0}


def measure_titles(table: pl.DataFrame, *, with_threshold: bool) -> pl.Series:
    """Each row's measure, such as `Sensitivity` or `Sensitivity at 0.2`."""
    title = pl.col("measure").cast(pl.String).replace(MEASURE_TITLES)
    if with_threshold:
        threshold = label(pl.col("threshold"), table.schema["threshold"])
        title = pl.coalesce(
            pl.when(threshold.is_not_null()).then(sentence(title, " at ", threshold)), title
        )
    return table.select(title).to_series()
