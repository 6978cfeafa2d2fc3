"""The net benefit of acting on a model's flags, as in a decision curve."""

import polars as pl

from polars_fair.errors import InputError, arg
from polars_fair.formats.labels import group_name
from polars_fair.formats.results import BENEFIT_COLUMNS
from polars_fair.formats.table import Table
from polars_fair.lazy.expressions import sentence
from polars_fair.metrics import CELLS, SELECTION_RATE
from polars_fair.stats.design import GroupTotals, with_design


def net_benefits(table: Table) -> pl.LazyFrame:
    """The plan of `net_benefit`."""
    if "threshold" not in table.variants:
        how = f"Count with {arg('y_score')} and {arg('threshold')}."
        raise InputError(f"Net benefit needs a counts table with thresholds. {how}")
    table = with_design(table)
    mass, threshold = GroupTotals(pl.col, table.values).mass, pl.col("threshold")
    is_risk, odds, n = threshold.is_between(0, 1, "left"), threshold / (1 - threshold), mass(CELLS)
    defined = pl.when(is_risk, n > 0)
    nobody = sentence(SELECTION_RATE.undefined_when, " in ", group_name(pl.col("group")))
    plan = table.plan.with_columns(
        net_benefit=defined.then((mass(("tp",)) - mass(("fp",)) * odds) / n),
        treat_all=defined.then((mass(("tp", "fn")) - mass(("fp", "tn")) * odds) / n),
        note=pl.when(n == 0)
        .then(nobody)
        .when(~is_risk)
        .then(pl.lit("the threshold is not a risk from 0 to below 1")),
    )
    return table.publish(plan, BENEFIT_COLUMNS)
