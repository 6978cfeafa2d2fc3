"""Notice when far more of a group is excluded than in its baseline, which can hide a gap."""

from collections.abc import Sequence

import polars as pl

from polars_fair.formats.counts import EXCLUDED_CASES
from polars_fair.formats.exclusion import FEWEST_ROWS
from polars_fair.formats.table import Table
from polars_fair.metrics import SELECTION_RATE
from polars_fair.stats.design import GroupTotals

# The excluded share must have risen by more than this, and by more than this many standard errors.
_MOST_RISE, _BEYOND_CHANCE = 0.1, 4
# A patient's rows go missing together. Even with no ids, a patient is taken to have this many.
_ROWS_EACH = 4
_EARLY = pl.col("early")


def with_incomplete(
    plan: pl.LazyFrame, table: Table, group_keys: Sequence[str], baseline: int
) -> pl.LazyFrame:
    """Add `incomplete` to each group and `period`, from its rows and from its cases.

    The table must have been `with_design`.
    """
    period, design = pl.col("period"), GroupTotals(pl.col, table.values)
    rows_each = pl.lit(1.0)
    if design.clustered:
        shares = design.columns([SELECTION_RATE], precise=True)
        rows_each = (pl.col("n") * shares[f"{SELECTION_RATE.name}_per_patient"]).fill_nan(None)
    plan = plan.with_columns(
        early=period < period.min().over(group_keys) + baseline, rows_each=rows_each
    )
    risen = [_has_risen(pl.col("excluded"), pl.col("n"))]
    if EXCLUDED_CASES in table.values:
        risen.append(_has_risen(pl.col(EXCLUDED_CASES), pl.col("tp") + pl.col("fn")))
    is_marked = pl.any_horizontal(risen).over(group_keys).fill_null(False)
    return plan.with_columns(incomplete=is_marked & ~_EARLY)


def _has_risen(left_out: pl.Expr, counted: pl.Expr) -> pl.Expr:
    size = (left_out + counted).cast(pl.Float64)
    is_reference = _EARLY & (size > 0)
    size_before, lost_before = size.filter(is_reference).sum(), left_out.filter(is_reference).sum()
    usual = lost_before / size_before
    # How many times as much the baseline's periods vary as independent rows would.
    squares = ((left_out - usual * size) ** 2 / size).filter(is_reference).sum()
    spread = (squares / (usual * (1 - usual) * (is_reference.sum() - 1).clip(1))).fill_nan(None)
    together = pl.max_horizontal(
        _ROWS_EACH, spread, pl.col("rows_each").filter(is_reference).mean()
    )
    pooled = (lost_before + left_out) / (size_before + size)
    variance = together * pooled * (1 - pooled) * (1 / size + 1 / size_before)
    rise = (left_out / size - usual).fill_nan(0)
    is_clear = rise > _BEYOND_CHANCE * variance.sqrt()
    return (rise > _MOST_RISE) & is_clear & (left_out >= FEWEST_ROWS)
