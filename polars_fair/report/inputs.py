"""The small tables that a report is made from: stored ones, or those counted from patient rows.

Scores are counted once, in bins with an edge at each threshold, and the counts table is derived
from those bins. The rows get a separate scan for the counts only if the bins cannot give them, or
if there would be too many bins.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from polars_fair.comparing.changes import baseline_of, changes
from polars_fair.counting.counts import count
from polars_fair.counting.joint import count_jointly
from polars_fair.counting.score_counts import count_scores
from polars_fair.counting.tally import read
from polars_fair.errors import InputError, arg, bad_argument
from polars_fair.formats.comparison import COMPARISON_COLUMNS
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
    """The tables that a report is made from.

    Attributes:
        counts: The counts table.
        scores: The score table, if there are scores.
        changes: Each model's change from the baseline model, if that was counted.
        patients: The number of distinct patients, if clustered rows were counted.
        thresholded: False for a score table with no threshold. Its counts then flag nobody.
        order: The groups in order, for each attribute that is an Enum.
        same_score: For a model, an earlier model that has the same score.
    """

    counts: Collected
    scores: Collected | None = None
    changes: pl.DataFrame | None = None
    patients: int | None = None
    thresholded: bool = True
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)
    same_score: Mapping[str, str] = field(default_factory=dict)


def from_stored(stored: AnyStored, options: ReportOptions) -> ReportInputs:
    """Open a counts table or a score table."""
    counting, scored = options.counting, stored.kind is SCORES
    usable = (*ON_TABLES_TOO, "threshold") if scored else ON_TABLES_TOO
    if stray := [name for name in counting.given() if name not in usable]:
        raise bad_argument(stray[0], f"applies to patient rows, which need {arg('y_true')} too.")
    if not stored.kind.outcomes:
        message = f"A report needs outcomes, and these counts were made without {arg('y_true')}."
        raise InputError(message, argument="y_true")
    over = [options.watch.over] if options.watch else []
    for name in over:
        stored.require_stratum(name, "over")
    by = None if counting.by is None else [*as_list(counting.by), *over]
    table = open_table(stored, by, exact_labels=options.exact_labels, known_parts=True)
    refuse_collisions(table.strata, COMPARISON_COLUMNS)
    opened = table.collected()
    if not scored:
        return ReportInputs(opened)
    threshold = math.inf if counting.threshold is None else counting.threshold
    at_threshold = counts_at(open_scores(opened, exact_labels=True), threshold)
    counts = at_threshold.collected("in-memory")
    return ReportInputs(counts, opened, thresholded=counting.threshold is not None)


def resolve_rows(
    frame: Rows, counting: Counting, options: ReportOptions, *, now: bool = True
) -> Request:
    """Check the arguments against the rows' schema."""
    if counting.sensitive is None:
        message = (
            f"A report on patient rows needs {arg('sensitive')}, the attributes to compare by."
        )
        raise InputError(message, argument="sensitive")
    over = [options.watch.over] if options.watch else []
    request = resolve_request(frame, with_strata(frame, counting, over), now=now)
    options.comparison.check(request)
    if options.baseline is not None:
        baseline_of(request, options.baseline)
    return request


def from_rows(request: Request, options: ReportOptions) -> ReportInputs:
    """Count the rows in one scan or two."""
    cuts = {model.name: model.thresholds for model in request.models}
    scored, compared = all(cuts.values()), options.baseline is not None
    has_extreme_cut = any(
        abs(cut) >= FARTHEST for thresholds in cuts.values() for cut in thresholds
    )
    strata = request.grouping.strata
    strata_without_period = tuple(
        c for c in strata if not options.watch or c.name != options.watch.over
    )
    has_name_clash = any(column.name in SCORES.columns for column in strata)
    clustered = request.sampling.cluster is not None
    first_counts = None
    if clustered or not scored or has_extreme_cut or has_name_clash or (strata and not compared):
        first_counts = count(request).collected()
    if first_counts is not None:
        too_many_strata = (
            strata_without_period
            and pl.DataFrame([first_counts.frame[c.name] for c in strata_without_period]).n_unique()
            > MAX_BLOCKS
        )
        strata = () if too_many_strata or has_name_clash else strata_without_period
    planners: dict[str, _Planner] = {}
    if clustered:
        planners["patients"] = _patients
    if scored:
        planners["scores"] = lambda scan_request: count_scores(
            binned_like(_within(scan_request, strata))
        ).as_stored()
    if compared:
        planners["changes"] = lambda scan_request: _changes(
            _within(scan_request, strata_without_period), options
        )
    counted = _counted(request, planners, together=first_counts is not None)
    scores = StoredTable(counted["scores"], SCORES) if scored else None
    counts = first_counts
    if counts is None:
        threshold = cuts.get(None) or {str(name): values for name, values in cuts.items()}
        binned = open_scores(StoredTable(counted["scores"], SCORES), exact_labels=True)
        counts = counts_at(binned, threshold, on_grid=False).collected()
    changed = counted.get("changes")
    return ReportInputs(
        counts,
        scores,
        changed,
        counted["patients"].item() if clustered else None,
        order=_orders(request),
        same_score=same_scores(request.models),
    )


def _within(request: Request, strata: tuple[Column, ...]) -> Request:
    return replace(request, grouping=replace(request.grouping, strata=strata))


def _counted(
    request: Request, planners: Mapping[str, _Planner], *, together: bool
) -> dict[str, pl.DataFrame]:
    """Collect each planner's table, in a scan of its own or all in one shared scan."""
    if not together or len(planners) < 2 or request.source.height is not None:
        return {name: collect(plan(request)) for name, plan in planners.items()}
    shared = replace(request, source=InputFrame(request.source.plan.cache()))
    tables = collect_together([plan(shared) for plan in planners.values()])
    return dict(zip(planners, tables, strict=True))


def _patients(request: Request) -> pl.LazyFrame:
    """How many patients have a row that is not excluded."""
    patient, inputs = request.sampling.cluster, request.inputs()
    complete = pl.all_horizontal(inputs[key].is_not_null() for key in request.readings())
    if request.sampling.frequency:
        complete &= inputs["frequency"] > 0
    ids = read(request.source, {"id": patient.expr if patient else pl.lit(0), "complete": complete})
    return ids.filter("complete").select(pl.col("id").n_unique())


def _changes(request: Request, options: ReportOptions) -> pl.LazyFrame:
    joint = count_jointly(request, baseline_of(request, options.baseline))
    return changes(joint, options.comparison, str(options.baseline))


def _orders(request: Request) -> dict[str, list[str]]:
    columns = request.grouping.columns
    return {c.name: c.dtype.categories.to_list() for c in columns if isinstance(c.dtype, pl.Enum)}
