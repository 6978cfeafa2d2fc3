"""Group labels: the text of a value, the text of an intersection, and their order."""

from collections.abc import Sequence

import polars as pl

from polars_fair.errors import InputError

INTERSECTION = " & "

# A hyphen is a minus sign only where no letter or digit precedes it: "-5", but not "25-45".
_NUMBER = r"(?:(^|[^0-9A-Za-z\x1f])(-))?([0-9]+(?:\.[0-9]+)?(?:e[+-][0-9]+)?)"


def label(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A value as text; null for null and NaN. Equal numbers get one label whatever their type."""
    if dtype.is_float():
        # Polars' floor leaves a Float16 as it is.
        wide = value.cast(pl.Float64)
        whole = (wide == wide.floor()) & (wide.abs() < 1e38)
        integer = wide.cast(pl.Int128, strict=False)
        return (
            pl.when(whole)
            .then(integer.cast(pl.String))
            .when(value.is_not_nan())
            .then(value.cast(pl.String))
        )
    if isinstance(dtype, pl.Decimal):
        return value.cast(pl.String).str.replace(r"\.0*$|(\.[0-9]*[1-9])0*$", "$1")
    if isinstance(dtype, pl.Datetime):
        return value.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if isinstance(dtype, pl.Duration | pl.Time):
        return value.dt.to_string("iso")
    return value.cast(pl.String)


def label_of(value: object, argument: str) -> str | None:
    """The label of a value that the caller names, such as a reference group."""
    if value is None or isinstance(value, str):
        return value
    series = pl.Series([value], strict=False)
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise InputError(f"{argument}= takes group labels, not {type(value).__name__}.")
    text: str | None = pl.select(label(pl.lit(series), series.dtype)).item()
    return text


def intersection_part(text: pl.Expr) -> pl.Expr:
    """Quote a label that could be read as two, so that no two combinations share a label."""
    in_quotes = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(text.str.contains(r'(^| )&( |$)|^"')).then(in_quotes).otherwise(text)


def label_order(text: pl.Expr) -> Sequence[pl.Expr]:
    """Sort keys that compare the numbers inside labels by value. Sort with nulls last.

    The order depends on the text alone, so tables from different places agree on it.
    """
    pieces = text.str.replace_all(_NUMBER, "${1}0\x1f${2}${3}\x1e").str.split("\x1e")
    halves = pl.element().str.splitn("\x1f", 2).struct
    piece = pl.struct(words=halves[0], number=halves[1].cast(pl.Float64, strict=False))
    return pieces.list.eval(piece), text
