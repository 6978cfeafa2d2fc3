"""A column's coding as lists of values, for an engine that cannot run Polars' expression.

What a value means is not decided here. The expression is run on the few values that could matter.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_fair.formats.labels import label_of
from polars_fair.options.values import Labels
from polars_fair.request.columns import InputFrame
from polars_fair.request.outcomes import SPELLINGS, Reading


@dataclass(frozen=True)
class Coding:
    """How an outcome or a prediction is read. Any value that is not listed is `UNREADABLE`.

    Attributes:
        values: For 0, 1 and None, the values that are read as that. Decimals are given as floats.
        unrecorded: What a null or NaN is read as.
    """

    values: Mapping[int | None, Sequence[Any]]
    unrecorded: int | None


def coding_of(reading: Reading, source: InputFrame) -> Coding:
    """Find out how a yes-or-no column of a frame is read."""
    column = reading.column
    known = _candidates(column.dtype, reading.labels)
    # A column with a name like `*` is looked up by position, so the probe must have it at the same
    # position.
    position = source.schema.names().index(column.name)
    names = [*(f"{column.name}{index}" for index in range(position)), column.name]
    probe = pl.DataFrame(dict.fromkeys(names, known.extend_constant(None, 1)))
    *codes, unrecorded = probe.select(reading.expr).to_series()
    if isinstance(column.dtype, pl.Decimal):
        known = known.cast(pl.Float64)
    pairs = [*zip(known, codes, strict=True)]
    values = {code: [value for value, own in pairs if own == code] for code in (0, 1, None)}
    return Coding({code: found for code, found in values.items() if found}, unrecorded)


def _candidates(dtype: pl.DataType, labels: Labels | None) -> pl.Series:
    """Every value that a coding could recognise, and perhaps a few more."""
    values: list[Any]
    if dtype == pl.Null:
        values = []
    elif dtype == pl.String:
        values = [*SPELLINGS] if labels is None else [label_of(key, "labels") for key in labels]
    else:
        values = [0, 1]
        for key in labels or ():
            for parse in (int, float):
                with suppress(ValueError):
                    values.append(parse(str(key)))
    if isinstance(dtype, pl.Decimal):
        # A number that does not fit raises even when the cast is not strict. Text does not.
        values = [str(value) for value in values]
    typed = (pl.Series([value], strict=False).cast(dtype, strict=False) for value in values)
    known = pl.concat([pl.Series(dtype=dtype), *typed]).drop_nulls()
    return (known.drop_nans() if dtype.is_float() else known).unique(maintain_order=True)
