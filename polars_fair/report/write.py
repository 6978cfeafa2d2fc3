"""Write the report of an audit."""

import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import polars as pl

from polars_fair.counting.counts import count
from polars_fair.definitions import COMPARISON_COLUMNS
from polars_fair.errors import InputError, bad_argument
from polars_fair.options import Checking, Comparing, Counting, Reporting
from polars_fair.plans import collect
from polars_fair.report import scoring
from polars_fair.report.compose import compose
from polars_fair.report.data import gather
from polars_fair.report.page import require_extra
from polars_fair.request.attributes import refuse_collisions
from polars_fair.request.resolve import Request, resolve_request
from polars_fair.storage.output import replacing
from polars_fair.tables.check import tolerances
from polars_fair.tables.compare import resolve_comparison
from polars_fair.tables.pool import check_min_count, pooled
from polars_fair.tables.stored import open_counts


def write(
    frame: pl.DataFrame | pl.LazyFrame,
    path: str | os.PathLike[str],
    arguments: Mapping[str, object],
) -> None:
    """`write_report`. Its arguments are all checked before any row is read."""
    require_extra()
    options, pairing = Counting.of(arguments), Comparing.of(arguments)
    gate, own = Checking.of(arguments), Reporting.of(arguments)
    level = 0.95 if pairing.confidence is None else pairing.confidence
    adjust = "holm" if pairing.adjust is None else pairing.adjust
    pairing = replace(pairing, confidence=level, adjust=adjust)
    comparison, protected = resolve_comparison(pairing), own.min_count is not None
    if gate.tolerance is not None:
        tolerances(gate.tolerance, [metric.name for metric in comparison.metrics])
    _check_own(own)
    request = _request(frame, options, protected=protected)
    if request:
        comparison.pairing.check(request.grouping)
    with replacing(path) as temporary:
        table = count(request) if request else open_counts(frame, options.by)
        refuse_collisions(table.strata, COMPARISON_COLUMNS)
        counted, withheld = collect(table.counts()), None
        if own.min_count is not None:
            counted, withheld = pooled(counted, own.min_count)
        data = gather(counted, comparison, level, gate.tolerance)
        if request and not protected and counted.height:
            scores = scoring.from_rows(frame, request, options, pairing, data)
        else:
            scores = scoring.from_counts(data, protected=protected)
        given = options.given() | pairing.given() | gate.given() | own.given()
        page = compose(
            replace(data, withheld=withheld, overlapping=table.overlapping), scores, own, given
        )
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _check_own(own: Reporting) -> None:
    if own.min_count is not None:
        check_min_count(own.min_count)
    for name, text in {"title": own.title, "outcome": own.outcome}.items():
        if not isinstance(text, str | None):
            raise bad_argument(name, "takes text.")


def _request(
    frame: pl.DataFrame | pl.LazyFrame, options: Counting, *, protected: bool
) -> Request | None:
    """The request to count patient rows, or None for a counts table."""
    if options.y_true is None:
        if stray := [name for name in options.given() if name != "by"]:
            raise bad_argument(stray[0], "applies to patient rows, which need y_true= too.")
        return None
    if options.sensitive is None:
        message = "A report on patient rows needs sensitive=, the attributes to compare by."
        raise InputError(message, argument="sensitive")
    request = resolve_request(frame, options, now=True)
    # In the counts table, this sweep would pass for two models.
    for one, other in combinations(request.models if protected else (), 2):
        if one.thresholds and one.reading.column.expr.meta.eq(other.reading.column.expr):
            raise InputError(
                f"The models {one.name!r} and {other.name!r} cannot be protected together: they "
                "are one score, and subtracting their counts gives the few patients who score "
                "between the thresholds. Keep only one of them.",
                argument="y_score",
            )
    return request
