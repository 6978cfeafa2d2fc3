"""Write the report of an audit."""

import inspect
import os
import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import polars as pl

from polars_fair.counting.columns import IntoValues
from polars_fair.counting.counts import count, counts
from polars_fair.counting.grouping import DEFAULT_MAX_GROUPS, Missing, Sensitive, Strata
from polars_fair.counting.models import Models, Thresholds, model_columns
from polars_fair.counting.readings import Labels
from polars_fair.counting.request import CountOptions, Incomplete, Request, resolve_request
from polars_fair.counting.table import refuse_collisions
from polars_fair.definitions import COMPARISON_COLUMNS
from polars_fair.docstrings import share_arguments
from polars_fair.errors import InputError, quoted
from polars_fair.files.output import replacing
from polars_fair.plans import collect
from polars_fair.report import method, scoring
from polars_fair.report.compose import Setting, compose
from polars_fair.report.evidence import gather
from polars_fair.report.page import require_extra
from polars_fair.stats.multiplicity import Adjust
from polars_fair.tables.check import Tolerance, tolerances
from polars_fair.tables.compare import PairOptions, compare, resolve_comparison
from polars_fair.tables.pairing import Groups, Versus
from polars_fair.tables.pool import check_min_count, pooled
from polars_fair.tables.stored import open_counts


def write_report(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    path: str | os.PathLike[str],
    y_true: IntoValues | None = None,
    y_pred: Models | None = None,
    y_score: Models | None = None,
    threshold: Thresholds | None = None,
    sensitive: Sensitive | None = None,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    pred_labels: Labels | None = None,
    missing: Missing = None,
    incomplete: Incomplete = "raise",
    frequency: IntoValues | None = None,
    weight: IntoValues | None = None,
    cluster: IntoValues | None = None,
    max_groups: int = DEFAULT_MAX_GROUPS,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    confidence: float | None = None,
    adjust: Adjust | None = None,
    tolerance: Tolerance | None = None,
    min_count: int | None = None,
    title: str | None = None,
    outcome: str | None = None,
) -> None:
    """Write an audit as one HTML file, for readers who do not know the metrics' names.

    `frame` is patient rows, with the arguments of `audit`, or a counts table, with those of
    `compare`. The file works offline, holds no patient rows and never declares a model fair.
    It needs the `report` extra.

    Args:
        path: The file to write. One that is there is replaced only by a whole report.
        confidence: The level of the intervals, which a report always has. By default 0.95.
        adjust: How p-values are corrected before a difference is called clear: "holm", which is
            the default, or "bh".
        tolerance: The largest acceptable gap, or a dict of metric to that.
        min_count: Applies `pool_small`, and leaves out the sections that it cannot protect.
        title: The heading.
        outcome: Completes "the patients who ...", such as "went on to surgery".
        ...
    """
    given = {name: value for name, value in locals().items() if _is_given(name, value)}
    require_extra()
    level = 0.95 if confidence is None else confidence
    pairing: PairOptions = {
        "versus": versus,
        "groups": groups,
        "parts": parts,
        "ratios": ratios,
        "confidence": level,
        "adjust": "holm" if adjust is None else adjust,
    }
    comparison = resolve_comparison(metrics, **pairing)
    _check_own(given, [metric.name for metric in comparison.metrics])
    options: Any = {name: given[name] for name in given if name in CountOptions.__annotations__}
    request = _request(frame, options, protected=min_count is not None)
    if request:
        comparison.pairing.check_attributes(request.cohort.grouping.attribute_names)
    table = count(request) if request else open_counts(frame, options.get("by"))
    refuse_collisions(table.strata, COMPARISON_COLUMNS)
    with replacing(path) as temporary:
        counted, withheld = collect(table.publish(table.plan, ["group", *table.values])), None
        if min_count is not None:
            safe = pooled(counted, min_count)
            counted, withheld = safe.counts, safe.withheld
        if withheld:
            warnings.warn(withheld, stacklevel=2)
        evidence = gather(counted, comparison, level, tolerance)
        if request and min_count is None and counted.height:
            scores = scoring.from_rows(frame, request, options, pairing, evidence)
        else:
            scores = scoring.from_counts(evidence, protected=min_count is not None)
        used = given | {"confidence": level, "adjust": comparison.adjust}
        names = inspect.signature(write_report).parameters
        arguments = {name: used[name] for name in names if name in used}
        setting = Setting(
            title or "Model audit by patient group",
            outcome or "had the outcome",
            y_true if isinstance(y_true, str) else None,
            method.call(arguments, "rows" if request else "counts"),
            min_count,
            withheld,
        )
        temporary.write_text(compose(evidence, scores, setting), encoding="utf-8", errors="replace")


share_arguments(write_report, counts, compare)


def _is_given(name: str, value: object) -> bool:
    """Whether an option differs from its default. The frame and the path are not options."""
    default = inspect.signature(write_report).parameters[name].default
    if default is inspect.Parameter.empty:
        return False
    return type(value) is not type(default) or value != default


def _check_own(given: dict[str, Any], metrics: Sequence[str]) -> None:
    """Check the report's own arguments, before any row is read."""
    if "tolerance" in given:
        tolerances(given["tolerance"], metrics)
    if "min_count" in given:
        check_min_count(given["min_count"])
    for name in ("title", "outcome"):
        if not isinstance(given.get(name, ""), str):
            raise InputError(f"{name}= takes text.")


def _request(
    frame: pl.DataFrame | pl.LazyFrame, options: Any, *, protected: bool
) -> Request | None:
    """The request to count patient rows, or None for a counts table."""
    if "y_true" not in options:
        if stray := [name for name in options if name != "by"]:
            raise InputError(
                f"{quoted(stray)} applies to patient rows. Pass y_true= too, or leave it out to "
                "report on a counts table."
            )
        return None
    if "sensitive" not in options:
        raise InputError("A report on patient rows needs sensitive=, the attributes to compare by.")
    request = resolve_request(frame, **options)
    if protected and "y_score" in options:
        # In the counts table, this sweep would pass for two models.
        columns = model_columns(request.cohort.source, options["y_score"], "y_score")
        for (first, one), (second, other) in combinations(columns, 2):
            if one.expr.meta.eq(other.expr):
                raise InputError(
                    f"The models {first!r} and {second!r} cannot be protected together: they are "
                    "one score, and subtracting their counts gives the few patients who score "
                    "between the thresholds. Keep only one of them."
                )
    return request
