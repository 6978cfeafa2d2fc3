"""Read the times of scores and of events onto one clock, and the durations between them."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument
from polars_fair.formats.labels import is_text
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.guards import or_refuse
from polars_fair.request.columns import Column, InputFrame

# The year is limited, so that a spreadsheet's day number such as 45717.5 is not read as a date.
_DAY = r"^([12]\d{3})[-/.]?(\d\d?)[-/.]?(\d\d?)"
_CLOCK = r"[T ] *(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?"
_ZONE = r" *(Z|UTC|[+-]\d\d(?::?\d\d)?)"
_FIRST_YEAR = 1000
_ROWS_LOOKED_AT = 1_000
_DURATION = re.compile(r"(\d+(ns|us|ms|mo|[smhdwqy]))+")
# Durations in months are compared from this day, whose month is the shortest.
_SOME_DAY = datetime(2001, 2, 1)


@dataclass(frozen=True)
class Times:
    """One column of times.

    Attributes:
        column: The caller's column.
        value: Its values as a Date or a Datetime. A bad one fails the plan.
        day: The day of each, on the clock that it was written by.
        dtype: The type of `value`.
    """

    column: Column
    value: pl.Expr
    day: pl.Expr
    dtype: pl.DataType

    @property
    def zone(self) -> str | None:
        return self.dtype.time_zone if isinstance(self.dtype, pl.Datetime) else None


def read_times(source: InputFrame, name: object, argument: str, date_format: str | None) -> Times:
    """Check a column of times. For text, the first rows are read now, to see its kind."""
    if not isinstance(name, str):
        raise bad_argument(argument, "takes the name of a column.")
    column = source.named(name, argument)
    value, dtype = column.expr, column.dtype
    missing = column.error("has a null time. Leave those rows out, or find their times.")
    if dtype == pl.Null:
        value, dtype = value.cast(pl.Date), pl.Date()
    if isinstance(dtype, pl.Date | pl.Datetime):
        value = or_refuse(value, value.is_null(), missing)
        return Times(column, value, value.dt.date(), dtype)
    if not is_text(dtype):
        raise column.error(f"is {dtype.base_type()}, not a date or a time. Convert it.")
    text = value.cast(pl.String).str.strip_chars()
    first = collect(source.plan.select(text=text).head(_ROWS_LOOKED_AT)).drop_nulls()
    parsed, day, dtype = _from_text(text, first["text"], date_format)
    how = f"like 2025-03-14 09:30, or say how they are written in {arg('date_format')}"
    unreadable = column.error(
        "has a value that is not a time, or only some have a zone or a time of day. "
        f"Write all {how}."
    )
    if first.is_empty():
        raise column.error("has no time in its first rows, or the table is empty.")
    if first.select(
        _from_text(pl.col("text"), first["text"], date_format)[0].is_null().all()
    ).item():
        raise unreadable
    checked = or_refuse(
        or_refuse(parsed, text.is_not_null() & parsed.is_null(), unreadable),
        text.is_null(),
        missing,
    )
    return Times(column, checked, pl.when(checked.is_not_null()).then(day), dtype)


def _from_text(
    text: pl.Expr, first: pl.Series, date_format: str | None
) -> tuple[pl.Expr, pl.Expr, pl.DataType]:
    """The times, their days and their type, in the form that the `first` values have."""
    whole = f"{_DAY}(?:{_CLOCK}(?:{_ZONE})?)?$"
    if date_format is not None and not first.str.contains(whole).all():
        return _in_format(text, date_format)
    parts = text.str.extract_groups(whole).struct
    day = text.str.replace(whole, "${1}-${2}-${3}").str.to_date("%Y-%m-%d", strict=False)
    if not first.str.contains(_CLOCK).any():
        # A time of day further down would be lost, so it is refused.
        return pl.when(~text.str.contains(r"[T ][\d: ]*[1-9]")).then(day), day, pl.Date()
    hours, minutes, seconds = (parts[index].cast(pl.Int64).fill_null(0) for index in (3, 4, 5))
    fraction = parts[6].str.pad_end(6, "0").str.slice(0, 6).cast(pl.Int64).fill_null(0)
    clock = pl.duration(hours=hours, minutes=minutes, seconds=seconds, microseconds=fraction)
    local = pl.when(hours <= 24, minutes < 60, seconds <= 60).then(
        day.cast(pl.Datetime("us")) + clock
    )
    if not first.str.contains(f"{_CLOCK}{_ZONE}$").any():
        return pl.when(parts[7].is_null()).then(local), day, pl.Datetime("us")
    digits = parts[7].str.replace_all(r"[^\d+-]", "").str.pad_end(5, "0").cast(pl.Int64)
    offset = digits.sign() * (digits.abs() // 100 * 60 + digits.abs() % 100)
    return (
        (local - pl.duration(minutes=offset)).dt.replace_time_zone("UTC"),
        day,
        pl.Datetime("us", "UTC"),
    )


def _in_format(text: pl.Expr, date_format: str) -> tuple[pl.Expr, pl.Expr, pl.DataType]:
    """`_from_text` in the caller's format. `%Y` would take 25 for the year 25, which is refused."""
    has_clock, has_zone = (re.search(p, date_format) for p in (r"%-?[HIklTRXrs]", "%[:#]?z"))
    parsed = day = text.str.to_date(date_format, strict=False)
    dtype: pl.DataType = pl.Date()
    if has_clock:
        parsed = text.str.to_datetime(date_format, time_unit="us", strict=False)
        dtype = pl.Datetime("us", "UTC" if has_zone else None)
        day = day if has_zone else parsed.dt.date()
    return pl.when(parsed.dt.year() >= _FIRST_YEAR).then(parsed), day, dtype


@dataclass(frozen=True)
class Clock:
    """How the times of both tables are compared.

    Attributes:
        scores: The times of the scores.
        events: Those of the events.
    """

    scores: Times
    events: Times

    def __post_init__(self) -> None:
        if not self.by_day and (self.scores.zone is None) != (self.events.zone is None):
            zoned, plain = (self.scores, self.events)[:: 1 if self.scores.zone else -1]
            remedy = (
                "Say which zone that is in, with dt.replace_time_zone or an offset in its text."
            )
            raise plain.column.error(
                f"has no time zone, but {zoned.column.name!r} has one. {remedy}"
            )

    @property
    def by_day(self) -> bool:
        """Whether either side has only dates, so that both are compared as dates."""
        return pl.Date in (self.scores.dtype, self.events.dtype)

    @property
    def dtype(self) -> pl.Datetime:
        return pl.Datetime("us", None if self.by_day else self.scores.zone)

    def read(self, times: Times) -> pl.Expr:
        """One side's times on this clock."""
        if self.by_day:
            return times.day.cast(self.dtype)
        value = times.value.dt.cast_time_unit("us")
        return value.dt.convert_time_zone(self.scores.zone) if self.scores.zone else value

    def as_score_time(self, value: pl.Expr) -> pl.Expr:
        """A time on this clock, in the type of the scores' own."""
        if self.by_day and self.scores.zone:
            value = _in_zone(value, self.scores.zone)
        return value.cast(self.scores.dtype)

    def moment(self, given: object, argument: str) -> pl.Expr:
        """A time that the caller gives. A date is the start of that day, in the scores' zone."""
        try:
            given = datetime.fromisoformat(given) if isinstance(given, str) else given
        except ValueError:
            given = None
        if not isinstance(given, date):
            raise bad_argument(argument, "takes a date or a time, such as 2025-07-01.")
        moment = given if isinstance(given, datetime) else datetime.combine(given, time())
        zone, value = self.scores.zone, pl.lit(moment).dt.cast_time_unit("us")
        if moment.tzinfo is None:
            return _in_zone(value, zone) if zone and not self.by_day else value
        if zone is None:
            raise InputError(
                f"{arg(argument)} has a time zone, but the scores have none.", argument=argument
            )
        value = value.dt.convert_time_zone(zone)
        return value.dt.replace_time_zone(None) if self.by_day else value


def _in_zone(value: pl.Expr, zone: str) -> pl.Expr:
    """Wall-clock times in a zone. One that daylight saving skips is taken an hour later."""
    later = value + pl.duration(hours=1)
    return pl.coalesce(
        v.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for v in (value, later)
    )


@dataclass(frozen=True)
class Span:
    """A duration. In a string, days and longer follow the calendar, as in Polars."""

    length: str | timedelta

    @staticmethod
    def of(given: object, argument: str) -> "Span":
        """Check an argument."""
        if not isinstance(given, bool) and given in (0, "0"):
            return Span(timedelta(0))
        is_text_span = isinstance(given, str) and _DURATION.fullmatch(given)
        if not (is_text_span or (isinstance(given, timedelta) and given >= timedelta(0))):
            raise bad_argument(
                argument, "takes a duration of 0 or more, such as 24h, 30d or 1h30m."
            )
        assert isinstance(given, str | timedelta)
        return Span(given)

    def after(self, value: pl.Expr) -> pl.Expr:
        """The time this long after each value."""
        if isinstance(self.length, timedelta):
            return value + self.length if self.length else value
        if not re.search("[dwqy]|mo", self.length):
            return value + self.shortest
        return value.dt.offset_by(self.length)

    @property
    def shortest(self) -> timedelta:
        """Its length from the start of a February."""
        if isinstance(self.length, timedelta):
            return self.length
        end: datetime = pl.Series([_SOME_DAY]).dt.offset_by(self.length).item()
        return end - _SOME_DAY
