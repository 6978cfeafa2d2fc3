"""Hide the units that have a small count, and enough others that none follows by subtraction."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from polars_fair.privacy.sums import Numbers, Sums

Mask: TypeAlias = NDArray[np.bool_]

# A stratum with more sums than this is too large to solve, and all of its parts are hidden.
_MOST_SUMS = 3_000


@dataclass(frozen=True)
class Earlier:
    """Thresholds that are shown already, as a column for each.

    Attributes:
        between: Each unit's patients between that threshold and the one at hand.
        hidden: Whether the unit is hidden at that threshold.
    """

    between: Numbers
    hidden: Mask


def is_small(counts: Numbers, min_count: int) -> Mask:
    """Whether each count is above 0 and below `min_count`."""
    return (counts > 0) & (counts < min_count)


def suppress(
    sums: Sums, cells: Numbers, min_count: int, hidden: Mask, earlier: Earlier | None = None
) -> Mask:
    """The units to hide, besides those `hidden` already. `cells` has a row of counts for each."""
    hidden = hidden | is_small(cells, min_count).any(axis=1)
    if earlier is not None:
        hidden |= (is_small(earlier.between, min_count) & ~earlier.hidden).any(axis=1)
    while hidden.any():
        more = _cover(sums, cells, hidden, _telling(sums, cells, min_count, hidden, earlier))
        if not len(more):
            more = _cover(sums, cells, hidden, _solvable(sums, hidden))
        if not len(more):
            break
        hidden[more] = True
    return hidden


def _added(sums: Sums, counts: Numbers) -> Numbers:
    """For each sum, the total of each column over its parts."""
    starts = np.flatnonzero(np.diff(sums.sum_of_part, prepend=-1))
    return np.add.reduceat(counts[sums.parts], starts)


def _hidden_members(sums: Sums, hidden: Mask) -> Numbers:
    members: Numbers = _added(sums, hidden.astype(np.int64)) + hidden[sums.wholes]
    return members


def _telling(
    sums: Sums, cells: Numbers, min_count: int, hidden: Mask, earlier: Earlier | None
) -> Mask:
    """The sums that give a hidden unit away, or a small total of hidden ones.

    A total of 0 tells too: it says which cells a tiny group's patients are not in.
    """
    members, left = _hidden_members(sums, hidden), _added(sums, cells * hidden[:, None])
    few = ((left < min_count) & (left < cells[sums.wholes])).any(axis=1)
    if earlier is not None:
        left = _added(sums, earlier.between * (earlier.hidden | hidden[:, None]))
        few |= (is_small(left, min_count) & (left < earlier.between[sums.wholes])).any(axis=1)
    telling: Mask = (members == 1) | ((members > 0) & few)
    return telling


def _solvable(sums: Sums, hidden: Mask) -> Mask:
    """The sums that hold a hidden unit which several sums together give away."""
    found = np.zeros(len(sums.wholes), bool)
    for own in sums.crossed:
        if len(own) > _MOST_SUMS:
            found[own] = hidden[sums.wholes[own]].any() or _hidden_members(sums, hidden)[own].any()
            continue
        first, last = np.searchsorted(sums.sum_of_part, [own.start, own.stop])
        rows = np.concatenate([sums.sum_of_part[first:last], own]) - own.start
        units = np.concatenate([sums.parts[first:last], sums.wholes[own]])
        signs = np.repeat([1.0, -1.0], [last - first, len(own)])
        unknown = hidden[units]
        if not unknown.any():
            continue
        columns = np.unique(units[unknown], return_inverse=True)[1]
        system = np.zeros((len(own), columns.max() + 1))
        system[rows[unknown], columns] = signs[unknown]
        # An unknown is fixed by the sums exactly when its leverage among them is 1.
        inverse = np.linalg.pinv(system @ system.T, 1e-9, hermitian=True)
        fixed = (system * (inverse @ system)).sum(axis=0) > 1 - 1e-7
        found[own] = system[:, fixed].any(axis=1)
    return found


def _cover(sums: Sums, cells: Numbers, hidden: Mask, telling: Mask) -> Numbers:
    """One more unit to hide for each telling sum: the least costly part, or else the whole.

    The choice rests on counts that could be shown, so it says nothing of the hidden ones.
    """
    open_files = telling[sums.sum_of_part] & ~hidden[sums.parts]
    parts, owners = sums.parts[open_files], sums.sum_of_part[open_files]
    empty_cells = ((cells[parts] == 0) & (cells[sums.wholes[owners]] > 0)).sum(axis=1)
    # Hiding a unit in a sum that has nothing hidden yet costs another unit there.
    untouched = _hidden_members(sums, hidden) == 0
    spread = np.bincount(sums.parts, untouched[sums.sum_of_part], len(sums))
    spread += np.bincount(sums.wholes, untouched, len(sums))
    order = np.lexsort((cells[parts].sum(axis=1), spread[parts], empty_cells, owners))
    covered, first = np.unique(owners[order], return_index=True)
    wholes = sums.wholes[np.setdiff1d(np.flatnonzero(telling), covered)]
    return np.concatenate([parts[order][first], wholes[~hidden[wholes]]])
