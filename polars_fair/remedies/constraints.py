"""The arguments of `choose_thresholds`, checked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from polars_fair.comparing.bounds import resolve_bounds, share_in
from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.comparing.pairs import groups_named
from polars_fair.comparing.tolerances import tolerances
from polars_fair.errors import arg, bad_argument
from polars_fair.formats.intersections import INTERSECTION
from polars_fair.metrics import Metric, Rate, metric_named
from polars_fair.options import Choosing, Comparing
from polars_fair.options.values import Tolerance
from polars_fair.stats.normal import alpha_of


@dataclass(frozen=True)
class Constraint:
    """One limit that the caller gave.

    Attributes:
        argument: The argument that it was given in.
        value: The limit.
        key: Its key, if the argument was a dict.
        rates: The rate that it bounds, for `at_least` and `at_most`.
        metrics: The metrics that it limits, for `tolerance`.
    """

    argument: Literal["at_least", "at_most", "capacity", "tolerance"]
    value: float
    key: str | None = None
    rates: tuple[Rate, ...] = ()
    metrics: tuple[Metric, ...] = ()

    @property
    def loosest(self) -> float:
        """The value at which it excludes nothing."""
        most = max((len(metric.parts) for metric in self.metrics), default=1)
        return 0.0 if self.argument == "at_least" else float(most)

    def __str__(self) -> str:
        return arg(self.argument, self.value if self.key is None else {self.key: self.value})


@dataclass(frozen=True)
class Goal:
    """What one call of `choose_thresholds` asks for.

    Attributes:
        miss_cost: The cost of a missed case, where a false alarm costs 1.
        constraints: The limits. When they conflict, a later one is blamed before an earlier one.
        alpha: One minus the confidence, or None for no margins.
        per_group: The attribute whose groups each get a threshold, or None for a shared threshold.
        exempt: For each attribute, the groups that the constraints do not apply to.
    """

    miss_cost: float
    constraints: tuple[Constraint, ...]
    alpha: float | None
    per_group: str | None
    exempt: Mapping[str, Sequence[str | None]]

    @property
    def metrics(self) -> list[Metric]:
        return [metric for constraint in self.constraints for metric in constraint.metrics]

    @property
    def bounded(self) -> list[Rate]:
        """The rate of each entry in `at_least` and `at_most`."""
        return [rate for constraint in self.constraints for rate in constraint.rates]

    @property
    def has_margins(self) -> bool:
        return self.alpha is not None and bool(self.metrics or self.bounded)


def resolve_goal(
    options: Choosing,
    tolerance: Tolerance | None,
    metrics: str | Sequence[str] | None,
    confidence: float | None,
) -> Goal:
    """Check the arguments."""
    cost = options.miss_cost
    if isinstance(cost, bool) or not isinstance(cost, Real) or not 0 < cost < math.inf:
        meaning = "4 says that a missed case is as bad as four false alarms"
        raise bad_argument("miss_cost", f"must be a number above 0: {meaning}.")
    constraints = [
        Constraint(bound.argument, bound.value, bound.key, (bound.rate,))
        for bound in resolve_bounds(options)
    ]
    per_group = options.per_group
    if isinstance(per_group, tuple) and all(isinstance(part, str) for part in per_group):
        per_group = INTERSECTION.join(per_group)
    if not isinstance(per_group, str | None):
        raise bad_argument("per_group", "takes the name of one attribute, such as 'race'.")
    if options.capacity is not None:
        if options.per_group is not None:
            remedy = f"Limit each group with {arg('at_most', {'selection_rate': 0.1})} instead."
            raise bad_argument("capacity", f"needs a shared threshold. {remedy}")
        constraints.append(Constraint("capacity", share_in(options.capacity, "capacity")))
    if (alpha := alpha_of(confidence)) is not None and alpha > 0.5:
        raise bad_argument("confidence", "must be 0.5 or more, such as 0.95.")
    constraints += _tolerances(tolerance, metrics)
    exempt = groups_named(options.exempt, "exempt")
    return Goal(float(cost), tuple(constraints), alpha, per_group, exempt)


def _tolerances(
    tolerance: Tolerance | None, metrics: str | Sequence[str] | None
) -> list[Constraint]:
    if metrics is None and isinstance(tolerance, Mapping) and tolerance:
        metrics = [metric_named(name, "tolerance").name for name in tolerance]
    chosen = resolve_comparison(Comparing(metrics=metrics)).metrics
    if tolerance is None:
        return []
    limits = tolerances(tolerance, [metric.name for metric in chosen])
    if not isinstance(tolerance, Mapping):
        return [Constraint("tolerance", float(tolerance), metrics=chosen)]
    return [Constraint("tolerance", v, n, metrics=(metric_named(n),)) for n, v in limits.items()]
