"""Compare each row with every possible key, and count the bits: no hashing at all."""

from itertools import product
from math import prod

import polars as pl

from polars_fair.counting.codes import unsigned
from polars_fair.counting.job import Job
from polars_fair.counting.packing import Packing


def with_masks(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Count the rows that have each possible key.

    The schema must list every level of every column, and each block must have one attribute.
    """
    checks = [check.rows for check in job.checks]
    dense: dict[str, pl.Expr] = {}
    keys: list[int] = []
    masks: list[pl.Expr] = []
    for block in packing.blocks:
        fields, states = packing.fields(block), packing.families[block.family].values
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
            keys += [packing.slot_key(block.first_slot) + key + state for state in states]
            masks += [column == first + state for state in states]
    keys += [packing.slot_key(packing.first_check + index) for index in range(len(checks))]
    totals = pl.concat_list(mask.sum() for mask in (*masks, *checks))
    # Boolean sums wrap silently at 2**32 rows, where pl.len() raises.
    return (
        rows.with_columns(**packing.coded())
        .with_columns(**dense)
        .select(rows=pl.when(pl.len() > 0).then(totals))
        .filter(pl.col("rows").is_not_null())
        .with_columns(pl.lit(keys, pl.List(packing.dtype)).alias(packing.words[0]))
        .explode("rows", packing.words[0])
        .filter(pl.col("rows") > 0)
        .with_columns(pl.col("rows").cast(pl.Int64))
    )
