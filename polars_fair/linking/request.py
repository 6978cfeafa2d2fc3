"""The arguments of `link_outcomes`, checked against the two schemas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument, two_ways, unknown_name
from polars_fair.formats.labels import as_if_typed, is_text, label
from polars_fair.lazy.guards import or_refuse
from polars_fair.linking.times import Clock, Span, read_times
from polars_fair.options import Linking
from polars_fair.options.values import Keep, as_list
from polars_fair.request.columns import Column, InputFrame

TIME_TO_EVENT, UNSCORED = "time_to_event", "unscored"
# All the rows with such an id would be taken for one unit.
_NO_ID = ("", ".", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None")


@dataclass(frozen=True)
class Link:
    """One call of `link_outcomes` or `link_flow`.

    Attributes:
        scores: The log of scores.
        events: The table of events.
        on: The columns that name a unit.
        score_units: Those of the scores in a form that can be compared, by their names in a plan.
        event_units: The same for an event.
        clock: Their times.
        models: The columns of scores.
        window: How long after a score an event makes its outcome true.
        lead: A score is usable only if it is more than this before the event.
        until: The end of observation.
        keep: Which scores to keep.
        recurrent: Whether every event counts, and not only a unit's first.
        name: The name of the outcome's column.
    """

    scores: InputFrame
    events: InputFrame
    on: Sequence[str]
    score_units: dict[str, pl.Expr]
    event_units: dict[str, pl.Expr]
    clock: Clock
    models: tuple[Column, ...]
    window: Span
    lead: Span
    until: pl.Expr
    keep: str
    recurrent: bool
    name: str

    @property
    def unit(self) -> list[str]:
        return [*self.score_units]

    def attributes(self, sensitive: object) -> list[Column]:
        """The columns of the scores that `sensitive` names, each once."""
        found = (c for item in as_list(sensitive) for c in self.scores.expand(item, "sensitive"))
        return [*{column.name: column for column in found}.values()]


def resolve_link(
    scores: pl.DataFrame | pl.LazyFrame,
    events: pl.DataFrame | pl.LazyFrame,
    y_score: object,
    options: Linking,
) -> Link:
    """Check the arguments."""
    log, table = InputFrame(scores), InputFrame(events)
    if options.keep not in get_args(Keep):
        raise unknown_name(f"{arg('keep')} choice", options.keep, get_args(Keep), "keep")
    window, lead = Span.of(options.window, "window"), Span.of(options.lead, "lead")
    if not window.shortest:
        raise bad_argument("window", "must be longer than 0.")
    if lead.shortest >= window.shortest:
        raise bad_argument(
            "lead", f"must be shorter than {arg('window')}, or no score could be in time."
        )
    clock = Clock(
        read_times(log, options.score_time, "score_time", options.date_format),
        read_times(table, options.event_time, "event_time", options.date_format),
    )
    if clock.by_day and window.shortest.days < 1:
        raise bad_argument("window", "is under a day, but one of the tables has only dates.")
    models = tuple(log.named(name, "y_score") for name in _names(y_score, "y_score"))
    for model in models:
        if not (model.dtype.is_numeric() or model.dtype in (pl.Boolean, pl.Null)):
            raise model.error(f"is {model.dtype.base_type()}, not a number. Cast it.")
    _refuse_collisions(log, options.name)
    on = _names(options.on, "on")
    pairs = [_comparable(log.named(name, "on"), table.named(name, "on")) for name in on]
    score_units, event_units = (
        {f"unit{i}": pair[side] for i, pair in enumerate(pairs)} for side in (0, 1)
    )
    until = clock.moment(options.observed_until, "observed_until")
    if clock.by_day:
        # A window holds all of its last day, so that whole day must have been observed.
        until = until.dt.truncate("1d") - pl.duration(microseconds=1)
    rules = window, lead, until, str(options.keep), bool(options.recurrent), options.name
    return Link(log, table, on, score_units, event_units, clock, models, *rules)


def _names(given: object, argument: str) -> list[str]:
    names = as_list(given)
    if not names or not all(isinstance(name, str) for name in names):
        raise bad_argument(argument, "takes the name of a column, or a list of those.")
    return [*dict.fromkeys(names)]


def _refuse_collisions(log: InputFrame, name: object) -> None:
    if not isinstance(name, str) or name in ("", TIME_TO_EVENT, UNSCORED):
        raise bad_argument("name", "takes a name for the column of outcomes, such as 'sepsis'.")
    for taken in (name, TIME_TO_EVENT, UNSCORED):
        if taken in log.schema:
            remedy = (
                f"Choose another {arg('name')}."
                if taken == name
                else two_ways("Rename it.", "Rename it in the file.")
            )
            message = f"The scores already have a column {taken!r}, which linking adds. {remedy}"
            raise InputError(message, column=taken, argument="name")


def _whole_number(text: pl.Expr) -> pl.Expr:
    """The digits of an id such as "0123", "123.00" or, as R writes a round one, "1e+05"."""
    written_short = pl.when(text.str.contains(r"^\d(\.\d{1,4})?e\+(0[5-9]|1[0-4])$")).then(text)
    return pl.coalesce(
        text.str.replace(r"\.0+$", "").cast(pl.Int128, strict=False),
        written_short.cast(pl.Float64, strict=False).cast(pl.Int128, strict=False),
    ).cast(pl.String)


def _comparable(score: Column, event: Column) -> list[pl.Expr]:
    """One column of the unit in both tables, in one type. 123, 123.0 and "0123" are one id."""
    values = []
    for column, other, table in ((score, event, "scores"), (event, score, "events")):
        value, dtype = column.expr, column.dtype
        if dtype.is_nested() or dtype == pl.Object:
            raise column.error(f"is {dtype.base_type()}. List plain columns in {arg('on')}.")
        if dtype.is_integer() and other.dtype.is_integer():
            is_wide = {dtype, other.dtype} & {pl.UInt64(), pl.Int128()}
            value = (
                value if dtype == other.dtype else value.cast(pl.Int128 if is_wide else pl.Int64)
            )
        elif is_text(dtype):
            value = value.cast(pl.String).str.strip_chars()
            value = pl.when(~value.is_in(_NO_ID)).then(value)
            value = (
                pl.coalesce(_whole_number(value), value)
                if is_text(other.dtype)
                else as_if_typed(value)
            )
        elif dtype != other.dtype or dtype.is_float():
            value = label(value, dtype)
        error = column.error(
            f"has a null id in the {table}. Leave those rows out, or find their ids."
        )
        values.append(or_refuse(value, value.is_null(), error))
    return values
