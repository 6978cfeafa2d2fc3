"""The one scan: count rows by stratum, attribute, group and state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_fair.counting import reducers
from polars_fair.counting.codes import code_for
from polars_fair.counting.columns import Source
from polars_fair.counting.grouping import Grouping
from polars_fair.counting.groups import name_groups
from polars_fair.counting.keys import Budget, Layout, States
from polars_fair.counting.labels import label
from polars_fair.counting.readings import Check
from polars_fair.plans import collect, guard, lookup, rows_phrase, sentence, sum_where

_SAMPLE_ROWS = 4_096
_SMALL_FRAME = 100_000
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


def read(source: Source, inputs: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    """The caller's columns under our own names, with any constant repeated for every row."""
    return source.plan.with_columns(**inputs).select(list(inputs))


def tally(rows: pl.LazyFrame, job: Job, height: int | None) -> pl.LazyFrame:
    """Count `rows`, and refuse them if a check finds any.

    The result has the strata, the `attribute` number, the `group` label, the `family` number, the
    `state`, the carried columns, `rows`, the measures and any ranks. Equal keys may repeat, since
    different values can share a label. `height` is that of an eager frame, which is read now.
    """
    layout, totals = _count(rows, job, height)
    if height is not None and height > _SMALL_FRAME:
        totals = collect(totals).lazy()
    slot = pl.col("slot")
    faults = [
        fault(check, sum_where("rows", slot == layout.first_check + index))
        for index, check in enumerate(job.checks)
    ]
    sound = guard(totals.with_columns(slot=layout.slot()), faults).filter(slot < layout.first_check)
    decoded, parts = _decode(sound, layout, job.grouping)
    named = name_groups(decoded, job.grouping, parts, [code.levels for code in layout.columns])
    keys = [*job.grouping.strata_keys, "attribute", "group", "family", "state", *job.carried]
    return named.select(*keys, "rows", *job.measures, *(["ranks"] if job.ranked else []))


def fault(check: Check, count: pl.Expr) -> pl.Expr:
    """A check's sentence, if it found any rows."""
    return pl.when(count > 0).then(sentence(check.before, rows_phrase(count), check.after))


def _count(rows: pl.LazyFrame, job: Job, height: int | None) -> tuple[Layout, pl.LazyFrame]:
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

    def summed(layout: Layout, plan: pl.LazyFrame, count: pl.Expr) -> tuple[Layout, pl.LazyFrame]:
        measures = {"rows": count.cast(pl.Int64), **job.measures}
        coded = plan.with_columns(**layout.coded())
        return layout, reducers.with_sums(coded, layout, checks, measures, job.carried)

    if job.ranked:
        alone = lay_out(None)
        coded = rows.with_columns(**alone.coded())
        return alone, reducers.with_ranks(coded, alone, checks, job.measures, job.ranked)
    if job.measures or job.carried:
        return summed(lay_out(None if job.carried else reducers.SUM_BUDGET), rows, pl.lit(1))
    alone, shared = lay_out(None), lay_out(reducers.BATCH_BUDGET)
    large = height is None or height > _TOO_SMALL_FOR_MASKS
    if large and reducers.masks_are_faster(alone, shared):
        return alone, reducers.with_masks(rows.with_columns(**alone.coded()), alone, checks)
    if height is not None and _repeats_itself(rows, height):
        distinct = collect(rows.group_by(pl.all()).len())
        return summed(alone, distinct.lazy(), pl.col("len"))
    coded = rows.with_columns(**shared.coded())
    return shared, reducers.in_batches(coded, shared, checks, grouping)


def _repeats_itself(rows: pl.LazyFrame, height: int) -> bool:
    """Whether a frame in memory has few distinct rows.

    Then one group-by on its own columns beats coding each text column first.
    """
    if height <= _SMALL_FRAME:
        return True
    starts = range(0, height, height // 4)
    sample = collect(pl.concat(rows.slice(start, _SAMPLE_ROWS // 4) for start in starts))
    return sample.n_unique() * 4 <= sample.height


def _decode(plan: pl.LazyFrame, layout: Layout, grouping: Grouping) -> tuple[pl.LazyFrame, int]:
    """Unpack each key, with `column<j>` and `part<j>` for each part of its attribute."""
    slot = pl.col("slot")
    strata = zip(grouping.strata_keys, layout.strata, layout.strata_places, strict=True)
    unpacked = {
        **{key: code.decoded(layout.read(place)) for key, code, place in strata},
        "attribute": lookup([member for _, member in layout.slots], slot, pl.UInt32),
        "family": lookup([block.family for block, _ in layout.slots], slot, pl.UInt32),
        "state": layout.state(),
    }
    parts = max(len(attribute.parts) for attribute in grouping.attributes)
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
    return plan.with_columns(**unpacked).with_columns(**labels), parts
