"""How many times as many patients would settle a verdict, if today's patients were among them."""

import polars as pl

from polars_fair.stats.normal import chance_above

MOST_MULTIPLE = 128
_POWER = 0.8
# The multiple's logarithm is found by halving its range this many times.
_HALVINGS = 7


def smoothed_variance(p: pl.Expr, n: pl.Expr) -> pl.Expr:
    """The variance of a rate, with one patient added on either side so that it is never 0."""
    smoothed = (p * n + 1) / (n + 2)
    return smoothed * (1 - smoothed) / n


def with_multiple(plan: pl.LazyFrame, name: str) -> pl.LazyFrame:
    """Add the least multiple that gives a verdict four times in five, or null if there is none.

    The plan has these columns:

    - `limit`: the value above which a row fails.
    - `signed_1` to `signed_4`: the estimates that must all be within it. A gap has each signed sum
      of its differences. Those that it lacks are null.
    - `noise`: their standard error.
    - `z_pass`, `z_fail`: how many standard errors it takes to pass, and to fail.
    """
    low, high, middle = pl.col("log_low"), pl.col("log_high"), pl.col("log_middle")
    plan = plan.with_columns(log_low=0.0, log_high=pl.lit(MOST_MULTIPLE).log(2))
    plan = _with_chance(plan.with_columns(log_middle=high)).with_columns(reachable="enough")
    for _ in range(_HALVINGS):
        plan = _with_chance(plan.with_columns(log_middle=(low + high) / 2)).with_columns(
            log_low=pl.when("enough").then(low).otherwise(middle),
            log_high=pl.when("enough").then(middle).otherwise(high),
        )
    multiple = 2**high
    rounded = pl.when(multiple < 10).then((multiple * 10).ceil() / 10).otherwise(multiple.ceil())
    return plan.with_columns(pl.when("reachable").then(rounded).alias(name))


def _with_chance(plan: pl.LazyFrame) -> pl.LazyFrame:
    """Add `enough`: whether the multiple `2 ** log_middle` is."""
    share = 2 ** -pl.col("log_middle")
    plan = plan.with_columns(
        error=pl.col("noise") * share.sqrt(), drift=pl.col("noise") * (1 - share).sqrt()
    )

    def beyond(index: int, margin: pl.Expr) -> pl.Expr:
        distance = pl.col("limit") - pl.col(f"signed_{index}") + margin * pl.col("error")
        return chance_above(distance / pl.col("drift")).fill_null(0)

    def all_within(margin: pl.Expr) -> pl.Expr:
        first, second = ((1 - beyond(a, margin) - beyond(a + 1, margin)).clip(0) for a in (1, 3))
        return first * second

    return plan.with_columns(
        enough=all_within(-pl.col("z_pass")) + 1 - all_within(pl.col("z_fail")) >= _POWER
    )
