"""The `at_least` and `at_most` arguments, which a gate and a choice of thresholds both take."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from polars_fair.errors import bad_argument
from polars_fair.metrics import Rate, rate_named
from polars_fair.options import Bounding


@dataclass(frozen=True)
class Bound:
    """A limit on one rate of every group.

    Attributes:
        argument: The argument that it was given in.
        key: The rate as the caller named it.
        rate: The rate.
        value: The limit.
    """

    argument: Literal["at_least", "at_most"]
    key: str
    rate: Rate
    value: float


def resolve_bounds(options: Bounding) -> list[Bound]:
    """Check the arguments."""
    bounds: list[Bound] = []
    for argument in ("at_least", "at_most"):
        given = getattr(options, argument)
        if not isinstance(given, Mapping | None):
            raise bad_argument(argument, "takes a dict of rate to share, such as {'tpr': 0.8}.")
        for key, value in (given or {}).items():
            rate = rate_named(key, argument)
            if any((bound.argument, bound.rate) == (argument, rate) for bound in bounds):
                raise bad_argument(argument, f"names the rate {rate.name!r} twice.")
            bounds.append(Bound(argument, key, rate, share_in(value, argument)))
    return bounds


def share_in(value: object, argument: str) -> float:
    """Check an argument that is a share."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise bad_argument(argument, "takes shares from 0 to 1: 0.1 is 10%.")
    return float(value)
