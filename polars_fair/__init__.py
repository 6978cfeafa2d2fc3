"""Does a classifier treat groups of patients alike?

Importing this package adds `fair` to Polars frames. Each of its methods is also a typed function
here. The names in `__all__` are public, and every other module is internal.
"""

from polars_fair import datasets, namespace, plots, spark  # noqa: F401
from polars_fair.counting.counts import counts
from polars_fair.errors import FairnessError, InputError
from polars_fair.files.counts import read_counts
from polars_fair.files.scanning import scan
from polars_fair.report.write import write_report
from polars_fair.scores.calibration import calibration
from polars_fair.scores.compare_calibration import compare_calibration
from polars_fair.scores.score_metrics import score_metrics
from polars_fair.tables.audit import (
    audit,
    equalized_odds,
    independence,
    overall_accuracy_equality,
    sufficiency,
)
from polars_fair.tables.check import check, enforce
from polars_fair.tables.compare import compare
from polars_fair.tables.pool import pool_small
from polars_fair.tables.rates import rates
from polars_fair.tables.worst import worst

__version__ = "0.1.0"

__all__ = [
    "FairnessError",
    "InputError",
    "__version__",
    "audit",
    "calibration",
    "check",
    "compare",
    "compare_calibration",
    "counts",
    "datasets",
    "enforce",
    "equalized_odds",
    "independence",
    "overall_accuracy_equality",
    "plots",
    "pool_small",
    "rates",
    "read_counts",
    "scan",
    "score_metrics",
    "spark",
    "sufficiency",
    "worst",
    "write_report",
]
