"""The normal distribution and Student's, and the confidence level that callers choose."""

import math
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist

import polars as pl

from polars_fair.errors import bad_argument

# The confidence level wherever the caller does not choose one.
USUAL_CONFIDENCE, USUAL_ALPHA = 0.95, 0.05


@dataclass(frozen=True, eq=False)
class Tail:
    """One side of an interval: the chance that it leaves out, and the normal quantile of that."""

    chance: pl.Expr
    z: pl.Expr


def quantile(chance: float) -> float:
    """The z that leaves `chance` above it."""
    return -NormalDist().inv_cdf(chance)


def tail(chance: float) -> Tail:
    """The side that leaves out `chance`."""
    return Tail(pl.lit(chance), pl.lit(quantile(chance)))


def chance_above(z: pl.Expr) -> pl.Expr:
    """The chance that a standard normal value exceeds `z`."""
    return (z / math.sqrt(2)).erfc() / 2


def z_above(chance: pl.Expr) -> pl.Expr:
    """`quantile` of a chance up to a half, within 0.0005 (Abramowitz and Stegun, 26.2.23)."""
    t = (-2 * chance.clip(1e-320, 0.5).log()).sqrt()
    over = 2.515517 + t * (0.802853 + t * 0.010328)
    return (t - over / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))).clip(0)


def z_to_t(z: pl.Expr, freedom: pl.Expr) -> pl.Expr:
    """The value of Student's t with the same tail as `z`, by Wallace's approximation."""
    stretched = z * (8 * freedom + 3) / (8 * freedom + 1)
    return (freedom * ((stretched * stretched / freedom).clip(0, 500).exp() - 1)).sqrt()


def t_to_z(t: pl.Expr, freedom: pl.Expr) -> pl.Expr:
    """The inverse of `z_to_t`."""
    return (freedom * (t * t / freedom).log1p()).sqrt() * (8 * freedom + 1) / (8 * freedom + 3)


def alpha_of(confidence: object) -> float | None:
    """Check the `confidence` argument, and give the chance that an interval leaves out."""
    if confidence is None:
        return None
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise bad_argument("confidence", "must be between 0 and 1, such as 0.95.")
    return 1 - float(confidence)
