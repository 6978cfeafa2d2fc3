"""The cheapest threshold for each group such that no two groups are too far apart.

Each threshold of a group is an interval on each axis. Two groups are close enough if neither's
`high` exceeds the other's `low`: the tolerance has been subtracted from `high` already.

The search is a best-first branch and bound. A node is a set of remaining thresholds. In a node,
each group takes its cheapest one, which gives a lower bound on the cost. If those are all close
enough, they are the optimum. Otherwise the axis on which they are furthest apart is cut in two.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]

# How many candidates one search may look at. Reaching this limit takes some seconds.
MOST_WORK = 100_000_000
_WORK_PER_NODE = 1_500


class TooHardError(Exception):
    """The search passed `MOST_WORK`."""


@dataclass(frozen=True)
class Candidates:
    """The thresholds that the groups may have, sorted by group and then by cost.

    Attributes:
        groups: How many groups there are.
        group: Each candidate's group.
        cost: Each candidate's cost.
        low: The lower limits, with a row for each axis and a column for each candidate.
        high: The upper limits less the tolerance, in the same shape.
    """

    groups: int
    group: Indices
    cost: Floats
    low: Floats
    high: Floats


def cheapest(candidates: Candidates, *, any_will_do: bool = False) -> Indices | None:
    """The position of each group's threshold, or None if the groups cannot be close enough."""
    queue: list[tuple[float, int, Indices]] = []
    order, work = count(), 0
    nodes: Iterator[Indices] = iter([np.arange(len(candidates.cost))])
    while True:
        for node in nodes:
            work += len(node) + _WORK_PER_NODE
            if (kept := _pruned(candidates, node)) is not None:
                bound = candidates.cost[kept[_starts(candidates, kept)]].sum()
                heapq.heappush(queue, (0 if any_will_do else bound, -next(order), kept))
        if not queue:
            return None
        if work > MOST_WORK:
            raise TooHardError
        node = heapq.heappop(queue)[2]
        best = node[_starts(candidates, node)]
        excess = candidates.high[:, best] - least_of_others(candidates.low[:, best])
        if not excess.size or excess.max() <= 0:
            return best
        axis, group = divmod(int(excess.argmax()), candidates.groups)
        cut = candidates.high[axis, best[group]] - excess[axis, group] / 2
        nodes = _branches(candidates, node, axis, int(best[group]), cut)


def least_of_others(values: Floats) -> Floats:
    """For each entry, the least of the others along the last axis."""
    if values.shape[-1] < 2:
        return np.full_like(values, np.inf)
    two = np.partition(values, 1, axis=-1)
    return np.where(values == two[..., :1], two[..., 1:2], two[..., :1])


def _starts(candidates: Candidates, node: Indices) -> Indices:
    return np.flatnonzero(np.diff(candidates.group[node], prepend=-1))


def _pruned(candidates: Candidates, node: Indices) -> Indices | None:
    """Drop the thresholds that are too far from every remaining threshold of some other group.

    Returns None if that leaves a group with no threshold.
    """
    while len(starts := _starts(candidates, node)) == candidates.groups:
        group, low, high = candidates.group[node], candidates.low[:, node], candidates.high[:, node]
        ceiling = least_of_others(np.maximum.reduceat(low, starts, axis=1))
        floor = -least_of_others(-np.minimum.reduceat(high, starts, axis=1))
        kept = ((high <= ceiling[:, group]) & (low >= floor[:, group])).all(axis=0)
        node = node[kept]
        # Further rounds that remove little cost more than they save.
        if kept.mean() > 0.9:
            return node if len(_starts(candidates, node)) == candidates.groups else None
    return None


def _branches(
    candidates: Candidates, node: Indices, axis: int, highest: int, cut: float
) -> Iterator[Indices]:
    """Split a node into two that keep all of its solutions, but not its cheapest choice."""
    low, high = candidates.low[axis, node], candidates.high[axis, node]
    if candidates.low[axis, highest] > cut:
        # Either every low is above the cut, or one is not, and holds all the other highs down.
        yield node[low > cut]
        yield node[(high <= cut) | (low <= cut)]
    else:
        # A small group's margins can span the cut by themselves.
        same_group = candidates.group[node] == candidates.group[highest]
        yield node[~same_group | (high <= cut)]
        yield node[np.where(same_group, high > cut, low > cut)]
