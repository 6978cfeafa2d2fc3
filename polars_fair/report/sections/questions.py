"""The overview, and a section for each metric."""

from collections.abc import Sequence

import polars as pl

from polars_fair.definitions import Metric, Rate
from polars_fair.display import tidy
from polars_fair.display.text import Row
from polars_fair.plots.comparisons import pair_points
from polars_fair.plots.forest import Axis, forests, from_zero
from polars_fair.plots.groups import OWN_SHARE, group_points
from polars_fair.report import tables
from polars_fair.report.data import Data
from polars_fair.report.findings import ASKS, QUESTION, STANDINGS
from polars_fair.report.page import Entry, PageTable, Panel, Section
from polars_fair.report.selection import Selection
from polars_fair.report.wording import counted, level, listed, points

MAX_PAIRS = 15


def overview(pairs: pl.DataFrame, selection: Selection) -> Section:
    """Every question for every model, with how its pairs came out."""
    standings = pl.col("standing").value_counts().sort()
    tallied = pairs.group_by(QUESTION, maintain_order=True).agg(standings)
    question = ("Question", pl.col("metric").replace(ASKS))
    blocks = [
        Panel(title, tables=tables.side_by_side("", rows, question, {"": _tally}))
        for title, rows in selection.within(tallied)
    ]
    text = "Each question is asked of pairs of groups. This is how the pairs came out."
    return Section("overview", "All results at a glance", [text], blocks)


def _tally(row: Row) -> Entry:
    (first, count), *others = ((found["standing"], found["count"]) for found in row["standing"])
    total = count + sum(more for _, more in others)
    rest = "; ".join(f"{STANDINGS[standing][0].lower()}: {more:,}" for standing, more in others)
    return Entry(f"{count:,} of {counted(total, 'pair')}", rest, *STANDINGS[first])


def question(metric: Metric, data: Data, pairs: pl.DataFrame, selection: Selection) -> Section:
    """What one metric asks, with its rates and gaps in each block."""
    own = dict(selection.within(pairs.filter(metric=metric.name)))
    blocks = []
    for title, groups in selection.within(data.groups):
        block = _rates(title, groups, metric.parts, data, selection)
        if title in own:
            _add_gaps(block, own[title], metric, data, selection)
        blocks.append(block)
    titles = listed([rate.title.lower() for rate in metric.parts])
    gap = (
        f"The gap between two groups is their difference in {titles}, in percentage points."
        if len(metric.parts) == 1
        else f"The gap between two groups adds up their differences in {titles}, in percentage "
        "points, whichever way each one goes."
    )
    text = f"{metric.matters} {gap}".strip()
    return Section(metric.name, ASKS[metric.name], [text], blocks, metric.title)


def _rates(
    title: str, groups: pl.DataFrame, rates: Sequence[Rate], data: Data, selection: Selection
) -> Panel:
    intervals = f"{level(data.confidence)}% intervals"
    figures = [
        figure
        for rate in rates
        for figure in forests(
            group_points(groups, {rate.name: ""}),
            rate.meaning or rate.title,
            f"{rate.title}, with {intervals}",
            OWN_SHARE,
            selection.series,
        )
    ]
    readers = {rate.title: tables.share(rate.name) for rate in rates}
    caption = f"Rates, with {intervals}"
    return Panel(
        title, figures, tables.side_by_side(caption, groups, ("Group", tables.GROUP), readers)
    )


def _add_gaps(
    block: Panel, pairs: pl.DataFrame, metric: Metric, data: Data, selection: Selection
) -> None:
    rows, note = tidy.leading(pairs, MAX_PAIRS)
    intervals = f"{level(data.confidence)}% intervals"
    drawn = pair_points(rows, pl.lit("")).with_columns(pl.col(pl.Float64) * 100)
    axis = Axis(from_zero(drawn), "Percentage points")
    subtitle = note or f"{metric.title}, with {intervals}"
    if rows["n_2"].sum():
        block.figures.extend(forests(drawn, "Gap between groups", subtitle, axis, selection.series))
    caption = f"Gaps in points, with {intervals}"
    block.tables.extend(
        tables.side_by_side(caption, rows, ("Pair", tables.PAIR), {"": tables.gap}, note)
    )
    block.tables.extend(_parts(rows, metric, data))


def _parts(rows: pl.DataFrame, metric: Metric, data: Data) -> list[PageTable]:
    """The signed differences and the ratios, if the caller asked for them."""
    found = []
    if data.comparison.options.parts:
        readers = {
            r.title: tables.with_interval(f"{r.name}_diff", _signed, _signed) for r in metric.parts
        }
        caption = "First group minus second, in points"
        found += tables.side_by_side(caption, rows, ("Pair", tables.PAIR), readers)
    if data.comparison.options.ratios:
        readers = {r.title: tables.number(f"{r.name}_ratio", 2) for r in metric.parts}
        found += tables.side_by_side(
            "First group over second", rows, ("Pair", tables.PAIR), readers
        )
    return found


def _signed(share: float) -> str:
    return ("\N{MINUS SIGN}" if share < 0 else "") + points(abs(share))
