"""Put chosen thresholds to work, as an expression on rows that have not been seen yet."""

from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument, quoted, unknown_name
from polars_fair.formats.intersections import (
    INTERSECTION,
    intersection_part,
    values_by_column,
)
from polars_fair.formats.labels import NOT_RECORDED, as_if_typed, column_label, label_of
from polars_fair.formats.pools import MEMBERS, with_members
from polars_fair.formats.results import CHOICE_COLUMNS
from polars_fair.formats.spellings import likeness, likeness_of
from polars_fair.lazy.collecting import collect, lazy
from polars_fair.lazy.guards import or_refuse
from polars_fair.options.values import IntoColumn, Missing, ScoreRange, as_list
from polars_fair.request.columns import expression, numeric
from polars_fair.request.outcomes import Range
from polars_fair.request.scale import PLACEHOLDERS
from polars_fair.request.scores import PROBABILITIES, reaches, resolve_range, within

_NOT_RECORDED = (*NOT_RECORDED, "-1", "-9", "99", "999")


def flagged_by(
    chosen: pl.DataFrame | pl.LazyFrame,
    y_score: IntoColumn,
    model: str | None,
    missing: Missing,
    score_range: ScoreRange | None,
) -> pl.Expr:
    """The expression of `apply_thresholds`."""
    score, table = expression(y_score, "y_score"), collect(lazy(chosen))
    if absent := [name for name in ("attribute", "group", "threshold") if name not in table]:
        fault = f"lacks {quoted(absent)}. Pass the result of choose_thresholds()."
        raise bad_argument("chosen", fault, absent[0])
    table = _of_model(table, model, y_score if isinstance(y_score, str) else None)
    strata = [n for n in table.columns if n not in ("model", "attribute", *CHOICE_COLUMNS)]
    row_labels = chosen_labels = [*map(column_label, strata)]
    if not ("shared" in table and table["shared"].all()):
        members = pl.coalesce(MEMBERS, pl.concat_list(pl.col("group").cast(pl.String)))
        groups = with_members(table.lazy().select("group")).select(group=members)
        table = table.with_columns(collect(groups)).explode("group", empty_as_null=False)
        row_labels, chosen_labels = (
            [*row_labels, _group(table, missing)],
            [*chosen_labels, pl.col("group")],
        )
    known, respelled = (
        table.select(key=_key(labels), cut=pl.col("threshold").cast(pl.Float64)).unique()
        for labels in (chosen_labels, map(_typed, chosen_labels))
    )
    if known["key"].is_duplicated().any():
        raise bad_argument("chosen", "has several thresholds for one group. Keep one for each.")
    respelled = respelled.filter(pl.col("key").is_unique()).join(known, on="key", how="anti")
    known = pl.concat([known, respelled])
    threshold = _key(row_labels).replace_strict(*known, default=None, return_dtype=pl.Float64)
    real = _real_scores(numeric(score, "y_score"), known["cut"], resolve_range(score_range))
    return reaches(real, threshold).alias("flagged")


def _real_scores(score: pl.Expr, thresholds: pl.Series, limits: Range | None) -> pl.Expr:
    """The scores, with null outside the range. With no range, refuse any that look wrong.

    An expression sees one row at a time, so only the thresholds can tell it the scale.
    """
    number = score.cast(pl.Float64, strict=False).fill_nan(None)
    if limits is not None:
        return pl.when(within(number, pl.Float64(), limits)).then(score)
    if thresholds.is_between(0, 1, "none").all():
        fault, is_suspect = "outside 0 to 1", ~within(number, pl.Float64(), PROBABILITIES)
    elif thresholds.is_between(0, 100, "right").all():
        fault, is_suspect = (
            "that looks like a placeholder",
            number.is_in([*map(float, PLACEHOLDERS)]),
        )
    else:
        return score
    remedy = f"State the real scores in {arg('score_range')}, and any other gives null."
    return or_refuse(score, is_suspect, bad_argument("y_score", f"has a score {fault}. {remedy}"))


def _of_model(table: pl.DataFrame, model: str | None, score: str | None) -> pl.DataFrame:
    names = table["model"].unique(maintain_order=True).to_list() if "model" in table else []
    if table.is_empty():
        raise bad_argument("chosen", "has no rows. Check the filters before it.")
    if model is None and len(names) < 2:
        return table
    if model is None and score not in names:
        message = (
            f"These thresholds are for the models {quoted(names)}. Name one in {arg('model')}."
        )
        raise InputError(message, argument="model")
    if model is not None and model not in names:
        raise unknown_name("model", model, names, "model")
    return table.filter(model=score if model is None else model)


def _group(table: pl.DataFrame, missing: Missing) -> pl.Expr:
    """Each row's label, as counting would make it."""
    if table["attribute"].n_unique() > 1:
        raise bad_argument("chosen", "has thresholds by several attributes. Keep one attribute.")
    name, labels = table["attribute"][0], table["group"].drop_nulls().unique().to_list()
    given = [text for value in as_list(missing) if (text := label_of(value, "missing")) is not None]
    values = [*values_by_column(name, labels).values()]
    if not values or name in values[0]:
        return _as_counted(name, labels, given)
    parts = (
        intersection_part(_as_counted(column, [label[column] for label in values], given))
        for column in values[0]
    )
    return pl.concat_str(parts, separator=INTERSECTION)


def _as_counted(column: str, labels: Sequence[str], missing: Sequence[str]) -> pl.Expr:
    """A column's labels in the spelling that they have among `labels`, or null if missing."""
    text, labels = column_label(column), sorted({*labels})
    folded = likeness_of(labels)
    # Groups that were counted with exact labels may differ only in spelling. A row must then match
    # one of their labels exactly.
    unambiguous = {key for key, count in Counter(folded).items() if count == 1}
    label_by_key = {
        key: label for key, label in zip(folded, labels, strict=True) if key in unambiguous
    }
    # A counts table does not record `missing`. But a word such as Unknown that is no group of its
    # own was counted in the missing group, or would have been.
    unrecorded = {*likeness_of(missing), *({*likeness_of(_NOT_RECORDED)} - {*folded})}
    usual = likeness(text).replace_strict(label_by_key, default=text, return_dtype=pl.String)
    return pl.when(~likeness(text).is_in(sorted(unrecorded))).then(usual)


def _typed(text: pl.Expr) -> pl.Expr:
    """A label as it would be if its column had a type.

    Thresholds chosen from a text file have `True` and `2.0` where a typed table has `true` and `2`.
    """
    parts = text.cast(pl.String).str.split(INTERSECTION)
    return parts.list.eval(as_if_typed(pl.element())).list.join(INTERSECTION)


def _key(labels: Iterable[pl.Expr]) -> pl.Expr:
    """Labels as one text, in which null differs from every label."""
    parts = (
        ("=" + label.str.replace_all(",", ",,", literal=True)).fill_null("-") for label in labels
    )
    return pl.concat_str(pl.lit(""), *parts, separator=",")
