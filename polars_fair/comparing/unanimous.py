"""Find the sets of groups in which the model flags nobody, or everybody."""

import polars as pl

from polars_fair.formats.model_states import UNANIMOUS, UNANIMOUS_BY_CHANCE
from polars_fair.formats.table import Table
from polars_fair.metrics import CELLS, SELECTION_RATE
from polars_fair.stats.design import GroupTotals

# An *exception* is a patient who gets the other prediction. If a stratum has none, where the rate
# over all strata predicts at least this many, that is not put down to chance.
_EXPECTED = 20


def unanimity(table: Table, design: GroupTotals | None = None, period_column: str = "") -> pl.Expr:
    """On a counts table: the state of each set of groups that all got one prediction, or null.

    Args:
        table: The counts table.
        design: Finds its cells, if they are not in the usual columns.
        period_column: The name of a column of periods. If given, the rate expected of a set comes
            only from the periods up to its own.
    """
    design, flagged = design or GroupTotals(pl.col, table.values), SELECTION_RATE.numerator
    whole, everywhere, states = design.mass(CELLS), [*table.variants, "attribute"], []
    sides = (flagged, [cell for cell in CELLS if cell not in flagged])
    for surely, by_chance, cells in zip(UNANIMOUS, UNANIMOUS_BY_CHANCE, sides, strict=True):
        exceptions = design.mass(cells).sum()
        share = (exceptions / whole.sum()).over(everywhere)
        if period_column:
            running = design.mass(cells).cum_sum() / whole.cum_sum()
            share = running.over(everywhere, order_by=(period_column, *table.keys))
        sure = (share == 0) | (share * pl.col("n").sum().over(table.keys) >= _EXPECTED)
        found = ((exceptions == 0) & (whole.sum() > 0)).over(table.keys)
        state = pl.when(sure).then(pl.lit(surely)).otherwise(pl.lit(by_chance))
        states.append(pl.when(found).then(state))
    return pl.coalesce(states)
