"""The report's tables, and how a cell shows each kind of number."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.numbers import interval
from polars_fair.formats.text import Row
from polars_fair.metrics import Rate
from polars_fair.report.page import Entry, PageTable
from polars_fair.report.standings import STANDINGS
from polars_fair.report.wording import NOT_SHOWN, UNDEFINED, percent, points

Reader: TypeAlias = Callable[[Row], Entry]

GROUP = Entry("Group"), tidy.shown(pl.col("group"))
PAIR = Entry("Pair"), pl.concat_str(tidy.PAIR, separator=" vs ")
HIDDEN = Entry(NOT_SHOWN, tone=UNDEFINED)


def table(
    caption: str,
    rows: pl.DataFrame,
    heading: tuple[Entry, pl.Expr],
    readers: Mapping[str, Reader],
    note: str = "",
) -> PageTable:
    """A table with a row for each row of a frame.

    Args:
        caption: The table's caption.
        rows: The frame.
        heading: The header of the first column, and the expression that fills it.
        readers: For each other column, its title and the function that makes its cell from a row.
        note: Small print beside the caption.
    """
    body = [
        [Entry(row["heading"]), *(read(row) for read in readers.values())]
        for row in rows.with_columns(heading=heading[1]).iter_rows(named=True)
    ]
    return PageTable(caption, [heading[0], *map(Entry, readers)], body, note)


def by_metric(
    caption: str, rows: pl.DataFrame, readers: Mapping[str, tuple[str, Reader]], note: str = ""
) -> PageTable:
    """A table with a row for each pair of groups and a column for each metric.

    Args:
        caption: The table's caption.
        rows: A row for each pair and metric.
        readers: For each metric's name, its column's title and the function that makes its cell.
        note: Small print beside the caption.
    """
    body = []
    for pair in rows.partition_by(tidy.PAIR):
        metric_rows = {row["metric"]: row for row in pair.iter_rows(named=True)}
        cells = (
            read(metric_rows[name]) if name in metric_rows else Entry("")
            for name, (_, read) in readers.items()
        )
        body.append([Entry(pair.select(PAIR[1])[0, 0]), *cells])
    return PageTable(
        caption, [PAIR[0], *(Entry(title) for title, _ in readers.values())], body, note
    )


def estimate(name: str, show: Callable[[float], str], prefix: str | None = None) -> Reader:
    """A column's value beside its interval, if it has one."""
    limits = [f"{name}_{end}" if prefix is None else prefix + end for end in ("low", "high")]

    def read(row: Row) -> Entry:
        if row.get(f"{name}_hidden", row.get("hidden")):
            return HIDDEN
        if row[name] is None:
            return Entry(UNDEFINED, tone=UNDEFINED)
        low, high = map(row.get, limits)
        return Entry(show(row[name]), interval(low, high, show))

    return read


def share(rate: Rate) -> Reader:
    """A rate, with its interval and the counts that it rests on."""

    def read(row: Row) -> Entry:
        if row[f"{rate.name}_hidden"]:
            rough = row.get(f"{rate.name}_rough")
            return HIDDEN if rough is None else Entry(f"about {percent(rough, 0)}")
        entry = estimate(rate.name, points)(row)
        events = f"{row[f'{rate.name}_hits']:,} of {row[f'{rate.name}_rows']:,}"
        return Entry(percent(row[rate.name]), entry.interval, events, tone=entry.tone)

    return read


def number(name: str, decimals: int = 3, prefix: str | None = None) -> Reader:
    """A plain number."""
    return estimate(name, f"{{:.{decimals}f}}".format, prefix)


def percentage(name: str) -> Reader:
    """A share, with its interval."""

    def read(row: Row) -> Entry:
        entry = estimate(name, points)(row)
        return entry if entry.tone == UNDEFINED else replace(entry, text=f"{entry.text}%")

    return read


def auroc(row: Row) -> Entry:
    """The AUROC. If the bins leave it in doubt, the range that they allow is shown too."""
    if row["auroc"] is not None and row["auroc_max"] - row["auroc_min"] > 0.02:
        ties = f"{row['auroc_min']:.2f} to {row['auroc_max']:.2f} if near ties are split"
        return Entry(f"{row['auroc']:.2f}", detail=ties)
    return number("auroc")(row)


def signed(share: float) -> str:
    """A difference in points."""
    return ("\N{MINUS SIGN}" if share < 0 else "") + points(abs(share))


def gap(show: Callable[[float], str] = points) -> Reader:
    """A pair's gap, and its standing."""

    def read(row: Row) -> Entry:
        if row["hidden"]:
            return Entry(NOT_SHOWN, "", "", *STANDINGS[row["standing"]])
        if row["value"] is None:
            return Entry(UNDEFINED, detail=row["note"] or "", tone=UNDEFINED)
        entry = estimate("value", show, "")(row)
        return Entry(entry.text, entry.interval, "", *STANDINGS[row["standing"]])

    return read
