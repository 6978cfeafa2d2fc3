"""The sections on each group's rates, and on the gaps between groups."""

from dataclasses import replace

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.text import Row
from polars_fair.metrics import PREVALENCE, Rate
from polars_fair.plots.forest import forests
from polars_fair.plots.groups import OWN_SHARE, group_points
from polars_fair.report import page_tables
from polars_fair.report.options import ReportOptions
from polars_fair.report.page import Entry, PageTable, Panel, Section
from polars_fair.report.selection import MAX_PAIRS, Selection
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import capital, level, listed


def groups(data: ReportTables, brief: ReportOptions, selection: Selection) -> Section:
    """Who is in each group, and how the model treats them."""
    rates = brief.comparison.rates if data.pairs.height else []
    blocks = []
    for title, rows in selection.within(data.groups):
        drawn = [rate for rate in rates if rate.harm and rate.harm.is_error] or rates[:2]
        block = Panel(title, tables=_tables(rows, rates, data))
        for rate in drawn if selection.is_drawn(rows) else ():
            if (shown := rows.filter(~pl.col(f"{rate.name}_hidden"))).height:
                points = group_points(shown, {rate.name: ""})
                block.figures.extend(
                    forests(points, rate.plain_title, rate.meaning, OWN_SHARE, selection.series)
                )
        blocks.append(block)
    text = [
        f"Each rate has its {level(brief.confidence)}% interval, and the counts that it rests on. "
        "Patients whose group was not recorded are shown as (missing)."
    ]
    terms = {rate.plain_title: rate.meaning for rate in rates}
    return Section("groups", "How is each group served?", text, blocks, terms)


def _tables(rows: pl.DataFrame, rates: list[Rate], data: ReportTables) -> list[PageTable]:
    def size(row: Row) -> Entry:
        left_out = f"{row['excluded']:,} excluded" if row["excluded"] else ""
        if row["n"] is not None:
            return Entry(f"{row['n']:,}", detail=left_out)
        rough = page_tables.HIDDEN if row["n_rough"] is None else Entry(f"about {row['n_rough']:,}")
        return replace(rough, detail=left_out)

    readers = {
        capital(data.unit) + "s": size,
        PREVALENCE.plain_title: page_tables.share(PREVALENCE),
    }
    readers |= {rate.plain_title: page_tables.share(rate) for rate in rates}
    return [
        page_tables.table(series, own, page_tables.GROUP, readers)
        for (series,), own in rows.group_by("series", maintain_order=True)
    ]


def gaps(data: ReportTables, brief: ReportOptions, selection: Selection) -> Section:
    """Each pair's metrics, and their parts if the caller asked for them."""
    metrics = brief.comparison.metrics
    readers = {metric.name: (metric.title, page_tables.gap()) for metric in metrics}
    blocks = []
    for title, pairs in selection.within(data.pairs):
        kept, note = tidy.leading(pairs, MAX_PAIRS)
        block = Panel(title, note=note)
        for (series,), own in kept.group_by("series", maintain_order=True):
            block.tables.append(page_tables.by_metric(series, own, readers))
            block.tables.extend(_parts(series, own.unique(tidy.PAIR, maintain_order=True), brief))
        blocks.append(block)
    text = [
        "A gap is the difference between two groups in percentage points, or the sum of two such "
        "differences. It is clear when chance is an unlikely cause of either. Where the outcome is "
        "more common in one group, these gaps cannot all be 0."
    ]
    terms = {
        metric.title: f"{metric.asks} It compares {parts}. {metric.matters}"
        for metric in metrics
        for parts in [listed([rate.plain_title.lower() for rate in metric.parts])]
    }
    return Section("gaps", "How large are the gaps?", text, blocks, terms)


def _parts(series: str, pairs: pl.DataFrame, brief: ReportOptions) -> list[PageTable]:
    options, rates, found = brief.comparison.options, brief.comparison.rates, []
    if options.parts:
        readers = {
            r.plain_title: page_tables.estimate(f"{r.name}_diff", page_tables.signed) for r in rates
        }
        found.append(
            page_tables.table(
                tidy.joined(series, "First group minus second, in points"),
                pairs,
                page_tables.PAIR,
                readers,
            )
        )
    if options.ratios:
        readers = {r.plain_title: page_tables.number(f"{r.name}_ratio", 2) for r in rates}
        found.append(
            page_tables.table(
                tidy.joined(series, "First group over second"), pairs, page_tables.PAIR, readers
            )
        )
    return found
