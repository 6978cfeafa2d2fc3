"""Resolve the arguments against an empty Polars frame with the Spark frame's schema."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sql

from polars_fair.counting import columns
from polars_fair.counting.models import model_columns
from polars_fair.counting.readings import Labels
from polars_fair.counting.request import Request, resolve_request
from polars_fair.errors import InputError

_NAMING = ("y_true", "y_pred", "y_score", "sensitive", "by", "frequency", "weight", "cluster")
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

    `sources` has the column behind each of the request's readings, and the caller's coding of it.
    """

    frame: DataFrame
    request: Request
    sources: Mapping[str, tuple[columns.Column, Labels | None]]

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
        """A column's type in Spark. Nothing casts to the type of bare nulls, so they are longs."""
        dtype = self.frame.schema[column.name].dataType
        return types.LongType() if isinstance(dtype, types.NullType) else dtype


def resolve_call(frame: DataFrame, options: Mapping[str, Any]) -> Call:
    """Check the frame and the arguments. This reads no rows."""
    if not isinstance(frame, DataFrame):
        raise InputError(
            f"Expected a Spark DataFrame, not {type(frame).__name__}. For a table, pass "
            "spark.table(name); for a Polars frame, call polars_fair.counts or polars_fair.audit."
        )
    if frame.isStreaming:
        raise InputError("A stream has no final counts. Count each batch in foreachBatch instead.")
    for argument in _NAMING:
        for name in _names(options.get(argument), argument):
            _check_column(frame, name, argument)
    known = {field.name: _polars_type(field.dataType) or pl.Binary() for field in frame.schema}
    request = resolve_request(pl.LazyFrame(schema=known), **options)
    source = request.cohort.source
    argument = "y_score" if options.get("y_pred") is None else "y_pred"
    read = [
        (source.named(options["y_true"]), options.get("labels")),
        *(
            (column, options.get("pred_labels"))
            for _, column in model_columns(source, options[argument], argument)
        ),
    ]
    return Call(frame, request, dict(zip(request.readings(), read, strict=True)))


def _names(given: object, argument: str) -> Iterator[str]:
    if isinstance(given, str):
        yield given
    elif isinstance(given, Mapping | list | tuple | set | frozenset):
        for item in given.values() if isinstance(given, Mapping) else given:
            yield from _names(item, argument)
    elif given is not None:
        raise InputError(
            f"On Spark, {argument}= takes column names, not {type(given).__name__}. "
            "Add the column with withColumn, and pass its name."
        )


def _check_column(frame: DataFrame, name: str, argument: str) -> None:
    found = [field.dataType for field in frame.schema if field.name == name]
    if len(found) > 1:
        raise InputError(
            f"The frame has {len(found)} columns named {name!r} ({argument}), as a join can "
            "leave. Drop or rename all but one."
        )
    if found and _polars_type(found[0]) is None:
        raise InputError(
            f"Column {name!r} ({argument}) has the Spark type {found[0].typeName()}. "
            "Make it text, a number, a Boolean or a date with withColumn."
        )


def _polars_type(dtype: types.DataType) -> pl.DataType | None:
    if isinstance(dtype, types.DecimalType):
        return pl.Decimal(dtype.precision, dtype.scale)
    return _TYPES.get(dtype.typeName())
