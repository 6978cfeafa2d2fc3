"""The report's tables, with the models side by side."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import polars as pl

from polars_fair.display import tidy
from polars_fair.display.text import Row
from polars_fair.plots.style import batches
from polars_fair.report.findings import STANDINGS
from polars_fair.report.page import Entry, PageTable
from polars_fair.report.wording import UNDEFINED, percent, points

Reader: TypeAlias = Callable[[Row], Entry]

GROUP = tidy.shown(pl.col("group"))
PAIR = pl.concat_str("first", "second", separator=" vs ")
# More columns of numbers than this do not fit on a printed page, or nearly on a phone.
_MOST_COLUMNS = 4


def side_by_side(
    caption: str,
    rows: pl.DataFrame,
    heading: tuple[str, pl.Expr],
    readers: Mapping[str, Reader],
    note: str = "",
) -> list[PageTable]:
    """Tables with a row for each value of `heading`, and a column for each reader and series."""
    title, label = heading
    # Two pairs can read the same, as ("a vs b", "c") and ("a", "b vs c") do.
    labelled = rows.with_columns(label=label).with_columns(
        twin=pl.int_range(pl.len()).over("label", "series")
    )
    found = {(row["label"], row["twin"], row["series"]): row for row in labelled.to_dicts()}
    labels = dict.fromkeys((text, twin) for text, twin, _ in found)
    columns = [(name, series) for name in readers for series in tidy.distinct(rows["series"])]

    def table(shown: Sequence[tuple[str, str]]) -> PageTable:
        def entry(label: tuple[str, int], name: str, series: str) -> Entry:
            row = found.get((*label, series))
            return readers[name](row) if row else Entry("", "not counted")

        header = [
            Entry(name, series) if name else Entry(series or "Result") for name, series in shown
        ]
        body = [[Entry(row[0]), *(entry(row, *column) for column in shown)] for row in labels]
        return PageTable(caption, [Entry(title), *header], body, note)

    return [table(shown) for shown in batches(columns, _MOST_COLUMNS)]


def with_interval(name: str, show: Callable[[float], str], limit: Callable[[float], str]) -> Reader:
    """A column's value above its interval, if it has one."""

    def read(row: Row) -> Entry:
        if row[name] is None:
            return Entry(UNDEFINED, tone="undefined")
        low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
        interval = "" if low is None or high is None else _span(limit(low), limit(high))
        return Entry(show(row[name]), interval)

    return read


def _span(low: str, high: str) -> str:
    return "\N{NO-BREAK SPACE}".join((low, "to", high))


def share(name: str) -> Reader:
    """A rate."""
    return with_interval(name, percent, points)


def number(name: str, decimals: int = 3) -> Reader:
    """A plain number."""
    show = f"{{:.{decimals}f}}".format
    return with_interval(name, show, show)


def gap(row: Row) -> Entry:
    """A pair's gap in points, and its standing."""
    if row["value"] is None:
        return Entry(UNDEFINED, row["note"] or "", tone="undefined")
    interval = "" if row["low"] is None else _span(points(row["low"]), points(row["high"]))
    return Entry(points(row["value"]), interval, *STANDINGS[row["standing"]])
