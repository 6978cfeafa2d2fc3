"""Are two groups equally calibrated? A test on their outcomes, bin by bin.

Inside a bin, the group with the higher scores has more events even if both share one calibration
curve. So the difference in mean score, times the curve's slope, is first subtracted from each
difference in observed rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.lazy.expressions import total
from polars_fair.stats.normal import chance_above, z_above
from polars_fair.stats.p_values import Fourfold, with_deviates

# A bin is *full* if each of its expected counts reaches this, the usual rule for a chi-square.
_LEAST_EXPECTED = 5


@dataclass(frozen=True, eq=False)
class Bin:
    """One group's sums in one bin.

    Attributes:
        n: The number of patients.
        events: The sum of their outcomes.
        total: The sum of their scores.
        squares: The sum of their squared scores.
        hits: The sum of the scores of those who had the outcome.
        effect: The factor by which repeat visits raise the variance.
    """

    n: pl.Expr
    events: pl.Expr
    total: pl.Expr
    squares: pl.Expr
    hits: pl.Expr
    effect: pl.Expr

    @property
    def residual(self) -> pl.Expr:
        """The observed rate minus the mean score."""
        return (self.events - self.total) / self.n


def with_bin_terms(plan: pl.LazyFrame, one: Bin, two: Bin) -> pl.LazyFrame:
    """Add what `totals` needs, to a plan with a row for each pair and bin.

    A bin that is not shared adds nothing, nor does one whose outcomes are all the same.
    """
    n, rate, share, apart, slope, expected_1, expected_2, variance = map(
        pl.col, ("both", "rate", "share", "apart", "slope", "rate_1", "rate_2", "variance")
    )
    both, events = (one.n + two.n).cast(pl.Float64), one.events + two.events
    mean = (one.total + two.total) / both
    informative = pl.when(one.n > 0, two.n > 0, events > 0, events < both)
    noise = rate * (1 - rate)
    # A sparse bin says little about its slope. So the estimate is shrunk towards the slope of a
    # calibrated curve shifted in log-odds, with a prior standard deviation equal to that slope.
    prior_slope = noise / (mean * (1 - mean)).clip(1e-100)
    prior_weight = noise / prior_slope**2
    spread = sum(((b.squares - b.total**2 / b.n).clip(0) for b in (one, two)), prior_weight)
    cross_products = sum(
        (b.hits - b.events * b.total / b.n for b in (one, two)), prior_weight * prior_slope
    )
    weight = n * share * (1 - share)
    sizes = ((one.n / one.effect, expected_1), (two.n / two.effect, expected_2))
    sampling = total(bin_rate * (1 - bin_rate) / size for size, bin_rate in sizes)
    expected = pl.min_horizontal(
        size * chance for size, bin_rate in sizes for chance in (bin_rate, 1 - bin_rate)
    )
    table = _table_with_variance(variance, share, rate, pl.col("excess"))
    # The table's counts are effective ones, so its excess and variance are scaled down to them.
    effect = (1 - share) * one.effect + share * two.effect
    return (
        plan.with_columns(
            both=both,
            rate=informative.then(events / both),
            share=one.n / both,
            apart=one.total / one.n - two.total / two.n,
        )
        .with_columns(slope=cross_products / spread, unsure=noise / spread)
        .with_columns(
            rate_1=(rate + slope * apart * (1 - share)).clip(rate / 2, (1 + rate) / 2),
            rate_2=(rate - slope * apart * share).clip(rate / 2, (1 + rate) / 2),
        )
        .with_columns(
            excess=weight * (one.events / one.n - two.events / two.n - slope * apart) / effect,
            variance=weight**2 * (sampling * n / (n - 1) + pl.col("unsure") * apart**2) / effect**2,
        )
        .with_columns(deviance=pl.when(expected >= _LEAST_EXPECTED).then(table.deviance()))
    )


def totals() -> dict[str, pl.Expr]:
    """Aggregate a pair's bins for `with_p_value`."""
    variance = pl.col("variance")
    means = {name: (pl.col(name) * variance).sum() / variance.sum() for name in ("share", "rate")}
    sums = {name: pl.col(name).sum() for name in ("variance", "excess", "deviance")}
    return means | sums | {"full": pl.col("deviance").count().cast(pl.Float64)}


def with_p_value(plan: pl.LazyFrame, name: str) -> pl.LazyFrame:
    """Add the smaller of two p-values, doubled; null if no bin added anything.

    One adds the bins' differences with their signs, as Mantel and Haenszel do, and finds a curve
    that lies above the other. The other is a chi-square on the full bins, if there are two, and
    finds curves that cross. Its cube root is close to normal (Wilson and Hilferty).
    """
    table = _table_with_variance(*map(pl.col, ("variance", "share", "rate", "excess")))
    level, full = 2 * chance_above(pl.col("z")), pl.col("full")
    width = 2 / (9 * full)
    shape = chance_above(((pl.col("deviance") / full).cbrt() - 1 + width) / width.sqrt())
    p = pl.when(full > 1).then(2 * pl.min_horizontal(level, shape)).otherwise(level)
    defined = pl.when(pl.col("variance") > 0).then(p.clip(0, 1))
    return with_deviates(plan, {"z": table}).with_columns(defined.alias(name))


def gap_limits(
    value: pl.Expr, p: pl.Expr, sizes: Sequence[pl.Expr], z_low: pl.Expr, z_high: pl.Expr
) -> tuple[pl.Expr, pl.Expr]:
    """Rough limits of a calibration gap.

    On average, noise only adds to this gap. For the lower limit, the z of the p-value is taken to
    be the gap divided by its standard error. The upper limit assumes the largest variance that an
    outcome can have.

    Args:
        value: The gap.
        p: Its p-value.
        sizes: Each group's people in the bins that both share.
        z_low: How many standard errors away the lower limit is.
        z_high: The same for the upper limit.
    """
    doubt = pl.when(p == 0).then(0.0).otherwise(z_low / z_above(p / 2))
    low = value * (1 - doubt.clip(0, 1)).fill_null(0)
    return low, value + z_high * (1 / sizes[0] + 1 / sizes[1]).sqrt() / 2


def _table_with_variance(
    variance: pl.Expr, share: pl.Expr, rate: pl.Expr, excess: pl.Expr
) -> Fourfold:
    """The 2 by 2 table whose count has this variance."""
    return Fourfold(variance / (share * (1 - share) * rate * (1 - rate)), share, rate, excess)
