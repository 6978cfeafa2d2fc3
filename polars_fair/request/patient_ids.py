"""Which of 256 buckets a patient's id is in. It is part of the stored formats, and never changes.

All arithmetic is modulo the prime 2**31 - 1, so that any engine can do it in 64-bit integers.

1. A whole number, or text that spells one, is reduced modulo the prime.
2. Any other id is taken as text. Its UTF-8 bytes are cut into pieces of 7, and each piece is read
   as a big-endian number. Piece j, counted from 0, gives `scrambled(piece + j * PIECE_STEP)`, and
   these are added up.
3. The bucket is that number, `scrambled`, modulo 256.
"""

from typing import Any

import polars as pl

from polars_fair.formats.labels import is_text, label
from polars_fair.formats.packed import BUCKETS, from_binary, row_by_row
from polars_fair.lazy.arrays import np
from polars_fair.options.values import Number

PRIME = 2**31 - 1
PIECE_BYTES, PIECE_STEP = 7, 1_000_000_007
# Text that matches this, once the spaces around it are gone, is the whole number in group 1.
# It does not end in $, which in Java also matches before a last line break.
WHOLE_NUMBER = r"^([+-]?[0-9]{1,38})(\.0*)?\z"


def scrambled(number: Number) -> Number:
    """Mix a number from 0 to below the prime, in any engine.

    A linear step alone would spread consecutive ids more evenly than chance does, and the intervals
    rely on chance. The square removes that pattern.
    """
    shifted = (number * 1_583_458_089 + 784_588_716) % PRIME
    mixed: Number = shifted * shifted % PRIME
    return mixed


def bucket_of(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Each id's bucket. It is null for null and NaN."""
    return (scrambled(_number(value, dtype)) & BUCKETS - 1).cast(pl.UInt8)


def _number(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_integer() or dtype == pl.Null:
        wide = value if dtype in (pl.UInt64, pl.Int128, pl.UInt128) else value.cast(pl.Int64)
        return (wide % PRIME).cast(pl.Int64)
    if isinstance(dtype, pl.Datetime):
        return value.dt.epoch("us") % PRIME
    if dtype.is_float():
        whole = value.cast(pl.Int64, strict=False)
        is_whole = (whole == value).fill_null(False)
        other = _of_text(label(pl.when(~is_whole).then(value), dtype))
        return pl.when(is_whole).then(whole % PRIME).otherwise(other)
    return _of_text(_as_text(value, dtype))


def _as_text(value: pl.Expr, dtype: Any) -> pl.Expr:
    if isinstance(dtype, pl.Struct):
        fields = (_as_text(value.struct[f.name], f.dtype).fill_null("") for f in dtype.fields)
        return pl.when(value.is_not_null()).then(pl.concat_str(fields, separator="|"))
    if isinstance(dtype, pl.List | pl.Array):
        items = value.cast(pl.List(dtype.inner)).list.eval(_as_text(pl.element(), dtype.inner))
        return items.list.join("|")
    if dtype == pl.Binary:
        return value.bin.encode("hex")
    return value.cast(pl.String) if is_text(dtype) else label(value, dtype)


def _of_text(text: pl.Expr) -> pl.Expr:
    return row_by_row(text, _text_numbers, pl.Int64)


def _text_numbers(texts: pl.Series) -> pl.Series:
    texts = texts.alias("id").str.strip_chars(" ")
    text = pl.col("id")
    # Matching every id against the pattern would be slow, and only a few can need it.
    is_unusual = text.str.contains(".", literal=True) | (text.str.len_bytes() > 38)
    digits = pl.when(is_unusual).then(text.str.extract(WHOLE_NUMBER)).otherwise(text)
    whole = (digits.cast(pl.Int128, strict=False) % PRIME).cast(pl.Int64)
    numbers = texts.to_frame().select(whole).to_series()
    others = (numbers.is_null() & texts.is_not_null()).arg_true()
    return numbers.scatter(others, _sum_of_pieces(texts.gather(others))) if len(others) else numbers


def _sum_of_pieces(texts: pl.Series) -> pl.Series:
    data, lengths = from_binary(texts.cast(pl.Binary), "uint8")
    padded = np.concatenate([data.ravel(), np.zeros(8, np.uint8)])
    # The eight bytes that start at each byte, as one number.
    words = np.ndarray((len(padded) - 7,), ">u8", padded, strides=(1,))
    starts, sums = np.cumsum(lengths) - lengths, np.zeros(len(texts), np.int64)
    rows = np.flatnonzero(lengths)
    for piece in range(-(-int(lengths.max()) // PIECE_BYTES)):
        left = lengths[rows] - piece * PIECE_BYTES
        unused_bits = (64 - 8 * np.minimum(left, PIECE_BYTES)).astype(np.uint64)
        number = (words[starts[rows] + piece * PIECE_BYTES] >> unused_bits).astype(np.int64)
        sums[rows] += scrambled((number + piece * PIECE_STEP) % PRIME)
        rows = rows[left > PIECE_BYTES]
    return pl.Series(sums % PRIME)
