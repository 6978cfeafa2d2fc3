"""Dates in SAS, Stata and SPSS files. They are numbers, marked only by their display format."""

import re
from collections.abc import Callable
from datetime import date, datetime
from functools import partial
from typing import TypeAlias

import polars as pl

Reader: TypeAlias = Callable[[pl.Expr], pl.Expr]

_SAS_AND_STATA, _SPSS = datetime(1960, 1, 1), datetime(1582, 10, 14)


def _duration(number: pl.Expr, microseconds: int = 10**6) -> pl.Expr:
    whole = number.floor()
    fraction = ((number - whole) * microseconds).round().cast(pl.Int64, strict=False)
    return (whole.cast(pl.Int64, strict=False) * microseconds + fraction).cast(pl.Duration("us"))


def _time(number: pl.Expr, start: datetime = _SAS_AND_STATA, microseconds: int = 10**6) -> pl.Expr:
    return pl.lit(start) + _duration(number, microseconds)


def _day(number: pl.Expr) -> pl.Expr:
    days = number.floor().cast(pl.Int32, strict=False)
    return (days - (date(1970, 1, 1) - _SAS_AND_STATA.date()).days).cast(pl.Date)


def _period(number: pl.Expr, in_a_year: int, first_year: int = 1960) -> pl.Expr:
    """The first day of a period that Stata stores as a count, such as months since 1960.

    Its years have exactly 52 weeks, of which the last is longer.
    """
    count = number.floor().cast(pl.Int64, strict=False)
    year, index_in_year = first_year + count // in_a_year, count % in_a_year
    year = pl.when(year.is_between(1, 9_999)).then(year)
    if in_a_year == 52:
        return pl.date(year, 1, 1) + pl.duration(weeks=index_in_year)
    return pl.date(year, index_in_year * (12 // in_a_year) + 1, 1)


_SAS_WIDTH, _PUNCTUATION = r"\d*\.?\d*", "[BCDNPS]?"
_SAS: dict[str, Reader] = {
    rf"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?){_PUNCTUATION}|YYQZ|YYMON|MONYY|YEAR|QTRR?|MONTH"
    r"|YYWEEK[UVW]|HDATE|HEBDATE"
    r"|MONNAME|DAY|DOWNAME|WEEK(DAY|DAT[EX]|[UVW])|WORDDAT[EX]|JULIAN|JULDAY|NENGO|MINGUO"
    rf"|(E|B|IS)8601DA|NLDATE[A-Z]*|EURDF(D[DEN]|DWN|M[NY]|W[DK]X)){_SAS_WIDTH}": _day,
    r"(DATETIME|DATEAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|MDYAMPM|(E|B|IS)8601(D[TNZX]|LX)"
    rf"|NLDATM[A-Z]*|EURDFDT){_SAS_WIDTH}": _time,
    rf"(TIME|TIMEAMPM|HHMM|HOUR|MMSS|TOD|(E|B|IS)8601TM){_SAS_WIDTH}": _duration,
}
_FORMATS: dict[str, dict[str, Reader]] = {
    "sas7bdat": _SAS,
    "xpt": _SAS,
    "dta": {
        r"%-?t?d.*": _day,
        r"%-?t[cC].*": partial(_time, microseconds=1_000),
        r"%-?tw.*": partial(_period, in_a_year=52),
        r"%-?tm.*": partial(_period, in_a_year=12),
        r"%-?tq.*": partial(_period, in_a_year=4),
        r"%-?th.*": partial(_period, in_a_year=2),
        r"%-?ty.*": partial(_period, in_a_year=1, first_year=0),
    },
    "sav": {
        r"([AEJS]?DATE|QYR|MOYR|WKYR)\d*": lambda number: _time(number, _SPSS).dt.date(),
        r"(DATETIME|YMDHMS)[\d.]*": partial(_time, start=_SPSS),
        r"[DM]?TIME[\d.]*": _duration,
    },
}


def date_reader(kind: str, display_format: str | None) -> Reader | None:
    """How to read a variable's numbers as dates or times, if that is what they are."""
    shown = display_format or ""
    shown = shown if kind == "dta" else shown.upper()
    return next(
        (read for pattern, read in _FORMATS[kind].items() if re.fullmatch(pattern, shown)), None
    )
