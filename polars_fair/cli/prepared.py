"""The columns made by `--bands`, `--one-of` and `--period`, and the strata that options imply."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from polars_fair.api.inputs import bands, one_of
from polars_fair.cli.command import DEFINITION, Arguments
from polars_fair.derive.periods import PERIODS, period_of
from polars_fair.errors import bad_argument, dashed, unknown_name, warn
from polars_fair.extracts.values import ABSENT
from polars_fair.formats.labels import is_text, label
from polars_fair.formats.spellings import likeness, likeness_of
from polars_fair.options import Preparing
from polars_fair.options.declaring import Role
from polars_fair.options.values import as_list
from polars_fair.request.attributes import without_missing_codes
from polars_fair.request.columns import Column, InputFrame

if TYPE_CHECKING:
    from polars_fair.sql.totals import DatabaseRows

_OPTIONS_NAMING_STRATA = ("standardize", "partition_by", "over", "across")


def with_strata(arguments: Arguments) -> Arguments:
    """Add to `--by` the strata that other options name or make, such as `--over` and `--period`."""
    definition = arguments.get(DEFINITION, {})
    if "by" not in arguments and "by" in definition:
        arguments = {
            **arguments,
            "by": with_strata({**arguments, **definition, "counts": None, DEFINITION: {}})["by"],
        }
    if arguments.get("counts") and "by" not in arguments:
        return arguments
    names = [
        *arguments.get("by", ()),
        *(name for option in _OPTIONS_NAMING_STRATA for name in as_list(arguments.get(option))),
    ]
    names += periods_made(arguments, names)
    return {**arguments, "by": [*dict.fromkeys(names)]} if names else arguments


def periods_made(arguments: Arguments, strata: Collection[str]) -> dict[str, tuple[str, str]]:
    """The date column and the unit of each stratum that `--period` makes, by the stratum's name.

    A stratum is named after its unit, such as `month`. It takes the date column's name instead if
    the strata include that column and not the unit.
    """
    made: dict[str, tuple[str, str]] = {}
    for column, unit in arguments.get("period", {}).items():
        if unit not in PERIODS:
            raise unknown_name("period", unit, PERIODS, "period")
        if (name := column if column in strata and unit not in strata else unit) in made:
            raise bad_argument(
                "period", f"makes two strata called {name!r}. Name a column in --by."
            )
        made[name] = column, unit
    return made


@dataclass(frozen=True)
class Prepared:
    """The columns to add to the patient rows before they are counted.

    Attributes:
        arguments: The command's arguments.
        used: The columns that define groups or strata. `--bands` and `--one-of` make only columns
            that are among these.
    """

    arguments: Arguments
    used: Collection[str]

    def _made(self, option: str) -> Arguments:
        if option == "period":
            return periods_made(self.arguments, self.arguments.get("by", ()))
        recipes = self.arguments.get(option, {})
        return {name: recipe for name, recipe in recipes.items() if name in self.used}

    def sources(self) -> dict[str, dict[str, Role]]:
        """For each column that is made, the columns that it is made from, with their roles."""
        for option in ("bands", "one_of"):
            for name in self.arguments.get(option, {}).keys() - {*self.used}:
                warn(f"{dashed(option)} makes {name!r}, which neither --sensitive nor --by names.")
        return {
            **{name: {name: "number"} for name in self._made("bands")},
            **{
                name: dict.fromkeys(boxes.values(), "label")
                for name, boxes in self._made("one_of").items()
            },
            **{name: {column: "label"} for name, (column, _) in self._made("period").items()},
        }

    def added_to(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        source, options = InputFrame(rows), Preparing.of(self.arguments)
        schema = source.schema
        columns = []
        for name, edges in self._made("bands").items():
            columns.append(bands(self._without_missing(source.named(name)), edges).alias(name))
        for name, boxes in self._made("one_of").items():
            first = next(iter(boxes.values()))
            if len(boxes) == 1 and isinstance(schema[first], pl.List):
                listed = self._without_missing(source.named(first))
                columns.append(one_of(listed, name=name, several=options.several))
                continue
            ticks = {
                group: self._without_missing(source.named(box))
                if self._may_hold_missing_codes(schema[box])
                else box
                for group, box in boxes.items()
            }
            columns.append(one_of(ticks, name=name, several=options.several))
        for name, (column, unit) in self._made("period").items():
            value, dtype = self._without_missing(source.named(column)), schema[column]
            columns.append(period_of(column, value, dtype, unit, options.date_format).alias(name))
        return rows.with_columns(columns) if columns else rows

    def added_in(self, rows: "DatabaseRows") -> "DatabaseRows":
        """The same columns, for rows in a database."""
        from polars_fair.sql import made

        source, options = rows.source, Preparing.of(self.arguments)
        missing, values = self.arguments.get("missing", []), {}
        for name, edges in self._made("bands").items():
            values[name] = made.band(source, name, edges, missing)
        for name, boxes in self._made("one_of").items():
            values[name] = made.ticked(source, name, boxes, options.several, [*missing, *ABSENT])
        for name, (column, unit) in self._made("period").items():
            # A date that stands for "not recorded" must come back as it is, to be recognised.
            by_day = unit in ("day", "week") or any(re.match(r"\d{4}-", text) for text in missing)
            finish = partial(self._period, column, unit)
            is_iso = options.date_format is None
            values[name] = made.period(source, column, finish, by_day=by_day, is_iso=is_iso)
        return replace(rows, source=replace(source, made=values))

    def _period(self, name: str, unit: str, value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        recorded = self._without_missing(Column(name, value, dtype))
        return period_of(name, recorded, dtype, unit, self.arguments.get("date_format"))

    def _may_hold_missing_codes(self, dtype: pl.DataType) -> bool:
        return is_text(dtype) or (dtype.is_numeric() and "missing" in self.arguments)

    def _without_missing(self, column: Column) -> pl.Expr:
        """The column, with values that mean "not recorded" removed.

        For example, with `--missing -1`, an age of -1 must not fall in the lowest band.
        """
        missing, dtype = self.arguments.get("missing", []), column.dtype
        value = without_missing_codes(column, missing).expr
        codes = pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        if is_text(dtype):
            text = value.cast(pl.String).str.strip_chars()
            is_missing = text.is_in([*missing, *ABSENT])
            if len(codes):
                is_missing |= (
                    text.cast(pl.Float64, strict=False).is_in(codes.implode()).fill_null(False)
                )
            return pl.when(~is_missing).then(value)
        if isinstance(dtype, pl.List):
            text = label(pl.element(), dtype.inner).str.strip_chars()  # type: ignore[arg-type]
            unrecorded = text.is_in([*ABSENT]) | likeness(text).is_in(likeness_of(missing))
            return value.list.eval(text.filter(~unrecorded))
        if isinstance(dtype, pl.Date | pl.Datetime):
            texts = pl.Series(missing, dtype=pl.String).str.head(10)
            days = texts.str.to_date("%Y-%m-%d", strict=False).drop_nulls()
            return pl.when(~value.dt.date().is_in(days.implode())).then(value)
        if not (dtype.is_numeric() or dtype == pl.Null):
            return value
        value = value.cast(pl.Int64) if dtype == pl.Null else value
        return pl.when(~value.cast(pl.Float64).is_in(codes.implode())).then(value)
