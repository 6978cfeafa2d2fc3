"""The arguments of `write_report`, checked before any row is read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from polars_fair.comparing.bounds import resolve_bounds
from polars_fair.comparing.comparison import CompareRequest, resolve_comparison
from polars_fair.comparing.tolerances import gaps_named, tolerances
from polars_fair.errors import bad_argument
from polars_fair.formats.text import check_about
from polars_fair.gate.excluded import check_limit
from polars_fair.metrics import METRICS
from polars_fair.options import Checking, Comparing, Counting, Reporting, Watching
from polars_fair.options.tables import Bounding
from polars_fair.options.values import as_list
from polars_fair.privacy.pooling import USUAL_MIN_COUNT, check_min_count
from polars_fair.report.page import require_extra
from polars_fair.stats.normal import USUAL_CONFIDENCE
from polars_fair.trends.differences import TrendRequest, resolve_trend


@dataclass(frozen=True)
class ReportOptions:
    """The options of one report.

    Attributes:
        counting: How patient rows are counted.
        comparison: Which groups are compared, and in which metrics.
        confidence: The level of the intervals.
        gate: The tolerance, and the limit on excluded rows.
        bounding: The limits on each group's own rates.
        asked: The options on pairs as the caller gave them, which are those of the check.
        verdict_confidence: The level of the verdicts, or None if a gap's value alone decides.
        reporting: The options that only a report has, such as its title.
        baseline: The model that the others are compared with.
        watch: How changes over time are tested, or None without `over`.
        given: The arguments that the report prints, so that it can be repeated: `confidence`,
            `min_count`, and every other that differs from its default.
    """

    counting: Counting
    comparison: CompareRequest
    confidence: float
    gate: Checking
    bounding: Bounding
    asked: Comparing
    verdict_confidence: float | None
    reporting: Reporting
    baseline: str | None
    watch: TrendRequest | None
    given: Mapping[str, object]

    @property
    def crude(self) -> CompareRequest:
        """The comparison of the groups as they are, whatever their mix."""
        return replace(self.comparison, mix=())

    @property
    def pooled_strata(self) -> list[str]:
        """The strata that most of the report adds up: the periods, and the case mix."""
        return [*([self.watch.over] if self.watch else []), *self.comparison.mix]

    @property
    def has_limits(self) -> bool:
        """Whether there is anything to give a verdict on."""
        return self.gate.tolerance is not None or bool(self.bounding.given())

    @property
    def outcome(self) -> str:
        return self.reporting.outcome or "had the outcome"

    @property
    def min_count(self) -> int:
        return self.reporting.min_count or USUAL_MIN_COUNT

    @property
    def protected(self) -> bool:
        return self.min_count > 1

    @property
    def exact_labels(self) -> bool:
        return self.counting.exact_labels


def resolve_report_options(arguments: Mapping[str, Any]) -> ReportOptions:
    """Check the arguments. A report always has intervals, and always corrects its p-values."""
    require_extra()
    counting, pairing = Counting.of(arguments), Comparing.of(arguments)
    gate, reporting = Checking.of(arguments), Reporting.of(arguments)
    verdict_confidence = arguments.get("confidence", USUAL_CONFIDENCE)
    level = USUAL_CONFIDENCE if verdict_confidence is None else verdict_confidence
    asked, bounding = replace(pairing, confidence=verdict_confidence), Bounding.of(arguments)
    resolve_bounds(bounding)
    pairing = replace(pairing, confidence=level, adjust=pairing.adjust or "holm")
    comparison = resolve_comparison(_with_checked_metrics(pairing, gate))
    if gate.tolerance is not None:
        tolerances(gate.tolerance, [metric.name for metric in comparison.metrics])
    check_limit(gate.max_excluded)
    _check_reporting(reporting)
    baselines = as_list(arguments.get("baseline"))
    models = [value for value in baselines if isinstance(value, str)]
    periods = [value for value in baselines if not isinstance(value, str)]
    if models[1:] or periods[1:]:
        raise bad_argument("baseline", "takes a model's name, a number of periods, or one of each.")
    watching = Watching.of({**arguments, "baseline": periods[0] if periods else Watching.baseline})
    watch = None
    if watching.over is not None:
        plain = replace(comparison.options, adjust=None, simultaneous=False, standardize=None)
        watch = resolve_trend(watching, plain)
    given = counting.given() | pairing.given() | gate.given() | bounding.given()
    given |= watching.given() | reporting.given()
    given |= {"confidence": verdict_confidence, "min_count": reporting.min_count or USUAL_MIN_COUNT}
    if baselines:
        given["baseline"] = arguments["baseline"]
    baseline = models[0] if models else None
    return ReportOptions(
        counting,
        comparison,
        level,
        gate,
        bounding,
        asked,
        verdict_confidence,
        reporting,
        baseline,
        watch,
        given,
    )


def _with_checked_metrics(pairing: Comparing, gate: Checking) -> Comparing:
    """Unless `metrics` is given, show the usual ones and any other that the tolerance names."""
    if pairing.metrics is not None:
        return pairing
    named = gaps_named(gate.tolerance)
    return replace(pairing, metrics=[m.name for m in METRICS if m.default or m.name in named])


def _check_reporting(reporting: Reporting) -> None:
    if reporting.min_count is not None:
        check_min_count(reporting.min_count)
    for name, text in {"title": reporting.title, "outcome": reporting.outcome}.items():
        if not isinstance(text, str | None):
            raise bad_argument(name, "takes text.")
    check_about(reporting.about)
