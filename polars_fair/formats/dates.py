"""The one rule by which text is a date or a period. The year comes first, so nothing is guessed."""

import polars as pl

# Only the years 1950 to 2099, so that 240301 is not read as a month of 2403, nor the code 4401-1 as
# a month at all.
_YEAR = r"((?:19[5-9]|20\d)\d)"
_TIME = r"(?:[T ]\d.*)?"
_MIDNIGHT = r"^(\d{4}[-/.]?\d\d?[-/.]?\d\d?)[T ]00:00(?::00(?:\.0+)?)?(?:Z|[+-]\d\d:?\d\d)?$"
# The ways to write each span of time. Each has a pattern, a replacement that gives the span's first
# day, and the date format of that replacement.
_SPANS = {
    "day": (
        (rf"^(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}$", "$1-$2-$3", "%Y-%m-%d"),
        (rf"^((?:19|2\d)\d\d)(\d\d)(\d\d){_TIME}$", "$1-$2-$3", "%Y-%m-%d"),
    ),
    "week": ((rf"^{_YEAR}-?W(\d\d)$", "$1-$2-1", "%G-%V-%u"),),
    "month": (
        (rf"^{_YEAR}[-/](\d\d?)$", "$1-$2-1", "%Y-%m-%d"),
        (rf"^{_YEAR}(\d\d)$", "$1-$2-1", "%Y-%m-%d"),
    ),
    "quarter": ((rf"^{_YEAR}[- ]?Q([1-4])$", "$1-$2-1", "%Y-%m-%d"),),
}
# For each period, the spans that never straddle two of them.
_WITHIN = {
    "day": ("day",),
    "week": ("day", "week"),
    "month": ("day", "month"),
    "quarter": ("day", "month", "quarter"),
    "year": ("day", "month", "quarter"),
}


def first_day(text: pl.Expr, within: str | None = None) -> pl.Expr:
    """The first day of what some text names, or null. A time of day is ignored.

    Args:
        text: Such as 2024-03-01, 2024/03, 202403, 2024-W09 or 2024-Q1.
        within: A period, such as "month". Text that could straddle two of those gives null.
    """
    # Polars skips a branch that no row of a batch takes, and most dates are plain.
    plain = text.str.contains(r"^\d{4}-\d\d-\d\d$")
    others = (_first_day(text, span) for span in (_WITHIN[within] if within else _SPANS))
    return (
        pl.when(plain)
        .then(text.str.to_date("%Y-%m-%d", strict=False))
        .otherwise(pl.coalesce(others))
    )


def first_days(texts: pl.Expr) -> pl.Expr:
    """The `first_day` of each period in a column, or null unless all are the same kind of span.

    A month may be written as its first day.
    """
    days = {span: _first_day(texts, span) for span in _SPANS}
    days["month"] = pl.coalesce(days["month"], pl.when(days["day"].dt.day() == 1).then(days["day"]))
    return pl.coalesce(
        pl.when(starts.count() == texts.count()).then(starts) for starts in days.values()
    )


def _first_day(text: pl.Expr, span: str) -> pl.Expr:
    day = pl.coalesce(
        pl.when(text.str.contains(pattern))
        .then(text.str.replace(pattern, start))
        .str.to_date(form, strict=False)
        for pattern, start, form in _SPANS[span]
    )
    # A quarter's number has been read as a month.
    return pl.date(day.dt.year(), day.dt.month() * 3 - 2, 1) if span == "quarter" else day


def written_like(day: pl.Expr, example: pl.Expr) -> pl.Expr:
    """Write the period that starts on a day, in the same form as an example.

    The example is any text that `first_day` can read.
    """
    separator = example.str.extract(r"^\d{4}([-/. ]?)")
    year, month, date = (day.dt.to_string(code) for code in ("%Y", "%m", "%d"))
    forms = {
        "day": (year, separator, month, separator, date, example.str.extract(f"^[^T ]+({_TIME})$")),
        "week": (day.dt.to_string("%G"), separator, day.dt.to_string("W%V")),
        "month": (year, separator, month),
        "quarter": (year, separator, day.dt.to_string("Q%q")),
    }
    return pl.coalesce(
        pl.when(_first_day(example, span).is_not_null()).then(pl.concat_str(pieces))
        for span, pieces in forms.items()
    )


def without_midnight(text: pl.Expr) -> pl.Expr:
    """Remove a time of midnight, so that a date is the same with it and without it."""
    return text.str.replace(_MIDNIGHT, "$1")


def dated_only(text: pl.Expr) -> pl.Expr:
    """The text without any time of midnight, or null if it has another time of day."""
    bare = without_midnight(text)
    return pl.when(~bare.str.contains(r"\d[T ]\d")).then(bare)
