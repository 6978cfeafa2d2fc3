"""Group labels: the text of a value, and the order of such texts."""

import re
from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from polars_fair.errors import bad_argument, type_name

MISSING = "(missing)"
EVERYONE = "the whole cohort"
# Matches a label that must be quoted in a list of labels, since it could be read as several labels
# or as none.
AMBIGUOUS = r'[,"]|^\s|\s$|^$|^\(missing\)$'
# What extracts say where a value was not recorded.
NOT_RECORDED = (
    *("", "?", "-", ".", "NA", "N/A", "NULL", "NaN", "None", "Missing", "Unknown", "Unk", "U"),
    *("Not known", "Not recorded", "Not stated", "Not given", "Not specified", "Not reported"),
    *("Not available", "Not asked", "Unspecified", "Unreported", "Unavailable", "Unrecorded"),
    *("Declined", "Refused", "Patient declined", "Patient refused", "Declined to answer"),
    *("Prefer not to say", "Prefer not to answer", "Unable to obtain", "No information"),
    *("Unknown/Invalid", "Unknown/Declined", "No matching concept", "Don't know", "Do not know"),
    *("Not ascertained", "Not applicable", "No answer"),
)

QUOTED = r'"(?:[^"]|"")*"'
# A hyphen is a minus sign only where no letter or digit precedes it: "-5", but not "25-45".
_NUMBER = r"(?:(^|[^0-9A-Za-z\x1f])(-))?([0-9]+(?:\.[0-9]+)?(?:e[+-][0-9]+)?)"


def is_text(dtype: pl.DataType) -> bool:
    """Whether a column holds text in any of its forms."""
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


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


def column_label(name: str) -> pl.Expr:
    """The `label` of a column whose type is not known yet.

    There is one selector for each kind of type, and only one of them will match the column.
    """
    rest = column = cs.by_name(name)
    labels = []
    for kind, dtype in (
        (cs.float(), pl.Float64()),
        (cs.decimal(), pl.Decimal()),
        (cs.datetime(time_zone=None), pl.Datetime()),
        (cs.datetime(time_zone="*"), pl.Datetime(time_zone="UTC")),
        (cs.duration() | cs.time(), pl.Time()),
    ):
        labels.append(label((column & kind).as_expr(), dtype))
        rest -= kind
    return pl.coalesce(*labels, rest.as_expr().cast(pl.String))


def label_of(value: object, argument: str) -> str | None:
    """The label of a value that the caller names, such as a reference group."""
    if value is None or isinstance(value, str):
        return value
    series = pl.Series([value], strict=False)
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise bad_argument(argument, f"takes group labels, not {type_name(value)}.")
    text: str | None = pl.select(label(pl.lit(series), series.dtype)).item()
    return text


def as_if_typed(text: pl.Expr) -> pl.Expr:
    """The label that a text file's value would have had as a number, a Boolean or a time."""
    truth, number = text.str.to_lowercase(), text.cast(pl.Float64, strict=False)
    return pl.coalesce(
        pl.when(truth.is_in(["true", "false"])).then(truth),
        text.cast(pl.Int128, strict=False).cast(pl.String),
        label(number, pl.Float64()),
        text.str.replace(r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.0+)?$", "${1}T${2}"),
    )


def label_order(text: pl.Expr) -> Sequence[pl.Expr]:
    """Sort keys that compare the numbers inside labels by value. Sort with nulls last.

    The order depends on the text alone, so tables from different places agree on it.
    """
    pieces = text.str.replace_all(_NUMBER, "${1}0\x1f${2}${3}\x1e").str.split("\x1e")
    halves = pl.element().str.splitn("\x1f", 2).struct
    piece = pl.struct(words=halves[0], number=halves[1].cast(pl.Float64, strict=False))
    return pieces.list.eval(piece), text


def unquoted(text: str) -> str:
    """A label without the quotes that it has inside a list of labels."""
    return text[1:-1].replace('""', '"') if re.fullmatch(QUOTED, text) else text


def group_name(group: pl.Expr) -> pl.Expr:
    """A group as a note names it."""
    return group.fill_null("the missing group")
