"""Put each unit's scores and events in one table, and give each score the event that it looks to.

No score is joined to more than one event, so a unit with many of both does not multiply them. The
table has the unit's keys, and these columns:

- `kind`: `NEGATIVE`, `POSITIVE` or `TOO_LATE` for scores, and `EVENT` for an event.
- `event`: the time of the event, or of the one that the scores look to.
- `count`: how many scores or events the row stands for.
- `earliest`, `latest`: the times of those scores.
- `merit`, `time`, `best0`, `own<i>`: of the score that `keep` prefers among them, a number that is
  highest for it, its time, its value, and the caller's columns.
- `first<i>`: the caller's columns in the earliest of them.
- `best<m>`: each further model's highest score among them.
"""

from collections.abc import Sequence

import polars as pl

from polars_fair.linking.request import Link
from polars_fair.request.columns import Column

NEGATIVE, POSITIVE, TOO_LATE, EVENT = range(4)

_TIME, _EVENT = pl.col("time"), pl.col("event")
# A merit has two halves of 64 bits. A missing score ranks below every other.
_HALF, _NO_SCORE = pl.lit(2**64, pl.Int128), -(2**63) + 1


def timeline(link: Link, own: Sequence[pl.Expr], first: Sequence[pl.Expr]) -> pl.LazyFrame:
    """The table. With `recurrent`, each unit's rows are in order of time.

    Args:
        link: The call.
        own: The columns to take from the preferred score.
        first: The columns to take from the earliest score.
    """
    owns, firsts, bests = (
        {f"{name}{index}": column for index, column in enumerate(columns)}
        for name, columns in (("own", own), ("first", first), ("best", map(_number, link.models)))
    )
    time = link.clock.read(link.clock.scores)
    scores = link.scores.plan.select(**link.score_units, time=time, **owns, **firsts, **bests)
    events = link.events.plan.select(**link.event_units, event=link.clock.read(link.clock.events))
    events, is_event = events.unique(), {"kind": pl.lit(EVENT, pl.UInt8)}
    if link.recurrent:
        # At one time, a score comes before the event, and so looks to it.
        both = pl.concat([scores, events.with_columns(**is_event, time="event")], how="diagonal")
        both = both.sort("time", "kind")
        both = both.with_columns(_EVENT.backward_fill().over(link.unit))
        return _each_alone(
            both.with_columns(kind=pl.coalesce("kind", _kind(link)), merit=_merit(link))
        )
    events = events.group_by(link.unit).agg(_EVENT.min(), count=pl.len().cast(pl.Int64))
    rows = scores.join(events.drop("count"), on=link.unit, how="left").with_columns(
        kind=_kind(link)
    )
    if link.keep == "all":
        rows = _each_alone(rows)
    else:
        rows = (
            rows.with_columns(merit=_merit(link))
            .group_by(*link.unit, "kind")
            .agg(
                _EVENT.max(),
                pl.col("merit").max(),
                *(pl.col(name).max_by("merit") for name in owns),
                *(pl.col(name).min_by("time") for name in firsts),
                *(pl.col(name).max() for name in [*bests][1:]),
                earliest=_TIME.min(),
                latest=_TIME.max(),
                count=pl.len().cast(pl.Int64),
            )
        )
        rows = rows.with_columns(**_parts_of_merit(link))
    return pl.concat([rows, events.with_columns(**is_event)], how="diagonal")


def _each_alone(rows: pl.LazyFrame) -> pl.LazyFrame:
    time = pl.when(pl.col("kind") != EVENT).then(_TIME)
    return rows.with_columns(earliest=time, latest=time, count=pl.lit(1, pl.Int64))


def _kind(link: Link) -> pl.Expr:
    """An empty score warns of no event, so before one it is as good as too late."""
    in_window = (_EVENT <= link.window.after(_TIME)).fill_null(False)
    empty = pl.all_horizontal(pl.col(f"best{m}").is_null() for m in range(len(link.models)))
    return (
        pl.when((_EVENT <= link.lead.after(_TIME)) | (in_window & empty))
        .then(pl.lit(TOO_LATE, pl.UInt8))
        .otherwise(in_window.cast(pl.UInt8))
    )


def _number(model: Column) -> pl.Expr:
    return model.expr.cast(pl.Float64).fill_nan(None)


def _merit(link: Link) -> pl.Expr:
    """One number that orders the scores as `keep` prefers them, whatever the order of the rows.

    Of equal scores `max` takes the earliest, and at one time `first` and `last` take the highest.
    """
    bits = (pl.col("best0") + 0.0).reinterpret(dtype=pl.Int64)
    rank = _rising(bits).fill_null(_NO_SCORE).cast(pl.Int128)
    time = (_TIME.to_physical() * _direction(link)).cast(pl.Int128)
    major, minor = (rank, time) if link.keep == "max" else (time, rank)
    return major * _HALF + minor


def _parts_of_merit(link: Link) -> dict[str, pl.Expr]:
    """The time and the score that a merit was made of, which saves carrying them beside it."""
    minor = pl.col("merit").cast(pl.Int64, wrap_numerical=True)
    major = ((pl.col("merit") - minor) // _HALF).cast(pl.Int64)
    rank, time = (major, minor) if link.keep == "max" else (minor, major)
    return {
        "time": (time * _direction(link)).cast(link.clock.dtype),
        "best0": pl.when(rank != _NO_SCORE).then(_rising(rank).reinterpret(dtype=pl.Float64)),
    }


def _direction(link: Link) -> int:
    return 1 if link.keep == "last" else -1


def _rising(bits: pl.Expr) -> pl.Expr:
    """Make a float's bits rise with its value, which they do not below 0. Twice undoes it."""
    return pl.when(bits < 0).then(bits ^ (2**63 - 1)).otherwise(bits)
