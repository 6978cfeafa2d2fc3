"""The sections on change: from a baseline model, and over time."""

from dataclasses import dataclass, replace

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.counts import COUNTS
from polars_fair.formats.labels import label
from polars_fair.formats.model_states import in_words
from polars_fair.formats.opening import open_counts
from polars_fair.formats.results import CHANGE_COLUMNS, MODEL_STATE, TREND_COLUMNS
from polars_fair.formats.stored import Collected
from polars_fair.formats.text import Row
from polars_fair.formats.verdicts import FAIL
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import GAP_TITLES, RATES
from polars_fair.plots.time import trend_panels
from polars_fair.privacy.hidden import HiddenMarks
from polars_fair.privacy.hiding import hide, with_patients
from polars_fair.privacy.results import NUMBERS_HIDDEN, blanked_changes, blanked_trend
from polars_fair.report import page_tables, wording
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.page import Entry, PageTable, Panel, Section
from polars_fair.report.selection import MAX_PAIRS, Selection
from polars_fair.report.tables import ReportTables, check_by
from polars_fair.report.wording import between, counted, level, listed, points, shortened
from polars_fair.trends.differences import ends, latest, watched
from polars_fair.trends.health import has_stopped, marked_groups

_RATES = {rate.name: rate for rate in RATES}


def models(
    changes: pl.DataFrame | None, tables: ReportTables, options: ReportOptions, selection: Selection
) -> Section | None:
    """Each gap's change from the baseline."""
    if changes is None:
        return None
    table = _blanked(tidy.named_pairs(tidy.tidy(changes, CHANGE_COLUMNS)), tables, options)
    readers = {name: (GAP_TITLES[name], _change) for name in tidy.distinct(table["metric"])}
    least_change = pl.max_horizontal("change_low", -pl.col("change_high"))
    panels: dict[str, Panel] = {}
    for title, name, rows in selection.by_model(table):
        ranked = tidy.with_rank(rows.with_columns(value=pl.col("change").abs(), low=least_change))
        kept, note = tidy.leading(ranked, MAX_PAIRS)
        caption = f"From {options.baseline} to {name}"
        panels.setdefault(title, Panel(title)).tables.append(
            page_tables.by_metric(caption, kept, readers, note)
        )
    text = (
        f"Each cell is the change in a gap, in points, with its own {level(options.confidence)}% "
        "interval. Below 0 the gap is smaller. A gap also shrinks when a model gets worse for "
        "everyone, so compare the models' overall results on the first page."
    )
    question = f"Are the gaps smaller than those of {options.baseline}?"
    return Section("models", question, [text], [*panels.values()])


def _blanked(changes: pl.DataFrame, tables: ReportTables, options: ReportOptions) -> pl.DataFrame:
    """Blank each change for which either model's gap is hidden.

    The new column `way` says whether the gap is clearly smaller or larger, and is never blanked.
    """
    low, high = pl.col("change_low"), pl.col("change_high")
    way = (
        pl.when(high < 0)
        .then(pl.lit("clearly smaller"))
        .when(low > 0)
        .then(pl.lit("clearly larger"))
    )
    changes = changes.with_columns(way=way)
    if not options.protected:
        return changes
    return blanked_changes(changes, tables.hidden).rename({NUMBERS_HIDDEN: "hidden"})


def _change(row: Row) -> Entry:
    entry = page_tables.estimate("change", page_tables.signed)(row)
    if row["change"] is None:
        detail = row["way"] if row.get("hidden") else row["note"]
        return Entry(entry.text, detail=detail or "", tone=entry.tone)
    return Entry(
        entry.text, entry.interval, f"from {points(row['baseline_gap'])} to {points(row['gap'])}"
    )


@dataclass(frozen=True)
class TimeResults:
    """What the report says about change over time.

    Attributes:
        span: The first and last period, as text.
        summary: The state of the latest period, for the first page.
        alarmed: Whether the latest period has an alarm, or a group that is absent or incomplete.
        failures: A sentence on the checks that fail in single periods, or "" if none does.
        section: The section with the alarms and charts.
    """

    span: str
    summary: str
    alarmed: bool
    failures: str
    section: Section


def over_time(
    inputs: ReportInputs, tables: ReportTables, options: ReportOptions, selection: Selection
) -> TimeResults | None:
    """The alarms that stand in the latest period, and each difference along the way."""
    watch = options.watch
    if watch is None or tables.pairs.is_empty():
        return None
    strata = [name for name in inputs.counts.strata if name not in options.comparison.mix]
    counts = open_counts(inputs.counts, strata, exact_labels=True).collected("in-memory")
    table = collect(watched(counts, watch, None))
    table = blanked_trend(table, _hidden_by_period(counts, tables, watch.over), watch.over)
    now, periods = latest(table, watch.over)
    dtype = table.schema[watch.over]
    first, last = (
        pl.select(label(pl.lit(period), dtype)).item() for period in ends(table, watch.over)
    )
    now = now.drop(pl.selectors.by_name(watch.over)).with_columns(
        since=label(pl.col("since"), dtype)
    )
    now = tidy.named_pairs(tidy.tidy(now, (*TREND_COLUMNS, NUMBERS_HIDDEN)))
    stopped = has_stopped()
    alarms = now.filter("alarm", ~stopped)
    judged = now.filter(
        pl.col("alarm").is_not_null(), pl.col("diff").is_not_null() | pl.col(NUMBERS_HIDDEN)
    ).height
    summary = (
        f"As of {last}, {alarms.height:,} of {counted(now.height, 'difference')} between groups "
        "had changed by more than chance explains."
    )
    if alarms.height:
        summary += _largest(alarms, against_rest=options.comparison.pairing.mode == "rest")
    if judged < now.height:
        summary += f" Of {now.height - judged:,}, the latest period cannot tell."
    if periods <= watch.baseline:
        summary = (
            f"The {counted(periods, 'period')} so far are the baseline, and no change is tested."
        )
    if states := now.filter(stopped)[MODEL_STATE].to_list():
        where = " in some strata" if len(states) < now.height else ""
        summary = f"As of {last}, {in_words(states[0])}{where}."
    if gone := _labels(marked_groups(now, "absent")):
        summary += f" In {last}, {listed(gone)} had all but vanished."
    if incomplete := _labels(marked_groups(now, "incomplete")):
        summary += f" In {last}, far more of {listed(incomplete)} was excluded than before."
    blocks = [Panel("Alarms", tables=[_alarms(alarms)])] if alarms.height else []
    text = [
        f"{summary} The first {counted(watch.baseline, 'period')} are the reference. With nothing "
        f"changing, the chance of any alarm, ever, is at most {level(1 - options.confidence)}%. "
        "The rest of this report pools the periods, which can dilute a recent gap."
    ]
    if table[NUMBERS_HIDDEN].any():
        text.append("A line skips the periods in which it would show a small count.")
    blocks += _drawn(
        table.filter(~pl.col(NUMBERS_HIDDEN)).drop(NUMBERS_HIDDEN), watch.over, options, selection
    )
    section = Section("time", "Have the gaps changed over time?", text, blocks)
    alarmed = bool(now["alarm"].any() or states or gone or incomplete)
    failures = ""
    if tables.checks is not None and periods > 1:
        failures = _failures(check_by(inputs, strata, options), watch.over, options)
    return TimeResults(f"{first} to {last}", summary, alarmed, failures, section)


def _labels(groups: pl.DataFrame) -> list[str]:
    shown = groups.head(4).select(tidy.shown(pl.col("group"))).to_series()
    return [f"“{shortened(name)}”" for name in shown]


def _by_size(alarms: pl.DataFrame) -> pl.DataFrame:
    size = pl.col("change").abs()
    return alarms.sort(size, descending=True, nulls_last=True, maintain_order=True)


def _largest(alarms: pl.DataFrame, *, against_rest: bool) -> str:
    row = _by_size(alarms).row(0, named=True)
    whose = f" for {wording.model(row)}" if row["series"] else ""
    size = "" if row["change"] is None else f" by {points(abs(row['change']))} points"
    return (
        f" The gap in {_RATES[row['rate']].plain_title.lower()}{whose}, "
        f"{between({**row, 'against_rest': against_rest})}, has moved{size} since {row['since']}."
    )


def _failures(checks: pl.DataFrame, over: str, options: ReportOptions) -> str:
    """What fails when each period is checked alone. Pooling the periods can hide it."""
    failed = checks.filter(verdict=FAIL)
    if failed.is_empty():
        return ""
    when = pl.select(label(pl.lit(ends(failed, over)[1]), checks.schema[over])).item()
    clearly = "" if options.verdict_confidence is None else "clearly "
    return (
        f"With each period taken alone, {failed.height:,} of {counted(checks.height, 'check')} "
        f"{clearly}{'fails' if failed.height == 1 else 'fail'}, most recently in {when}."
    )


def _hidden_by_period(by_period: Collected, tables: ReportTables, over: str) -> HiddenMarks:
    """What is hidden of each group in each period.

    What the rest of the report hides is hidden here too, or the periods could be added up to it.
    """
    counts = with_patients(open_counts(by_period, exact_labels=True))
    pooled = tidy.tidy(
        counts.drop(pl.selectors.by_name(over), "^patients_(tp|fp|fn|tn)$"), COUNTS.columns
    )
    disclosure = replace(tables.disclosure, strata=by_period.strata, pooled_over=[over])
    return hide(counts, disclosure, already=tables.hidden.of_groups(pooled))


def _alarms(alarms: pl.DataFrame) -> PageTable:
    total, alarms = alarms.height, _by_size(alarms).head(MAX_PAIRS)

    def change(row: Row) -> Entry:
        return page_tables.HIDDEN if row["change"] is None else Entry(f"{row['change'] * 100:+.0f}")

    readers: dict[str, page_tables.Reader] = {
        "Where": lambda row: Entry(tidy.joined(row["series"], row["attribute"], row["stratum"])),
        "Rate": lambda row: Entry(_RATES[row["rate"]].plain_title),
        "Change, in points": change,
        "Since": lambda row: Entry(row["since"]),
    }
    note = f"Listed: {alarms.height} of {total:,}." if alarms.height < total else ""
    return page_tables.table("First group minus second", alarms, page_tables.PAIR, readers, note)


def _drawn(
    table: pl.DataFrame, over: str, options: ReportOptions, selection: Selection
) -> list[Panel]:
    rates = options.comparison.rates
    names = [r.name for r in [r for r in rates if r.harm and r.harm.is_error] or rates[:2]]
    keys = tidy.tidy(table.drop(pl.selectors.by_name(over)), TREND_COLUMNS).with_row_index()
    panels = []
    for title, rows in selection.within(keys.filter(pl.col("rate").is_in(names))):
        if selection.is_drawn(rows):
            parts = table[rows["index"]].partition_by("rate")
            figures = [figure for rate_rows in parts for figure in trend_panels(rate_rows, over, 7)]
            panels.append(Panel(title, figures))
    return panels
