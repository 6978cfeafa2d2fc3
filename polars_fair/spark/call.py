"""Resolve the arguments against an empty Polars frame with the Spark frame's schema."""

from dataclasses import dataclass

import polars as pl
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sql

from polars_fair.errors import InputError, bad_column, type_name
from polars_fair.options import Counting
from polars_fair.options.rows import columns_named
from polars_fair.request import columns
from polars_fair.request.resolve import Request, Resolver, resolve_request

_TYPES: dict[str, pl.DataType] = {
    "void": pl.Null(),
    "boolean": pl.Boolean(),
    "byte": pl.Int8(),
    "short": pl.Int16(),
    "integer": pl.Int32(),
    "long": pl.Int64(),
    "float": pl.Float32(),
    "double": pl.Float64(),
    "string": pl.String(),
    "char": pl.String(),
    "varchar": pl.String(),
    "binary": pl.Binary(),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us", "UTC"),
    "timestamp_ntz": pl.Datetime("us"),
}


@dataclass(frozen=True, eq=False)
class Call:
    """One call of `counts` on Spark.

    Attributes:
        frame: The caller's frame.
        request: The arguments, checked against its schema.
    """

    frame: DataFrame
    request: Request

    def rows(self) -> DataFrame:
        """The frame with its columns named by position, so that Spark never parses a name."""
        return self.frame.toDF(*(f"c{index}" for index in range(len(self.frame.columns))))

    def value(self, column: columns.Column) -> Column:
        """A column of `rows`."""
        value = sql.col(f"c{self.frame.columns.index(column.name)}")
        if column.dtype in (pl.String, pl.Null):
            # Under a collation that ignores case, Spark would merge groups that Polars keeps apart.
            return sql.collate(value.cast("string"), "UTF8_BINARY")
        return value

    def type_of(self, column: columns.Column) -> types.DataType:
        """A column's type in Spark. Nothing can be cast to the null type, so long replaces it."""
        dtype = self.frame.schema[column.name].dataType
        return types.LongType() if isinstance(dtype, types.NullType) else dtype


def resolve_call(frame: DataFrame, options: Counting, resolve: Resolver = resolve_request) -> Call:
    """Check the frame and the arguments. This reads no rows."""
    if not isinstance(frame, DataFrame):
        raise InputError(
            f"Expected a Spark DataFrame, not {type_name(frame)}. For a table, pass "
            "spark.table(name); for a Polars frame, call polars_fair.counts or polars_fair.audit."
        )
    if frame.isStreaming:
        raise InputError("A stream has no final counts. Count each batch in foreachBatch instead.")
    remedy = "On Spark, add the column with withColumn, and pass its name."
    for name, argument in columns_named(options, remedy):
        _check_column(frame, name, argument)
    schema = {entry.name: _polars_type(entry.dataType) or pl.Binary() for entry in frame.schema}
    return Call(frame, resolve(pl.LazyFrame(schema=schema), options))


def _check_column(frame: DataFrame, name: str, argument: str) -> None:
    found = [entry.dataType for entry in frame.schema if entry.name == name]
    if len(found) > 1:
        fault = f"The frame has {len(found)} columns named {name!r} ({argument}), as after a join."
        raise InputError(f"{fault} Drop or rename all but one.", column=name, argument=argument)
    if found and _polars_type(found[0]) is None:
        remedy = "Make it text, a number, a Boolean or a date with withColumn."
        fault = f"({argument}) has the Spark type {found[0].typeName()}. {remedy}"
        raise bad_column(name, argument, fault)


def _polars_type(dtype: types.DataType) -> pl.DataType | None:
    if isinstance(dtype, types.DecimalType):
        return pl.Decimal(dtype.precision, dtype.scale)
    return _TYPES.get(dtype.typeName())
