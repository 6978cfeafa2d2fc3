"""A column's values as unsigned integers that fit in a key, and back again."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

_NAMESPACE = "polars-fair"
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
# A date or a wide integer is coded as its distance from this number. With these bits, that covers
# integers up to about 268 million and dates from 1790 to 2328. Other values are numbered as met.
_LEAST_USUAL = -(2**16)
_NUMBER_BITS, _DATE_BITS = 28, 18


@dataclass(frozen=True, eq=False)
class Code:
    """How one column is written as an unsigned integer.

    Attributes:
        expr: Each row's code, or null where the value is null.
        null: The code that stands for null. It is the highest, and codes start at 0.
        restore: Turns a code back into its value.
        levels: The number of possible values, if the column's type fixes it.
        listed: Whether some values are numbered in the order in which they are met. If so, the code
            `null - 1` means that the numbers ran out.
    """

    expr: pl.Expr
    null: int
    restore: Callable[[pl.Expr], pl.Expr]
    levels: int | None = None
    listed: bool = False

    @property
    def bits(self) -> int:
        return max(self.null.bit_length(), 1)

    def encoded(self) -> pl.Expr:
        """Each row's code. A listed one keeps its type, which saves a cast on its way to a key."""
        if self.listed:
            return self.expr.fill_null(self.null)
        return self.expr.cast(unsigned(self.bits), wrap_numerical=True).fill_null(self.null)

    def decoded(self, code: pl.Expr) -> pl.Expr:
        """The value of a code."""
        return self.restore(pl.when(code != self.null).then(code))


def unsigned(bits: int) -> type[pl.DataType]:
    """The narrowest type with at least this many bits. Arithmetic is faster in narrow types."""
    return next(dtype for width, dtype in _UNSIGNED.items() if width >= bits)


def levels_of(dtype: pl.DataType) -> int | None:
    """How many values a type has, if the schema says."""
    if isinstance(dtype, pl.Enum):
        return len(dtype.categories)
    return 2 if dtype == pl.Boolean else None


def code_for(value: pl.Expr, dtype: pl.DataType, room: int) -> Code:
    """Choose a column's code.

    Values that cannot be coded by their own bits, such as text, are numbered as they are met.
    `room` is how many codes are set aside for that.
    """
    if dtype == pl.Boolean:
        return Code(value, 2, lambda code: code == 1, levels=2)
    physical = pl.Series(dtype=dtype).to_physical().dtype
    if isinstance(dtype, pl.Enum | pl.Categorical) and not _is_fresh(dtype):
        # Polars keeps the largest physical value free.
        null = 2 ** _BITS[physical] - 1 if (levels := levels_of(dtype)) is None else levels
        return Code(
            value.to_physical(), null, lambda code: code.cast(physical).cat.to(dtype), levels
        )
    if physical not in _BITS or _is_fresh(dtype):
        return _listed(value, dtype, room)
    if dtype == pl.Date or (dtype.is_integer() and _BITS[physical] > 16):
        return _narrowed(value, dtype, room)
    # Text for a number is made on the small table: casting every row costs five times as much.
    raw = unsigned(_BITS[physical])
    # Equal floats must have equal bits.
    if dtype.is_float():
        value = pl.when(value == 0).then(value.abs()).otherwise(value.fill_nan(float("nan")))
    return Code(
        value.to_physical().reinterpret(dtype=raw),
        2 ** _BITS[physical],
        lambda code: code.cast(raw).reinterpret(dtype=physical).cast(dtype),
    )


def fresh_categories() -> pl.Categorical:
    """Categories that no other plan shares. Narrower ones can crash Polars when they overflow."""
    return pl.Categorical(pl.Categories.random(_NAMESPACE, pl.UInt32))


def _is_fresh(dtype: pl.DataType) -> bool:
    """Whether a column has `fresh_categories`, so that its values are already numbered from 0."""
    return isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _NAMESPACE


def _listed(value: pl.Expr, dtype: pl.DataType, room: int) -> Code:
    """Number the values in the order in which they are met."""
    fresh = dtype if _is_fresh(dtype) else fresh_categories()
    number = (value if _is_fresh(dtype) else value.cast(pl.String).cast(fresh)).to_physical()
    return Code(
        # `clip` would make the whole audit a tenth slower.
        pl.when(number > room - 2).then(pl.lit(room - 2, pl.UInt32)).otherwise(number),
        room - 1,
        lambda code: code.cast(pl.UInt32).cat.to(fresh).cast(pl.String).cast(dtype),
        listed=True,
    )


def _narrowed(value: pl.Expr, dtype: pl.DataType, room: int) -> Code:
    """A short code for whole numbers and dates, so that two such columns fit in one key.

    A value of a usual size is coded by its distance from the least one. Any other is numbered by
    `_listed`. Polars skips that branch when no row of a batch takes it.
    """
    bits = max(_DATE_BITS if dtype == pl.Date else _NUMBER_BITS, room.bit_length())
    physical = pl.Series(dtype=dtype).to_physical().dtype
    number = value.to_physical()
    least = _LEAST_USUAL if physical.is_signed_integer() else 0
    offset = (number - least).reinterpret(signed=False)
    first_listed = 2**bits - room
    unusual = offset.cast(unsigned(max(bits, _BITS[physical]))) >= first_listed
    wide = unsigned(max(bits, _BITS[physical]))
    listed = _listed(pl.when(unusual).then(number), physical, room)

    def restore(code: pl.Expr) -> pl.Expr:
        usual = pl.when(code < first_listed).then(code).cast(pl.Int64) + least
        other = listed.restore(pl.when(code >= first_listed).then(code - first_listed))
        return pl.coalesce(usual.cast(physical, wrap_numerical=True), other).cast(dtype)

    code = pl.when(unusual).then(listed.expr.cast(wide) + first_listed)
    return Code(code.otherwise(offset.cast(wide)), 2**bits - 1, restore, listed=True)
