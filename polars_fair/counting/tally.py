"""The one scan: count rows by stratum, attribute, group and state."""

from collections.abc import Sequence

import polars as pl

from polars_fair.counting.choose import Keyed, choose, choose_packed
from polars_fair.counting.groups import name_groups
from polars_fair.counting.job import POLARS, Job, job_of
from polars_fair.counting.packing import Packing
from polars_fair.counting.remote import packed_totals, tally_of
from polars_fair.counting.shelf import PIECES
from polars_fair.counting.states import Family, measures_of
from polars_fair.counting.strategies.distinct import stack_attributes
from polars_fair.formats.labels import label
from polars_fair.formats.packed import PACKED
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.expressions import lookup, sum_where
from polars_fair.lazy.guards import faults_of, guard
from polars_fair.request.attributes import Grouping
from polars_fair.request.columns import InputFrame
from polars_fair.request.resolve import Request


def tally(request: Request, families: Sequence[Family]) -> pl.LazyFrame:
    """Count the rows, and refuse them if any fails a check.

    The result has the strata, the `attribute` number, the `group` label, the `family` number, the
    `state`, `rows` and the measures. Equal keys may repeat, since different values can
    share a label. An eager source is read during the call.
    """
    keys = [*request.grouping.strata_keys, "attribute", "group", "family", "state"]
    measures = measures_of(families[0], request, POLARS)
    return tally_by_parts(request, families, packed=False).select(*keys, "rows", *measures)


def tally_packed(request: Request, families: Sequence[Family]) -> pl.LazyFrame:
    """As `tally`, but a group's states and measures are all in `packed`."""
    keys = [*request.grouping.strata_keys, "attribute", "group", "family"]
    return tally_by_parts(request, families, packed=True).select(*keys, PACKED)


def tally_by_parts(request: Request, families: Sequence[Family], *, packed: bool) -> pl.LazyFrame:
    """As `tally` or `tally_packed`, with the label of each `part<j>` kept too."""
    if request.engine:
        tallied = tally_of(request.engine(request, families), request)
        return tallied.with_columns(packed_totals(request, families)) if packed else tallied
    rows, job = request.source.read(request.inputs()), job_of(request, families)
    return (_packed if packed else _by_state)(rows, job, request.source)


def _by_state(rows: pl.LazyFrame, job: Job, source: InputFrame) -> pl.LazyFrame:
    grouping, strategy = job.grouping, choose(rows, job, source.height)
    if isinstance(strategy, Keyed):
        labelled = _through_keys(rows, job, strategy, eager=source.eager)
    else:
        found = [sum_where("rows", check.rows) for check in job.checks]
        validated = guard(strategy.lazy(), faults_of(job.checks, found))
        labelled = stack_attributes(validated, grouping, job.families)
    return name_groups(labelled, grouping, pl.col("people" if "people" in job.sums else "rows"))


def tally_ranked(rows: pl.LazyFrame, job: Job, source: InputFrame) -> pl.LazyFrame:
    """As `tally_packed`, with the `pieces` of any scores that the job puts on its shelf."""
    keys = [*job.grouping.strata_keys, "attribute", "group", "family"]
    pieces = [PIECES] if job.ranked_by else []
    return _packed(rows, job, source).select(*keys, PACKED, *pieces)


def _packed(rows: pl.LazyFrame, job: Job, source: InputFrame) -> pl.LazyFrame:
    labelled = _through_keys(rows, job, choose_packed(job), eager=source.eager)
    return name_groups(labelled, job.grouping, pl.col("rows"))


def _through_keys(rows: pl.LazyFrame, job: Job, strategy: Keyed, *, eager: bool) -> pl.LazyFrame:
    packing, slot = strategy.packing, pl.col("slot")
    totals = strategy.reducer(rows, packing, job)
    if eager:
        totals = collect(totals).lazy()
    found = [sum_where("rows", slot == packing.first_check + i) for i in range(len(job.checks))]
    validated = guard(totals.with_columns(slot=packing.slot()), faults_of(job.checks, found))
    return decode(validated.filter(slot < packing.first_check), packing, job.grouping)


def decode(plan: pl.LazyFrame, packing: Packing, grouping: Grouping) -> pl.LazyFrame:
    """Unpack each key, with `column<j>` and `part<j>` for each part of its attribute."""
    slot = pl.col("slot")
    strata = zip(grouping.strata_keys, packing.strata, packing.strata_places, strict=True)
    unpacked = {
        **{key: code.decoded(packing.read(place)) for key, code, place in strata},
        "attribute": lookup([member for _, member in packing.slots], slot, pl.UInt32),
        "family": lookup([block.family for block, _ in packing.slots], slot, pl.UInt32),
        "state": packing.state(),
    }
    labels = {}
    for position in range(grouping.width):
        column, code = f"column{position}", f"code{position}"
        unpacked[column], unpacked[code] = packing.part(position)
        used = {a.parts[position] for a in grouping.attributes if position < len(a.parts)}
        labels[f"part{position}"] = pl.coalesce(
            label(
                packing.columns[index].decoded(pl.when(pl.col(column) == index).then(code)),
                grouping.columns[index].dtype,
            )
            for index in sorted(used)
        )
    return plan.with_columns(**unpacked).with_columns(**labels)
