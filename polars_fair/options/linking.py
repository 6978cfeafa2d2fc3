"""The options on linking scores to events."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import get_args

from polars_fair.options.command_line import COLUMN, SWITCH, choice, many, one
from polars_fair.options.declaring import Section, option
from polars_fair.options.values import Duration, Keep


@dataclass(frozen=True, eq=False)
class Linking(Section):
    """The options of `link_outcomes`, besides the two tables and the columns of scores."""

    heading = "how to link"

    on: str | Sequence[str] | None = option(
        None,
        "The column, or columns, that name a unit in both tables, such as a stay.",
        many("COLUMN"),
    )
    score_time: str | None = option(None, "The column with the time of each score.", COLUMN)
    event_time: str | None = option(None, "The column with the time of each event.", COLUMN)
    window: Duration | None = option(
        None,
        "A score's outcome is true if the event is at most this long after it, such as 24h or 30d.",
        one("DURATION"),
        "A timedelta works too.",
    )
    lead: Duration = option(
        "0s",
        "A score is usable only if it was made more than this long before the event.",
        one("DURATION"),
    )
    observed_until: date | str | None = option(
        None,
        "The end of what the events cover. A row whose window ends later is left out. A date "
        "means the start of that day.",
        one("TIME"),
    )
    keep: Keep | None = option(
        None,
        '"all" keeps every usable score. "first", "last" and "max" keep one for each unit: with '
        '"max", the highest of those in time for its event, or of all if it has none.',
        choice(get_args(Keep)),
    )
    recurrent: bool = option(
        False,
        "Each score looks to the next event. Otherwise only a unit's first event counts.",
        SWITCH,
    )
    name: str = option("outcome", "The name of the column of outcomes.", one("NAME"))
    # This option is declared in `Preparing`.
    date_format: str | None = None
