"""The linked rows."""

import polars as pl

from polars_fair.linking.fates import IS_EVENT, of_first_row, with_fates
from polars_fair.linking.request import TIME_TO_EVENT, UNSCORED, Link
from polars_fair.linking.timeline import POSITIVE, own_columns, timeline


def linked(link: Link) -> pl.LazyFrame:
    """The plan of `link_outcomes`. Its rows are in order of unit, and then of time."""
    own, models = own_columns(link), [model.name for model in link.models]
    plan = with_fates(timeline(link, [*own.values()]), link)
    event, columns = pl.col("event"), {}
    for index, name in enumerate(own):
        value, unscored = pl.col(f"own{index}"), of_first_row(f"first{index}")
        if name == link.clock.scores.column.name:
            unscored = link.clock.as_score_time(event)
        elif name in models:
            unscored = pl.lit(None)
        if name in models[1:] and link.keep == "max":
            highest = pl.when("in_pool").then(f"best{models.index(name)}").max().over(link.unit)
            value = highest.cast(link.scores.schema[name])
        columns[f"own{index}"] = pl.when(IS_EVENT).then(unscored).otherwise(value)
    time = pl.when(IS_EVENT).then(event).otherwise("time")
    kept = plan.with_columns(**columns, time=time).filter("chosen", ~pl.col("open"))
    order = [*link.unit, *(("time", "kind", "best0") if link.keep == "all" else ())]
    return kept.sort(order, maintain_order=True).select(
        *(pl.col(f"own{index}").alias(name) for index, name in enumerate(own)),
        (IS_EVENT | (pl.col("kind") == POSITIVE)).alias(link.name),
        (event - pl.col("time")).alias(TIME_TO_EVENT),
        IS_EVENT.alias(UNSCORED),
    )
