"""Each group's rates."""

import polars as pl

from polars_fair.formats.opening import unnamed, warn_of_overlap
from polars_fair.formats.table import Table
from polars_fair.metrics import RATES, SELECTION_RATE
from polars_fair.stats.design import GroupTotals, RateColumns
from polars_fair.stats.normal import alpha_of, tail
from polars_fair.stats.proportions import wilson


def rates_of(table: Table, confidence: float | None) -> pl.LazyFrame:
    """The plan of `rates`."""
    alpha = alpha_of(confidence)
    known = RATES if table.kind.outcomes else (SELECTION_RATE,)
    design = GroupTotals(pl.col, table.values)
    plan = unnamed(table.plan).with_columns(**design.columns(known, precise=alpha is not None))
    if alpha is not None:
        warn_of_overlap(table)
        side, samples = tail(alpha / 2), [RateColumns(rate, design.clustered) for rate in known]
        plan = design.add_sizes(plan, samples)
        plan = plan.with_columns(sample.size(side.z).alias(sample.name("n")) for sample in samples)
        limits: dict[str, pl.Expr] = {}
        for sample in samples:
            low, high = wilson(sample.value, sample["n"], side)
            limits |= {sample.name("low"): low, sample.name("high"): high}
        plan = plan.with_columns(**limits)
    suffixes = ("",) if alpha is None else ("", "_low", "_high")
    columns: list[str] = [rate.name + suffix for rate in known for suffix in suffixes]
    return table.publish(plan, ["group", "n", "excluded", *columns])
