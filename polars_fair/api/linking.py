"""The functions that make a cohort from a log of scores and a table of events."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from polars_fair.extracts.columnar import without_pandas
from polars_fair.lazy.collecting import Frame, collect
from polars_fair.linking.flow import flow
from polars_fair.linking.request import resolve_link
from polars_fair.linking.rows import linked
from polars_fair.options import Linking, documented
from polars_fair.options.values import Duration, Keep


@documented
def link_outcomes(
    frame: Frame,
    events: pl.DataFrame | pl.LazyFrame,
    *,
    on: str | Sequence[str],
    score_time: str,
    event_time: str,
    window: Duration,
    lead: Duration = "0s",
    observed_until: date | str,
    keep: Keep,
    y_score: str | Sequence[str],
    recurrent: bool = False,
    name: str = "outcome",
    date_format: str | None = None,
) -> Frame:
    """From a log of scores and a table of events, the scores with their outcomes.

    It adds a Boolean `outcome`, the `time_to_event`, and `unscored`. No score that was made after
    an event, or too late to act on, predicts it. A case with no score in time gets a row that is
    `unscored`, with a null score, so that an audit cannot overlook it. `link_flow` says where
    everything else went. A column of times that is text has its first rows read during the call.

    Args:
        events: One row for each event, with the columns in `on` and `event_time`.
        y_score: The column of scores, or one for each model. With "max", each model gets its own
            highest, and the other columns come from the first one's row.
        date_format: How times that are text are written, unless in ISO form, such as %d/%m/%Y
            %H:%M.
        ...

    Examples:
        >>> at = ["2025-03-01 08:00", "2025-03-01 10:00", "2025-03-01 13:00"]
        >>> scores = pl.DataFrame({"stay": "A", "at": at, "risk": [0.2, 0.6, 0.9]})
        >>> events = pl.DataFrame({"stay": ["A"], "onset": ["2025-03-01 12:00"]})
        >>> how = {"on": "stay", "score_time": "at", "event_time": "onset", "y_score": "risk"}
        >>> how |= {"window": "3h", "observed_until": "2025-03-02", "keep": "max"}
        >>> scores.fair.link_outcomes(events, **how).select("risk", "outcome").rows()
        [(0.6, True)]
    """
    frame = without_pandas(frame)
    plan = linked(resolve_link(frame, without_pandas(events), y_score, Linking.of(locals())))
    return plan if isinstance(frame, pl.LazyFrame) else collect(plan)


@documented
def link_flow(
    frame: Frame,
    events: pl.DataFrame | pl.LazyFrame,
    *,
    on: str | Sequence[str],
    score_time: str,
    event_time: str,
    window: Duration,
    lead: Duration = "0s",
    observed_until: date | str,
    keep: Keep,
    y_score: str | Sequence[str],
    recurrent: bool = False,
    name: str = "outcome",
    date_format: str | None = None,
    sensitive: str | Sequence[str] | None = None,
) -> Frame:
    """How many `scores`, `units` and `events` meet each `fate` in `link_outcomes`.

    Each of the three columns adds up to all that the tables hold, with an event that is listed
    twice counted once. `note` says what a fate means.

    Args:
        sensitive: Columns of the scores. The flow of each of their groups follows that of everyone,
            which has a null `attribute`. A unit is in the group of its earliest score.
        events: One row for each event, with the columns in `on` and `event_time`.
        y_score: The column of scores, or one for each model. With "max", each model gets its own
            highest, and the other columns come from the first one's row.
        date_format: How times that are text are written, unless in ISO form, such as %d/%m/%Y
            %H:%M.
        ...

    Examples:
        >>> at = ["2025-03-01 08:00", "2025-03-01 10:00", "2025-03-01 13:00"]
        >>> scores = pl.DataFrame({"stay": "A", "at": at, "risk": [0.2, 0.6, 0.9]})
        >>> events = pl.DataFrame({"stay": ["A"], "onset": ["2025-03-01 12:00"]})
        >>> how = {"on": "stay", "score_time": "at", "event_time": "onset", "y_score": "risk"}
        >>> how |= {"window": "3h", "observed_until": "2025-03-02", "keep": "max"}
        >>> scores.fair.link_flow(events, **how).select("fate", "scores", "units", "events").rows()
        [('positive', 1, 1, 1), ('too_late', 1, 0, 0), ('not_chosen', 1, 0, 0)]
    """
    frame = without_pandas(frame)
    link = resolve_link(frame, without_pandas(events), y_score, Linking.of(locals()))
    plan = flow(link, link.attributes(sensitive))
    return plan if isinstance(frame, pl.LazyFrame) else collect(plan)
