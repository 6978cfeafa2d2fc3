"""Bring a counts table, a score table or a comparison to its verdicts."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_fair.comparing.bounds import Bound, resolve_bounds
from polars_fair.comparing.comparison import (
    compared,
    opened_for,
    resolve_comparison,
)
from polars_fair.comparing.tolerances import gaps_named
from polars_fair.errors import InputError, arg, bad_argument
from polars_fair.formats.comparison import ROUNDING
from polars_fair.formats.opening import open_counts, open_scores, outcomes_needed
from polars_fair.formats.scores import SCORES
from polars_fair.formats.stored import HOW_TO_GET_COUNTS, AnyStored, StoredTable
from polars_fair.gate.excluded import check_limit
from polars_fair.gate.floors import groups_checked, judged_groups
from polars_fair.gate.verdicts import judged
from polars_fair.lazy.collecting import branching
from polars_fair.metrics import AUROC_GAP, CALIBRATION_GAP, SCORE_GAPS, SELECTION_RATE
from polars_fair.options import Bounding, Comparing
from polars_fair.options.tables import Checking
from polars_fair.options.values import Strata, as_list
from polars_fair.scores.calibration import calibration_gaps
from polars_fair.scores.coarse import USUAL_BINS, calibration_bins
from polars_fair.scores.compare_scores import auroc_gaps

_NO_BOUNDS = Bounding()


def checked(
    table: AnyStored | pl.LazyFrame,
    by: Strata,
    comparing: Comparing,
    options: Checking,
    bounding: Bounding = _NO_BOUNDS,
) -> pl.LazyFrame:
    """The plan of `check`, from a stored table or from a comparison."""
    comparing, bounds = (
        replace(comparing, simultaneous=False, adjust=None),
        resolve_bounds(bounding),
    )
    if options.tolerance is None and not bounds:
        limits = f"{arg('tolerance')}, {arg('at_least')} or {arg('at_most')}"
        raise InputError(f"A check needs {limits}. There is no default.", argument="tolerance")
    if bounds and (not isinstance(table, StoredTable) or table.kind is SCORES):
        raise bad_argument(bounds[0].argument, f"needs a counts table. {HOW_TO_GET_COUNTS}")
    if not isinstance(table, StoredTable):
        given = [*comparing.given(), *(["by"] if by is not None else [])]
        if inapplicable := [name for name in given if name != "confidence"]:
            fault = "applies to a counts or score table, and this is a comparison."
            raise bad_argument(inapplicable[0], fault)
        return judged(table, options, comparing.confidence)
    if comparing.metrics is None:
        comparing = replace(comparing, metrics=gaps_named(options.tolerance) or None)
    if bounds:
        return _with_bounds(table, by, comparing, options, bounds)
    return judged(comparison_of(table, by, comparing, for_gate=True), options, comparing.confidence)


def _with_bounds(
    stored: AnyStored, by: Strata, comparing: Comparing, options: Checking, bounds: Sequence[Bound]
) -> pl.LazyFrame:
    """The verdicts on the pairs, if there is a tolerance, and then those on single groups."""
    check_limit(options.max_excluded)
    comparison = replace(resolve_comparison(comparing), for_gate=True)
    if options.tolerance is None:
        # The rates that are limited decide whether outcomes are needed.
        comparison = replace(comparison, metrics=())
    if not stored.kind.outcomes and any(bound.rate != SELECTION_RATE for bound in bounds):
        raise outcomes_needed()
    table = opened_for(stored, by, comparison)
    kept = [name for name in table.strata if name not in comparison.mix]

    def step(plan: pl.LazyFrame) -> pl.LazyFrame:
        opened = replace(table, plan=plan)
        # A group's own rate is that of its own patients, whatever their mix.
        crude = opened
        if comparison.mix:
            again = StoredTable(opened.as_stored(), stored.kind)
            crude = open_counts(again, kept, needs_outcomes=False, exact_labels=True)
        groups, parts, beyond = groups_checked(crude, comparison.pairing), [], None
        if options.tolerance is not None:
            limits = groups.plan.select("n").join(
                pl.LazyFrame({"bound": range(len(bounds))}), how="cross"
            )
            gaps = compared(opened, comparison)
            parts.append(judged(gaps, options, comparing.confidence, limits))
            beyond = parts[0].filter(pl.col("value") > pl.col("tolerance") + ROUNDING)
        parts.append(judged_groups(groups, bounds, comparison.alpha, options.max_excluded, beyond))
        return pl.concat(parts, how="diagonal")

    return branching(table.plan, step)


def comparison_of(
    table: AnyStored, by: Strata, options: Comparing, *, for_gate: bool = False
) -> pl.LazyFrame:
    """Compare either kind of table. Scores give the gap in AUROC by default."""
    gap = score_gap(options.metrics)
    if not gap and (options.metrics is not None or table.kind is not SCORES):
        comparison = replace(resolve_comparison(options), for_gate=for_gate)
        return compared(opened_for(table, by, comparison), comparison)
    if inapplicable := [
        name for name in ("parts", "ratios", "standardize") if name in options.given()
    ]:
        raise bad_argument(inapplicable[0], f"does not apply to {gap or AUROC_GAP}. Leave it out.")
    scores = open_scores(table, by, exact_labels=options.exact_labels, known_parts=True)
    options = replace(options, metrics=None)
    if gap == CALIBRATION_GAP:
        return calibration_gaps(calibration_bins(scores, USUAL_BINS), options)
    return auroc_gaps(scores, options)


def score_gap(metrics: object) -> str | None:
    """The gap between scores that `metrics` names, if any."""
    names = as_list(metrics)
    gap = next((name for name in names if isinstance(name, str) and name in SCORE_GAPS), None)
    if gap and any(name != gap for name in names):
        message = f"{gap} compares the scores themselves. Ask for it alone."
        raise InputError(message, argument="metrics")
    return gap
