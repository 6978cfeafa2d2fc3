"""The period that each row's date is in."""

from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from polars_fair.errors import arg, bad_argument, bad_column
from polars_fair.formats.dates import first_day
from polars_fair.formats.labels import label
from polars_fair.lazy.guards import or_refuse

PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}


def period_of(
    name: str, value: pl.Expr, dtype: pl.DataType, unit: str, date_format: str | None
) -> pl.Expr:
    """The first day of each row's period.

    Text must be an ISO date or be in the given format. The format is never guessed.
    """
    if isinstance(dtype, pl.Date | pl.Datetime):
        return value.dt.date().dt.truncate(PERIODS[unit])
    text = label(value, dtype).str.strip_chars()
    day = first_day(text, within=unit)
    example = arg("date_format", "%d/%m/%Y")
    fault = f"has text that is no ISO date. Say how it is written, as in {example}."
    if date_format is not None:
        _check_date_format(date_format, unit)
        day = pl.coalesce(
            text.str.to_date(date_format, strict=False), first_day(text, within="day")
        )
        fault = f"has text that is no date in the form of {arg('date_format', date_format)}."
    # %Y would read the year of 03/04/24 as 24.
    unread = (text != "") & (day.dt.year() >= 1_000).fill_null(False).not_()
    return or_refuse(day.dt.truncate(PERIODS[unit]), unread, bad_column(name, "date_format", fault))


def _check_date_format(date_format: str, unit: str) -> None:
    """Refuse a format that loses a date's period, such as one with %M (minutes) for the month."""
    moment = pl.lit(datetime(2031, 11, 23, 14, 35, 56, tzinfo=UTC))
    read_back = moment.dt.to_string(date_format).str.to_date(date_format, strict=False)
    with suppress(pl.exceptions.PolarsError):
        read_period, true_period = (
            day.dt.truncate(PERIODS[unit]) for day in (read_back, moment.dt.date())
        )
        if pl.select(read_period == true_period).item():
            return
    fault = (
        f"{date_format!r} does not give a date's {unit}. "
        "%Y is the year, %m the month and %d the day."
    )
    raise bad_argument("date_format", fault)
