"""How many times as many patients would settle a verdict, if today's patients were among them."""

import polars as pl

from polars_fair.stats.normal import chance_above

MOST_MULTIPLE = 128
_POWER = 0.8
# Before any data, a true gap is taken to lie about this far from 0, and a rate from its limit.
# Without that, a large estimate from a few patients would promise a verdict too soon.
_USUAL_DISTANCE = 0.15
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
    - `centre`: the value that they would be expected to have, before any data.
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
    today, noise, centre = 2 ** -pl.col("log_middle"), pl.col("noise"), pl.col("centre")
    trust = _USUAL_DISTANCE**2 / (_USUAL_DISTANCE**2 + noise**2)
    # The estimate from all the patients has the standard `error`. Seen from today, it keeps the
    # share `kept` of its distance from the centre, give or take `drift`.
    plan = plan.with_columns(
        error=noise * today.sqrt(),
        kept=today + (1 - today) * trust,
        drift=noise * ((1 - today) * (today + (1 - today) * trust)).sqrt(),
    )

    def beyond(index: int, margin: pl.Expr) -> pl.Expr:
        expected = centre + (pl.col(f"signed_{index}") - centre) * pl.col("kept")
        distance = pl.col("limit") - expected + margin * pl.col("error")
        return chance_above(distance / pl.col("drift")).fill_null(0)

    def within(margin: pl.Expr) -> list[pl.Expr]:
        return [(1 - beyond(a, margin) - beyond(a + 1, margin)).clip(0) for a in (1, 3)]

    # The two sums of a gap may be independent or nearly one. Each chance takes the worse case.
    first, second = within(-pl.col("z_pass"))
    fails = 1 - pl.min_horizontal(within(pl.col("z_fail")))
    return plan.with_columns(enough=first * second + fails >= _POWER)
