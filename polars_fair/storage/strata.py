"""Make the strata of several files match: one name, one type and one way to write a period."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError
from polars_fair.extracts.paths import named
from polars_fair.formats.dates import dated_only, first_day, first_days
from polars_fair.formats.labels import label
from polars_fair.formats.stored import Collected

# Dates as a spreadsheet saves them, such as 45352, 01/03/2024 or Mar-24.
_REWRITTEN = r"^(\d{5}|\d\d?[-/. ]\w+[-/. ]\d+.*|\pL{3,}[- ]\d+.*)$"


def named_alike(tables: list[tuple[Path, Collected]]) -> list[tuple[Path, Collected]]:
    """Give columns the case that they have in the first file, so that MONTH matches month."""
    first = tables[0][1].frame.columns
    spellings = {name.casefold(): name for name in first}

    def renamed(table: pl.DataFrame) -> pl.DataFrame:
        new_names = {
            name: spellings.get(name.casefold(), name)
            for name in table.columns
            if name not in first
        }
        return table.rename({old: new for old, new in new_names.items() if new not in table})

    return [(path, replace(table, frame=renamed(table.frame))) for path, table in tables]


def typed_alike(tables: list[Collected]) -> list[Collected]:
    """Give each stratum one type, so that 2024 in one file matches "2024" in another."""
    frames = [table.frame for table in tables]
    strata = tables[0].strata if len(tables) > 1 else ()
    for name in strata:
        columns = [frame[name] for frame in frames]
        types = {c.dtype for c in columns if c.null_count() < c.len()} or {columns[0].dtype}
        if (types == {pl.String} or len(types) > 1) and (days := _as_days(columns)):
            columns = days
        elif len({column.dtype for column in columns}) == 1:
            continue
        elif len(types) == 1:
            columns = [column.cast(*types) for column in columns]
        elif all(dtype.is_integer() for dtype in types):
            columns = [column.cast(pl.Int64) for column in columns]
        else:
            columns = [_as_labels(column) for column in columns]
        frames = [frame.with_columns(c) for frame, c in zip(frames, columns, strict=True)]
    return [replace(table, frame=frame) for table, frame in zip(tables, frames, strict=True)]


def refuse_other_dates(tables: Sequence[tuple[Path, Collected]]) -> None:
    """Refuse a stratum whose dates a spreadsheet has rewritten in some of the files.

    A spreadsheet saves 2024-03-01 as 01/03/2024 or 45352, which would be another stratum.
    """
    if len(tables) < 2:
        return
    for name in tables[0][1].strata:
        columns = [table.frame[name] for _, table in tables]
        if not all(column.dtype == pl.String for column in columns):
            continue
        texts = pl.concat(
            column.drop_nulls().unique().to_frame("text").with_columns(file=number)
            for number, column in enumerate(columns)
        )
        text = pl.col("text")
        files = (
            texts.with_columns(dated=_is_dated(text), rewritten=_is_rewritten(text))
            .group_by("file", maintain_order=True)
            .agg(pl.col("dated", "rewritten").all())
        )
        dated, rewritten = (
            [tables[number][0] for number in files.filter(kind)["file"]]
            for kind in ("dated", "rewritten")
        )
        if dated and rewritten:
            raise InputError(
                f"The stratum {name!r} is dates in {named(dated[0])}, but {named(rewritten[0])} "
                "writes them another way, as a spreadsheet does. Use the file as it was first "
                "written, or write the year first.",
                column=name,
            )


def _is_dated(text: pl.Expr) -> pl.Expr:
    return first_day(text).is_not_null() & text.str.contains(r"\D")


def _is_rewritten(text: pl.Expr) -> pl.Expr:
    return first_day(text).is_null() & text.str.contains(_REWRITTEN)


def _as_days(columns: Sequence[pl.Series]) -> list[pl.Series] | None:
    """The columns as dates, if all values are periods written in several ways. Otherwise None."""
    texts = pl.concat([_as_labels(column).alias("text") for column in columns])
    shapes = texts.str.replace_all(r"\d", "0").drop_nulls().n_unique()
    if shapes < 2 and not any(column.dtype == pl.Date for column in columns):
        return None
    days = pl.select(first_days(dated_only(pl.lit(texts)))).to_series().alias(columns[0].name)
    if days.null_count() > texts.null_count():
        return None
    ends = [*accumulate(map(len, columns))]
    return [days[end - len(column) : end] for column, end in zip(columns, ends, strict=True)]


def _as_labels(column: pl.Series) -> pl.Series:
    return pl.select(label(pl.lit(column), column.dtype).alias(column.name)).to_series()
