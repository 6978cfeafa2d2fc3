"""Each group's rates."""

from collections.abc import Sequence

import polars as pl

from polars_fair.formats.opening import unnamed
from polars_fair.formats.table import Table
from polars_fair.metrics import RATES, SELECTION_RATE, Rate
from polars_fair.stats.design import GroupTotals, with_design
from polars_fair.stats.margins import add_margins
from polars_fair.stats.normal import alpha_of, tail
from polars_fair.stats.proportions import wilson_margin


def rates_of(table: Table, confidence: float | None) -> pl.LazyFrame:
    """The plan of `rates`."""
    alpha, table = alpha_of(confidence), with_design(table)
    known = RATES if table.kind.outcomes else (SELECTION_RATE,)
    design = GroupTotals(pl.col, table.values)
    plan = unnamed(table.plan).with_columns(**design.columns(known, precise=alpha is not None))
    if alpha is not None:
        plan = with_limits_of(plan, design, known, alpha)
    suffixes = ("",) if alpha is None else ("", "_low", "_high")
    columns: list[str] = [rate.name + suffix for rate in known for suffix in suffixes]
    return table.publish(plan, ["group", "n", "excluded", *columns])


def with_limits_of(
    plan: pl.LazyFrame, design: GroupTotals, rates: Sequence[Rate], alpha: float
) -> pl.LazyFrame:
    """Add Wilson's `<rate>_low` and `<rate>_high`, to a plan with the design's precise columns."""
    samples = [design.sample(rate) for rate in rates]
    plan = add_margins(design.add_sizes(plan, samples), samples, tail(alpha / 2), wilson_margin)
    return plan.with_columns(
        (sample.value + sign * sample[margin]).clip(0, 1).alias(sample.name(end))
        for sample in samples
        for end, sign, margin in (("low", -1, "below"), ("high", 1, "above"))
    )
