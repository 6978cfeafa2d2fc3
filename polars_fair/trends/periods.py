"""Number the periods of a stratum, leaving a number for each one that is missing.

The step is the smallest gap between periods. If the others are not multiples of it, the periods are
irregular, and none is taken to be missing.
"""

from dataclasses import dataclass

import polars as pl

from polars_fair.errors import arg, bad_column, two_ways
from polars_fair.formats.dates import first_days, written_like
from polars_fair.formats.labels import is_text, label
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.guards import fault, guard

# A hyphen after a letter is no minus sign: month-2 follows month-1.
_NUMBERED = r"^(\D*\pL-|\D*?)(-?\d+)$"
# Such as 032024, which is out of order as a number.
_YEAR_LAST = r"(^|\D)\d{1,4}(19|20)\d\d$"
# Such as 0723 for July 2023.
_MONTH_THEN_YEAR = r"^(0?[1-9]|1[0-2])(\d\d)$"
_DAY, _NUMBER = pl.col("day"), pl.col("number")


@dataclass(frozen=True)
class Periods:
    """The stratum that holds the periods.

    Attributes:
        name: The caller's name for it.
        key: The name of its column in a plan.
        dtype: Its type.
    """

    name: str
    key: str
    dtype: pl.DataType

    @staticmethod
    def of(column: pl.Series) -> pl.Series:
        """The number of each of a column's periods."""
        plan = Periods(column.name, "key", column.dtype).numbered(
            column.alias("key").to_frame().lazy()
        )
        return collect(plan.select("period"), "in-memory").to_series()

    def numbered(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        """Add `period`, counted from 0, and what `values` needs."""
        gaps, first = _NUMBER.unique().sort().diff().drop_nulls(), pl.col("first")
        step, regular, period = pl.col("step"), pl.col("regular"), pl.col("period")
        plan = (
            self._read(plan)
            .with_columns(first=_NUMBER.min(), step=gaps.min().fill_null(1))
            .with_columns(regular=((_NUMBER - first) % step == 0).all())
            .with_columns(
                period=pl.when(regular)
                .then((_NUMBER - first) // step)
                .otherwise(_NUMBER.rank("dense").cast(pl.Int64) - 1)
            )
        )
        subject, how = f"The periods in {self.name!r}", two_ways("dt.truncate", "--period")
        remedy = two_ways("Filter it out.", "In a store, delete that period's file.")
        has_null, distinct = pl.col(self.key).is_null().any(), pl.col(self.key).n_unique()
        faults = {
            "include a null, which has no place in time. Leave out the undated rows.": has_null,
            "are not all dates, numbers, or text with the year first such as 2024-03 or 2024-Q1, "
            f"or one is written in two ways. Make them with {how}.": _NUMBER.is_null().any()
            | (period.n_unique() < distinct),
            "are mostly missing between the first and the last. Is one a placeholder date, or a "
            f"mistyped year? {remedy}": period.max() > 3 * distinct + 24,
        }
        found = (
            fault(is_wrong, f"{subject} {text}", argument="over")
            for text, is_wrong in faults.items()
        )
        return guard(plan, [pl.coalesce(found)]).with_columns(last=period.max(), seen=period)

    def values(self) -> pl.Expr:
        """Each `period` in the caller's own form, even if the table had no row for it."""
        number = pl.col("first") + pl.col("period") * pl.col("step")
        recorded = (
            pl.col(self.key).filter(pl.col("seen") == pl.col("period")).first().over("period")
        )
        if isinstance(self.dtype, pl.Enum):
            return pl.coalesce(recorded, pl.when("regular").then(number).cat.to(self.dtype))
        month = pl.when(pl.col("monthly")).then(pl.date(number // 12, number % 12 + 1, 1))
        day = pl.coalesce(
            pl.when("at_end").then(month.dt.month_end()), month, number.cast(pl.Date, strict=False)
        )
        if isinstance(self.dtype, pl.Datetime) and self.dtype.time_zone:
            day = day.cast(pl.Datetime).dt.replace_time_zone(
                self.dtype.time_zone, non_existent="null", ambiguous="earliest"
            )
        elif not self.dtype.is_temporal():
            text = label(pl.col(self.key), self.dtype)
            width = text.str.extract(_NUMBERED, 2).str.len_chars().min()
            digits = number.cast(pl.String).str.zfill(width)
            dated = pl.when("dated").then(written_like(day, text.min()))
            day = pl.coalesce(dated, text.str.extract(_NUMBERED, 1) + digits)
        return pl.coalesce(recorded, day.cast(self.dtype, strict=False))

    def _read(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        """Add `number`, which is evenly spaced if the periods are, or null."""
        value, dtype = pl.col(self.key), self.dtype
        if isinstance(dtype, pl.Enum):
            return plan.with_columns(number=value.to_physical().cast(pl.Int64))
        if isinstance(dtype, pl.Date | pl.Datetime):
            plan, other = plan.with_columns(day=value.dt.date()), pl.lit(None, pl.Int64)
        elif is_text(dtype) or dtype.is_numeric() or dtype == pl.Null:
            text = label(value, dtype)
            plan = plan.with_columns(day=first_days(text))
            counted = text.str.extract(_NUMBERED, 2).cast(pl.Int64, strict=False)
            same_prefix = text.str.extract(_NUMBERED, 1).n_unique() == 1
            other = pl.when(same_prefix, ~_is_year_last(text, counted)).then(counted)
        else:
            fault_text = f"is {dtype.base_type()}, and {arg('over')} needs dates, numbers or text."
            raise bad_column(self.name, "over", fault_text)
        months = _DAY.dt.year().cast(pl.Int64) * 12 + _DAY.dt.month() - 1
        return (
            plan.with_columns(
                dated=_DAY.is_not_null().all(), at_end=(_DAY == _DAY.dt.month_end()).all()
            )
            .with_columns(monthly=pl.col("dated") & (pl.col("at_end") | (_DAY.dt.day() == 1).all()))
            .with_columns(
                number=pl.coalesce(pl.when("monthly").then(months), _DAY.cast(pl.Int64), other)
            )
        )


def _is_year_last(text: pl.Expr, number: pl.Expr) -> pl.Expr:
    """Whether the periods look like months and then years, which are out of order as numbers."""
    month, year = (text.str.extract(_MONTH_THEN_YEAR, group) for group in (1, 2))
    apart = (number.unique().sort().diff().min() >= 50).fill_null(False)
    short = month.is_not_null().all() & (year.n_unique() > 1) & apart
    return text.str.contains(_YEAR_LAST).all() | short
