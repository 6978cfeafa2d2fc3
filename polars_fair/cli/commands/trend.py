"""`polars-fair trend`: say whether a gap has changed over time, and say so in the exit code."""

from dataclasses import replace

import polars as pl

from polars_fair.cli.command import FAILED, SUCCESS, UNDECIDED, Arguments, Command
from polars_fair.cli.delivery import deliver
from polars_fair.cli.hiding import hidden_in
from polars_fair.cli.inputs import counts_table
from polars_fair.cli.options import BLANKED_TABLE, INPUT
from polars_fair.cli.process import tell, width
from polars_fair.cli.views.fields import cell
from polars_fair.cli.views.terminal import wrapped
from polars_fair.cli.views.trend import absence_lines, alarm_lines, trend_view, watched_things
from polars_fair.lazy.collecting import collect
from polars_fair.options import OPTIONS
from polars_fair.options.tables import Comparing, Watching
from polars_fair.privacy.results import blanked_trend
from polars_fair.trends.differences import TrendRequest, latest, resolve_trend, watched
from polars_fair.trends.health import has_stopped

_LEVEL = replace(
    OPTIONS["confidence"],
    help="With nothing changing, the chance of no alarm within the horizon.",
    default=0.95,
    heading=Watching.heading,
)


def _run(arguments: Arguments) -> int:
    comparing = Comparing.of({"confidence": _LEVEL.default, **arguments})
    watch = resolve_trend(Watching.of(arguments), comparing)
    counts = counts_table(arguments, needs_outcomes=watch.comparison.needs_outcomes)
    table = collect(watched(counts, watch, arguments.get("by")))
    latest_rows, periods = latest(table, watch.over)
    judged_rows = latest_rows.drop_nulls(["alarm", "diff"]).height
    if "min_count" in arguments:
        table = blanked_trend(table, hidden_in(counts, table, arguments), watch.over)
        latest_rows = latest(table, watch.over)[0]
    code, summary = _verdict(latest_rows, watch, periods - watch.baseline, judged_rows)

    def view() -> list[str]:
        ending = (part for line in summary for part in wrapped(line, width(), 4))
        return [*trend_view(latest_rows, width(), levels=watch.levels), "", *ending]

    if not deliver(arguments, table, counts.frame, view):
        for line in summary:
            tell(line)
    return code


def _verdict(
    latest_rows: pl.DataFrame, watch: TrendRequest, watched_periods: int, judged_rows: int
) -> tuple[int, list[str]]:
    """The exit code and the closing lines.

    Args:
        latest_rows: The result's rows for the latest period.
        watch: What is watched.
        watched_periods: The number of periods after the baseline.
        judged_rows: How many of the latest rows could have had an alarm.
    """
    if latest_rows.is_empty():
        return UNDECIDED, ["NOT DECIDED: there are no counts to watch."]
    over, things = watch.over, watched_things(watch.levels)
    when = f"{over} {cell(latest_rows[over][0])}"
    causes = alarm_lines(latest_rows, over, levels=watch.levels)
    absent = absence_lines(latest_rows, over)
    if alarms := latest_rows.filter("alarm").height:
        what = f"{alarms:,} of {latest_rows.height:,} {things}"
        if latest_rows.filter("alarm", has_stopped()).height:
            what = "the model has stopped working"
        return FAILED, [f"ALARM in {when}: {what}.", *causes, *absent]
    if causes or absent:
        return UNDECIDED, [f"NOT DECIDED in {when}:", *causes, *absent]
    if watched_periods <= 0:
        return SUCCESS, [f"Nothing is watched yet: {when} is in the baseline."]
    if not judged_rows:
        thing = "rate" if watch.levels else "difference"
        return UNDECIDED, [f"NOT DECIDED in {when}: no {thing} could be judged."]
    rest = (
        f" {latest_rows.height - judged_rows:,} more are undefined."
        if judged_rows < latest_rows.height
        else ""
    )
    return SUCCESS, [f"No alarm in {when}, of {judged_rows:,} {things}.{rest}"]


COMMAND = Command(
    name="trend",
    summary="say whether a gap has changed over time, and say so in the exit code",
    examples=[
        "--counts store/ --over month --versus race=White --min-change 0.05",
        "--counts store/ --over month --levels --metrics equal_opportunity",
    ],
    options=[
        *INPUT,
        *Watching.options(),
        _LEVEL,
        *(OPTIONS[name] for name in ("versus", "groups", "metrics")),
        *BLANKED_TABLE,
    ],
    required=["over"],
    run=_run,
)
