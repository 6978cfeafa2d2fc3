"""Bring patient rows, or a stored table, to the score table that a function on scores needs."""

from dataclasses import replace

import polars as pl

from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.counting.score_counts import count_scores
from polars_fair.errors import InputError, arg, bad_argument
from polars_fair.formats.opening import open_scores
from polars_fair.formats.scores import SCORES
from polars_fair.formats.stored import recognise
from polars_fair.formats.table import ScoreTable
from polars_fair.options.rows import ON_TABLES_TOO, Counting
from polars_fair.options.tables import Comparing
from polars_fair.options.values import Bins
from polars_fair.request.binning import resolve_score_request
from polars_fair.request.calibration import resolve_calibration
from polars_fair.scores.coarse import check_quantiles
from polars_fair.scores.ranks import ranked_scores
from polars_fair.scores.score_metrics import SummaryRequest

Rows = pl.DataFrame | pl.LazyFrame


def fine_scores(frame: Rows, options: Counting, comparing: Comparing) -> ScoreTable:
    """The table for `compare_scores`, in the bins of the stored format."""
    if table := _opened(frame, options):
        return table
    request = resolve_score_request(frame, options)
    resolve_comparison(comparing).pairing.check(request.grouping)
    return count_scores(request)


def scores_for_calibration(
    frame: Rows,
    options: Counting,
    bins: Bins,
    quantiles: int | None,
    comparing: Comparing | None = None,
) -> ScoreTable:
    """The table for calibration. Rows are counted in the caller's own bins, if those are known."""
    check_quantiles(quantiles, bins)
    if table := _opened(frame, options):
        return table
    request = resolve_calibration(frame, options, bins, fine=quantiles is not None)
    if comparing:
        resolve_comparison(comparing).pairing.check(request.grouping)
    return count_scores(request)


def scores_for_summaries(
    frame: Rows, options: Counting, summary: SummaryRequest, *, overall: bool
) -> ScoreTable:
    """The table for `score_metrics`. Rows are ranked as well as counted."""
    if table := _opened(frame, options, overall):
        return table
    request = resolve_calibration(
        frame, options, summary.edges, ranked=True, fine=summary.needs_fine_bins
    )
    if overall:
        request = replace(request, grouping=request.grouping.with_everyone())
    return ranked_scores(request, summary.rank_statistics, buckets=summary.needs_fine_bins)


def _opened(frame: Rows, options: Counting, overall: bool = False) -> ScoreTable | None:
    """The frame as a score table, or None if the options say that it is patient rows."""
    for_rows = [name for name in options.given() if name not in ON_TABLES_TOO]
    absent = [name for name in ("y_true", "y_score", "sensitive") if name not in for_rows]
    if not absent:
        return None
    if for_rows and recognise(frame).kind is SCORES:
        raise bad_argument(for_rows[0], "cannot apply to a score table, which is already counted.")
    if for_rows:
        raise InputError(f"Patient rows need {' and '.join(map(arg, absent))}.", argument=absent[0])
    return open_scores(
        recognise(frame), options.by, overall=overall, exact_labels=options.exact_labels
    )
