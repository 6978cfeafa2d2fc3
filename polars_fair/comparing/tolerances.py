"""The `tolerance` argument, which a gate, a plot and a choice of thresholds all take."""

from collections.abc import Mapping, Sequence
from numbers import Real

from polars_fair.errors import arg, bad_argument, quoted, two_ways
from polars_fair.metrics import GAPS, metric_named
from polars_fair.options.values import Tolerance


def gaps_named(tolerance: Tolerance | None) -> list[str]:
    """The gaps that a dict names, by their usual names. A single number names none."""
    spellings = tolerance if isinstance(tolerance, Mapping) else ()
    return [name if name in GAPS else metric_named(name, "tolerance").name for name in spellings]


def tolerances(tolerance: Tolerance | None, present: Sequence[str]) -> dict[str, float]:
    """Each checked metric's tolerance, in the table's order."""
    given = tolerance if isinstance(tolerance, Mapping) else dict.fromkeys(present, tolerance)
    limits: dict[str, float] = {}
    for name, limit in zip(gaps_named(given), given.values(), strict=True):  # type: ignore[arg-type]
        if name not in present:
            lacking = f"names {name!r}, but the comparison has only {quoted(present)}."
            raise bad_argument("tolerance", f"{lacking} Add it to {arg('metrics')}.")
        if isinstance(limit, bool) or not isinstance(limit, Real) or not float(limit) >= 0:
            named = two_ways("a dict of metric to that", "METRIC=GAP")
            raise bad_argument("tolerance", f"takes a number from 0 to below 1, or {named}.")
        if float(limit) >= 1:
            fault = f"is a share below 1, not {float(limit):g}: 0.05 is five points."
            raise bad_argument("tolerance", fault)
        if name in limits:
            raise bad_argument("tolerance", f"names {name!r} twice.")
        limits[name] = float(limit)
    if not limits:
        raise bad_argument("tolerance", "needs at least one metric.")
    return {name: limits[name] for name in present if name in limits}
