"""Read an outcome or a prediction as a small number for each row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any, TypeAlias

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument
from polars_fair.formats.labels import is_text, label_of
from polars_fair.options.values import Labels
from polars_fair.request.columns import Column, InputCheck

Range: TypeAlias = tuple[float, float]

UNREADABLE = 2

_EXAMPLE = {2: True, 1: False}
_WORDS = {False: ("no", "n", "false", "f", "0"), True: ("yes", "y", "true", "t", "1")}
SPELLINGS = {
    "".join(letters): truth
    for truth, words in _WORDS.items()
    for word in words
    for letters in product(*(dict.fromkeys((letter, letter.upper())) for letter in word))
}


@dataclass(frozen=True, eq=False)
class Reading:
    """A column, read as a small whole number.

    Attributes:
        column: The caller's column.
        expr: Each row's number, or null where nothing was recorded. It is `UNREADABLE` or more
            where a yes-or-no column holds some other value.
        levels: How many valid numbers there are, counting from 0.
        remedy: The advice in the error for an unreadable value. None if there can be no such value.
        labels: The caller's coding of the column, if any.
        limits: The range outside which a score is read as null, if any.
    """

    column: Column
    expr: pl.Expr
    levels: int = 2
    remedy: str | None = None
    labels: Labels | None = None
    limits: Range | None = None

    def checks(self, key: str, *, drop_incomplete: bool) -> list[InputCheck]:
        """The checks on this reading. `key` is its name inside a plan."""
        checks = []
        if self.remedy is not None:
            fault = "has a value that is neither positive nor negative"
            checks.append(self.column.input_check(key, fault, self.remedy, UNREADABLE))
        if not drop_incomplete:
            fault = "is null or NaN" if self.labels is None else "is null, NaN or unknown"
            if self.limits:
                fault = f"is null, NaN or outside {arg('score_range', self.limits)}"
            remedy = f"Pass {arg('incomplete', 'drop')} to count such rows under excluded."
            checks.append(self.column.input_check(key, fault, remedy))
        return checks


def read_outcome(column: Column, labels: Labels | None) -> Reading:
    """Read `y_true`."""
    remedy = f"Say what each value means with {arg('labels')}, such as {arg('labels', _EXAMPLE)}."
    return _read_binary(column, labels, "labels", remedy)


def read_prediction(column: Column, labels: Labels | None) -> Reading:
    """Read one `y_pred` column."""
    remedy = (
        f"For probabilities, pass {arg('y_score')} and {arg('threshold')} instead. "
        f"For another coding, pass {arg('pred_labels')}, such as {arg('pred_labels', _EXAMPLE)}."
    )
    return _read_binary(column, labels, "pred_labels", remedy)


def refuse_lone_swap(outcome: Reading, prediction: Reading) -> None:
    """Refuse a coding that swaps yes and no in one column, while the other is read as usual."""
    for coded, uncoded, option in (
        (outcome, prediction, "pred_labels"),
        (prediction, outcome, "labels"),
    ):
        # A Boolean, such as `risk > 0.5`, has no coding that the caller could have forgotten.
        needs_no_coding = uncoded.column.dtype == pl.Boolean and coded.column.dtype != pl.Boolean
        if (
            coded.labels is None
            or uncoded.labels
            or needs_no_coding
            or uncoded.column.dtype == pl.Null
        ):
            continue
        if len(swapped := _swapped(coded.labels)) == 2:
            raise InputError(
                f"The value {swapped[True]} would mean opposite things in the two columns: "
                f"negative in {coded.column.name!r}, by its coding, and positive in "
                f"{uncoded.column.name!r}. Say what it means there with {arg(option)}.",
                column=uncoded.column.name,
                argument=option,
            )


def _swapped(labels: Labels) -> dict[bool, str]:
    """The values whose usual meaning a coding reverses, keyed by that usual meaning."""
    texts = {label_of(key, "labels") or "": meaning for key, meaning in labels.items()}
    return {SPELLINGS[t]: t for t, m in texts.items() if t in SPELLINGS and m == (not SPELLINGS[t])}


def _read_binary(column: Column, labels: Labels | None, option: str, remedy: str) -> Reading:
    value, dtype = column.expr, column.dtype
    if not (is_text(dtype) or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        remedy = "Pass a Boolean, numeric or text column, or an expression that gives one."
        raise column.error(f"is {dtype.base_type()}. {remedy}")
    if labels is not None:
        coded = _coded(column, _meanings(labels, option), option)
        return Reading(column, coded, 2, f"List every value in {arg(option)}.", labels)
    if dtype in (pl.Boolean, pl.Null):
        return Reading(column, value.cast(pl.UInt8))
    if is_text(dtype):
        return Reading(column, _from_words(column), 2, remedy)
    if dtype.is_integer():
        # Read as unsigned, a negative number is large, so one comparison finds every bad value.
        value = value.reinterpret(signed=False) if dtype.is_signed_integer() else value
        if dtype not in (pl.Int8, pl.UInt8):
            narrow = value.cast(pl.UInt8, wrap_numerical=True)
            value = pl.when(value > UNREADABLE).then(UNREADABLE).otherwise(narrow)
        return Reading(column, value, 2, remedy)
    return Reading(column, _coded(column, {0: False, 1: True}, option), 2, remedy)


def _from_words(column: Column) -> pl.Expr:
    """Read text such as "yes" and "no".

    In a column with value labels, any other label is read by its code, 0 or 1. The code 0 with the
    label "yes" contradicts itself, and is unreadable.
    """
    spelled = _from_text(column.expr, SPELLINGS)
    if column.labelled is None:
        return spelled
    code = _from_text(column.labelled.code, {"0": False, "1": True}).fill_null(UNREADABLE)
    return (
        pl.when(spelled == UNREADABLE)
        .then(code)
        .when(spelled == 1, code == 0)
        .then(pl.lit(UNREADABLE, pl.UInt8))
        .otherwise(spelled)
    )


def _meanings(labels: Labels, option: str) -> dict[Any, bool | None]:
    if not isinstance(labels, Mapping) or not labels:
        raise bad_argument(option, "takes a dict, such as {'Died': True, 'Alive': False}.")
    if any(meaning not in (True, False, None) for meaning in labels.values()):
        raise bad_argument(option, "has meanings, which must be True, False or None.")
    return {key: None if meaning is None else bool(meaning) for key, meaning in labels.items()}


def _coded(column: Column, meanings: Mapping[Any, bool | None], option: str) -> pl.Expr:
    """Apply a coding. The key `None` or NaN says what an unrecorded value means."""
    value, dtype = column.expr, column.dtype
    as_text = is_text(dtype) or dtype == pl.Null
    keyed: dict[Any, bool | None] = {}
    for given, meaning in meanings.items():
        key = label_of(given, option) if as_text else _number(given, column, option)
        if keyed.setdefault(key, meaning) != meaning:
            raise bad_argument(option, f"gives two meanings to {given!r}.", column.name)
    unrecorded = pl.lit(keyed.pop(None, None), pl.UInt8)
    if as_text:
        meant = _from_text(value, keyed)
        if column.labelled is not None:
            by_code = _from_text(column.labelled.code.fill_null(value), keyed)
            meant = pl.when(meant == UNREADABLE).then(by_code).otherwise(meant)
        return pl.when(value.is_null()).then(unrecorded).otherwise(meant)
    if dtype.is_float():
        value = value.fill_nan(None)
    elif not dtype.is_integer():
        value, dtype = value.cast(pl.Float64), pl.Float64()
    code: Any = pl.when(value.is_null()).then(unrecorded)
    for key, meaning in keyed.items():
        number = pl.lit(key).cast(dtype) if dtype.is_float() else pl.lit(key)
        code = code.when(value == number).then(pl.lit(meaning, pl.UInt8))
    coded: pl.Expr = code.otherwise(pl.lit(UNREADABLE, pl.UInt8))
    return coded


def _number(key: object, column: Column, option: str) -> float | None:
    """A key of a coding as a number. Text is accepted, since a command line has nothing else."""
    if key is None:
        return None
    text = str(key)
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    try:
        number = int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        fault = f"names {key!r}, but column {column.name!r} is {column.dtype.base_type()}."
        remedy = "Use the column's own values as keys."
        raise bad_argument(option, f"{fault} {remedy}", column.name) from None
    return None if isinstance(number, Real) and math.isnan(number) else number


def _from_text(value: pl.Expr, meanings: Mapping[str, bool | None]) -> pl.Expr:
    position = value.cast(pl.String).cast(pl.Enum(list(meanings)), strict=False).to_physical()
    codes = pl.Series([*meanings.values()], dtype=pl.Boolean).cast(pl.UInt8)
    codes.append(pl.Series([UNREADABLE], dtype=pl.UInt8))
    code = pl.lit(codes).gather(position.cast(pl.UInt32).fill_null(len(meanings)))
    return pl.when(value.is_not_null()).then(code)
