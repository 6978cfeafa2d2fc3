"""Decide what becomes of each score and event in a timeline. The rows and the flow both follow."""

import polars as pl

from polars_fair.errors import arg
from polars_fair.lazy.guards import fault, guard
from polars_fair.linking.request import Link
from polars_fair.linking.timeline import EVENT, POSITIVE, TOO_LATE

_KIND, _EVENT = pl.col("kind"), pl.col("event")
IS_EVENT = _KIND == EVENT


def with_fates(plan: pl.LazyFrame, link: Link) -> pl.LazyFrame:
    """Add these Booleans to a timeline, and drop any event that is ignored from its scores.

    - `has_scores`: the unit has a score.
    - `too_early`: the event is more than a window before the unit's first score.
    - `is_case`: an event that counts.
    - `in_pool`: scores that `keep` chooses among.
    - `chosen`: the row gives one of the result, unless it is `open`. If it is an event, it is
      unscored.
    - `open`: its window ends after the observation does.

    It also adds `first_row`, the number of the row with the unit's earliest score.
    """
    if link.recurrent or link.keep == "all":
        plan = _compared_within_units(plan, link)
    else:
        # Most units have no event, and so one row, with nothing to compare it to.
        last = pl.col("latest" if link.keep == "max" else "time")
        alone = plan.filter(_EVENT.is_null()).with_columns(
            **dict.fromkeys(("has_scores", "in_pool", "chosen"), True),
            **dict.fromkeys(("too_early", "is_case"), False),
            open=link.window.after(last) > link.until,
        )
        others = _compared_within_units(plan.filter(_EVENT.is_not_null()), link)
        plan = pl.concat([others, alone], how="diagonal")
        plan = plan.with_columns(pl.col("first_row").fill_null(pl.row_index()))
    nothing_matches = pl.col("has_scores").any() & ~(IS_EVENT & pl.col("has_scores")).any()
    message = (
        f"No event belongs to a unit that has a score. Is {arg('on')} the same id in both tables, "
        "and do the events cover these patients?"
    )
    return guard(plan, [fault(nothing_matches, message, argument="on")])


def _compared_within_units(plan: pl.LazyFrame, link: Link) -> pl.LazyFrame:
    unit, window = link.unit, link.window
    start, end = pl.col("start"), pl.col("end")
    plan = plan.with_columns(
        start=pl.col("earliest").min().over(unit), end=pl.col("latest").max().over(unit)
    )
    has_scores = start.is_not_null()
    plan = plan.with_columns(
        has_scores=has_scores,
        too_early=(window.after(_EVENT) < start).fill_null(False),
        too_far=(_EVENT > window.after(end)).fill_null(False),
    )
    counts = pl.col("has_scores") & _EVENT.is_not_null() & ~pl.col("too_early") & ~pl.col("too_far")
    plan = plan.with_columns(
        pl.when(IS_EVENT | ~pl.col("too_far")).then(_EVENT), is_case=IS_EVENT & counts
    )
    usable, is_case = (_KIND < TOO_LATE) & ~pl.col("too_early"), pl.col("is_case")
    if link.keep == "max":
        has_case = is_case.any().over(unit) if link.recurrent else counts
        usable &= (_KIND == POSITIVE) | ~has_case
    plan = plan.with_columns(in_pool=usable)
    in_pool, own_time = pl.col("in_pool"), pl.coalesce(pl.when(IS_EVENT).then(_EVENT), "time")
    if link.keep == "all":
        chosen, last = in_pool | (is_case & ~is_held(link, _KIND == POSITIVE)), own_time
    else:
        merit = pl.when(in_pool).then("merit")
        chosen = (
            pl.when(in_pool)
            .then(merit == merit.max().over(unit))
            .otherwise(is_case & ~in_pool.any().over(unit))
        )
        if link.recurrent:
            # Of equal scores, or of several unscored events, the first is taken.
            plan, chosen = plan.with_columns(chosen=chosen), pl.col("chosen")
            chosen &= chosen.cum_sum().over(unit) == 1
        last = own_time
        if link.keep == "max":
            last = pl.coalesce(pl.when(in_pool).then("latest").max().over(unit), own_time)
    first_row = pl.when(pl.col("earliest") == start).then("row").min().over(unit)
    return plan.with_row_index("row").with_columns(
        chosen=chosen, open=window.after(last) > link.until, first_row=first_row
    )


def is_held(link: Link, among: pl.Expr) -> pl.Expr:
    """For an event: whether the window of one of some earlier scores holds it."""
    times = pl.when(among).then("latest")
    # With `recurrent` the rows are in order of time. Otherwise all such scores are before the
    # event.
    nearest = (times.forward_fill() if link.recurrent else times.max()).over(link.unit)
    return (_EVENT <= link.window.after(nearest)).fill_null(False)


def of_first_row(name: str) -> pl.Expr:
    """A column `first<i>`, as it is in each unit's earliest score."""
    return pl.col(name).gather("first_row")
