"""Turn what the caller wrote for a column into an expression with a known name and type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import polars as pl

from polars_fair.errors import InputError, quoted, unknown_name
from polars_fair.plans import lazy


class Array(Protocol):
    """A NumPy array, or a Polars or pandas Series."""

    def __array__(self) -> Any: ...


IntoColumn: TypeAlias = str | pl.Expr
IntoValues: TypeAlias = IntoColumn | Array


@dataclass(frozen=True, eq=False)
class Column:
    """One input column. `name` is for results and messages: plans never look a column up by it."""

    name: str
    expr: pl.Expr
    dtype: pl.DataType


def is_text(dtype: pl.DataType) -> bool:
    """Whether a column holds text in any of its forms."""
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def as_list(value: object) -> list[Any]:
    """An argument that takes one thing or several, as several."""
    if value is None:
        return []
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return list(value)
    return [value]


def repeated(names: Sequence[str]) -> list[str]:
    """The names that occur more than once."""
    return [name for name in dict.fromkeys(names) if names.count(name) > 1]


def _drops_rows(expr: pl.Expr) -> bool:
    """Whether an expression filters. Polars would repeat a lone survivor on every row."""
    try:
        return not expr.meta.is_known_length()
    except pl.exceptions.PolarsError:
        return False


class Source:
    """The caller's frame. Resolving a column reads its schema and no rows."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self.plan = lazy(frame)
        self.schema = frame.collect_schema()
        self.height = frame.height if isinstance(frame, pl.DataFrame) else None

    def named(self, name: str, argument: str = "") -> Column:
        """The column called exactly `name`, even if that looks like a pattern."""
        if name not in self.schema:
            raise unknown_name(f"{argument} column".strip(), name, self.schema)
        pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
        expr = pl.nth(self.schema.names().index(name)) if pattern else pl.col(name)
        return Column(name, expr, self.schema[name])

    def expand(self, value: object, argument: str) -> list[Column]:
        """The columns that a name, expression or selector stands for."""
        if isinstance(value, str):
            return [self.named(value, argument)]
        if not isinstance(value, pl.Expr):
            raise InputError(
                f"{argument}= takes column names or expressions, not {type(value).__name__}."
            )
        schema = self._schema_of(value, argument)
        if not schema:
            raise InputError(f"A selector in {argument}= matches no column.")
        if value.meta.is_column_selection():
            return [self.named(name) for name in schema]
        if _drops_rows(value):
            raise InputError(
                f"The expression in {argument}= changes the number of rows. Filter the frame "
                'instead, or pass incomplete="drop" for nulls.'
            )
        if len(schema) == 1:
            # The cast settles the type of a bare number, which Polars otherwise leaves open.
            return [Column(name, value.cast(dtype), dtype) for name, dtype in schema.items()]
        return [
            Column(name, pl.struct(value).struct[index], dtype)
            for index, (name, dtype) in enumerate(schema.items())
        ]

    def one(self, value: object, argument: str) -> Column:
        """A single column, which for an eager frame may also be an array."""
        if not isinstance(value, pl.Expr) and hasattr(value, "__array__"):
            return self._array(value, argument)
        columns = self.expand(value, argument)
        if len(columns) > 1:
            names = quoted(column.name for column in columns)
            raise InputError(f"{argument}= needs one column here, but this selects {names}.")
        return columns[0]

    def _schema_of(self, expr: pl.Expr, argument: str) -> pl.Schema:
        try:
            return self.plan.select(expr).collect_schema()
        except pl.exceptions.PolarsError as error:
            for name in expr.meta.root_names():
                self.named(name, argument)
            reason = str(error).splitlines()[0]
            raise InputError(f"The expression in {argument}= is not valid: {reason}") from None

    def _array(self, array: Any, argument: str) -> Column:
        if self.height is None:
            raise InputError(
                f"{argument}= can be an array only with an eager DataFrame. "
                "Add it to the LazyFrame as a column, and pass its name."
            )
        if tuple(array.shape) != (self.height,):
            raise InputError(
                f"{argument}= has shape {tuple(array.shape)}, but the frame has {self.height} "
                "rows. Pass one value for each row."
            )
        # Polars would read the values under a NumPy mask as if they were there.
        values = array.tolist() if type(array).__name__ == "MaskedArray" else array
        try:
            series = values if isinstance(values, pl.Series) else pl.Series(values)
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            # The cause would quote the cell.
            raise InputError(
                f"{argument}= mixes values of different types. Give it one type."
            ) from None
        return Column(series.name or argument, pl.lit(series), series.dtype)
