"""What `trend` prints."""

from collections.abc import Sequence

import polars as pl

from polars_fair.cli.views.fields import (
    MOST_ROWS,
    cell,
    estimate,
    footnotes,
    left_out,
    noted,
    pair_field,
    pair_name,
    sections,
    varying_keys,
    where,
    with_alone,
)
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.formats.model_states import advice, in_words
from polars_fair.formats.results import LEVEL, MODEL_STATE
from polars_fair.formats.text import Row
from polars_fair.metrics import rate_named
from polars_fair.trends.health import STOPPED, has_stopped, marked_groups

_ALARMS_LISTED = 10


def trend_view(latest_rows: pl.DataFrame, width: int, *, levels: bool) -> list[str]:
    """The latest period's rows. If there are too many to list, only those with an alarm."""
    lines = []
    if latest_rows.height > MOST_ROWS:
        latest_rows = latest_rows.filter("alarm")
        lines += wrapped(f"The {watched_things(levels)} with no alarm are too many to list.", width)
    for heading, rows in sections(latest_rows):
        who, value = _level_fields(rows) if levels else _difference_fields(rows)
        columns = [
            who,
            Field("Rate", [rate_named(row["rate"], "rate").title for row in rows]),
            value,
            Field("Change", [estimate(row, "change", "none") for row in rows], right=True),
            Field("Alarm since", [*map(_since, rows)]),
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    return lines + left_out(latest_rows, width)


def watched_things(levels: bool) -> str:
    """What a trend's rows are called."""
    return "rates" if levels else "differences"


def _difference_fields(rows: Sequence[Row]) -> tuple[Field, Field]:
    values = [estimate(row, "diff", "diff_") for row in rows]
    return pair_field(rows), Field("Difference", values, right=True)


def _level_fields(rows: Sequence[Row]) -> tuple[Field, Field]:
    groups = ["Everyone" if row["attribute"] is None else cell(row["group_1"]) for row in rows]
    values = [estimate(row, LEVEL, "diff_") for row in rows]
    return noted("Group", groups, rows), Field("Value", values, right=True)


def _group_name(attribute: str | None, group: str | None) -> str:
    return "the whole cohort" if attribute is None else f"{attribute}, {cell(group)}"


def _since(row: Row) -> str:
    if not row["alarm"]:
        return ""
    return "now" if row[MODEL_STATE] in STOPPED else cell(row["since"])


def _listed(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _ALARMS_LISTED} more."] if len(lines) > _ALARMS_LISTED else []
    return [f"  {line}" for line in (*lines[:_ALARMS_LISTED], *more)]


def _place(row: Row, keys: list[str]) -> str:
    return f" ({where(row, keys)})" if keys else ""


def _stopped_line(row: Row, keys: list[str]) -> str:
    return f"{in_words(row[MODEL_STATE])}{_place(row, keys)}. {advice(row[MODEL_STATE])}"


def _incomplete_line(row: Row, keys: list[str]) -> str:
    return (
        f"{_group_name(row['attribute'], row['group'])}{_place(row, keys)}: far more of the group, "
        "or of its cases, was excluded than before. Are scores or outcomes missing?"
    )


def _absent_line(row: Row, keys: list[str]) -> str:
    return (
        f"{_group_name(row['attribute'], row['group'])}{_place(row, keys)}: the group is gone, or "
        "nearly so, and cannot be watched. Was it renamed, or is the extract incomplete?"
    )


def _alarm_line(row: Row, keys: list[str], levels: bool) -> str:
    amount = "" if row["change"] is None else f" by {row['change']:+.3f}"
    rate = f"{rate_named(row['rate'], 'rate').title.lower()} ({row['rate']})"
    who, what = f"{row['attribute']}, {pair_name(row)}", f"the difference in {rate}"
    if levels:
        who, what = _group_name(row["attribute"], row["group_1"]), rate
    return f"{who}{_place(row, keys)}: {what} has moved{amount} since {cell(row['since'])}."


def alarm_lines(latest_rows: pl.DataFrame, over: str, *, levels: bool) -> list[str]:
    """A line for each model that has stopped working, then one for each alarm."""
    keys = _varying_keys(latest_rows, over)
    broken = latest_rows.filter(has_stopped()).select(pl.selectors.by_name(*keys, MODEL_STATE))
    moved = with_alone(latest_rows.filter("alarm", ~has_stopped())).sort(
        pl.col("change").abs(), descending=True, nulls_last=True, maintain_order=True
    )
    return [
        *_listed(
            [_stopped_line(row, keys) for row in broken.unique(maintain_order=True).to_dicts()]
        ),
        *_listed([_alarm_line(row, keys, levels) for row in moved.to_dicts()]),
    ]


def absence_lines(latest_rows: pl.DataFrame, over: str) -> list[str]:
    """A line for each group that has vanished, then for each that is incomplete."""
    keys = _varying_keys(latest_rows, over)
    gone = marked_groups(latest_rows, "absent").to_dicts()
    incomplete = marked_groups(latest_rows, "incomplete").to_dicts()
    return [
        *_listed([_absent_line(row, keys) for row in gone]),
        *_listed([_incomplete_line(row, keys) for row in incomplete if row not in gone]),
    ]


def _varying_keys(latest_rows: pl.DataFrame, over: str) -> list[str]:
    return [key for key in varying_keys(latest_rows) if key != over]
