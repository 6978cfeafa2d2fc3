"""Does a classifier treat groups of patients alike?

Importing this package adds `fair` to Polars frames. Each of its methods is also a typed function
here. The names in `__all__` are public, and every other module is internal.
"""

from polars_fair import datasets, namespace, plots, spark, sql  # noqa: F401
from polars_fair.api.counts import (
    audit,
    counts,
    equalized_odds,
    independence,
    overall_accuracy_equality,
    sufficiency,
)
from polars_fair.api.gate import check, enforce
from polars_fair.api.inputs import bands, one_of, read_counts, scan
from polars_fair.api.linking import link_flow, link_outcomes
from polars_fair.api.remedies import apply_thresholds, choose_thresholds, compare_models, reweighing
from polars_fair.api.scores import (
    at_thresholds,
    calibration,
    compare_calibration,
    compare_scores,
    score_counts,
    score_metrics,
)
from polars_fair.api.showing import style, write_report
from polars_fair.api.tables import compare, net_benefit, pool_small, rates, trend, worst
from polars_fair.api.validation import find_subgroups, heterogeneity, performance
from polars_fair.errors import FairnessError, InputError, InputWarning

__version__ = "0.2.0"

__all__ = [
    "FairnessError",
    "InputError",
    "InputWarning",
    "__version__",
    "apply_thresholds",
    "at_thresholds",
    "audit",
    "bands",
    "calibration",
    "check",
    "choose_thresholds",
    "compare",
    "compare_calibration",
    "compare_models",
    "compare_scores",
    "counts",
    "datasets",
    "enforce",
    "equalized_odds",
    "find_subgroups",
    "heterogeneity",
    "independence",
    "link_flow",
    "link_outcomes",
    "net_benefit",
    "one_of",
    "overall_accuracy_equality",
    "performance",
    "plots",
    "pool_small",
    "rates",
    "read_counts",
    "reweighing",
    "scan",
    "score_counts",
    "score_metrics",
    "spark",
    "sql",
    "style",
    "sufficiency",
    "trend",
    "worst",
    "write_report",
]
