"""Watch each group's own rates, as differences from a partner whose rates are exactly 0."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_fair.comparing.pairs import Pairing, unknown_groups
from polars_fair.formats.comparison import COMPARISON_COLUMNS
from polars_fair.formats.packed import PACKED
from polars_fair.formats.spellings import is_named
from polars_fair.formats.strata import refuse_collisions
from polars_fair.formats.table import Table
from polars_fair.lazy.guards import guard
from polars_fair.metrics import Rate
from polars_fair.stats.design import GroupTotals
from polars_fair.stats.margins import add_margins
from polars_fair.stats.normal import tail
from polars_fair.stats.proportions import wilson_margin

# The partner is so large that it adds no noise.
_HUGE = 1e18


def alone(
    table: Table,
    pairing: Pairing,
    described: Mapping[str, pl.Expr],
    rates: Sequence[Rate],
    alpha: float,
) -> pl.LazyFrame:
    """What `pair` and `add_part_intervals` give, with each group on side 1 by itself."""
    refuse_collisions(table.strata, COMPARISON_COLUMNS)
    design, exact = GroupTotals(pl.col, table.values), pairing.exact_labels
    plan = guard(table.plan, unknown_groups(pairing.chosen, "groups", exact_labels=exact))
    for attribute, labels in pairing.chosen.items():
        is_chosen = is_named(pl.col("group"), attribute, labels, exact_labels=exact)
        plan = plan.filter(pl.col("attribute").ne_missing(attribute) | is_chosen)
    columns = {
        f"{name}_1": value for name, value in {"group": pl.col("group"), **described}.items()
    }
    columns |= dict.fromkeys(("here_2", "left_out_2"), pl.lit(0, pl.Int64))
    columns |= dict.fromkeys(("partnered", "mirror", "absent_2", "incomplete_2"), pl.lit(False))
    columns |= dict.fromkeys(
        ("group_2", "note", *(f"{r.name}_why_2" for r in rates)), pl.lit(None, pl.String)
    )
    columns[f"{PACKED}_2"] = pl.lit(b"")
    samples, limits = [design.sample(rate, "_1") for rate in rates], {}
    for sample in samples:
        name = sample.rate.name
        columns |= {
            f"{name}_2": pl.lit(0.0),
            f"{name}_rows_2": pl.lit(_HUGE),
            f"{name}_size_2": pl.lit(_HUGE),
        }
        limits[f"{name}_diff_low"] = (sample.value - sample["below"]).clip(0, 1)
        limits[f"{name}_diff_high"] = (sample.value + sample["above"]).clip(0, 1)
        limits[sample.name("size")] = sample.size()
    plan = design.add_sizes(plan.with_columns(**columns), samples)
    return add_margins(plan, samples, tail(alpha / 2), wilson_margin).with_columns(**limits)
