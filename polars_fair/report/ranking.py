"""Put the clear differences in the order in which a committee needs to hear of them."""

import polars as pl

from polars_fair.metrics import RATES
from polars_fair.report.protection import BLOCK_AND_SERIES

# In a group with fewer patients than this, even naming the rate that differs would reveal
# something about a single patient.
_FEWEST_DESCRIBED = 5


def with_ranks(differences: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    """Add the columns that findings need, while the numbers are not yet blanked.

    The new columns are:
        place: The order of the findings, from 0. Missed cases and false alarms come first. Then the
            order is by the share of all patients at stake: the smallest gap that the interval
            allows, applied to the smaller group. That weighs evidence and people together.
        odd: The group that is further from the rate of all groups together.
        first_is_higher: Whether the first group has the higher rate.
        describable: Whether both groups are large enough to say which rate differs.
    """
    totals = pl.concat(
        groups.group_by(BLOCK_AND_SERIES).agg(
            rate=pl.lit(each_rate.name),
            hits=pl.sum_horizontal(each_rate.numerator).sum(),
            rows=pl.sum_horizontal(each_rate.denominator).sum(),
        )
        for each_rate in RATES
    ).with_columns(everyone=pl.col("rows").sum().over("attribute", "series", "rate"))
    overall_share, rate = pl.col("hits") / pl.col("rows"), pl.col("rate")
    first_is_further = (pl.col("share_1") - overall_share).abs() >= (
        pl.col("share_2") - overall_share
    ).abs()
    least_gap = pl.max_horizontal("low", -pl.col("high"), 0)
    is_not_error = ~rate.is_in(
        [each_rate.name for each_rate in RATES if each_rate.harm and each_rate.harm.is_error]
    )
    weight = least_gap * pl.min_horizontal("rows_1", "rows_2") / pl.col("everyone")
    order = pl.arg_sort_by([is_not_error, weight.round(12) * -1], maintain_order=True)
    return (
        differences.join(totals, on=[*BLOCK_AND_SERIES, "rate"], maintain_order="left")
        .with_columns(
            odd=pl.when(first_is_further).then("first").otherwise("second"),
            place=order.arg_sort(),
            first_is_higher=pl.col("diff") > 0,
            describable=pl.min_horizontal("n_1", "n_2") >= _FEWEST_DESCRIBED,
        )
        .drop("hits", "rows", "everyone")
    )
