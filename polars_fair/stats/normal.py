"""The normal distribution, and the confidence level that callers choose."""

import math
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist

import polars as pl

from polars_fair.errors import bad_argument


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


def alpha_of(confidence: object) -> float | None:
    """Check the `confidence` argument, and give the chance that an interval leaves out."""
    if confidence is None:
        return None
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise bad_argument("confidence", "must be between 0 and 1, such as 0.95.")
    return 1 - float(confidence)
