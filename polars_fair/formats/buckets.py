"""A clustered table is stored with rows for each bucket, and worked on with those rows packed.

In a counts table, every row is one bucket of a group. In a score table, the rows of the fine bins
have no bucket, and further rows hold each bucket's totals in a few coarse bins. Those totals are in
columns of their own, so that adding up a column never counts a patient twice.
"""

from collections.abc import Sequence

import polars as pl

from polars_fair.errors import arg
from polars_fair.formats.kinds import BUCKET, BUCKET_BIN, TableKind
from polars_fair.formats.packed import (
    BUCKETS,
    EXCLUDED,
    EXCLUDED_CASE,
    FIRST_COMPLETE,
    PACKED,
    RecordLayout,
    packed_from,
)
from polars_fair.formats.spreading import Spread
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.guards import Check

# No count makes more coarse bins than this.
_MOST_BINS = 2_000


def bucket_faults(kind: TableKind, values: Sequence[str], group: Sequence[str]) -> list[pl.Expr]:
    """The faults that show damage to a table's buckets. `group` has the keys of one group."""
    bucket, subject = pl.col(BUCKET), f"The {kind.name} has "
    merging = f". Tables can be merged only if all were counted with {arg('cluster')}, or none."
    valid = bucket.is_between(0, BUCKETS - 1)
    checks = []
    if kind.bucket_prefix:
        valid &= pl.col(BUCKET_BIN).is_between(0, _MOST_BINS).fill_null(True)
        in_buckets = {n: pl.col(kind.bucket_prefix + n) for n in in_each_bucket(kind, values)}
        valid &= pl.all_horizontal(
            (total.is_finite() & ((total >= 0) | (kind.sources[name][0] == "total"))).fill_null(
                False
            )
            for name, total in in_buckets.items()
        )
        unequal = pl.any_horizontal(
            (pl.col(name).sum() != total.sum()).over(group)
            for name, total in in_buckets.items()
            if kind.sources[name][0] == "people"
        )
        before = f"{subject}buckets that do not add up to its bins in "
        checks.append(Check(unequal, before, f"{merging} Keep all the rows of a group."))
    else:
        # A row of format 1 has moments in place of a bucket.
        moments = [name for name in values if name not in (*kind.sources, PACKED)]
        unclustered = bucket.is_null() == (pl.col(moments[0]).is_null() if moments else True)
        checks.append(Check(unclustered, f"{subject}no {BUCKET} in ", merging, BUCKET))
    before = f"{subject}a bucket that is out of range, or a total in one, in "
    checks.append(Check(bucket.is_not_null() & ~valid, before, ". Count the rows again.", BUCKET))
    return [check.fault(check.rows.sum()) for check in checks]


def in_each_bucket(kind: TableKind, values: Sequence[str]) -> list[str]:
    """The totals that are stored for each bucket. A score table's buckets have no `n`."""
    names = [name for name in values if name in kind.sources]
    return [name for name in names if name != "n"] if kind.bucket_prefix else names


def with_buckets_packed(plan: pl.LazyFrame, kind: TableKind, values: Sequence[str]) -> pl.LazyFrame:
    """Give each row of a bucket its totals in `packed`, which is null in any other row."""
    layout, is_bucket = RecordLayout.of(values), pl.col(BUCKET).is_not_null()
    totals = {name: pl.col(kind.bucket_prefix + name) for name in in_each_bucket(kind, values)}
    alone = {kind.sources[name]: total for name, total in totals.items()}
    cases = totals.get("excluded_positives", pl.lit(0)).fill_null(0)
    alone |= {("people", (EXCLUDED,)): totals["excluded"] - cases}
    level = pl.col(BUCKET_BIN).fill_null(0) if kind.bucket_prefix else pl.lit(0)

    def record(state: int) -> tuple[pl.Expr, dict[str, pl.Expr]]:
        measures = {name: alone.get((name, (state,)), pl.lit(0)) for name in layout.measures}
        if state < FIRST_COMPLETE:
            return pl.col(BUCKET) + state * BUCKETS, measures
        if MAXIMUM in measures:
            measures[MAXIMUM] = totals[MAXIMUM]
        return pl.col(BUCKET) + (state + 2 * level) * BUCKETS, measures

    records = [*map(record, (EXCLUDED, EXCLUDED_CASE, *kind.sources["n"][1]))]
    plan = plan.with_columns(pl.when(is_bucket).then(packed_from(records)).alias(PACKED))
    if kind.bucket_prefix:
        # A score table's buckets join the group's row of excluded patients, which has no bin.
        plan = plan.with_columns(pl.when(~is_bucket).then(BUCKET_BIN))
    return plan


def with_buckets_spread(
    plan: pl.LazyFrame, kind: TableKind, values: Sequence[str]
) -> tuple[pl.LazyFrame, list[str]]:
    """The stored rows of a table that has `packed`, and its columns after `group`."""
    prefix, in_buckets = kind.bucket_prefix, in_each_bucket(kind, values)
    sources = {prefix + name: kind.sources[name] for name in in_buckets}
    spread = Spread(RecordLayout.of(values), sources, BUCKET, BUCKET_BIN if prefix else None)
    bins = [name for name in values if name in (*kind.bins, BUCKET_BIN)]
    totals = [name for name in values if name not in (*bins, PACKED)]
    schema = plan.collect_schema()
    keys = [name for name in schema if name not in (*totals, BUCKET_BIN, PACKED)]
    result = pl.Schema({name: schema[name] for name in (*keys, *totals)} | spread.schema)

    def kernel(frame: pl.DataFrame) -> pl.DataFrame:
        owners, rows = spread.rows(frame[PACKED])
        buckets = frame.select(keys)[owners].hstack(rows)
        is_kept = pl.col("n") + pl.col("excluded") > 0 if prefix else pl.col(PACKED).is_null()
        kept = frame.with_row_index("owner").filter(is_kept).drop(PACKED)
        parts = [result.to_frame(), buckets]
        if kept.is_empty():
            return pl.concat(parts, how="diagonal")
        both = pl.concat([parts[0], kept, buckets.hstack([owners.alias("owner")])], how="diagonal")
        return both.sort("owner", maintain_order=True).select(result.names())

    plan = plan.map_batches(kernel, schema=result)
    if not prefix:
        return plan, [BUCKET, *totals]
    is_bucket = pl.col(BUCKET).is_not_null()
    plan = plan.with_columns(
        pl.when(is_bucket).then(0).otherwise(pl.col(totals)).name.keep(),
        pl.col(*sources).fill_null(0),
    )
    return plan, [*bins, BUCKET, *totals, *sources]
