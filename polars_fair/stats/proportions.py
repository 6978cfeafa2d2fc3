"""Limits for one rate, given its value `p` and its effective number of people `n`."""

import polars as pl

from polars_fair.stats.normal import Tail


def wilson(p: pl.Expr, n: pl.Expr, side: Tail) -> tuple[pl.Expr, pl.Expr]:
    """The Wilson score interval."""
    return p * _wilson_factor(p, n, side), 1 - (1 - p) * _wilson_factor(1 - p, n, side)


def wilson_margin(p: pl.Expr, n: pl.Expr, side: Tail) -> pl.Expr:
    """How far Wilson's lower limit is below `p`."""
    return p * (1 - _wilson_factor(p, n, side))


def margin_below(p: pl.Expr, n: pl.Expr, side: Tail) -> pl.Expr:
    """How far the true rate may lie below `p`. The margin above is that of `1 - p`.

    Wilson's limit is too close for a count of 1, so the exact binomial limit is taken there.
    """
    exact = pl.when(p * n < 1.5).then(n * (1 - (1 - side.chance) ** (1 / n)))
    return p * (1 - pl.min_horizontal(_wilson_factor(p, n, side), exact))


def far_margin_below(p: pl.Expr, n: pl.Expr, side: Tail) -> pl.Expr:
    """`margin_below` for a very small chance, at which Wilson's limit is too close in small groups.

    This is the exact limit of Clopper and Pearson, by Paulson's cube root of its F quantile.
    """
    hits, z = p * n, side.z
    others = n - hits + 1
    c, d = 1 / (9 * hits), 1 / (9 * others)
    room = (1 - c) ** 2 - z * z * c
    root = room / ((1 - c) * (1 - d) + z * (d * room + (1 - d) ** 2 * c).sqrt())
    odds = hits / others * root**3
    return p - pl.when(c < 1, room > 0).then(odds / (1 + odds)).otherwise(0)


def _wilson_factor(p: pl.Expr, n: pl.Expr, side: Tail) -> pl.Expr:
    """Wilson's lower limit divided by `p`.

    This form avoids cancellation, so that a rate of 0 has a lower limit of exactly 0.
    """
    twice, z = 2 * p * n, side.z
    return twice / (twice + z * (z + (z * z + 2 * twice * (1 - p)).sqrt()))
