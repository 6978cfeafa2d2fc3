"""Turn what the caller wrote for a column into an expression with a known name and type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_fair.errors import (
    InputError,
    arg,
    argument_name,
    bad_argument,
    bad_column,
    quoted,
    type_name,
    unknown_column,
)
from polars_fair.formats.value_labels import CodeAndLabel, code_and_label, value_label_column
from polars_fair.lazy.collecting import lazy
from polars_fair.lazy.expressions import column_named
from polars_fair.lazy.guards import Check, or_refuse


@dataclass(frozen=True, eq=False)
class Column:
    """One input column.

    Attributes:
        name: What results and messages call it. Plans never look a column up by this.
        expr: Its values.
        dtype: Their type.
        argument: The argument in which the caller gave it.
        labelled: Each value's code and label, if it has both, as in a Stata file.
    """

    name: str
    expr: pl.Expr
    dtype: pl.DataType
    argument: str | None = None
    labelled: CodeAndLabel | None = None

    @property
    def subject(self) -> str:
        """How a message names it."""
        return f"Column {self.name!r} ({argument_name(self.argument or '')})"

    def error(self, fault: str) -> InputError:
        """The error whose sentence starts with this column."""
        return InputError(f"{self.subject} {fault}", column=self.name, argument=self.argument)

    def check(self, rows: pl.Expr, fault: str, remedy: str) -> Check:
        """A check whose message names this column, the fault, the number of rows and the remedy."""
        return Check(rows, f"{self.subject} {fault} in ", f". {remedy}", self.name, self.argument)

    def input_check(
        self, key: str, fault: str, remedy: str, least: int | None = None
    ) -> "InputCheck":
        """A check on the input called `key`.

        It refuses values of `least` or more. If `least` is None, it refuses nulls instead.
        """
        rows = pl.col(key).is_null() if least is None else pl.col(key) >= least
        return InputCheck(**vars(self.check(rows, fault, remedy)), input=key, least=least)


@dataclass(frozen=True, eq=False)
class InputCheck(Check):
    """A check on one input, described so that an engine other than Polars can make it too.

    Attributes:
        input: The name of the input.
        least: The input is refused from this value up. With None, it is refused where it is null.
    """

    input: str = ""
    least: int | None = None


def expression(given: object, argument: str) -> pl.Expr:
    """Turn a column name or an expression into an expression, without a frame to check it on."""
    if not isinstance(given, str | pl.Expr):
        raise bad_argument(
            argument, f"takes a column name or an expression, not {type_name(given)}."
        )
    return pl.selectors.by_name(given).as_expr() if isinstance(given, str) else given


def numeric(value: pl.Expr, argument: str) -> pl.Expr:
    """Wrap an expression so that running it raises our error unless it holds numbers."""
    kinds = pl.selectors.numeric() | pl.selectors.boolean()
    name = value.meta.output_name(raise_if_undetermined=False)
    error = bad_column(name or argument, argument, "does not hold numbers. Cast it.")
    return or_refuse(value, value.is_not_null() & ~pl.dtype_of(value).matches(kinds), error)


def _drops_rows(expr: pl.Expr) -> bool:
    """Whether an expression filters rows. If it left only one, Polars would repeat that one."""
    try:
        return not expr.meta.is_known_length()
    except pl.exceptions.PolarsError:
        return False


class InputFrame:
    """The caller's frame. Resolving a column reads its schema and no rows.

    Attributes:
        plan: The frame as a lazy plan.
        schema: Its schema.
        height: Its number of rows, or None if it is lazy.
        eager: Whether its rows may be read during the call. That is so if it is in memory, or if
            the caller passes `now=True` because it will run the plan at once.
    """

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, *, now: bool = False) -> None:
        self.plan = lazy(frame)
        self.schema = frame.collect_schema()
        self.height = frame.height if isinstance(frame, pl.DataFrame) else None
        self.eager = now or self.height is not None

    def read(self, inputs: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        """Some expressions under our own names, with any constant repeated for every row."""
        return self.plan.with_columns(**inputs).select(list(inputs))

    def named(self, name: str, argument: str | None = None) -> Column:
        """The column called exactly `name`, even if that looks like a pattern."""
        if name not in self.schema:
            raise unknown_column(f"{argument or ''} column".strip(), name, self.schema, argument)
        expr = column_named(name, self.schema.names())
        labelled = code_and_label(expr, name) if value_label_column(name) in self.schema else None
        return Column(name, expr, self.schema[name], argument, labelled)

    def expand(self, value: object, argument: str) -> list[Column]:
        """The columns that a name, expression or selector stands for."""
        if isinstance(value, str):
            return [self.named(value, argument)]
        if not isinstance(value, pl.Expr):
            kind = type_name(value)
            raise bad_argument(argument, f"takes column names or expressions, not {kind}.")
        schema = self._schema_of(value, argument)
        if not schema:
            raise InputError(f"A selector in {arg(argument)} matches no column.", argument=argument)
        if value.meta.is_column_selection():
            return [self.named(name, argument) for name in schema]
        if _drops_rows(value):
            remedy = 'Filter the frame instead, or pass incomplete="drop" for nulls.'
            raise bad_argument(argument, f"changes the number of rows. {remedy}")
        if len(schema) == 1:
            # The cast settles the type of a bare number, which Polars otherwise leaves open.
            return [
                Column(name, value.cast(dtype), dtype, argument) for name, dtype in schema.items()
            ]
        return [
            Column(name, pl.struct(value).struct[index], dtype, argument)
            for index, (name, dtype) in enumerate(schema.items())
        ]

    def one(self, value: object, argument: str) -> Column:
        """A single column, which for an eager frame may also be an array."""
        if not isinstance(value, pl.Expr) and hasattr(value, "__array__"):
            return self._array(value, argument)
        columns = self.expand(value, argument)
        if len(columns) > 1:
            names = quoted(column.name for column in columns)
            raise bad_argument(argument, f"needs one column here, but this selects {names}.")
        return columns[0]

    def _schema_of(self, expr: pl.Expr, argument: str) -> pl.Schema:
        try:
            return self.plan.select(expr).collect_schema()
        except pl.exceptions.PolarsError as error:
            for name in expr.meta.root_names():
                self.named(name, argument)
            reason = str(error).splitlines()[0]
            message = f"The expression in {arg(argument)} is not valid: {reason}"
            raise InputError(message, argument=argument) from None

    def _array(self, array: Any, argument: str) -> Column:
        if self.height is None:
            remedy = "Add it to the LazyFrame as a column, and pass its name."
            raise bad_argument(argument, f"can be an array only with an eager DataFrame. {remedy}")
        shape = tuple(array.shape if hasattr(array, "shape") else [len(array)])
        if shape == (self.height, 1):
            array = array.iloc[:, 0] if hasattr(array, "iloc") else array[:, 0]
        elif shape != (self.height,):
            fault = f"has shape {shape}, but the frame has {self.height} rows."
            raise bad_argument(argument, f"{fault} Pass one value for each row.")
        # Polars would read the values under a NumPy mask as if they were there.
        values = array.tolist() if type(array).__name__ == "MaskedArray" else array
        try:
            series = values if isinstance(values, pl.Series) else pl.Series(values)
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            # The original error would quote a patient's value.
            raise bad_argument(argument, "mixes values of different types. Cast it.") from None
        return Column(series.name or argument, pl.lit(series), series.dtype, argument)
