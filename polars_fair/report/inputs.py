"""The small tables that a report is made from: stored ones, or those counted from patient rows.

Scores are counted once, in bins with an edge at each threshold, which also gives the counts. Those
get a scan of their own only where bins cannot give them, or would be too many.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from polars_fair.comparing.changes import baseline_of, changes
from polars_fair.counting.counts import count, count_with_patients
from polars_fair.counting.joint import count_jointly
from polars_fair.counting.score_counts import count_scores
from polars_fair.errors import InputError, arg, bad_argument
from polars_fair.formats.comparison import COMPARISON_COLUMNS
from polars_fair.formats.counts import COUNTS
from polars_fair.formats.opening import open_scores, open_table
from polars_fair.formats.scores import SCORES
from polars_fair.formats.stored import AnyStored, Collected, StoredTable
from polars_fair.formats.strata import refuse_collisions
from polars_fair.lazy.collecting import collect, collect_together
from polars_fair.options import ON_TABLES_TOO, Counting
from polars_fair.options.values import as_list
from polars_fair.report.options import ReportOptions
from polars_fair.report.selection import MAX_BLOCKS
from polars_fair.request.attributes import with_strata
from polars_fair.request.binning import FARTHEST, binned_like
from polars_fair.request.columns import Column, InputFrame
from polars_fair.request.models import same_scores
from polars_fair.request.resolve import Request, resolve_request
from polars_fair.scores.thresholds import counts_at

Rows = pl.DataFrame | pl.LazyFrame
_Planner = Callable[[Request], pl.LazyFrame]


@dataclass(frozen=True)
class ReportInputs:
    """Without a threshold, the `counts` of a score table flag nobody, and are not `thresholded`.

    `pooled` is clustered rows counted across the periods. Adding up the `counts` of the periods
    would take a patient who returns for a new one. `overlap` is how many strata of stored clustered
    counts have been added up in that way. `order` has the groups of each attribute that has an
    order of its own, and `same_score` an earlier model that has a model's very score.
    """

    counts: Collected
    scores: Collected | None = None
    changes: pl.DataFrame | None = None
    pooled: Collected | None = None
    patients: int | None = None
    thresholded: bool = True
    overlap: int = 1
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)
    same_score: Mapping[str, str] = field(default_factory=dict)


def from_stored(stored: AnyStored, brief: ReportOptions) -> ReportInputs:
    """Open a counts table or a score table."""
    options, scored = brief.counting, stored.kind is SCORES
    usable = (*ON_TABLES_TOO, "threshold") if scored else ON_TABLES_TOO
    if stray := [name for name in options.given() if name not in usable]:
        raise bad_argument(stray[0], f"applies to patient rows, which need {arg('y_true')} too.")
    if not stored.kind.outcomes:
        message = f"A report needs outcomes, and these counts were made without {arg('y_true')}."
        raise InputError(message, argument="y_true")
    over = [brief.watch.over] if brief.watch else []
    for name in over:
        stored.require_stratum(name, "over")
    by = None if options.by is None else [*as_list(options.by), *over]
    table = open_table(stored, by, exact_labels=brief.exact_labels)
    refuse_collisions(table.strata, COMPARISON_COLUMNS)
    opened = table.collected()
    if not scored:
        return ReportInputs(
            opened, overlap=stored.most_strata_pooled(table.strata) if table.overlapping else 1
        )
    threshold = math.inf if options.threshold is None else options.threshold
    at_threshold = counts_at(open_scores(opened, exact_labels=True), threshold)
    counts = at_threshold.collected("in-memory")
    return ReportInputs(counts, opened, thresholded=options.threshold is not None)


def resolve_rows(
    frame: Rows, options: Counting, brief: ReportOptions, *, now: bool = True
) -> Request:
    """Check the arguments against the rows' schema."""
    if options.sensitive is None:
        message = (
            f"A report on patient rows needs {arg('sensitive')}, the attributes to compare by."
        )
        raise InputError(message, argument="sensitive")
    over = [brief.watch.over] if brief.watch else []
    request = resolve_request(frame, with_strata(frame, options, over), now=now)
    brief.comparison.check(request)
    if brief.baseline is not None:
        baseline_of(request, brief.baseline)
    return request


def from_rows(request: Request, brief: ReportOptions) -> ReportInputs:
    """Count the rows in one scan or two."""
    cuts = {model.name: model.thresholds for model in request.models}
    scored, compared = all(cuts.values()), brief.baseline is not None
    far = any(abs(cut) >= FARTHEST for own in cuts.values() for cut in own)
    strata = request.grouping.strata
    timeless = tuple(c for c in strata if not brief.watch or c.name != brief.watch.over)
    clashing = any(column.name in SCORES.columns for column in strata)
    first, patients = None, None
    if request.sampling.cluster:
        table, patients = count_with_patients(_within(request, timeless))
        first = table.collected()
    elif not scored or far or clashing or (strata and not compared):
        first = count(request).collected()
    if first is not None:
        many = (
            timeless
            and pl.DataFrame([first.frame[c.name] for c in timeless]).n_unique() > MAX_BLOCKS
        )
        strata = () if many or clashing else timeless
    planners: dict[str, _Planner] = {}
    if request.sampling.cluster and brief.watch:
        planners["periods"] = lambda own: count(own).as_stored()
    if scored:
        planners["scores"] = lambda own: count_scores(binned_like(_within(own, strata))).as_stored()
    if compared:
        planners["changes"] = lambda own: _changes(_within(own, timeless), brief)
    later = _counted(request, planners, together=first is not None)
    scores = StoredTable(later["scores"], SCORES) if scored else None
    counts, pooled = (
        (StoredTable(later["periods"], COUNTS), first) if "periods" in later else (first, None)
    )
    if counts is None:
        threshold = cuts.get(None) or {str(name): own for name, own in cuts.items()}
        binned = open_scores(StoredTable(later["scores"], SCORES), exact_labels=True)
        counts = counts_at(binned, threshold, on_grid=False).collected()
    changed = later.get("changes")
    return ReportInputs(
        counts,
        scores,
        changed,
        pooled,
        patients,
        order=_orders(request),
        same_score=same_scores(request.models),
    )


def _within(request: Request, strata: tuple[Column, ...]) -> Request:
    return replace(request, grouping=replace(request.grouping, strata=strata))


def _counted(
    request: Request, planners: Mapping[str, _Planner], *, together: bool
) -> dict[str, pl.DataFrame]:
    """Each table in a scan of its own, or all in one."""
    if not together or len(planners) < 2 or request.source.height is not None:
        return {name: collect(plan(request)) for name, plan in planners.items()}
    shared = replace(request, source=InputFrame(request.source.plan.cache()))
    tables = collect_together([plan(shared) for plan in planners.values()])
    return dict(zip(planners, tables, strict=True))


def _changes(request: Request, brief: ReportOptions) -> pl.LazyFrame:
    joint = count_jointly(request, baseline_of(request, brief.baseline), precise=True)
    return changes(joint, brief.comparison, str(brief.baseline))


def _orders(request: Request) -> dict[str, list[str]]:
    columns = request.grouping.columns
    return {c.name: c.dtype.categories.to_list() for c in columns if isinstance(c.dtype, pl.Enum)}
