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
    """One group of a table.

    Attributes:
        stratum: The number of its stratum.
        pool: A number shared by the strata that are also shown added up.
        attribute: The name of its attribute.
        label: Its label, or None for the missing group.
        size: Its rows, including the excluded ones.
    """

    stratum: int
    pool: int
    attribute: str
    label: str | None
    size: int


class Sums:
    """The units of a table, and the sums among them. The first units are the groups, in order.

    Attributes:
        wholes: For each sum, the unit that its parts add up to.
        parts: The units that are the parts of every sum, one sum after another.
        sum_of_part: For each entry of `parts`, the number of its sum.
        crossed: For each stratum that has an intersection, the numbers of its sums.
        known: For each group, the unit of all known groups of its attribute.
        total: For each group, the unit of its stratum.
        pooled: For each group, the unit of the same group added up over its pool of strata.
        everyone: The unit of the whole cohort.
    """

    def __init__(self, groups: Sequence[Group], *, with_known: bool, with_pooled: bool) -> None:
        """Find the units and their sums.

        Args:
            groups: The table's groups.
            with_known: Whether the total of each attribute's known groups is shown too.
            with_pooled: Whether each group's total over its pool of strata is shown too.
        """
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
        totals = [self._add_stratum(attributes, with_known) for attributes in strata.values()]
        self.everyone = totals[0] if len(totals) == 1 else self._whole_of(totals)
        if with_pooled:
            keys = [(group.pool, group.attribute, group.label) for group in groups]
            for members in _by_key(keys, range(len(groups))).values():
                self.pooled[members] = self._whole_of(members)
        self.wholes = np.array([whole for whole, _ in self._sums], np.int64)
        self.parts = np.array([part for _, parts in self._sums for part in parts], np.int64)
        self.sum_of_part = np.repeat(
            np.arange(len(self._sums)), [len(parts) for _, parts in self._sums]
        )
        terms = [(unit, *term) for unit, signs in enumerate(self._terms) for term in signs.items()]
        self._unit, self._group, self._sign = np.array(terms, np.int64).reshape(-1, 3).T

    def __len__(self) -> int:
        return len(self._terms)

    def of_units(self, counts: Numbers) -> Numbers:
        """Work out the count of every unit from the counts of the groups."""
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
        """Record that a whole contains some parts.

        Returns a list with the unit of the patients left over, or an empty list if there are none.
        """
        left = self._sizes[whole] - self._size(parts)
        rest = [self._unit_of([whole], parts)] if left > 0 else []
        if left >= 0:
            self._sums.append((whole, [*parts, *rest]))
        return rest

    def _add_stratum(self, attributes: dict[str, _Groups], with_known: bool) -> int:
        first = len(self._sums)
        total = self._unit_of(
            max((groups.values() for groups in attributes.values()), key=self._size)
        )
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
        columns = {
            name: frozenset(next(iter(by_unit.values()), {})) for name, by_unit in cells.items()
        }
        shared = {one & other for one, other in combinations(columns.values(), 2)} - {frozenset()}
        for shared_columns in sorted(sorted(names) for names in shared):
            units_by_attribute = {
                name: _by_key(
                    [
                        tuple(map(by_column.get, shared_columns))
                        for by_column in cells[name].values()
                    ],
                    cells[name],
                )
                for name in attributes
                if columns[name] >= {*shared_columns}
            }
            exact_attribute = next(
                (name for name in units_by_attribute if len(columns[name]) == len(shared_columns)),
                None,
            )
            self._add_shared_column_sums(units_by_attribute, exact_attribute, attributes)

    def _add_shared_column_sums(
        self,
        units_by_attribute: dict[str, dict[Hashable, list[int]]],
        exact_attribute: str | None,
        attributes: dict[str, _Groups],
    ) -> None:
        """Add the sums among attributes that share columns, such as `race & sex` and `race`.

        Args:
            units_by_attribute: For each of those attributes, its units for each value of the shared
                columns.
            exact_attribute: The attribute that has the shared columns and no others, if there is
                one.
            attributes: The groups of every attribute in the stratum.
        """
        if exact_attribute is not None:
            wholes = {
                key: units[0] for key, units in units_by_attribute.pop(exact_attribute).items()
            }
        else:
            keys = dict.fromkeys(key for by_key in units_by_attribute.values() for key in by_key)
            candidates = {
                key: [by_key.get(key, []) for by_key in units_by_attribute.values()] for key in keys
            }
            wholes = {
                key: self._unit_of(max(lists, key=self._size)) for key, lists in candidates.items()
            }
        for name, by_key in units_by_attribute.items():
            left_over = [
                unit
                for key, whole in wholes.items()
                for unit in self._add_sum(whole, by_key.get(key, []))
            ]
            # Whoever lacks any part of an intersection is in its missing group.
            if exact_attribute is not None and None in attributes[exact_attribute]:
                left_over.append(attributes[exact_attribute][None])
            if left_over and None in attributes[name]:
                self._add_sum(attributes[name][None], left_over)


def _cells(attribute: str, groups: _Groups) -> dict[int, dict[str, str]]:
    """For the unit of each known group, its value in each of the attribute's columns."""
    values = values_by_column(attribute, (label for label in groups if label is not None))
    return {groups[label]: by_column for label, by_column in values.items()}


def _by_key(keys: Iterable[Hashable], units: Iterable[int]) -> dict[Hashable, list[int]]:
    found: dict[Hashable, list[int]] = {}
    for key, unit in zip(keys, units, strict=True):
        found.setdefault(key, []).append(unit)
    return found
