"""The ways to count keys in one scan. Each gives the key's words and the number of `rows`.

Faulty rows are counted under their check's key.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod

import polars as pl

from polars_fair.counting.codes import unsigned
from polars_fair.counting.grouping import Grouping
from polars_fair.counting.keys import Budget, Layout
from polars_fair.plans import refusal

# A batch's hash table should stay in the processor's cache. A poor guess costs time only.
BATCH_BUDGET = Budget(keys=14_000, guess=10)
# With more keys than fit its hot table, the streaming group-by keeps rows until the end.
# A poor guess would cost memory, so columns of unknown levels never share a block.
SUM_BUDGET = Budget(keys=8_000, guess=1_000)

# Counting one block by hashing costs about as much as this many masks.
_MASKS_PER_BLOCK = 220
_KEYS_PER_BATCH = 2**23
_BATCH_ROWS = 2**18


def masks_are_faster(alone: Layout, shared: Layout) -> bool:
    """Whether to count `alone` with masks rather than `shared` in batches."""
    if any(code.levels is None for code in (*alone.strata, *alone.columns)):
        return False
    masks = sum(
        len(alone.families[block.family].values)
        * prod(code.null + 1 for _, code, _ in alone.fields(block))
        for block in alone.blocks
    )
    return masks <= _MASKS_PER_BLOCK * len(shared.blocks)


def with_masks(rows: pl.LazyFrame, layout: Layout, checks: Sequence[pl.Expr]) -> pl.LazyFrame:
    """Compare each row with every possible key, and count the bits: no hashing at all.

    It needs every level in the schema, and one attribute to a block.
    """
    dense: dict[str, pl.Expr] = {}
    keys: list[int] = []
    masks: list[pl.Expr] = []
    for block in layout.blocks:
        fields, states = layout.fields(block), layout.families[block.family].values
        radixes = [code.null + 1 for _, code, _ in fields]
        dtype = unsigned((states.stop * prod(radixes)).bit_length())
        number = pl.col(f"state{block.family}").cast(dtype)
        units = [states.stop * prod(radixes[:index]) for index in range(len(fields))]
        for (value, _, _), unit in zip(fields, units, strict=True):
            number = number + value.cast(dtype) * unit
        name = f"dense{block.first_slot}"
        dense[name], column = number, pl.col(name)
        for codes in product(*map(range, radixes)):
            first = sum(code * unit for code, unit in zip(codes, units, strict=True))
            key = sum(code << field[2].shift for code, field in zip(codes, fields, strict=True))
            keys += [layout.slot_key(block.first_slot) + key + state for state in states]
            masks += [column == first + state for state in states]
    keys += [layout.slot_key(layout.first_check + index) for index in range(len(checks))]
    totals = pl.concat_list(mask.sum() for mask in (*masks, *checks))
    # Boolean sums wrap silently at 2**32 rows, where pl.len() raises.
    return (
        rows.with_columns(**dense)
        .select(rows=pl.when(pl.len() > 0).then(totals))
        .filter(pl.col("rows").is_not_null())
        .with_columns(pl.lit(keys, pl.List(layout.dtype)).alias(layout.words[0]))
        .explode("rows", layout.words[0])
        .filter(pl.col("rows") > 0)
        .with_columns(pl.col("rows").cast(pl.Int64))
    )


def in_batches(
    rows: pl.LazyFrame, layout: Layout, checks: Sequence[pl.Expr], grouping: Grouping
) -> pl.LazyFrame:
    """Count each block within consecutive batches of rows.

    Polars streams a group-by on a sorted key, so each batch is counted and let go. Its counts are
    reduced to margins before they meet those of other batches, so a block with millions of
    distinct keys does not make memory grow.
    """
    keys = _keys(layout)
    faults = {f"check{index}": pl.when(check).then(True) for index, check in enumerate(checks)}
    counted = [pl.col(name).alias("key").value_counts(name="rows").alias(name) for name in keys]
    for index, name in enumerate(faults):
        found = pl.struct(key=layout.check_key(index), rows=pl.col(name).count())
        counted.append(pl.concat_list(found).alias(name))
    # Strata multiply the keys, and a batch must be much longer than its counts to reduce anything.
    size = max(_BATCH_ROWS, _KEYS_PER_BATCH // max(len(keys), 8) if layout.strata else 0)
    batches = (
        rows.select(**keys, **faults)
        .with_row_index("batch")
        .with_columns(pl.col("batch") // size)
        .set_sorted("batch")
        .group_by("batch")
        .agg(counted)
    )
    counts = _stacked(_stop_at_ids(batches, layout, grouping).drop("batch"), layout)
    return layout.margins(counts).group_by(layout.words).agg(pl.col("rows").sum())


def with_sums(
    rows: pl.LazyFrame,
    layout: Layout,
    checks: Sequence[pl.Expr],
    measures: Mapping[str, pl.Expr],
    carried: Sequence[str],
) -> pl.LazyFrame:
    """Stack the blocks for one group-by, which adds up `measures` instead of counting rows."""
    # Rows are added up as a measure, since a group's own length would wrap at 2**32.
    measures = {"rows": pl.lit(1, pl.Int64), **measures}
    keys = _keys(layout)
    keys |= {f"check{i}": pl.when(c).then(layout.check_key(i)) for i, c in enumerate(checks)}
    stacked = layout.split(
        rows.with_columns(**keys, **measures)
        .unpivot(list(keys), index=[*measures, *carried], value_name="key")
        .drop("variable")
        .filter(pl.col("key").is_not_null())
    )
    totals = stacked.group_by(*layout.words, *carried).agg(pl.col(*measures).sum())
    return layout.margins(totals)


def with_ranks(
    rows: pl.LazyFrame,
    layout: Layout,
    checks: Sequence[pl.Expr],
    measures: Mapping[str, pl.Expr],
    ranked: str,
) -> pl.LazyFrame:
    """Add up `measures`, and list the `ranks` that each key's rows have in the column `ranked`.

    This holds every row in memory. They are sorted once, which leaves every list in order, and the
    keys come back in the order of their lowest rank. It needs one attribute to a block.
    """
    totals = [pl.len().alias("rows"), *(pl.col(name).sum() for name in measures)]
    # The keys must be columns: Polars can mistake two windows over like-named expressions for one.
    keys, blocks = _keys(layout), {}
    for name in keys:
        found = pl.struct(pl.col(name).first().alias("key"), *totals, pl.col("ranks").implode())
        blocks[name] = found.over(name, mapping_strategy="explode").implode()
    for index, check in enumerate(checks):
        found = pl.struct(
            layout.check_key(index).alias("key"),
            check.sum().alias("rows"),
            *totals[1:],
            pl.col("ranks").head(0).implode(),
        )
        blocks[f"check{index}"] = found.implode()
    ordered = rows.with_columns(**keys).sort(ranked)
    lists = ordered.with_columns(ranks=pl.col(ranked).rle_id(), **measures).select(**blocks)
    return _stacked(lists, layout)


def _keys(layout: Layout) -> dict[str, pl.Expr]:
    return {f"block{block.first_slot}": layout.key(block) for block in layout.blocks}


def _stacked(lists: pl.LazyFrame, layout: Layout) -> pl.LazyFrame:
    """One row for each count in columns that are lists of counts."""
    counts = lists.unpivot().select("value").explode("value").unnest("value")
    return layout.split(counts.filter(pl.col("rows") > 0).cast({"rows": pl.Int64}))


def _stop_at_ids(batches: pl.LazyFrame, layout: Layout, grouping: Grouping) -> pl.LazyFrame:
    """Refuse an id column at its first batch, before its values have filled the memory."""
    # The labels that `missing` names, both zeros and the NaNs are not groups of their own.
    allowed = grouping.max_groups + len(grouping.missing) + 16
    places = {c: (block, place) for block in layout.blocks for c, place in block.places.items()}
    faults = []
    for column, (block, place) in places.items():
        if layout.columns[column].unbounded:
            key = pl.element().struct.field("key")
            word = key.struct[place.word] if len(layout.words) > 1 else key
            values = pl.col(f"block{block.first_slot}").list.eval(
                word & pl.lit(place.mask, layout.dtype)
            )
            text = grouping.too_many_groups(grouping.columns[column].name)
            faults.append(pl.when(values.list.n_unique() > allowed).then(pl.lit(text)))
    return batches.filter(refusal(pl.coalesce(faults))) if faults else batches
