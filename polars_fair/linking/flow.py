"""Where every score, unit and event went, as in a study's flow diagram."""

from collections.abc import Sequence

import polars as pl

from polars_fair.formats.labels import label
from polars_fair.formats.spellings import with_one_spelling
from polars_fair.formats.table import in_order
from polars_fair.lazy.collecting import branching
from polars_fair.linking.fates import IS_EVENT, is_held, of_first_row, with_fates
from polars_fair.linking.request import Link
from polars_fair.linking.timeline import POSITIVE, TOO_LATE, timeline
from polars_fair.request.columns import Column

# Each fate, and what it means. A unit has the first that any of its scores or events has.
FATES = {
    "positive": "kept, with the outcome",
    "unscored": "kept as a case with no score in time",
    "negative": "kept, without the outcome",
    "window_open": "left out: the window ends after the observation does",
    "event_too_early": "the event is more than a window before the first score",
    "no_scores": "left out: the unit has no score",
    "too_late": "left out: scored after the event or too late to act, or empty",
    "not_chosen": "left out: another score of the unit was kept",
    "event_too_far": "ignored: the event is more than a window after the last score",
    "later_event": "ignored: not the unit's first event",
}
_FATE = pl.Enum([*FATES])
COUNTED = ("scores", "units", "events")


def flow(link: Link, attributes: Sequence[Column]) -> pl.LazyFrame:
    """The plan of `link_flow`. A unit's group is that of its earliest score."""
    table = timeline(link, [], [label(column.expr, column.dtype) for column in attributes])
    return branching(table, lambda plan: _counted(with_fates(plan, link), link, attributes))


def _counted(plan: pl.LazyFrame, link: Link, attributes: Sequence[Column]) -> pl.LazyFrame:
    is_positive = pl.col("chosen") & (pl.col("kind") == POSITIVE)
    plan = plan.with_columns(
        *(of_first_row(f"first{index}") for index in range(len(attributes))),
        in_kept_window=is_held(link, is_positive & ~pl.col("open")),
        in_open_window=is_held(link, is_positive),
    ).with_columns(fate=_fate())
    # A row stands for one score or event with its own fate, and perhaps for others that lost to it.
    passed_over = (
        pl.when(IS_EVENT).then(_named("later_event")).when("chosen").then(_named("not_chosen"))
    )
    one, others = pl.lit(1, pl.Int64), pl.col("count") - 1
    is_unit = pl.struct(link.unit).is_first_distinct()
    shares = (
        (pl.col("fate"), one * ~IS_EVENT, 0 * one, one * IS_EVENT),
        (passed_over.otherwise("fate"), others * ~IS_EVENT, 0 * one, others * IS_EVENT),
        (pl.col("fate").min().over(link.unit), 0 * one, one * is_unit, 0 * one),
    )
    entries = (
        pl.struct(value.alias(name) for name, value in zip(("fate", *COUNTED), share, strict=True))
        for share in shares
    )
    groups = [f"first{index}" for index in range(len(attributes))]
    totals = (
        plan.select(*groups, "has_scores", entries=pl.concat_list(entries))
        .explode("entries", empty_as_null=False)
        .unnest("entries")
        .group_by(*groups, "has_scores", "fate")
        .agg(pl.col(COUNTED).sum())
        .filter(pl.sum_horizontal(COUNTED) > 0)
    )
    if attributes:
        return _by_group(totals, attributes)
    summed = totals.group_by("fate").agg(pl.col(COUNTED).sum()).sort("fate")
    return summed.select(*_described())


def _by_group(totals: pl.LazyFrame, attributes: Sequence[Column]) -> pl.LazyFrame:
    """The flow of everyone, with a null `attribute`, and then that of each group."""
    names = pl.Enum([column.name for column in attributes])
    everyone = pl.struct(attribute=pl.lit(None, names), group=pl.lit(None, pl.String))
    each = (
        pl.struct(attribute=pl.lit(c.name, names), group=f"first{i}")
        for i, c in enumerate(attributes)
    )
    rows = totals.with_columns(who=pl.concat_list(everyone, *each)).explode("who").unnest("who")
    # A unit with no score has no attributes.
    rows = rows.filter(pl.col("has_scores") | pl.col("attribute").is_null())
    rows = with_one_spelling(rows, "group", "attribute", pl.col("units"))
    summed = rows.group_by("attribute", "group", "fate").agg(pl.col(COUNTED).sum())
    ordered = in_order(summed, [pl.col("attribute").is_not_null(), "attribute"], "fate")
    return ordered.select(pl.col("attribute").cast(pl.String), "group", *_described())


def _described() -> list[pl.Expr]:
    fate = pl.col("fate").cast(pl.String)
    return [fate, pl.col(COUNTED), fate.replace_strict(FATES, return_dtype=pl.String).alias("note")]


def _named(fate: str) -> pl.Expr:
    return pl.lit(fate, _FATE)


def _fate() -> pl.Expr:
    chosen, kind = pl.col("chosen"), pl.col("kind")
    first_true = [
        (~pl.col("has_scores"), "no_scores"),
        (pl.col("too_early"), "event_too_early"),
        (chosen & pl.col("open"), "window_open"),
        (chosen & IS_EVENT, "unscored"),
        (chosen & (kind == POSITIVE), "positive"),
        (chosen, "negative"),
        (kind == TOO_LATE, "too_late"),
        (IS_EVENT & ~pl.col("is_case"), "event_too_far"),
        (IS_EVENT & pl.col("in_kept_window"), "positive"),
        (IS_EVENT & pl.col("in_open_window"), "window_open"),
    ]
    return pl.coalesce(
        *(pl.when(found).then(_named(fate)) for found, fate in first_true), _named("not_chosen")
    )
