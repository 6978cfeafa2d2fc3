"""The choice for one stratum and model, on arrays with a row for each group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_fair.formats import model_states as states
from polars_fair.formats.comparison import GATE_MODEL, ROUNDING
from polars_fair.remedies.constraints import Constraint
from polars_fair.remedies.search import Candidates, Floats, Indices, cheapest, least_of_others
from polars_fair.remedies.sweep import axes


@dataclass(frozen=True)
class Problem:
    """The choice of thresholds for one stratum and model.

    Attributes:
        rows: Its rows from `open_sweep`, by group and then threshold.
        shared: Whether all groups get the same threshold.
        margins: Whether the constraints must hold at the confidence limits, and not only for the
            estimates.
    """

    rows: pl.DataFrame
    shared: bool
    margins: bool = True

    @cached_property
    def members(self) -> pl.DataFrame:
        """One row for each group."""
        return self.rows.unique("member", keep="first", maintain_order=True)

    @cached_property
    def constrained(self) -> NDArray[np.bool_]:
        """The groups that the constraints apply to."""
        return ~self.members["exempt"].to_numpy()

    @cached_property
    def cohort(self) -> NDArray[np.bool_]:
        """The groups of the attribute with the most patients. They count every patient once."""
        size = pl.col("n").sum().over("attribute")
        fullest = pl.col("attribute") == pl.col("attribute").get(size.arg_max())
        return self.members.select(fullest).to_series().to_numpy()

    @cached_property
    def broken(self) -> str | None:
        """The model's state, if it is clear that no threshold makes it of use."""
        found = set(self.rows[GATE_MODEL])
        if states.REVERSED in found and states.USEFUL not in found:
            return states.REVERSED
        return states.USELESS if states.USELESS in found and found <= {*states.BROKEN} else None

    def grid(self, column: str) -> Floats:
        """A column by group and threshold. Null is NaN, which meets no constraint."""
        return self.rows[column].to_numpy().reshape(self.members.height, -1)

    def total(self, column: str) -> Floats:
        """A column's sum over all patients, by threshold."""
        totals: Floats = self.grid(column)[self.cohort].sum(axis=0)
        return totals

    def benefit(self, steps: Indices) -> float:
        """How much less some thresholds cost than flagging nobody or everybody."""
        cost = self.grid("cost")[np.arange(len(steps)), steps][self.cohort].sum()
        return float(min(self.total("if_nobody")[0], self.total("if_everybody")[0]) - cost)

    def allowed(self, constraints: Sequence[Constraint]) -> NDArray[np.bool_]:
        """The thresholds that each group could have, whatever the others get."""
        allowed = np.ones(self.grid("cost").shape, bool)
        if not self.shared:
            allowed = (self.grid("flagged") > 0) & (self.grid("unflagged") > 0)
        for constraint in constraints:
            sign = 1 if constraint.argument == "at_least" else -1
            for rate in constraint.rates:
                column = f"{rate.name}_{constraint.argument}" if self.margins else rate.name
                allowed &= sign * (self.grid(column) - constraint.value) >= -ROUNDING
            for rate in (rate for metric in constraint.metrics for rate in metric.parts):
                allowed &= ~np.isnan(self.grid(rate.name))
        return allowed

    def solve(
        self, constraints: Sequence[Constraint], *, any_will_do: bool = False
    ) -> Indices | None:
        """The position of each group's threshold, or None. A tie goes to the lower one."""
        common = self._common(constraints if self.shared else ())
        if self.shared or (common is None and not self.constrained.all()):
            return None if common is None else np.full(self.members.height, common)
        chosen = np.full(self.members.height, common or 0)
        if not self.constrained.any():
            return chosen
        cost, (low, high) = self.grid("cost")[self.constrained], self._limits(constraints)
        group, step = np.nonzero(self.allowed(constraints)[self.constrained])
        order = np.lexsort((cost[group, step], group))
        group, step = group[order], step[order]
        low, high = (limit[:, self.constrained][:, group, step] for limit in (low, high))
        candidates = Candidates(len(cost), group, cost[group, step], low, high)
        if (best := cheapest(candidates, any_will_do=any_will_do)) is None:
            return None
        chosen[self.constrained] = step[best]
        return chosen

    def _common(self, constraints: Sequence[Constraint]) -> int | None:
        """The position of the cheapest threshold that all groups can share, or None."""
        flagged = self.total("flagged")
        allowed = (flagged > 0) & (self.total("unflagged") > 0)
        if constraints:
            allowed &= self.allowed(constraints)[self.constrained].all(axis=0)
        for constraint in constraints:
            if constraint.argument == "capacity":
                allowed &= flagged <= (constraint.value + ROUNDING) * self.total("mass")
        low, high = (limit.transpose(0, 2, 1) for limit in self._limits(constraints))
        for name in self.members["attribute"].unique():
            among = self.constrained & (self.members["attribute"] == name).to_numpy()
            allowed &= (high[..., among] <= least_of_others(low[..., among])).all(axis=(0, 2))
        costs = np.where(allowed, self.total("cost"), np.inf)
        return int(costs.argmin()) if allowed.any() else None

    def _limits(self, constraints: Sequence[Constraint]) -> tuple[Floats, Floats]:
        """The lower and upper limits, each indexed by axis, group and threshold.

        The tolerance is already subtracted from the upper limit.
        """
        tolerances = [
            (name, constraint.value)
            for constraint in constraints
            for metric in constraint.metrics
            for name in axes(metric)
        ]
        shape = (len(tolerances), *self.grid("cost").shape)
        low_suffix, high_suffix = ("_low", "_high") if self.margins else ("", "")
        low = [self.grid(name + low_suffix) for name, _ in tolerances]
        high = [
            self.grid(name + high_suffix) - (tolerance + ROUNDING) for name, tolerance in tolerances
        ]
        return np.reshape(low, shape), np.reshape(high, shape)
