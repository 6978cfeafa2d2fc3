"""The sections on each group's rates, and on the gaps between groups."""

from dataclasses import replace

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.text import Row
from polars_fair.metrics import PREVALENCE, Rate
from polars_fair.plots.forest import forests
from polars_fair.plots.groups import FITTED_SHARE, group_points
from polars_fair.report import page_tables, tallies
from polars_fair.report.options import ReportOptions
from polars_fair.report.page import Entry, PageTable, Panel, Section
from polars_fair.report.selection import MAX_PAIRS, Selection
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import capital, level, listed


def groups(tables: ReportTables, options: ReportOptions, selection: Selection) -> Section:
    """Who is in each group, and how the model treats them."""
    rates = options.comparison.rates if tables.pairs.height else []
    blocks = []
    for title, rows in selection.within(tables.groups):
        drawn = [rate for rate in rates if rate.harm and rate.harm.is_error] or rates[:2]
        block = Panel(title, tables=_tables(rows, rates, tables))
        for rate in drawn if selection.is_drawn(rows) else ():
            if (shown := rows.filter(~pl.col(f"{rate.name}_hidden"))).height:
                points = group_points(shown, {rate.name: ""})
                block.figures.extend(
                    forests(points, rate.plain_title, rate.meaning, FITTED_SHARE, selection.series)
                )
        blocks.append(block)
    text = [
        f"Each rate has its {level(options.confidence)}% interval, and the counts that it rests "
        "on. Patients whose group was not recorded are shown as (missing)."
    ]
    terms = {rate.plain_title: rate.meaning for rate in rates}
    return Section("groups", "How is each group served?", text, blocks, terms)


def _tables(rows: pl.DataFrame, rates: list[Rate], tables: ReportTables) -> list[PageTable]:
    def size(row: Row) -> Entry:
        left_out = f"{row['excluded']:,} excluded" if row["excluded"] else ""
        if row["n"] is not None:
            return Entry(f"{row['n']:,}", detail=left_out)
        rough = page_tables.HIDDEN if row["n_rough"] is None else Entry(f"about {row['n_rough']:,}")
        return replace(rough, detail=left_out)

    readers = {
        capital(tables.unit) + "s": size,
        PREVALENCE.plain_title: page_tables.share(PREVALENCE),
    }
    readers |= {rate.plain_title: page_tables.share(rate) for rate in rates}
    return [
        page_tables.table(series, series_rows, page_tables.GROUP, readers)
        for (series,), series_rows in rows.group_by("series", maintain_order=True)
    ]


def gaps(tables: ReportTables, options: ReportOptions, selection: Selection) -> Section:
    """Each pair's metrics, and their parts if the caller asked for them."""
    metrics = options.comparison.metrics
    readers = {metric.name: (metric.title, page_tables.gap()) for metric in metrics}
    blocks = []
    for title, pairs in selection.within(tables.pairs):
        kept, note = tidy.leading(pairs, MAX_PAIRS)
        block = Panel(title, note=note)
        for (series,), series_rows in kept.group_by("series", maintain_order=True):
            block.tables.append(page_tables.by_metric(series, series_rows, readers))
            block.tables.extend(
                _parts(series, series_rows.unique(tidy.PAIR, maintain_order=True), options)
            )
        blocks.append(block)
    text = [
        "A gap is the difference between two groups in percentage points, or the sum of two such "
        "differences. It is clear when chance is an unlikely cause of either. Where the outcome is "
        "more common in one group, these gaps cannot all be 0."
    ]
    if mix := options.comparison.mix:
        text.append(
            f"These gaps are adjusted for case mix: each pair is compared at the same mix of "
            f"{listed(mix)}. The rates above and the findings are not."
        )
    text += tallies.verdicts(tables)
    terms = {}
    for metric in metrics:
        parts = listed([rate.plain_title.lower() for rate in metric.parts])
        terms[metric.title] = f"{metric.asks} It compares {parts}. {metric.matters}"
    return Section("gaps", "How large are the gaps?", text, blocks, terms)


def _parts(series: str, pairs: pl.DataFrame, options: ReportOptions) -> list[PageTable]:
    comparing, rates, found = options.comparison.options, options.comparison.rates, []
    if comparing.parts:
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
    if comparing.ratios:
        readers = {r.plain_title: page_tables.number(f"{r.name}_ratio", 2) for r in rates}
        found.append(
            page_tables.table(
                tidy.joined(series, "First group over second"), pairs, page_tables.PAIR, readers
            )
        )
    return found
