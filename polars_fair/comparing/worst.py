"""The largest gaps of a comparison."""

from collections.abc import Sequence

import polars as pl

from polars_fair.formats.comparison import GATE_LEVEL, ROUNDING, gaps_in, open_comparison, parts_in
from polars_fair.stats.multiplicity import selected_low
from polars_fair.stats.normal import USUAL_ALPHA


def largest(
    frame: pl.DataFrame | pl.LazyFrame, within: Sequence[str] | None = None
) -> pl.LazyFrame:
    """The plan of `worst`.

    `within` names the keys for each of whose values the largest gap is found. The default is all
    the table's keys.
    """
    metrics = gaps_in(frame)
    table = open_comparison(frame, metrics)
    keys = table.keys if within is None else within
    shown: list[str] = [name for name in table.values if name not in ("metric", "note")]
    value, pairs, undefined = pl.col("value"), pl.col("pairs"), pl.col("undefined")
    # Gaps that differ only by rounding are a tie, which goes to the first pair.
    first = value >= value.max() - ROUNDING
    plan = table.plan.group_by(*keys, "metric", maintain_order=True).agg(
        pl.col(*shown, "p", GATE_LEVEL, *(key for key in table.keys if key not in keys))
        .filter(first)
        .first(),
        pairs=pl.len().cast(pl.Int64),
        undefined=value.null_count().cast(pl.Int64),
    )
    if "low" in shown:
        parts = pl.col("metric").replace_strict({name: float(parts_in(name)) for name in metrics})
        alpha = (1 - pl.col(GATE_LEVEL)).fill_null(USUAL_ALPHA)
        plan = plan.with_columns(low=selected_low(pairs - undefined, parts, alpha))
    return table.publish(plan, ["metric", *shown, "pairs", "undefined"])
