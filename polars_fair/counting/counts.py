"""The counts table of some rows."""

from itertools import accumulate

import polars as pl

from polars_fair.counting.cells import to_cells
from polars_fair.counting.job import job_of
from polars_fair.counting.patients import cells_by_patient, totals_by_patient
from polars_fair.counting.states import families_of
from polars_fair.counting.tally import read, tally
from polars_fair.formats.counts import (
    COUNT_COLUMNS,
    COUNTS,
    COUNTS_WITHOUT_OUTCOMES,
)
from polars_fair.formats.table import Table, in_order
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.expressions import lookup
from polars_fair.metrics import CELLS
from polars_fair.request.resolve import Request


def count_with_patients(request: Request) -> tuple[Table, int]:
    """The counts table of clustered rows, and how many patients have a row that is not excluded.

    The rows are read during the call.
    """
    rows = read(request.source, request.inputs())
    complete = pl.all_horizontal(pl.col(list(request.readings())).is_not_null())
    complete &= pl.col("frequency") > 0 if request.sampling.frequency else True
    first = pl.when(complete).then("cluster").is_first_distinct() & complete
    totals = totals_by_patient(rows.with_columns(first=first), request, "first")
    patients = pl.col("first").filter(pl.col("attribute") == 0, pl.col("model") == 0).sum()
    return finish(request, cells_by_patient(totals, request)), collect(
        totals.select(patients)
    ).item()


def count(request: Request) -> Table:
    """The counts table, as the first steps of a plan."""
    sampling, families = request.sampling, families_of(request)
    rows = read(request.source, request.inputs())
    if sampling.cluster:
        cells = cells_by_patient(totals_by_patient(rows, request), request)
    else:
        keys = [*request.grouping.strata_keys, "attribute", "group"]
        cells = to_cells(
            tally(rows, job_of(request, families), request.source),
            families,
            keys,
            sampling.prefixes(),
        )
    return finish(request, cells)


def finish(request: Request, cells: pl.LazyFrame) -> Table:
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
        plan = plan.filter(has_people).with_columns(pl.col(COUNT_COLUMNS).cast(pl.Int64))
    kind = COUNTS if request.outcomes else COUNTS_WITHOUT_OUTCOMES
    strata = tuple(column.name for column in grouping.strata)
    return Table(plan, strata, tuple(variants), kind.values(*sampling.given), kind=kind)
