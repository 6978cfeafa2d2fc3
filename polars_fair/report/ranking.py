"""Put the clear differences in the order in which a committee needs to hear of them."""

import polars as pl

from polars_fair.metrics import RATES
from polars_fair.report.protection import SET

# Of a group with fewer patients than this, even the rate that differs would tell of one of them.
_FEWEST_DESCRIBED = 5


def with_ranks(differences: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    """Add what a finding needs of the numbers, which may then be blanked.

    Missed cases and false alarms get the lowest `place`. Then comes the share of all patients at
    stake, at the near end of the interval and in the smaller group, which weighs evidence and
    people together. `odd` is the group that stands further out, and `first_is_higher` the sign.
    """
    totals = pl.concat(
        groups.group_by(SET).agg(
            rate=pl.lit(own.name),
            hits=pl.sum_horizontal(own.numerator).sum(),
            rows=pl.sum_horizontal(own.denominator).sum(),
        )
        for own in RATES
    ).with_columns(everyone=pl.col("rows").sum().over("attribute", "series", "rate"))
    usual, rate = pl.col("hits") / pl.col("rows"), pl.col("rate")
    further = (pl.col("share_1") - usual).abs() >= (pl.col("share_2") - usual).abs()
    surely = pl.max_horizontal("low", -pl.col("high"), 0)
    later = ~rate.is_in([own.name for own in RATES if own.harm and own.harm.is_error])
    weight = surely * pl.min_horizontal("rows_1", "rows_2") / pl.col("everyone")
    order = pl.arg_sort_by([later, weight.round(12) * -1], maintain_order=True)
    return (
        differences.join(totals, on=[*SET, "rate"], maintain_order="left")
        .with_columns(
            odd=pl.when(further).then("first").otherwise("second"),
            place=order.arg_sort(),
            first_is_higher=pl.col("diff") > 0,
            describable=pl.min_horizontal("n_1", "n_2") >= _FEWEST_DESCRIBED,
        )
        .drop("hits", "rows", "everyone")
    )
