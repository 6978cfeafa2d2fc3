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
    """`rows` are those of `open_sweep`. With `margins`, the constraints must hold beyond them."""

    rows: pl.DataFrame
    shared: bool
    margins: bool = True

    @cached_property
    def members(self) -> pl.DataFrame:
        return self.rows.unique("member", keep="first", maintain_order=True)

    @cached_property
    def held(self) -> NDArray[np.bool_]:
        """The groups that the constraints apply to."""
        return ~self.members["exempt"].to_numpy()

    @cached_property
    def cohort(self) -> NDArray[np.bool_]:
        """The groups of one attribute, which together are every patient once."""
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
        for own in constraints:
            sign = 1 if own.argument == "at_least" else -1
            for rate in own.rates:
                column = f"{rate.name}_{own.argument}" if self.margins else rate.name
                allowed &= sign * (self.grid(column) - own.value) >= -ROUNDING
            for rate in (rate for metric in own.metrics for rate in metric.parts):
                allowed &= ~np.isnan(self.grid(rate.name))
        return allowed

    def solve(
        self, constraints: Sequence[Constraint], *, any_will_do: bool = False
    ) -> Indices | None:
        """The position of each group's threshold, or None. A tie goes to the lower one."""
        common = self._common(constraints if self.shared else ())
        if self.shared or (common is None and not self.held.all()):
            return None if common is None else np.full(self.members.height, common)
        chosen = np.full(self.members.height, common or 0)
        if not self.held.any():
            return chosen
        cost, (low, high) = self.grid("cost")[self.held], self._limits(constraints)
        group, step = np.nonzero(self.allowed(constraints)[self.held])
        order = np.lexsort((cost[group, step], group))
        group, step = group[order], step[order]
        low, high = (limit[:, self.held][:, group, step] for limit in (low, high))
        candidates = Candidates(len(cost), group, cost[group, step], low, high)
        if (best := cheapest(candidates, any_will_do=any_will_do)) is None:
            return None
        chosen[self.held] = step[best]
        return chosen

    def _common(self, constraints: Sequence[Constraint]) -> int | None:
        flagged = self.total("flagged")
        allowed = (flagged > 0) & (self.total("unflagged") > 0)
        if constraints:
            allowed &= self.allowed(constraints)[self.held].all(axis=0)
        for own in (own for own in constraints if own.argument == "capacity"):
            allowed &= flagged <= (own.value + ROUNDING) * self.total("mass")
        low, high = (limit.transpose(0, 2, 1) for limit in self._limits(constraints))
        for name in self.members["attribute"].unique():
            among = self.held & (self.members["attribute"] == name).to_numpy()
            allowed &= (high[..., among] <= least_of_others(low[..., among])).all(axis=(0, 2))
        costs = np.where(allowed, self.total("cost"), np.inf)
        return int(costs.argmin()) if allowed.any() else None

    def _limits(self, constraints: Sequence[Constraint]) -> tuple[Floats, Floats]:
        """By axis, group and threshold. The upper limit has the tolerance taken off."""
        named = [(n, own.value) for own in constraints for m in own.metrics for n in axes(m)]
        shape = (len(named), *self.grid("cost").shape)
        low = [self.grid(name + "_low" * self.margins) for name, _ in named]
        high = [self.grid(n + "_high" * self.margins) - (most + ROUNDING) for n, most in named]
        return np.reshape(low, shape), np.reshape(high, shape)
