"""The small tables that a report is made from: stored ones, or those counted from patient rows.

All of them come from one scan of the rows. Scores are counted in bins with an edge at each
threshold, and the counts table is derived from those bins where it can be.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from polars_fair.comparing.changes import baseline_of, changes
from polars_fair.counting.counts import count
from polars_fair.counting.joint import count_jointly
from polars_fair.counting.score_counts import count_scores
from polars_fair.counting.sharing import in_one_pass
from polars_fair.errors import InputError, arg, bad_argument
from polars_fair.formats.comparison import COMPARISON_COLUMNS
from polars_fair.formats.counts import COUNTS
from polars_fair.formats.opening import open_scores, open_table
from polars_fair.formats.scores import SCORES
from polars_fair.formats.stored import AnyStored, Collected, StoredTable
from polars_fair.formats.strata import refuse_collisions
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import FNR, FPR, TPR
from polars_fair.options import ON_TABLES_TOO, Counting
from polars_fair.options.tables import Searching
from polars_fair.options.values import as_list
from polars_fair.report.options import ReportOptions
from polars_fair.request.attributes import with_strata
from polars_fair.request.binning import FARTHEST, binned_like
from polars_fair.request.columns import Column
from polars_fair.request.models import same_scores
from polars_fair.request.resolve import Request, resolve_request
from polars_fair.scores.thresholds import counts_at
from polars_fair.subgroups.profiles import tally_profiles
from polars_fair.subgroups.search import (
    MOST_COMBINATIONS,
    Search,
    Searched,
    resolve_search,
    search_in,
)

Rows = pl.DataFrame | pl.LazyFrame
_Planner = Callable[[Request], pl.LazyFrame]

_MOST_SEARCHED = 100
_NEEDS_ROWS = "that needs patient rows"
_TOO_LARGE = "there are too many attributes, groups or strata"


@dataclass(frozen=True)
class ReportInputs:
    """The tables that a report is made from.

    Attributes:
        counts: The counts table.
        scores: The score table, if there are scores.
        changes: Each model's change from the baseline model, if that was counted.
        search: The search for subgroups, if one was made.
        unsearched: Why none was made, or "".
        coarse_edges: For scores that were counted from rows, the edges of their buckets' bins.
        patients: The number of distinct patients, if clustered rows were counted.
        thresholded: False for a score table with no threshold. Its counts then flag nobody.
        order: The groups in order, for each attribute that is an Enum.
        same_score: For a model, an earlier model that has the same score.
    """

    counts: Collected
    scores: Collected | None = None
    changes: pl.DataFrame | None = None
    search: Searched | None = None
    unsearched: str = ""
    coarse_edges: Sequence[float] | None = None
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
    for name in options.comparison.mix:
        stored.require_stratum(name, "standardize")
    by = None if counting.by is None else [*as_list(counting.by), *options.pooled_strata]
    table = open_table(stored, by, exact_labels=options.exact_labels, known_parts=True)
    refuse_collisions(table.strata, COMPARISON_COLUMNS)
    opened = table.collected()
    if not scored:
        return ReportInputs(opened, unsearched=_NEEDS_ROWS)
    threshold = math.inf if counting.threshold is None else counting.threshold
    at_threshold = counts_at(open_scores(opened, exact_labels=True), threshold)
    counts = at_threshold.collected("in-memory")
    return ReportInputs(
        counts, opened, unsearched=_NEEDS_ROWS, thresholded=counting.threshold is not None
    )


def resolve_rows(
    frame: Rows, counting: Counting, options: ReportOptions, *, now: bool = True
) -> Request:
    """Check the arguments against the rows' schema."""
    if counting.sensitive is None:
        message = (
            f"A report on patient rows needs {arg('sensitive')}, the attributes to compare by."
        )
        raise InputError(message, argument="sensitive")
    request = resolve_request(frame, with_strata(frame, counting, options.pooled_strata), now=now)
    options.comparison.check(request)
    if options.baseline is not None:
        baseline_of(request, options.baseline)
    return request


def from_rows(request: Request, options: ReportOptions) -> ReportInputs:
    """Count the rows."""
    cuts = {model.name: model.thresholds for model in request.models}
    scored, strata = all(cuts.values()), request.grouping.strata
    kept = tuple(column for column in strata if column.name not in options.pooled_strata)
    # Scores in many strata would be as large as the rows, so they get one stratum at the most.
    of_scores = kept if len(kept) == 1 and kept[0].name not in SCORES.columns else ()
    binned = binned_like(_within(request, of_scores)) if scored else None
    search, searching = _search(options), _within(request, kept)
    unsearched = _TOO_LARGE if search and search.combinations(request) > MOST_COMBINATIONS else ""
    planners: dict[str, _Planner] = {}
    has_extreme_cut = any(abs(cut) >= FARTHEST for each in cuts.values() for cut in each)
    if not scored or has_extreme_cut or len(of_scores) < len(strata):
        planners["counts"] = lambda rows: count(rows).as_stored()
    if binned:
        planners["scores"] = lambda rows: count_scores(
            binned_like(_within(rows, of_scores))
        ).as_stored()
    if search and len(request.grouping.columns) > 1 and not unsearched:
        planners["profiles"] = lambda rows: tally_profiles(_within(rows, kept))
    if options.baseline is not None:
        planners["changes"] = lambda rows: _changes(_within(rows, kept), options)
    if request.sampling.cluster and not request.engine:
        planners["patients"] = _patients
    counted, found = _counted(request, planners), None
    scores = StoredTable(counted["scores"], SCORES) if binned else None
    coarse_edges = binned.coarse_edges if binned else None
    if scores and "counts" not in counted:
        threshold = cuts.get(None) or {str(name): values for name, values in cuts.items()}
        table = open_scores(scores, exact_labels=True)
        counts = counts_at(table, threshold, on_grid=False, coarse_edges=coarse_edges).collected(
            "in-memory"
        )
    else:
        counts = StoredTable(counted["counts"], COUNTS)
    if search and "profiles" in counted:
        try:
            found = search_in(searching, counted["profiles"], search, _MOST_SEARCHED)
        except InputError:
            unsearched = _TOO_LARGE
    return ReportInputs(
        counts,
        scores,
        counted.get("changes"),
        found,
        unsearched,
        coarse_edges,
        counted["patients"].item() if "patients" in counted else None,
        order=_orders(request),
        same_score=same_scores(request.models),
    )


def _search(options: ReportOptions) -> Search | None:
    """The search that `find_subgroups` makes by default, in the errors that the report compares."""
    rates = [rate for rate, own in ((FNR, TPR), (FPR, FPR)) if own in options.comparison.rates]
    usual = resolve_search(Searching(), options.confidence)
    return replace(usual, rates=rates) if rates else None


def _within(request: Request, strata: tuple[Column, ...]) -> Request:
    return replace(request, grouping=replace(request.grouping, strata=strata))


def _counted(request: Request, planners: Mapping[str, _Planner]) -> dict[str, pl.DataFrame]:
    """Collect each planner's table. Rows that are not in memory are read once for them all."""
    if len(planners) < 2 or request.source.height is not None or request.engine:
        return {name: collect(plan(request)) for name, plan in planners.items()}
    return dict(zip(planners, in_one_pass(request, [*planners.values()]), strict=True))


def _patients(request: Request) -> pl.LazyFrame:
    """How many patients have a row that is not excluded."""
    patient, inputs = request.sampling.cluster, request.inputs()
    complete = pl.all_horizontal(inputs[key].is_not_null() for key in request.readings())
    if request.sampling.frequency:
        complete &= inputs["frequency"] > 0
    ids = request.source.read({"id": patient.expr if patient else pl.lit(0), "complete": complete})
    return ids.filter("complete").select(pl.col("id").n_unique())


def _changes(request: Request, options: ReportOptions) -> pl.LazyFrame:
    joint = count_jointly(request, baseline_of(request, options.baseline))
    return changes(joint, options.crude, str(options.baseline))


def _orders(request: Request) -> dict[str, list[str]]:
    columns = request.grouping.columns
    return {c.name: c.dtype.categories.to_list() for c in columns if isinstance(c.dtype, pl.Enum)}
