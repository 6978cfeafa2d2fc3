"""Bring a counts table, a score table or a comparison to its verdicts."""

from dataclasses import replace

import polars as pl

from polars_fair.comparing.comparison import compared_counts
from polars_fair.comparing.tolerances import gaps_named
from polars_fair.errors import InputError, bad_argument
from polars_fair.formats.opening import open_scores
from polars_fair.formats.scores import SCORES
from polars_fair.formats.stored import AnyStored, StoredTable
from polars_fair.gate.verdicts import judged
from polars_fair.metrics import AUROC_GAP, CALIBRATION_GAP, SCORE_GAPS
from polars_fair.options import Comparing
from polars_fair.options.tables import Checking
from polars_fair.options.values import Strata, as_list
from polars_fair.scores.calibration import calibration_gaps
from polars_fair.scores.coarse import calibration_bins
from polars_fair.scores.compare_scores import auroc_gaps

_USUAL_BINS = 10


def checked(
    table: AnyStored | pl.LazyFrame, by: Strata, comparing: Comparing, options: Checking
) -> pl.LazyFrame:
    """The plan of `check`, from a stored table or from a comparison."""
    comparing = replace(comparing, simultaneous=False, adjust=None)
    if isinstance(table, StoredTable):
        if comparing.metrics is None:
            comparing = replace(comparing, metrics=gaps_named(options.tolerance) or None)
        table = comparison_of(table, by, comparing)
    else:
        given = [*comparing.given(), *(["by"] if by is not None else [])]
        if inapplicable := [name for name in given if name != "confidence"]:
            fault = "applies to a counts or score table, and this is a comparison."
            raise bad_argument(inapplicable[0], fault)
    return judged(table, options, comparing.confidence)


def comparison_of(table: AnyStored, by: Strata, options: Comparing) -> pl.LazyFrame:
    """Compare either kind of table. Scores give the gap in AUROC by default."""
    gap = score_gap(options.metrics)
    if not gap and (options.metrics is not None or table.kind is not SCORES):
        return compared_counts(table, by, options)
    if inapplicable := [
        name for name in ("parts", "ratios", "standardize") if name in options.given()
    ]:
        raise bad_argument(inapplicable[0], f"does not apply to {gap or AUROC_GAP}. Leave it out.")
    scores = open_scores(table, by, exact_labels=options.exact_labels, known_parts=True)
    options = replace(options, metrics=None)
    if gap == CALIBRATION_GAP:
        return calibration_gaps(calibration_bins(scores, _USUAL_BINS), options)
    return auroc_gaps(scores, options)


def score_gap(metrics: object) -> str | None:
    """The gap between scores that `metrics` names, if any."""
    names = as_list(metrics)
    gap = next((name for name in names if isinstance(name, str) and name in SCORE_GAPS), None)
    if gap and any(name != gap for name in names):
        message = f"{gap} compares the scores themselves. Ask for it alone."
        raise InputError(message, argument="metrics")
    return gap
