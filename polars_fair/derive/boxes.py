"""One group for each person, from the boxes that they ticked."""

import re
from collections.abc import Mapping, Sequence

import polars as pl
import polars.selectors as cs

from polars_fair.errors import InputError, bad_argument, bad_column, quoted
from polars_fair.formats.spellings import likeness
from polars_fair.formats.value_labels import code_and_label, is_labelled
from polars_fair.lazy.guards import or_refuse
from polars_fair.options.values import IntoColumn, as_list, repeated
from polars_fair.request.columns import expression
from polars_fair.request.outcomes import SPELLINGS

SEVERAL = "Two or more"
_TICKS = {text.lower(): truth for text, truth in SPELLINGS.items()}
_TICKS |= {"x": True, "checked": True, "1.0": True, "unchecked": False, "0.0": False, "": False}
_TICKS |= {"nan": False, "selected": True, "not selected": False, "ticked": True, "unticked": False}
# REDCap names the column of a box like "Race (choice=White)".
_CHOICE = re.compile(r".*\(choice=(.+)\)", re.DOTALL)


def group_ticked(
    columns: Mapping[str, IntoColumn] | Sequence[str] | IntoColumn, name: str | None, several: str
) -> pl.Expr:
    """The expression of `one_of`."""
    if not isinstance(several, str):
        raise bad_argument("several", "takes a label, such as 'Two or more'.")
    if isinstance(columns, str | pl.Expr):
        text = pl.element().cast(pl.String).str.strip_chars()
        distinct = text.filter(text != "", likeness(text).is_first_distinct())
        listed = expression(columns, "columns").list.eval(distinct)
        group = pl.when(listed.list.len() <= 1).then(listed.list.first())
        group = group.when(listed.list.len() > 1).then(pl.lit(several))  # type: ignore[assignment]
        return group if name is None else group.alias(name)
    labels = list(columns) if isinstance(columns, Mapping) else as_list(columns)
    if not labels or not all(isinstance(text, str) for text in labels):
        raise bad_argument("columns", "takes a dict of label to column: {'White': 'race_w'}.")
    boxes = [*columns.values()] if isinstance(columns, Mapping) else labels
    labels = [match[1] if (match := _CHOICE.fullmatch(text)) else text for text in labels]
    if duplicates := repeated([*labels, several]):
        raise InputError(f"The label {quoted(duplicates)} is given twice.", argument="columns")
    if not isinstance(name, str):
        raise bad_argument("name", "must name the attribute, such as 'race'.")
    ticks = [_ticked(box, text).cast(pl.UInt32) for box, text in zip(boxes, labels, strict=True)]
    count = pl.sum_horizontal(ticks)
    ticked_index = pl.sum_horizontal(tick * index for index, tick in enumerate(ticks))
    code = pl.when(count == 1).then(ticked_index).when(count > 1).then(len(labels))
    return code.cat.to(pl.Enum([*labels, several])).alias(name)


def _ticked(box: IntoColumn, group: str) -> pl.Expr:
    value, shown = expression(box, "columns"), box if isinstance(box, str) else group
    name = value.meta.output_name(raise_if_undetermined=False) or shown
    ticks = ticks_of(name, group)

    def from_text(cell: pl.Expr) -> pl.Expr:
        text = cell.cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")
        return text.replace_strict(ticks, default=None, return_dtype=pl.Boolean)

    tick = from_text(value)
    if isinstance(box, str):
        # The column's type is not known yet, so there is a selector for numbers and one for the
        # rest, and only one matches. Numbers are compared directly, as casting them to text is
        # slow.
        numeric = cs.numeric() | cs.boolean()
        number = (cs.by_name(box) & numeric).as_expr().cast(pl.Float64).fill_nan(0).fill_null(0)
        known = pl.when((number == 0) | (number == 1)).then(number == 1)
        tick = pl.coalesce(known, from_text((cs.by_name(box) - numeric).as_expr()))
    code = code_and_label(value, name).code
    by_code = pl.coalesce(tick, pl.when(code.is_in(["0", "1"])).then(code == "1"))
    tick = pl.when(is_labelled(name)).then(by_code).otherwise(tick)
    unread = value.is_not_null() & tick.is_null()
    return or_refuse(tick, unread, unreadable_box(shown))


def ticks_of(column: str, group: str) -> dict[str, bool]:
    """Whether each text, trimmed and in lower case, ticks a box."""
    match = _CHOICE.fullmatch(column)
    choice = [match[1].lower()] if match else []
    return dict.fromkeys([group.lower(), *choice], True) | _TICKS


def unreadable_box(column: str) -> InputError:
    fault = "has a value that is neither ticked nor empty. Recode it as 1, 0 or null."
    return bad_column(column, "one_of", fault)
