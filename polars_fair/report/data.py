"""The tables behind a report, which all come from one counts table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.arguments import Tolerance
from polars_fair.definitions import CELLS, COMPARISON_COLUMNS, COUNTS_TABLE_COLUMNS, Metric
from polars_fair.display import tidy
from polars_fair.plans import collect
from polars_fair.stats.design import Design
from polars_fair.tables import excluded
from polars_fair.tables.check import check
from polars_fair.tables.compare import Comparison, compared
from polars_fair.tables.rates import rates
from polars_fair.tables.stored import open_counts

GROUP_KEYS = (*tidy.BLOCK, "series", "group")
_REASONS = ("reasons_1", "reasons_2", "unanimous_1")


@dataclass(frozen=True)
class Data:
    """`groups` has each group's counts and rates. `pairs` has a row for each pair and metric.

    A pair has `value`, `low`, `high`, `tolerance`, `verdict`, whether the difference is `clear`,
    and both groups' rates as `<rate>_1` and `<rate>_2`. `excluded` is a sentence, or empty.
    """

    groups: pl.DataFrame
    pairs: pl.DataFrame
    comparison: Comparison
    confidence: float
    design: Design
    strata: Sequence[str]
    excluded: str
    withheld: str | None = None
    overlapping: bool = False

    @property
    def metrics(self) -> Sequence[Metric]:
        return self.comparison.metrics


def gather(
    counts: pl.DataFrame, comparison: Comparison, confidence: float, tolerance: Tolerance | None
) -> Data:
    """Work out the rates and the gaps."""
    table = open_counts(counts)
    cells = tidy.tidy(counts, COUNTS_TABLE_COLUMNS).select(*GROUP_KEYS, *CELLS)
    groups = tidy.tidy(rates(counts, confidence=confidence), tidy.RATE_COLUMNS).join(
        cells, on=GROUP_KEYS, nulls_equal=True, maintain_order="left"
    )
    signed = replace(comparison, options=replace(comparison.options, parts=True))
    result = collect(compared(table, signed, *_REASONS), "in-memory")
    wide = tidy.named_pairs(tidy.tidy(result, [*COMPARISON_COLUMNS, *_REASONS]))
    wide = _with_rates(wide, groups, comparison)
    checked = None if tolerance is None else check(result.drop(_REASONS), tolerance=tolerance)
    stacked = []
    for metric in comparison.metrics:
        rows = judged(wide, metric.name, comparison)
        if checked is not None and (own := checked.filter(metric=metric.name)).height:
            rows = rows.with_columns(own["tolerance"], own["verdict"])
        stacked.append(rows)
    design = Design(pl.col, table.values)
    return Data(
        groups,
        pl.concat(stacked),
        comparison,
        confidence,
        design,
        table.strata,
        excluded.summary(open_counts(counts)),
    )


def judged(wide: pl.DataFrame, metric: str, comparison: Comparison) -> pl.DataFrame:
    """One metric's rows of `Data.pairs`, before any tolerance."""
    return wide.with_columns(
        metric=pl.lit(metric),
        all_known=pl.col("group_1").is_null() & (comparison.pairing.mode == "rest"),
        **tidy.measure(wide, metric),
        clear=(pl.col(f"{metric}_p") < comparison.alpha).fill_null(False),
        tolerance=pl.lit(None, pl.Float64),
        verdict=pl.lit(None, pl.String),
    )


def _with_rates(wide: pl.DataFrame, groups: pl.DataFrame, comparison: Comparison) -> pl.DataFrame:
    """A rest has no row of its own, so the second rate of a pair comes from the difference."""
    parts = [rate.name for rate in comparison.rates]
    context = {rate.name for metric in comparison.metrics for rate in metric.context} - {*parts}
    for side, names in (("1", [*parts, *context]), ("2", [*context])):
        own = groups.select(
            *GROUP_KEYS[:-1], *(pl.col(name).alias(f"{name}_{side}") for name in ("group", *names))
        )
        keys = [*GROUP_KEYS[:-1], f"group_{side}"]
        wide = wide.join(own, on=keys, how="left", nulls_equal=True, maintain_order="left")
    # A rest could have the very label of a group, such as "non-White".
    is_group = pl.lit(comparison.pairing.mode != "rest")
    return wide.with_columns(
        *((pl.col(f"{n}_1") - pl.col(f"{n}_diff")).clip(0, 1).alias(f"{n}_2") for n in parts),
        *(pl.when(is_group).then(f"{name}_2").alias(f"{name}_2") for name in context),
    )
