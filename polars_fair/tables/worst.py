"""The largest gaps of a comparison."""

import polars as pl

from polars_fair.plans import Frame, collect_if_eager
from polars_fair.tables.results import ROUNDING, gaps_in, open_comparison


def worst(frame: Frame) -> Frame:
    """From a comparison, the pair with the largest gap per stratum, attribute and metric.

    `pairs` is how many pairs there were, and `undefined` how many of them had a null metric: one
    of those may hide a larger gap. If all were undefined, the pair and its `value` are null.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 1, 1, 1], "p": [1, 1, 0, 0], "g": ["a", "b", "b", "c"]})
        >>> result = df.fair.independence(y_true="y", y_pred="p", sensitive="g")
        >>> result.fair.worst().select("metric", "group_1", "group_2", "value", "undefined")
        shape: (1, 5)
        ┌──────────────┬─────────┬─────────┬───────┬───────────┐
        │ metric       ┆ group_1 ┆ group_2 ┆ value ┆ undefined │
        │ ---          ┆ ---     ┆ ---     ┆ ---   ┆ ---       │
        │ str          ┆ str     ┆ str     ┆ f64   ┆ i64       │
        ╞══════════════╪═════════╪═════════╪═══════╪═══════════╡
        │ independence ┆ a       ┆ c       ┆ 1.0   ┆ 0         │
        └──────────────┴─────────┴─────────┴───────┴───────────┘
    """
    table = open_comparison(frame, gaps_in(frame))
    shown: list[str] = [name for name in table.values if name not in ("metric", "note")]
    value = pl.col("value")
    # Gaps that differ only by rounding are a tie, which goes to the first pair.
    largest = value >= value.max() - ROUNDING
    plan = table.plan.group_by(*table.keys, "metric", maintain_order=True).agg(
        pl.col(shown).filter(largest).first(),
        pairs=pl.len().cast(pl.Int64),
        undefined=value.null_count().cast(pl.Int64),
    )
    return collect_if_eager(frame, table.publish(plan, ["metric", *shown, "pairs", "undefined"]))
