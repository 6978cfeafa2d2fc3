"""The columns that a query reads, each as a value that means in SQL what it would in Polars."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_fair.errors import InputError
from polars_fair.sql.relation import Relation, StoredColumn
from polars_fair.sql.writing import Sql, Writer, case, column


@dataclass(frozen=True, eq=False)
class Value:
    """One column that the caller can name.

    Attributes:
        sql: Its value. Text is exact, a float has 64 bits and no NaN, and a Boolean is 0 or 1.
        dtype: The type that it would have in Polars.
        refusals: Conditions that mark bad rows, each with its error.
        finish: For a stratum, what Polars still has to do to the values that come back.
    """

    sql: Sql
    dtype: pl.DataType
    refusals: Sequence[tuple[Sql, InputError]] = ()
    finish: Callable[[pl.Expr], pl.Expr] | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """The rows of one call.

    Attributes:
        writer: Writes the dialect's SQL.
        relation: Where the rows are.
        stored: The columns to read. The query calls them `c0`, `c1` and so on, in this order.
        made: Columns that are made from those, such as bands, by name.
    """

    writer: Writer
    relation: Relation
    stored: Mapping[str, StoredColumn]
    made: Mapping[str, Value] = field(default_factory=dict)

    def value(self, name: str, *, keep_nan: bool = False) -> Value:
        """A column by the caller's name."""
        return self.made.get(name) or self.stored_value(name, keep_nan=keep_nan)

    def stored_value(self, name: str, *, keep_nan: bool = False) -> Value:
        """The same, even if a column that is made has taken that name."""
        writer, dtype = self.writer, self.stored[name].dtype
        value = column(f"c{[*self.stored].index(name)}")
        if writer.dialect.name == "sqlite" and (dtype.is_numeric() or dtype == pl.Null):
            value = writer.filled("CASE WHEN TYPEOF({0}) <> 'text' THEN {0} END", value)
        if dtype == pl.String:
            value = writer.filled(writer.dialect.exact_text, value)
        elif dtype == pl.Boolean:
            value = case([(value, 1), (~value, 0)])
        elif dtype.is_float():
            value = writer.filled(
                "{0}" if keep_nan else writer.dialect.without_nan, writer.as_float(value)
            )
        return Value(value, dtype)

    def as_float(self, value: Value) -> Sql:
        """A number of any type as a 64-bit float, with NaN as null."""
        if value.dtype.is_float():
            return value.sql
        number = self.writer.as_float(value.sql.copy())
        is_decimal = isinstance(value.dtype, pl.Decimal)
        return self.writer.filled(self.writer.dialect.without_nan, number) if is_decimal else number

    def empty_frame(self) -> pl.LazyFrame:
        """A frame with these columns, against which a call's arguments are resolved."""
        schema = {name: self.value(name).dtype for name in (*self.stored, *self.made)}
        finished = (
            value.finish(pl.selectors.by_name(name).as_expr()).alias(name)
            for name, value in self.made.items()
            if value.finish
        )
        return pl.LazyFrame(schema=schema).with_columns(finished)
