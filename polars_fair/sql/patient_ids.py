"""The bucket of a patient's id in SQL. `request/patient_ids.py` defines it."""

import polars as pl
from sqlglot import exp

from polars_fair.errors import arg
from polars_fair.formats.packed import BUCKETS
from polars_fair.request.columns import Column
from polars_fair.request.patient_ids import PIECE_STEP, PRIME, scrambled
from polars_fair.sql.writing import Sql, Writer, as_whole, case, column, is_present

_LARGEST = 9 * 10**18


def id_number(value: Sql, patient: Column, writer: Writer) -> Sql:
    """An id as a number below the prime. It is null for null, and for a fraction."""
    dtype, steps = patient.dtype, writer.dialect.text_ids
    if dtype.is_integer() or dtype == pl.Null:
        return _reduced(value)
    if dtype.is_numeric():
        fits = writer.between(value, -_LARGEST, _LARGEST) & writer.is_whole(value)
        return case([(fits, _reduced(as_whole(value)))])
    if dtype != pl.String or steps is None:
        raise patient.error(
            f"is {dtype.base_type()}, and in {writer.dialect.name} a patient's id must be a whole "
            f"number. Pass the column that holds the patient's number in {arg('cluster')}. "
            f"If there is none, join to a table that numbers the patients, in {arg('select')}."
        )
    text = exp.Anonymous(this="TRIM", expressions=[value])
    if writer.dialect.name == "duckdb":
        # Its TRIM would take other kinds of space too.
        text.append("expressions", exp.convert(" "))
    term = scrambled(
        (writer.filled(steps.piece, text) + as_whole(column("j")) * PIECE_STEP) % PRIME
    )
    numbers = (writer.filled(steps.whole, text), writer.filled(steps.total, text, term))
    number = exp.Coalesce(this=numbers[0], expressions=[numbers[1]])
    return case([(is_present(value), _reduced(number))])


def bucket_of_number(number: Sql) -> Sql:
    """The bucket of an `id_number`."""
    return scrambled(number) % BUCKETS


def _reduced(number: Sql) -> Sql:
    """In SQL, a remainder has the sign of the number."""
    return (as_whole(number % PRIME) + PRIME) % PRIME
