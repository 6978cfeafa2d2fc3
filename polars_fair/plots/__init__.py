"""Plots of result tables, as Altair charts. They need the `report` extra.

Each is also a method of `df.fair.plot`. An undefined value is marked as such, never drawn as 0.
"""

from polars_fair.plots.comparisons import gaps
from polars_fair.plots.curves import calibration, thresholds
from polars_fair.plots.decisions import changes, tradeoff
from polars_fair.plots.discrimination import auroc, net_benefit, roc
from polars_fair.plots.groups import rates
from polars_fair.plots.matrix import matrix
from polars_fair.plots.sites import sites
from polars_fair.plots.time import trend
from polars_fair.plots.validation import performance, subgroups

__all__ = [
    "auroc",
    "calibration",
    "changes",
    "gaps",
    "matrix",
    "net_benefit",
    "performance",
    "rates",
    "roc",
    "sites",
    "subgroups",
    "thresholds",
    "tradeoff",
    "trend",
]
