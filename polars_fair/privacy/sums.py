"""The sums that a reader knows to hold among a table's counts.

A *unit* is a set of patients: a group, or a total that follows from groups. An attribute's groups
add up to their stratum, strata add up to the cohort, and an intersection adds up to its parts.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from polars_fair.formats.intersections import INTERSECTION, values_by_column

Numbers: TypeAlias = NDArray[np.int64]
_Terms: TypeAlias = dict[int, int]
_Groups: TypeAlias = dict[str | None, int]


@dataclass(frozen=True)
class Group:
    """One group of a table. The strata that share a `pool` are also shown added up."""

    stratum: int
    pool: int
    attribute: str
    label: str | None
    size: int


class Sums:
    """The units, of which the first are the groups in their order, and the sums among them.

    Attributes:
        wholes: For each sum, the unit that its parts add up to.
        parts, sum_of_part: Every part of every sum, and the number of its sum.
        crossed: For each stratum that has an intersection, the numbers of its sums.
        known, total, pooled: For each group, the unit of its attribute's known groups, that of its
            stratum, and that of the same group over its pool.
        everyone: The unit of the whole cohort.
    """

    def __init__(self, groups: Sequence[Group], *, with_known: bool, with_pooled: bool) -> None:
        """`with_known` and `with_pooled` say that those totals are shown too."""
        self._terms: list[_Terms] = [{index: 1} for index in range(len(groups))]
        self._sizes = [group.size for group in groups]
        self._sums: list[tuple[int, list[int]]] = []
        self.crossed: list[range] = []
        self.known, self.total, self.pooled = (np.arange(len(groups)) for _ in range(3))
        strata: dict[int, dict[str, _Groups]] = {}
        for index, group in enumerate(groups):
            strata.setdefault(group.stratum, {}).setdefault(group.attribute, {})[group.label] = (
                index
            )
        totals = [self._add_stratum(own, with_known) for own in strata.values()]
        self.everyone = totals[0] if len(totals) == 1 else self._whole_of(totals)
        if with_pooled:
            keys = [(group.pool, group.attribute, group.label) for group in groups]
            for members in _by_key(keys, range(len(groups))).values():
                self.pooled[members] = self._whole_of(members)
        self.wholes = np.array([whole for whole, _ in self._sums], np.int64)
        self.parts = np.array([part for _, own in self._sums for part in own], np.int64)
        self.sum_of_part = np.repeat(
            np.arange(len(self._sums)), [len(own) for _, own in self._sums]
        )
        terms = [(unit, *term) for unit, own in enumerate(self._terms) for term in own.items()]
        self._unit, self._group, self._sign = np.array(terms, np.int64).reshape(-1, 3).T

    def __len__(self) -> int:
        return len(self._terms)

    def of_units(self, counts: Numbers) -> Numbers:
        """Each unit's count, from each group's."""
        added = np.bincount(self._unit, counts[self._group] * self._sign, len(self))
        return np.rint(added).astype(np.int64)

    def _unit_of(self, plus: Iterable[int], minus: Iterable[int] = ()) -> int:
        terms: _Terms = {}
        size = 0
        for sign, units in ((1, plus), (-1, minus)):
            for unit in units:
                size += sign * self._sizes[unit]
                for group, times in self._terms[unit].items():
                    terms[group] = terms.get(group, 0) + sign * times
        self._terms.append(terms)
        self._sizes.append(size)
        return len(self._terms) - 1

    def _size(self, units: Iterable[int]) -> int:
        return sum(self._sizes[unit] for unit in units)

    def _whole_of(self, parts: list[int]) -> int:
        self._sums.append((whole := self._unit_of(parts), parts))
        return whole

    def _add_sum(self, whole: int, parts: list[int]) -> list[int]:
        """Note that a whole holds some parts. Returns the unit of any patients left over."""
        left = self._sizes[whole] - self._size(parts)
        rest = [self._unit_of([whole], parts)] if left > 0 else []
        if left >= 0:
            self._sums.append((whole, [*parts, *rest]))
        return rest

    def _add_stratum(self, attributes: dict[str, _Groups], with_known: bool) -> int:
        first = len(self._sums)
        total = self._unit_of(max((own.values() for own in attributes.values()), key=self._size))
        for groups in attributes.values():
            parts = [*groups.values()]
            self.known[parts] = self.total[parts] = total
            known = [unit for label, unit in groups.items() if label is not None]
            if with_known and known and None in groups:
                self.known[parts] = whole = self._whole_of(known)
                parts = [whole, groups[None]]
            self._add_sum(total, parts)
        plain = len(self._sums)
        self._add_intersections(attributes)
        if len(self._sums) > plain:
            self.crossed.append(range(first, len(self._sums)))
        return total

    def _add_intersections(self, attributes: dict[str, _Groups]) -> None:
        if not any(INTERSECTION in name for name in attributes):
            return
        cells = {name: _cells(name, groups) for name, groups in attributes.items()}
        columns = {name: frozenset(next(iter(own.values()), {})) for name, own in cells.items()}
        shared = {one & other for one, other in combinations(columns.values(), 2)} - {frozenset()}
        for margin in sorted(sorted(own) for own in shared):
            holders = {
                name: _by_key(
                    [tuple(map(own.get, margin)) for own in cells[name].values()], cells[name]
                )
                for name in attributes
                if columns[name] >= {*margin}
            }
            listed = next((name for name in holders if len(columns[name]) == len(margin)), None)
            self._add_margin(holders, listed, attributes)

    def _add_margin(
        self,
        holders: dict[str, dict[Hashable, list[int]]],
        listed: str | None,
        attributes: dict[str, _Groups],
    ) -> None:
        """Some attributes all divide the patients by the same columns, which one may be alone."""
        if listed is not None:
            wholes = {key: units[0] for key, units in holders.pop(listed).items()}
        else:
            keys = dict.fromkeys(key for own in holders.values() for key in own)
            options = {key: [own.get(key, []) for own in holders.values()] for key in keys}
            wholes = {key: self._unit_of(max(own, key=self._size)) for key, own in options.items()}
        for name, own in holders.items():
            left = [
                n for key, whole in wholes.items() for n in self._add_sum(whole, own.get(key, []))
            ]
            # Whoever lacks any part of an intersection is in its missing group.
            if listed is not None and None in attributes[listed]:
                left.append(attributes[listed][None])
            if left and None in attributes[name]:
                self._add_sum(attributes[name][None], left)


def _cells(attribute: str, groups: _Groups) -> dict[int, dict[str, str]]:
    """For the unit of each known group, its value in each of the attribute's columns."""
    values = values_by_column(attribute, (label for label in groups if label is not None))
    return {groups[label]: by_column for label, by_column in values.items()}


def _by_key(keys: Iterable[Hashable], units: Iterable[int]) -> dict[Hashable, list[int]]:
    found: dict[Hashable, list[int]] = {}
    for key, unit in zip(keys, units, strict=True):
        found.setdefault(key, []).append(unit)
    return found
