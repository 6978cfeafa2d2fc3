"""The counts table of some rows."""

from itertools import accumulate

import polars as pl

from polars_fair.counting.cells import cells_by_bucket, cells_of_sweep, to_cells
from polars_fair.counting.job import job_of
from polars_fair.counting.states import families_of
from polars_fair.counting.tally import tally, tally_packed
from polars_fair.formats.counts import (
    COUNT_COLUMNS,
    COUNTS,
    COUNTS_WITHOUT_OUTCOMES,
    EXCLUDED_CASES,
)
from polars_fair.formats.packed import PACKED, RecordLayout, added
from polars_fair.formats.table import Table, in_order
from polars_fair.lazy.expressions import lookup
from polars_fair.metrics import CELLS
from polars_fair.request.resolve import Request
from polars_fair.request.scores import MANY_THRESHOLDS


def count(request: Request) -> Table:
    """The counts table, as the first steps of a plan."""
    families = families_of(request)
    if request.sampling.cluster:
        return to_counts(request, tally_packed(request, families))
    thresholds = [model.reading.levels - 1 for model in request.models]
    if max(thresholds) <= MANY_THRESHOLDS or len(families) < len(thresholds):
        return to_counts(request, tally(request, families))
    keys = [*request.grouping.strata_keys, "attribute", "group"]
    tallied, measures = tally_packed(request, families), job_of(request, families).layout.measures
    return _finished(request, cells_of_sweep(tallied, thresholds, keys, measures))


def to_counts(request: Request, tallied: pl.LazyFrame) -> Table:
    """The counts table, from what `tally` gives or, with `cluster`, `tally_packed`."""
    keys = [*request.grouping.strata_keys, "attribute", "group"]
    if not request.sampling.cluster:
        cells = to_cells(tallied, families_of(request), keys, request.sampling.prefixes())
        return _finished(request, cells)
    values = COUNTS.values(*request.given)
    groups = tallied.group_by(*keys, model="family").agg(PACKED)
    groups = groups.with_columns(added(pl.col(PACKED), RecordLayout.of(values)))
    thresholds = [model.reading.levels - 1 for model in request.models]
    return _finished(request, cells_by_bucket(groups, thresholds, values))


def _finished(request: Request, cells: pl.LazyFrame) -> Table:
    """Order the cells, and turn the numbers of attributes, models and thresholds into values."""
    grouping, models, sampling = request.grouping, request.models, request.sampling
    model = pl.col("model")
    variants = {}
    if models[0].name is not None:
        variants["model"] = lookup([m.name for m in models], model, pl.String)
    if models[0].thresholds:
        starts = [0, *accumulate(len(m.thresholds) for m in models)]
        position = lookup(starts, model, pl.Int64) + pl.col("step")
        thresholds = [value for m in models for value in m.thresholds]
        variants["threshold"] = lookup(thresholds, position, pl.Float64)
    plan = in_order(cells, [*grouping.strata_keys, "model", "step", "attribute"]).with_columns(
        attribute=lookup(grouping.attribute_names, pl.col("attribute"), pl.String),
        n=pl.sum_horizontal(CELLS),
        **variants,
    )
    if sampling.frequency:
        has_people = pl.col("n") + pl.col("excluded") > 0
        whole_numbers = pl.selectors.by_name(*COUNT_COLUMNS, EXCLUDED_CASES, require_all=False)
        plan = plan.filter(has_people).with_columns(whole_numbers.cast(pl.Int64))
    kind = COUNTS if request.outcomes else COUNTS_WITHOUT_OUTCOMES
    strata = tuple(column.name for column in grouping.strata)
    return Table(plan, strata, tuple(variants), kind.values(*request.given), kind)
