"""`df.fair`: each method passes the frame to the plain function of the same name."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import polars as pl

from polars_fair import plots
from polars_fair.api import counts as rows
from polars_fair.api import gate, linking, remedies, scores, showing, tables, validation
from polars_fair.errors import refuse_keywords


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(function)
    has_fixed_keywords = all(
        parameter.kind != parameter.VAR_KEYWORD for parameter in signature.parameters.values()
    )

    @wraps(function)
    def method(self: "FairNamespace | PlotNamespace", /, *args: Any, **options: Any) -> Any:
        if has_fixed_keywords:
            refuse_keywords(function.__name__, options, signature.parameters)
        return function(self._frame, *args, **options)

    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


class PlotNamespace:
    """Altair charts of a result table. Start with `help(df.fair.plot.gaps)`."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame

    gaps = _method(plots.gaps)
    rates = _method(plots.rates)
    matrix = _method(plots.matrix)
    calibration = _method(plots.calibration)
    thresholds = _method(plots.thresholds)
    roc = _method(plots.roc)
    auroc = _method(plots.auroc)
    net_benefit = _method(plots.net_benefit)
    changes = _method(plots.changes)
    tradeoff = _method(plots.tradeoff)
    trend = _method(plots.trend)
    performance = _method(plots.performance)
    subgroups = _method(plots.subgroups)
    sites = _method(plots.sites)


@pl.api.register_dataframe_namespace("fair")
@pl.api.register_lazyframe_namespace("fair")
class FairNamespace:
    """Does a classifier treat groups of patients alike? Start with `help(df.fair.audit)`."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame

    @property
    def plot(self) -> PlotNamespace:
        """Plots of this table, such as its gaps, rates, calibration or ROC curves."""
        return PlotNamespace(self._frame)

    independence = _method(rows.independence)
    equalized_odds = _method(rows.equalized_odds)
    overall_accuracy_equality = _method(rows.overall_accuracy_equality)
    sufficiency = _method(rows.sufficiency)
    audit = _method(rows.audit)
    counts = _method(rows.counts)
    rates = _method(tables.rates)
    compare = _method(tables.compare)
    pool_small = _method(tables.pool_small)
    trend = _method(tables.trend)
    style = _method(showing.style)
    worst = _method(tables.worst)
    enforce = _method(gate.enforce)
    check = _method(gate.check)
    calibration = _method(scores.calibration)
    compare_calibration = _method(scores.compare_calibration)
    score_metrics = _method(scores.score_metrics)
    score_counts = _method(scores.score_counts)
    compare_scores = _method(scores.compare_scores)
    at_thresholds = _method(scores.at_thresholds)
    net_benefit = _method(tables.net_benefit)
    performance = _method(validation.performance)
    find_subgroups = _method(validation.find_subgroups)
    heterogeneity = _method(validation.heterogeneity)
    link_outcomes = _method(linking.link_outcomes)
    link_flow = _method(linking.link_flow)
    compare_models = _method(remedies.compare_models)
    choose_thresholds = _method(remedies.choose_thresholds)
