"""The one scan: count rows by stratum, attribute, group and state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_fair.counting import reducers
from polars_fair.counting.codes import code_for, levels_of, unless_an_id
from polars_fair.counting.columns import Source
from polars_fair.counting.distinct import distinct_rows, stack_attributes
from polars_fair.counting.grouping import Grouping
from polars_fair.counting.groups import name_groups
from polars_fair.counting.keys import Budget, Layout, States
from polars_fair.counting.labels import label
from polars_fair.counting.readings import Check
from polars_fair.plans import collect, guard, lookup, rows_phrase, sentence, sum_where

# Up to here, hashing a frame's own columns takes no longer than planning its masks.
_TOO_SMALL_FOR_MASKS = 400_000


@dataclass(frozen=True)
class Job:
    """What to count. The expressions refer to the columns that `read` selected.

    `measures` are added up, `carried` columns are further keys. With `ranked`, each count comes
    with the list of its rows' `ranks` in that column.
    """

    grouping: Grouping
    families: Sequence[States]
    checks: Sequence[Check]
    measures: Mapping[str, pl.Expr] = field(default_factory=dict)
    carried: Sequence[str] = ()
    ranked: str | None = None

    @property
    def plain(self) -> bool:
        """Whether counting rows is all there is to do."""
        return not (self.measures or self.carried or self.ranked)


def read(source: Source, inputs: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    """The caller's columns under our own names, with any constant repeated for every row."""
    return source.plan.with_columns(**inputs).select(list(inputs))


def tally(rows: pl.LazyFrame, job: Job, height: int | None) -> pl.LazyFrame:
    """Count `rows`, and refuse them if a check finds any.

    The result has the strata, the `attribute` number, the `group` label, the `family` number, the
    `state`, the carried columns, `rows`, the measures and any ranks. Equal keys may repeat, since
    different values can share a label. `height` is that of an eager frame, which is read now.
    """
    grouping = job.grouping
    parts = max(len(attribute.parts) for attribute in grouping.attributes)
    levels = [levels_of(column.dtype) for column in grouping.columns]
    distinct = None
    if job.plain and height is not None and (None in levels or height <= _TOO_SMALL_FOR_MASKS):
        distinct = distinct_rows(rows, height, len(grouping.attributes) * len(job.families))
    if distinct is None:
        labelled = _through_keys(rows, job, parts, eager=height is not None)
    else:
        sound = guard(distinct, [fault(c, sum_where("rows", c.rows)) for c in job.checks])
        labelled = stack_attributes(sound, grouping, job.families, parts)
    keys = [*grouping.strata_keys, "attribute", "group", "family", "state", *job.carried]
    values = ["rows", *job.measures, *(["ranks"] if job.ranked else [])]
    return name_groups(labelled, grouping, parts, levels).select(*keys, *values)


def fault(check: Check, count: pl.Expr) -> pl.Expr:
    """A check's sentence, if it found any rows."""
    return pl.when(count > 0).then(sentence(check.before, rows_phrase(count), check.after))


def _through_keys(rows: pl.LazyFrame, job: Job, parts: int, *, eager: bool) -> pl.LazyFrame:
    layout, totals = _count(rows, job)
    if eager:
        totals = collect(totals).lazy()
    slot = pl.col("slot")
    faults = [
        fault(check, sum_where("rows", slot == layout.first_check + index))
        for index, check in enumerate(job.checks)
    ]
    sound = guard(totals.with_columns(slot=layout.slot()), faults).filter(slot < layout.first_check)
    return _decode(sound, layout, job.grouping, parts)


def _count(rows: pl.LazyFrame, job: Job) -> tuple[Layout, pl.LazyFrame]:
    """Choose a way to count. They differ in speed and memory, never in the result."""
    grouping, checks = job.grouping, [check.rows for check in job.checks]
    strata = [
        code_for(pl.col(key), column.dtype)
        for key, column in zip(grouping.strata_keys, grouping.strata, strict=True)
    ]
    columns = [
        code_for(pl.col(key), column.dtype, grouping.too_many_groups(column.name))
        for key, column in zip(grouping.column_keys, grouping.columns, strict=True)
    ]

    def lay_out(budget: Budget | None) -> Layout:
        return Layout(strata, columns, grouping.attributes, job.families, len(checks), budget)

    if job.plain:
        alone, shared = lay_out(None), lay_out(reducers.BATCH_BUDGET)
        if reducers.masks_are_faster(alone, shared):
            return alone, reducers.with_masks(rows.with_columns(**alone.coded()), alone, checks)
        coded = rows.with_columns(**shared.coded())
        return shared, reducers.in_batches(coded, shared, checks, grouping)
    # Only batches can count a column's values cheaply as they go.
    for code, column in zip(columns, grouping.columns, strict=True):
        if code.unbounded:
            rows = rows.filter(unless_an_id(code.expr, grouping.too_many_groups(column.name)))
    layout = lay_out(None if job.carried or job.ranked else reducers.SUM_BUDGET)
    coded = rows.with_columns(**layout.coded())
    if job.ranked:
        return layout, reducers.with_ranks(coded, layout, checks, job.measures, job.ranked)
    return layout, reducers.with_sums(coded, layout, checks, job.measures, job.carried)


def _decode(plan: pl.LazyFrame, layout: Layout, grouping: Grouping, parts: int) -> pl.LazyFrame:
    """Unpack each key, with `column<j>` and `part<j>` for each part of its attribute."""
    slot = pl.col("slot")
    strata = zip(grouping.strata_keys, layout.strata, layout.strata_places, strict=True)
    unpacked = {
        **{key: code.decoded(layout.read(place)) for key, code, place in strata},
        "attribute": lookup([member for _, member in layout.slots], slot, pl.UInt32),
        "family": lookup([block.family for block, _ in layout.slots], slot, pl.UInt32),
        "state": layout.state(),
    }
    labels = {}
    for position in range(parts):
        column, code = f"column{position}", f"code{position}"
        unpacked[column], unpacked[code] = layout.part(position)
        used = {a.parts[position] for a in grouping.attributes if position < len(a.parts)}
        labels[f"part{position}"] = pl.coalesce(
            label(
                layout.columns[index].decoded(pl.when(pl.col(column) == index).then(code)),
                grouping.columns[index].dtype,
            )
            for index in sorted(used)
        )
    return plan.with_columns(**unpacked).with_columns(**labels)
