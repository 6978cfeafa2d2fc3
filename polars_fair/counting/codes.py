"""A column's values as unsigned integers that fit in a key, and back again."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

_UNSIGNED = {8: pl.UInt8, 16: pl.UInt16, 32: pl.UInt32, 64: pl.UInt64, 128: pl.UInt128}
_BITS: dict[object, int] = {
    **{dtype: bits for bits, dtype in _UNSIGNED.items() if bits < 128},
    pl.Int8: 8,
    pl.Int16: 16,
    pl.Int32: 32,
    pl.Int64: 64,
    pl.Float32: 32,
    pl.Float64: 64,
}


@dataclass(frozen=True, eq=False)
class Code:
    """Codes run from 0 to `null`, which stands for null.

    `levels` is the number of values if the type fixes it. `limited` says that encoding itself
    stops a column with very many values.
    """

    expr: pl.Expr
    null: int
    restore: Callable[[pl.Expr], pl.Expr]
    levels: int | None = None
    limited: bool = False

    @property
    def bits(self) -> int:
        return max(self.null.bit_length(), 1)

    @property
    def unbounded(self) -> bool:
        """Whether an id column of this type would get through encoding."""
        return self.levels is None and not self.limited

    def encoded(self) -> pl.Expr:
        """Each row's code."""
        return self.expr.cast(unsigned(self.bits)).fill_null(self.null)

    def decoded(self, code: pl.Expr) -> pl.Expr:
        """The value of a code."""
        return self.restore(pl.when(code != self.null).then(code))


def unsigned(bits: int) -> type[pl.DataType]:
    """The narrowest type that holds so many bits. Arithmetic on rows is faster in narrow types."""
    return next(dtype for width, dtype in _UNSIGNED.items() if width >= bits)


def levels_of(dtype: pl.DataType) -> int | None:
    """How many values a type has, if the schema says."""
    if isinstance(dtype, pl.Enum):
        return len(dtype.categories)
    return 2 if dtype == pl.Boolean else None


def code_for(value: pl.Expr, dtype: pl.DataType, fresh: pl.Categorical) -> Code:
    """Choose a column's code. Text, and any type without bits of its own, goes in `fresh`."""
    if dtype == pl.Boolean:
        return Code(value, 2, lambda code: code == 1, levels=2)
    physical = pl.Series(dtype=dtype).to_physical().dtype
    if (levels := levels_of(dtype)) is not None:
        return Code(
            value.to_physical(), levels, lambda code: code.cast(physical).cat.to(dtype), levels
        )
    if isinstance(dtype, pl.Categorical):
        # Polars keeps the largest physical value free.
        return Code(
            value.to_physical(),
            2 ** _BITS[physical] - 1,
            lambda code: code.cast(physical).cat.to(dtype),
            limited=_BITS[physical] <= 16,
        )
    if physical in _BITS:
        # Text for a number is made on the small table: casting every row costs five times as much.
        raw = unsigned(_BITS[physical])
        return Code(
            value.to_physical().reinterpret(dtype=raw),
            2 ** _BITS[physical],
            lambda code: code.cast(raw).reinterpret(dtype=physical).cast(dtype),
            limited=_BITS[physical] <= 16,
        )
    as_text = value if dtype == pl.String else value.cast(pl.String)
    text = code_for(as_text.cast(fresh), fresh, fresh)
    return Code(
        text.expr,
        text.null,
        lambda code: text.restore(code).cast(pl.String).cast(dtype),
        limited=text.limited,
    )
