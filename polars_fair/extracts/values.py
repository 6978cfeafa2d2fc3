"""Read columns of text as numbers, Booleans or labels.

A column gets the first format that fits its first rows. The other rows are checked too, either in a
pass over the whole file or as the plan runs. So a value that does not fit is never read as null or
as another value.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, arg, bad_column
from polars_fair.extracts.paths import named
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.guards import or_refuse
from polars_fair.options import ReadOptions

# Texts that mean a missing value. "None" is not among them: it is too often a real answer.
ABSENT = frozenset(
    ("NA", "na", "N/A", "n/a", "NULL", "null", "Null", ".", "NaN", "nan", "#N/A", "<NA>", r"\N")
)

_FIRST_ROWS = 2_000
_NAME_THE_MARK = f"Name the decimal mark with {arg('decimal', '.')} or {arg('decimal', ',')}."
_THOUSANDS_GAP = "[ '\u2019\xa0\u202f]"
_DIGITS = "[+-]?[0-9]+"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"


@dataclass(frozen=True, eq=False)
class ColumnFormat:
    """One way of writing a column's values.

    Attributes:
        pattern: A regular expression that matches a whole value.
        dtype: The type that the values are read as.
        read: Parses text, and gives null where it cannot.
        absent: The texts that mean a missing value.
    """

    pattern: str
    dtype: type[pl.DataType]
    read: Callable[[pl.Expr], pl.Expr]
    absent: Collection[str] = ABSENT

    def misfit(self, text: pl.Expr) -> pl.Expr:
        """True where text neither matches the pattern nor means a missing value."""
        unread = ~text.str.contains(f"^(?:{self.pattern})$")
        return pl.when(unread).then(~text.is_in(sorted(self.absent)))


def trimmed(text: pl.Expr) -> pl.Expr:
    """A cell without its padding, and null if nothing is left."""
    bare = text.str.strip_chars()
    return pl.when(bare != "").then(bare)


def _float(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def _whole(text: pl.Expr) -> pl.Expr:
    leading_zero = text.str.starts_with("0") & (text != "0")
    return pl.when(~leading_zero).then(text.cast(pl.Int64, strict=False))


def _plain(point: str) -> str:
    digits = rf"(?:0|[1-9][0-9]{{0,14}})(?:[{point}][0-9]*)?|[{point}][0-9]+"
    return rf"[+-]?(?:(?:{digits}){_EXPONENT}|[Ii]nf)"


def _grouped(point: str, thousands: str) -> ColumnFormat:
    """Numbers that may have leading zeros, a typographic minus, or marks between thousands."""
    between = f"(?:[{thousands}]|{_THOUSANDS_GAP})"
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+|[0-9]+)"
    pattern = rf"[+\-\u2212]?(?:(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+){_EXPONENT}|[Ii]nf)"

    def read(text: pl.Expr) -> pl.Expr:
        bare = text.str.replace_all(between, "").str.replace_many([point, "\u2212"], [".", "-"])
        return pl.when(text.str.contains(f"^(?:{pattern})$")).then(_float(bare))

    return ColumnFormat(pattern, pl.Float64, read)


def _read_comma(text: pl.Expr) -> pl.Expr:
    number = _float(text.str.replace(",", ".", literal=True))
    return pl.when(~text.str.contains(".", literal=True)).then(number)


def _read_boolean(text: pl.Expr) -> pl.Expr:
    true = text.is_in(["true", "True", "TRUE"])
    return pl.when(true | text.is_in(["false", "False", "FALSE"])).then(true)


def words(absent: Collection[str], pattern: str = "(?s:.*)") -> ColumnFormat:
    """A format that keeps text as it is, but reads the given words as null."""
    listed = sorted(absent)
    return ColumnFormat(
        pattern, pl.String, lambda text: pl.when(~text.is_in(listed)).then(text), absent
    )


def _ambiguous(mark: str) -> ColumnFormat:
    """Numbers such as 1,234, in which the mark may be decimal or may separate thousands."""
    return replace(TEXT, pattern=rf"[+-]?(?:[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}|[0-9]{{1,3}})")


TEXT = ColumnFormat("(?s:.*)", pl.String, lambda text: text)
_WHOLE = ColumnFormat("0|-?[1-9][0-9]{0,17}", pl.Int64, _whole)
_BOOLEAN = ColumnFormat("true|True|TRUE|false|False|FALSE", pl.Boolean, _read_boolean)
_YES_NO = words(ABSENT, "(?i:yes|no|y|n|true|false|t|f|1|0)")
# A list of ticked boxes, such as 2,10. Read as decimals, 2,1 and 2,10 would be the same value.
_BOXES = replace(TEXT, pattern="0|[1-9][0-9]?(?:,[1-9][0-9]?)*")
_PLAIN = {
    ".": ColumnFormat(_plain("."), pl.Float64, _float),
    ",": ColumnFormat(_plain(","), pl.Float64, _read_comma),
}
_GROUPED = {".": _grouped(".", ","), ",": _grouped(",", ".")}
NUMBER = _PLAIN["."]
AMBIGUOUS = {".": _ambiguous("."), ",": _ambiguous(",")}


def _decimal_marks(options: ReadOptions) -> str:
    return options.decimal or ".,"


def _ambiguous_formats(options: ReadOptions, separator: str) -> list[ColumnFormat]:
    """The formats in which a mark could be decimal or could separate thousands.

    There are none if the caller named the decimal mark. Otherwise a comma is always ambiguous, and
    a point only where semicolons suggest a country that writes 1.234,5.
    """
    return [] if options.decimal else [AMBIGUOUS[m] for m in (".," if separator == ";" else ",")]


def general_formats(options: ReadOptions, separator: str) -> list[ColumnFormat]:
    """The formats to try, in order, for a column whose use is not known."""
    numbers = [_PLAIN[mark] for mark in _decimal_marks(options)]
    grouped = [_GROUPED[options.decimal]] if options.decimal else []
    codes = replace(TEXT, pattern=_DIGITS)
    boxes = [_BOXES] if separator == "," and not options.decimal else []
    return [
        _WHOLE,
        codes,
        *boxes,
        *_ambiguous_formats(options, separator),
        *numbers,
        *grouped,
        _BOOLEAN,
        _YES_NO,
        TEXT,
    ]


def number_formats(options: ReadOptions, separator: str) -> list[ColumnFormat]:
    """The formats to try, in order, for a score, frequency or weight, which must be a number."""
    marks = _decimal_marks(options)
    return [
        _WHOLE,
        replace(NUMBER, pattern=_DIGITS),
        *_ambiguous_formats(options, separator),
        *(_PLAIN[mark] for mark in marks),
        *(_GROUPED[mark] for mark in marks),
    ]


def outcome_formats(options: ReadOptions, coding: Collection[str]) -> list[ColumnFormat]:
    """The formats to try, in order, for an outcome or a prediction.

    A value that the caller's coding names is never read as missing. If any such value is not a
    number, the column stays text.
    """
    text = words(ABSENT - {*coding})
    if not all(re.fullmatch(_PLAIN["."].pattern, key) for key in coding):
        return [text]
    return [_WHOLE, *(_PLAIN[mark] for mark in _decimal_marks(options)), text]


def first_rows(plan: pl.LazyFrame) -> pl.DataFrame:
    """The rows from which formats are first chosen."""
    return collect(plan.head(_FIRST_ROWS))


def choose(
    plan: pl.LazyFrame,
    sample: pl.DataFrame,
    candidates: Mapping[str, Sequence[ColumnFormat]],
    *,
    every_row: bool,
) -> dict[str, Sequence[ColumnFormat] | None]:
    """Narrow down each column's candidate formats.

    Args:
        plan: All rows of the columns, as text.
        sample: The first of those rows.
        candidates: The formats to try for each column, best first.
        every_row: Whether to check all rows even where the sample seems to decide.

    Returns:
        For each column, the first format that fits and those after it. The list is empty if none
            fits. A column with no value to judge by gets None.
    """
    seen = {name: {*sample[name].to_list()} - {None} for name in candidates}
    formats = {name: _fitting(candidates[name], seen[name]) for name in candidates}
    # The first rows settle nothing if their values are all missing, or are ambiguous.
    unsure = [
        name
        for name, fitting in formats.items()
        if fitting
        and (every_row or seen[name] <= ABSENT or fitting[0] in (*AMBIGUOUS.values(), _BOXES))
    ]
    position = {name: index for index, name in enumerate(sample.columns)}
    while unsure := [n for n in unsure if formats[n] and formats[n][0].pattern != TEXT.pattern]:
        counterexamples = collect(
            plan.select(
                _counterexample(pl.nth(position[name]), formats[name][0], seen[name])
                for name in unsure
            )
        ).row(0)
        found = {
            n: text for n, text in zip(unsure, counterexamples, strict=True) if text is not None
        }
        for name, text in found.items():
            seen[name].add(text)
            formats[name] = _fitting(formats[name], seen[name])
        unsure = list(found)
    return {name: None if seen[name] <= ABSENT else formats[name] for name in formats}


def _counterexample(text: pl.Expr, column_format: ColumnFormat, seen: set[str]) -> pl.Expr:
    """A value that does not fit the format. If none has been seen, any that is not missing."""
    new = ~text.is_in(sorted(ABSENT)) if seen <= ABSENT else column_format.misfit(text)
    return pl.when(new).then(text).max()


def _fitting(formats: Sequence[ColumnFormat], values: set[str]) -> list[ColumnFormat]:
    texts = pl.Series(sorted(values - ABSENT), dtype=pl.String)
    for index, column_format in enumerate(formats):
        if texts.str.contains(f"^(?:{column_format.pattern})$").all():
            return list(formats[index:])
    return []


def read_quickly(text: pl.Expr, column_format: ColumnFormat) -> pl.Expr:
    """Parse text in a format, with a shortcut for 0 and 1, which nearly all outcomes are."""
    if column_format is not _WHOLE:
        return column_format.read(text)
    # Polars skips a branch that no row of a batch takes.
    one = text == "1"
    return pl.when(one | (text == "0")).then(one.cast(pl.Int64)).otherwise(column_format.read(text))


def any_number(
    text: pl.Expr, column_format: ColumnFormat, options: ReadOptions, separator: str
) -> pl.Expr:
    """Parse a column whose first rows are numbers in a known format. Later ones may differ.

    Whole numbers do not show the decimal mark, so later numbers may have either. The result is null
    for a number such as 1,234 that could then be read in two ways.
    """
    marks = [mark for mark in ".," if column_format in (_PLAIN[mark], _GROUPED[mark])]
    usual = read_quickly(text, column_format if marks else _WHOLE).cast(pl.Float64)
    ambiguous_formats = [] if marks else _ambiguous_formats(options, separator)
    is_ambiguous = (
        text.str.contains(f"^(?:{ambiguous.pattern})$") & text.str.contains("[.,]")
        for ambiguous in ambiguous_formats
    )
    other = pl.coalesce(_GROUPED[mark].read(text) for mark in marks or _decimal_marks(options))
    # Polars skips a branch that no row of a batch takes.
    unusual = usual.is_null() & text.is_not_null()
    return (
        pl.when(unusual)
        .then(pl.when(~pl.any_horizontal(False, *is_ambiguous)).then(other))
        .otherwise(usual)
    )


def late_value_error(path: Path, name: str) -> InputError:
    """The error for a value that `any_number` cannot read."""
    fault = (
        f"of {named(path)} has a value after its first rows that is no number, or that could have "
        "three decimals or a thousands separator."
    )
    return bad_column(name, "decimal", f"{fault} {_NAME_THE_MARK}")


def checked(
    path: Path, name: str, text: pl.Expr, value: pl.Expr, column_format: ColumnFormat
) -> pl.Expr:
    """The parsed values, with a guard that fails if text that is not missing was read as null."""
    remedy = f"Pass {arg('infer_all', True)} to choose its type from every row."
    fault = f"of {named(path)} changes its form after the first rows. {remedy}"
    unread = pl.when(value.is_null()).then(~text.is_in(sorted(column_format.absent)))
    return or_refuse(value, unread, bad_column(name, "infer_all", fault))


def ambiguity_message(path: Path, name: str) -> str:
    """The message for a column that stays text because its decimal mark is ambiguous."""
    return (
        f"Column {name!r} of {named(path)} is not read as numbers, since they could have three "
        f"decimals or a thousands separator. {_NAME_THE_MARK}"
    )


def not_numbers(path: Path, name: str, rows: pl.LazyFrame) -> InputError:
    """The error for a column that must be numbers and fits no format.

    The plan must hold that column alone.
    """
    column = f"Column {name!r} of {named(path)}"
    point, comma = (_GROUPED[mark].misfit(pl.nth(1)) for mark in ".,")
    count, first = collect(
        rows.select(text=pl.nth(0))
        .with_row_index(offset=1)
        .filter(point & comma)
        .select(pl.len(), pl.col("index").min())
    ).row(0)
    if not count:
        fault = f"{column} mixes decimal points and decimal commas, or contradicts {arg('decimal')}"
        return InputError(f"{fault}. Write every number alike.", column=name, argument="decimal")
    noun = "row" if count == 1 else "rows"
    where = f"{count:,} {noun}, first in row {first:,} after the header"
    remedy = "Remove any unit or % sign, and leave a missing value empty or NA."
    return InputError(f"{column} is not a number in {where}. {remedy}", column=name, rows=count)


def with_typed_strata(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Turn strata of text into whole numbers, Booleans or dates, where that changes no label."""

    def typed(text: pl.Series) -> pl.Series:
        if text.dtype != pl.String or text.null_count() == text.len():
            return text
        dates = text.str.to_date("%Y-%m-%d", strict=False)
        candidates = (text.cast(pl.Int64, strict=False), text == "true", dates)
        return next((c for c in candidates if c.cast(pl.String).equals(text)), text)

    return table.with_columns(typed(table[name].alias("text")).alias(name) for name in names)
