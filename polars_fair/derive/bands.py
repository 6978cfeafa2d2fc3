"""Put a number into bands, even where an extract has it as text or as a labelled code."""

import math
from collections.abc import Sequence
from itertools import pairwise

import polars as pl
import polars.selectors as cs

from polars_fair.errors import InputError, bad_column
from polars_fair.formats.labels import NOT_RECORDED, label_of
from polars_fair.formats.spellings import likeness, likeness_of
from polars_fair.formats.value_labels import code_and_label, is_labelled
from polars_fair.lazy.guards import or_refuse
from polars_fair.options.values import IntoColumn, numbers_in
from polars_fair.request.columns import expression
from polars_fair.request.scores import edges_reached_by_any

# Such as "> 89", "90+" and "90 years or older", or "<1" and "under 1 year".
_NUMBER = r"(-?\d+(?:\.\d+)?)"
_YEARS = r"(?:\s*(?:y|yrs?|years?)(?: old| of age)?)?"
_OR_MORE = (
    rf"(?i)^(?:(?:>=?|≥|over|above)\s*{_NUMBER}"
    rf"|{_NUMBER}{_YEARS}\s*(?:\+|(?:or|and) (?:older|over|more|above))){_YEARS}$"
)
_UNDER = rf"(?i)^(?:<|under|below|less than)\s*{_NUMBER}{_YEARS}$"
# Codes that surveys use for "not recorded", such as -9, 98 and 777.
_SURVEY_CODE = r"^(?:-\d+|7{2,}|8{2,}|9+[6-9])$"


def in_bands(column: IntoColumn, edges: Sequence[float]) -> pl.Expr:
    """The expression of `bands`."""
    numbers = numbers_in(edges) or []
    if not numbers or not all(a < b for a, b in pairwise([-math.inf, *numbers, math.inf])):
        message = "The edges of bands must be ascending numbers, such as 18, 40, 65."
        raise InputError(message, argument="edges")
    texts = [label_of(edge, "edges") for edge in numbers]
    # The bracket sorts before any digit, and labels are ordered by their text alone.
    labels = [f"(under {texts[0]})", *(f"{a} to <{b}" for a, b in pairwise(texts))]
    dtype, value = pl.Enum([*labels, f"{texts[-1]} and over"]), expression(column, "column")
    name = value.meta.output_name(raise_if_undetermined=False) or "column"
    return _band_numbers(value, name, numbers).cat.to(dtype)


def _band_numbers(value: pl.Expr, name: str, edges: Sequence[float]) -> pl.Expr:
    """The index of each value's band.

    Polars skips a branch that no row of a batch takes, so plain numbers are not slowed by the
    handling of text.
    """
    is_number = pl.dtype_of(value).matches(cs.numeric() | cs.boolean())
    number = pl.when(is_number).then(value)
    in_text = pl.when(_is_text(value)).then(value).cast(pl.String).cast(pl.Float64, strict=False)
    unlabelled = ~is_labelled(name)
    return (
        pl.when(value.is_null() | (is_number & unlabelled))
        .then(edges_reached_by_any(number, edges))
        .when(in_text.is_not_null() & unlabelled)
        .then(edges_reached_by_any(in_text, edges))
        .otherwise(_band_of_words(value, number, name, edges))
    )


def _is_text(value: pl.Expr) -> pl.Expr:
    return pl.dtype_of(value).matches(cs.string(include_categorical=True) | cs.enum())


def _band_of_words(value: pl.Expr, number: pl.Expr, name: str, edges: Sequence[float]) -> pl.Expr:
    """The band of text, or of a code that has a label."""
    code, value_label = code_and_label(value, name)
    words = pl.coalesce(
        value_label, pl.when(_is_text(value)).then(value).cast(pl.String).str.strip_chars()
    )
    bounds = (words.str.extract(_OR_MORE, group).cast(pl.Float64) for group in (1, 2))
    lower_bound, upper_bound = pl.coalesce(bounds), words.str.extract(_UNDER).cast(pl.Float64)
    # Only a numeric column is banded by its codes. One that shows its labels holds categories,
    # whose codes are not amounts.
    amount = (
        pl.when(number.is_not_null()).then(code).otherwise(words).cast(pl.Float64, strict=False)
    )
    last, first = pl.lit(len(edges), pl.UInt32), pl.lit(0, pl.UInt32)
    band = (
        pl.when(words.is_null())
        .then(edges_reached_by_any(number, edges))
        .when(lower_bound.is_not_null())
        .then(pl.when(pl.max_horizontal(lower_bound, amount) >= edges[-1]).then(last))
        .when(amount.is_null(), upper_bound <= edges[0])
        .then(first)
        .otherwise(edges_reached_by_any(amount, edges))
    )
    is_survey_code = code.str.contains(_SURVEY_CODE) & ~words.str.contains(r"\d")
    unrecorded = (likeness(words).is_in(likeness_of(NOT_RECORDED)) | is_survey_code).fill_null(
        False
    )
    unread = value.is_not_null() & number.is_null() & words.is_null()
    unread |= words.is_not_null() & band.is_null() & ~unrecorded
    fault = (
        "does not hold numbers in every row, or has a value such as '> 89' that could be in more "
        "than one band. Recode it, or move the edge."
    )
    return or_refuse(pl.when(~unrecorded).then(band), unread, bad_column(name, "column", fault))
