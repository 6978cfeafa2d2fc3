"""The columns of the other results, after their strata, `model`, `threshold` and `attribute`."""

from polars_fair.formats.comparison import CLOSING_COLUMNS, PAIR_COLUMNS
from polars_fair.metrics import RATES

LIMITS = ("", "_low", "_high")
RATE_COLUMNS = ("group", "n", "excluded", *(rate.name + s for rate in RATES for s in LIMITS))
CALIBRATION_COLUMNS = (
    *("group", "bin_low", "bin_high", "n", "mean_score", "excluded"),
    *("observed_rate" + suffix for suffix in LIMITS),
)
BENEFIT_COLUMNS = ("group", "n", "net_benefit", "treat_all", "excluded", "note")
SCORE_METRIC_COLUMNS = (
    *("group", "n", "excluded", "note", "brier", "observed_expected", "ece", "average_precision"),
    *("auroc" + suffix for suffix in (*LIMITS, "_min", "_max")),
    *(name + s for name in ("calibration_slope", "calibration_intercept") for s in LIMITS),
)
# For the model and the baseline, the column that says if it flags nobody or everybody.
UNANIMITY_COLUMNS = {"model": "model_flags", "baseline": "baseline_flags"}
CHANGE_COLUMNS = (
    *("baseline", *PAIR_COLUMNS, "metric", "baseline_gap", "gap"),
    *("change", "change_low", "change_high", "note"),
    *UNANIMITY_COLUMNS.values(),
)
MODEL_STATE = "model_state"
TREND_COLUMNS = (
    *PAIR_COLUMNS,
    *("rate", "diff", "diff_low", "diff_high", "change", "since", "alarm"),
    *CLOSING_COLUMNS,
    *(MODEL_STATE, "absent_1", "absent_2", "incomplete_1", "incomplete_2"),
)
# With `levels=True`, a trend ends with this column, the group's own rate. `diff` then holds it too.
LEVEL = "value"
PERFORMANCE_COLUMNS = (
    "group",
    "measure",
    "n",
    "events",
    "value",
    "low",
    "high",
    "excluded",
    "note",
)
SUBGROUP_COLUMNS = (
    *("rate", "rank", "attribute", "group", "n", "denominator", "value", "rest"),
    *("diff", "diff_low", "p", "excess", "excluded", "note"),
)
HETEROGENEITY_COLUMNS = (
    *PAIR_COLUMNS,
    *("rate", "sites", "diff", "diff_low", "diff_high", "tau", "p"),
    *("predicted_low", "predicted_high", *CLOSING_COLUMNS),
)
CHOICE_COLUMNS = (
    *("group", "threshold", "n", *(rate.name for rate in RATES)),
    *("cost", "cost_unconstrained", "shared", "excluded", "note"),
)
