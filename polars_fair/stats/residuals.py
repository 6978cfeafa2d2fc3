"""Are two groups equally calibrated? A test on their residuals, bin by bin."""

from dataclasses import dataclass

import polars as pl

from polars_fair.stats.normal import chance_above


@dataclass(frozen=True, eq=False)
class Bin:
    """One group in one bin: its size, its events, and the sums of its scores and their squares."""

    n: pl.Expr
    events: pl.Expr
    total: pl.Expr
    squares: pl.Expr

    @property
    def residual(self) -> pl.Expr:
        """The observed rate minus the mean score."""
        return (self.events - self.total) / self.n

    def variance(self, shift: pl.Expr) -> pl.Expr:
        """The mean variance of an outcome, if each true chance is the score plus `shift`."""
        mean = self.total / self.n
        chance = (mean + shift).clip(0, 1)
        return (chance * (1 - chance) - (self.squares / self.n - mean**2)).clip(lower_bound=0)


def bin_terms(first: Bin, second: Bin) -> dict[str, pl.Expr]:
    """What one bin adds to the statistic, and to its variance if the groups are alike.

    Both are null for a bin that is not shared, or whose outcomes are all the same: with no events,
    a bin cannot show which group has more of them.
    """
    n, events = first.n + second.n, first.events + second.events
    shift = (events - first.total - second.total) / n
    variance = first.variance(shift) / first.n + second.variance(shift) / second.n
    informative = pl.when(first.n > 0, second.n > 0, events > 0, events < n, variance > 1e-15)
    # Estimating the shift from the same rows takes one of them away.
    square = (first.residual - second.residual) ** 2 / variance * (n - 1) / n
    spread = _spread(n.cast(pl.Float64), events / n, first.n / n)
    return {"square": informative.then(square), "spread": informative.then(spread)}


def _spread(n: pl.Expr, rate: pl.Expr, share: pl.Expr) -> pl.Expr:
    """The variance of a bin's term: 2 in a full bin, as for a chi-square, but not in a sparse one.

    It is 2 plus the excess kurtosis of the hypergeometric number of events that fall to a group.
    """
    a, b = rate * (1 - rate), share * (1 - share)
    excess = (n - 1) * (1 + 1 / n - 6 * a - 6 * b) / (a * b) + 6 * (5 * n - 6)
    return pl.when(n > 3).then(2 + excess / ((n - 2) * (n - 3))).otherwise(0.5)


def p_value(square: pl.Expr, spread: pl.Expr) -> pl.Expr:
    """Aggregate a pair's `bin_terms`; null if no bin had any.

    The sum is referred to a chi-square scaled to its mean and variance (Satterthwaite), whose cube
    root is close to normal (Wilson and Hilferty).
    """
    bins = square.count().cast(pl.Float64)
    variance = spread.sum() / (9 * bins**2)
    z = ((square.sum() / bins).cbrt() - 1 + variance) / variance.sqrt()
    return pl.when(bins > 0).then(chance_above(z))
