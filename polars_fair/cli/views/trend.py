"""What `trend` prints."""

import polars as pl

from polars_fair.cli.views.fields import (
    MOST_ROWS,
    cell,
    estimate,
    footnotes,
    keys_of,
    left_out,
    pair_field,
    pair_name,
    sections,
    where,
    with_alone,
)
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.formats.model_states import advice, in_words
from polars_fair.formats.results import MODEL_STATE
from polars_fair.formats.text import Row
from polars_fair.metrics import rate_named
from polars_fair.trends.health import STOPPED, absent_groups, has_stopped

_ALARMS_LISTED = 10


def trend_view(now: pl.DataFrame, width: int) -> list[str]:
    """The latest period. Of a long table, only its alarms."""
    lines = []
    if now.height > MOST_ROWS:
        now = now.filter("alarm")
        lines += wrapped("The differences with no alarm are too many to list.", width)
    for heading, rows in sections(now):
        columns = [
            pair_field(rows),
            Field("Rate", [rate_named(row["rate"], "rate").title for row in rows]),
            Field("Difference", [estimate(row, "diff", "diff_") for row in rows], right=True),
            Field("Change", [estimate(row, "change", "none") for row in rows], right=True),
            Field("Alarm since", [*map(_since, rows)]),
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    return lines + left_out(now, width)


def _since(row: Row) -> str:
    if not row["alarm"]:
        return ""
    return "now" if row[MODEL_STATE] in STOPPED else cell(row["since"])


def _listed(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _ALARMS_LISTED} more."] if len(lines) > _ALARMS_LISTED else []
    return [f"  {line}" for line in (*lines[:_ALARMS_LISTED], *more)]


def _place(row: Row, keys: list[str]) -> str:
    return f" ({where(row, keys)})" if keys else ""


def _stopped(row: Row, keys: list[str]) -> str:
    return f"{in_words(row[MODEL_STATE])}{_place(row, keys)}. {advice(row[MODEL_STATE])}"


def _absent(row: Row, keys: list[str]) -> str:
    return (
        f"{row['attribute']}, {cell(row['group'])}{_place(row, keys)}: the group is gone, or "
        "nearly so, and cannot be watched. Was it renamed, or is the extract incomplete?"
    )


def _alarm(row: Row, keys: list[str]) -> str:
    amount = "" if row["change"] is None else f" by {row['change']:+.3f}"
    return (
        f"{row['attribute']}, {pair_name(row)}{_place(row, keys)}: the difference in "
        f"{rate_named(row['rate'], 'rate').title.lower()} ({row['rate']}) has moved{amount} "
        f"since {cell(row['since'])}."
    )


def alarm_lines(now: pl.DataFrame, over: str) -> list[str]:
    """From the latest period's rows: each model that has stopped working, then each alarm."""
    keys = _varying_keys(now, over)
    broken = now.filter(has_stopped()).select(pl.selectors.by_name(*keys, MODEL_STATE))
    moved = with_alone(now.filter("alarm", ~has_stopped())).sort(
        pl.col("change").abs(), descending=True, nulls_last=True, maintain_order=True
    )
    return [
        *_listed([_stopped(row, keys) for row in broken.unique(maintain_order=True).to_dicts()]),
        *_listed([_alarm(row, keys) for row in moved.to_dicts()]),
    ]


def absence_lines(now: pl.DataFrame, over: str) -> list[str]:
    """From the latest period's rows: each group that has vanished."""
    keys = _varying_keys(now, over)
    return _listed([_absent(row, keys) for row in absent_groups(now).to_dicts()])


def _varying_keys(now: pl.DataFrame, over: str) -> list[str]:
    return [key for key in keys_of(now) if key != over and now[key].alias("key").n_unique() > 1]
