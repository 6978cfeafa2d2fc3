"""Put each unit's scores and events in one table, and give each score the event that it looks to.

No score is joined to more than one event, so a unit with many of both does not multiply them. The
table has the unit's keys, and these columns:

- `kind`: `NEGATIVE`, `POSITIVE` or `TOO_LATE` for scores, and `EVENT` for an event.
- `event`: the time of the event, or of the one that the scores look to.
- `count`: how many scores or events the row stands for.
- `earliest`, `latest`: the times of those scores.
- `merit`, `time`, `own<i>`: of the score that `keep` prefers among them, a number that is highest
  for it, its time, and the caller's columns.
- `first<i>`: the caller's columns in the earliest of them.
- `best<m>`: each further model's highest score among them.
"""

from typing import Literal

import polars as pl

from polars_fair.lazy.expressions import column_named
from polars_fair.linking.request import Link

NEGATIVE, POSITIVE, TOO_LATE, EVENT = range(4)

_TIME, _EVENT = pl.col("time"), pl.col("event")


def timeline(link: Link, carried: list[pl.Expr]) -> pl.LazyFrame:
    """The table, with some columns of the scores. With `recurrent`, it is in order of time."""
    own = {f"own{index}": column for index, column in enumerate(carried)}
    best = {f"best{index}": _number(model.expr) for index, model in enumerate(link.models)}
    scores = link.scores.plan.select(
        **link.score_units, time=link.clock.read(link.clock.scores), **own, **best
    )
    events = link.events.plan.select(
        **link.event_units, event=link.clock.read(link.clock.events)
    ).unique()
    is_event = {"kind": pl.lit(EVENT, pl.UInt8)}
    if link.recurrent:
        # At one time, a score comes before the event, and so looks to it.
        both = pl.concat([scores, events.with_columns(**is_event, time="event")], how="diagonal")
        both = both.sort("time", "kind").with_columns(_EVENT.backward_fill().over(link.unit))
        both = both.with_columns(kind=pl.coalesce("kind", _kind(link)))
        return _each_alone(both.with_columns(merit=_merit(link)), own)
    events = events.group_by(link.unit).agg(_EVENT.min(), count=pl.len().cast(pl.Int64))
    firsts = events.select(*link.unit, "event")
    order: Literal["left", "none"] = "left" if link.keep == "all" else "none"
    rows = scores.join(firsts, on=link.unit, how="left", maintain_order=order).with_columns(
        kind=_kind(link)
    )
    if link.keep == "all":
        rows = _each_alone(rows, own)
    else:
        further = [pl.col(name).max() for name in best if name != "best0"]
        rows = (
            rows.with_columns(merit=_merit(link))
            .group_by(*link.unit, "kind")
            .agg(
                pl.col("merit").max(),
                pl.col("time", *own).max_by("merit"),
                *(pl.col(name).min_by("time").alias(_first(name)) for name in own),
                *further,
                earliest=_TIME.min(),
                latest=_TIME.max(),
                count=pl.len().cast(pl.Int64),
            )
        )
        rows = rows.join(firsts, on=link.unit, how="left")
    return pl.concat([rows, events.with_columns(**is_event)], how="diagonal")


def own_columns(link: Link) -> dict[str, pl.Expr]:
    """The scores' columns by name, with their times read."""
    names, times = link.scores.schema.names(), link.clock.scores
    return {n: times.value if n == times.column.name else column_named(n, names) for n in names}


def _first(name: str) -> str:
    return name.replace("own", "first")


def _each_alone(rows: pl.LazyFrame, own: dict[str, pl.Expr]) -> pl.LazyFrame:
    time = pl.when(pl.col("kind") != EVENT).then(_TIME)
    firsts = {_first(name): pl.col(name) for name in own}
    return rows.with_columns(**firsts, earliest=time, latest=time, count=pl.lit(1, pl.Int64))


def _kind(link: Link) -> pl.Expr:
    return (
        pl.when(_EVENT <= link.lead.after(_TIME))
        .then(pl.lit(TOO_LATE, pl.UInt8))
        .otherwise((_EVENT <= link.window.after(_TIME)).fill_null(False).cast(pl.UInt8))
    )


def _number(score: pl.Expr) -> pl.Expr:
    return score.cast(pl.Float64).fill_nan(None)


def _merit(link: Link) -> pl.Expr:
    """One number that orders the scores as `keep` prefers them, whatever the order of the rows.

    Of equal scores `max` takes the earliest, and at one time `first` and `last` take the highest.
    """
    score = pl.col("best0").fill_null(float("-inf")) + 0.0
    bits = score.reinterpret(dtype=pl.Int64)
    # The bits of a float rise with it if it is positive, and fall if it is negative.
    rank = pl.when(bits < 0).then(bits ^ (2**63 - 1)).otherwise(bits).cast(pl.Int128)
    time = (_TIME.to_physical() * (1 if link.keep == "last" else -1)).cast(pl.Int128)
    major, minor = (rank, time) if link.keep == "max" else (time, rank)
    return major * pl.lit(2**64, pl.Int128) + minor
