"""The bucket of a patient's id in Spark. `request/patient_ids.py` defines it."""

import polars as pl
from pyspark.sql import Column
from pyspark.sql import functions as sql

from polars_fair.formats.packed import BUCKETS
from polars_fair.request.patient_ids import PIECE_BYTES, PIECE_STEP, PRIME, WHOLE_NUMBER, scrambled


def id_number(value: Column, dtype: pl.DataType) -> Column:
    """An id as a number below the prime. It is null for null."""
    if dtype.is_integer():
        return _reduced(value.cast("long"))
    if isinstance(dtype, pl.Datetime):
        if dtype.time_zone is not None:
            return _reduced(sql.unix_micros(value))
        # timestamp_diff would move a time that the session's zone skips in spring.
        elapsed = value - sql.lit("1970-01-01").cast("timestamp_ntz")
        return _reduced(elapsed.cast("decimal(20, 6)") * 1_000_000)
    text = sql.lower(sql.hex(value)) if dtype == pl.Binary else value.cast("string")
    if dtype.is_float():
        # Java writes an exponent from 1e7 up and below 1e-3, where Polars still writes digits.
        digits = text.try_cast("decimal(38, 22)").cast("string")
        text = sql.coalesce(sql.when(sql.abs(value) >= 1e-5, digits), text)
    if dtype.is_float() or isinstance(dtype, pl.Decimal):
        text = sql.regexp_replace(text, r"(\.[0-9]*[1-9])0+$", "$1")
    text = sql.trim(text)
    whole = sql.regexp_extract(text, WHOLE_NUMBER, 1).try_cast("decimal(38, 0)")
    numbers = [_reduced(whole), _sum_of_pieces(text)]
    if dtype.is_float():
        # The remainder of a double is exact, even beyond the range of a long.
        numbers.insert(0, sql.when(value % 1 == 0, _reduced(value.cast("double"))))
    return sql.coalesce(*numbers)


def bucket_of_number(number: Column) -> Column:
    """The bucket of an `id_number`."""
    return scrambled(number) % BUCKETS


def _reduced(number: Column) -> Column:
    return sql.pmod(number, PRIME).cast("long")


def _sum_of_pieces(text: Column) -> Column:
    pattern = sql.lit(f".{{1,{2 * PIECE_BYTES}}}")
    pieces = sql.regexp_extract_all(sql.hex(sql.encode(text, "UTF-8")), pattern, 0)

    def term(piece: Column, index: Column) -> Column:
        number = sql.conv(piece, 16, 10).cast("long")
        return scrambled((number + index.cast("long") * PIECE_STEP) % PRIME)

    start = sql.lit(0).cast("long")
    return sql.aggregate(sql.transform(pieces, term), start, lambda a, b: (a + b) % PRIME)
