"""The linked rows."""

import polars as pl

from polars_fair.lazy.collecting import branching
from polars_fair.lazy.expressions import column_named
from polars_fair.linking.fates import IS_EVENT, of_first_row, with_fates
from polars_fair.linking.request import TIME_TO_EVENT, UNSCORED, Link
from polars_fair.linking.timeline import POSITIVE, timeline

_EVENT = pl.col("event")


def linked(link: Link) -> pl.LazyFrame:
    """The plan of `link_outcomes`. Its rows are in order of unit, and then of time."""
    names, times, known = link.scores.schema.names(), link.clock.scores, _known(link)
    own = {n: times.value if n == times.column.name else column_named(n, names) for n in names}
    own = {name: value for name, value in own.items() if name not in known}
    not_copied = (times.column.name, *(model.name for model in link.models))
    copied = [name for name in own if name not in not_copied]
    scored = known | {name: pl.col(f"own{index}") for index, name in enumerate(own)}
    unscored = known | {name: of_first_row(f"first{index}") for index, name in enumerate(copied)}
    unscored[times.column.name] = link.clock.as_score_time(_EVENT)
    for index, model in enumerate(link.models):
        unscored[model.name] = pl.lit(None)
        if index and link.keep == "max":
            highest = pl.when("in_pool").then(f"best{index}").max().over(link.unit)
            scored[model.name] = highest.cast(model.dtype)
    columns = {
        f"out{index}": pl.when(IS_EVENT).then(unscored[name]).otherwise(scored[name])
        for index, name in enumerate(names)
    }

    def kept_rows(plan: pl.LazyFrame) -> pl.LazyFrame:
        time = pl.when(IS_EVENT).then(_EVENT).otherwise("time")
        kept = with_fates(plan, link).with_columns(**columns, time=time)
        kept = kept.filter("chosen", ~pl.col("open"))
        order = [*link.unit, *(("time", "kind", "best0") if link.keep == "all" else ())]
        return kept.sort(order).select(
            *(pl.col(key).alias(name) for key, name in zip(columns, names, strict=True)),
            (IS_EVENT | (pl.col("kind") == POSITIVE)).alias(link.name),
            (_EVENT - pl.col("time")).alias(TIME_TO_EVENT),
            IS_EVENT.alias(UNSCORED),
        )

    return branching(timeline(link, [*own.values()], [own[name] for name in copied]), kept_rows)


def _known(link: Link) -> dict[str, pl.Expr]:
    """The scores' columns that follow from a timeline's own. Carrying one is most of the cost."""
    schema, times, model = link.scores.schema, link.clock.scores, link.models[0]
    known = {
        name: pl.col(key).cast(schema[name])
        for name, key in zip(link.on, link.unit, strict=True)
        if schema[name].is_integer()
    }
    if model.dtype.is_float():
        known[model.name] = pl.col("best0").cast(model.dtype)
    if times.dtype == link.clock.dtype and not link.clock.by_day:
        known[times.column.name] = pl.col("time")
    return known
