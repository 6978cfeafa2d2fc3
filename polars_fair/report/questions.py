"""The overview, and a section for each metric."""

from collections.abc import Sequence

import polars as pl

from polars_fair.definitions import Metric, Rate
from polars_fair.plots.comparisons import leading, pair_points
from polars_fair.plots.forest import Axis, forests, from_zero
from polars_fair.plots.groups import OWN_SHARE, group_points
from polars_fair.report import sheets
from polars_fair.report.evidence import Evidence
from polars_fair.report.findings import ASKS, QUESTION, STANDINGS
from polars_fair.report.focus import Focus
from polars_fair.report.page import Block, Entry, Section, Sheet
from polars_fair.report.wording import Row, counted, level, listed, points

MAX_PAIRS = 15


def overview(pairs: pl.DataFrame, focus: Focus) -> Section:
    """Every question for every model, with how its pairs came out."""
    standings = pl.col("standing").value_counts().sort()
    tallied = pairs.group_by(QUESTION, maintain_order=True).agg(standings)
    question = ("Question", pl.col("metric").replace(ASKS))
    blocks = [
        Block(title, sheets=sheets.side_by_side("", rows, question, {"": _tally}))
        for title, rows in focus.within(tallied)
    ]
    text = "Each question is asked of pairs of groups. This is how the pairs came out."
    return Section("overview", "All results at a glance", [text], blocks)


def _tally(row: Row) -> Entry:
    (first, count), *others = ((found["standing"], found["count"]) for found in row["standing"])
    total = count + sum(more for _, more in others)
    rest = "; ".join(f"{STANDINGS[standing][0].lower()}: {more:,}" for standing, more in others)
    return Entry(f"{count:,} of {counted(total, 'pair')}", rest, *STANDINGS[first])


def question(metric: Metric, evidence: Evidence, pairs: pl.DataFrame, focus: Focus) -> Section:
    """What one metric asks, with its rates and gaps in each block."""
    own = dict(focus.within(pairs.filter(metric=metric.name)))
    blocks = []
    for title, groups in focus.within(evidence.groups):
        block = _rates(title, groups, metric.parts, evidence, focus)
        if title in own:
            _add_gaps(block, own[title], metric, evidence, focus)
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
    title: str, groups: pl.DataFrame, rates: Sequence[Rate], evidence: Evidence, focus: Focus
) -> Block:
    intervals = f"{level(evidence.confidence)}% intervals"
    figures = [
        figure
        for rate in rates
        for figure in forests(
            group_points(groups, {rate.name: ""}),
            rate.meaning or rate.title,
            f"{rate.title}, with {intervals}",
            OWN_SHARE,
            focus.series,
        )
    ]
    readers = {rate.title: sheets.share(rate.name) for rate in rates}
    caption = f"Rates, with {intervals}"
    return Block(
        title, figures, sheets.side_by_side(caption, groups, ("Group", sheets.GROUP), readers)
    )


def _add_gaps(
    block: Block, pairs: pl.DataFrame, metric: Metric, evidence: Evidence, focus: Focus
) -> None:
    rows, note = leading(pairs, MAX_PAIRS)
    intervals = f"{level(evidence.confidence)}% intervals"
    drawn = pair_points(rows, pl.lit("")).with_columns(pl.col(pl.Float64) * 100)
    axis = Axis(from_zero(drawn), "Percentage points")
    subtitle = note or f"{metric.title}, with {intervals}"
    if rows["n_2"].sum():
        block.figures.extend(forests(drawn, "Gap between groups", subtitle, axis, focus.series))
    caption = f"Gaps in points, with {intervals}"
    block.sheets.extend(
        sheets.side_by_side(caption, rows, ("Pair", sheets.PAIR), {"": sheets.gap}, note)
    )
    block.sheets.extend(_parts(rows, metric, evidence))


def _parts(rows: pl.DataFrame, metric: Metric, evidence: Evidence) -> list[Sheet]:
    """The signed differences and the ratios, if the caller asked for them."""
    found = []
    if evidence.comparison.parts:
        readers = {
            r.title: sheets.with_interval(f"{r.name}_diff", _signed, _signed) for r in metric.parts
        }
        caption = "First group minus second, in points"
        found += sheets.side_by_side(caption, rows, ("Pair", sheets.PAIR), readers)
    if evidence.comparison.ratios:
        readers = {r.title: sheets.number(f"{r.name}_ratio", 2) for r in metric.parts}
        found += sheets.side_by_side(
            "First group over second", rows, ("Pair", sheets.PAIR), readers
        )
    return found


def _signed(share: float) -> str:
    return ("\N{MINUS SIGN}" if share < 0 else "") + points(abs(share))
