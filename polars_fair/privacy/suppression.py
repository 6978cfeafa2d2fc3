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
    """The thresholds that are shown already.

    Each array has a row for each unit and a column for each threshold.

    Attributes:
        between: The patients who score between that threshold and the one being decided.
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
    """For each unit, whether it must be hidden.

    Args:
        sums: The units and the sums among them.
        cells: A row of counts for each unit.
        min_count: The smallest count above 0 that may be worked out.
        hidden: The units that are hidden already. They stay hidden.
        earlier: Other thresholds of the same score that are shown already.
    """
    hidden = hidden | is_small(cells, min_count).any(axis=1)
    if earlier is not None:
        hidden |= (is_small(earlier.between, min_count) & ~earlier.hidden).any(axis=1)
    while hidden.any():
        more = _more_to_hide(
            sums, cells, hidden, _revealing_sums(sums, cells, min_count, hidden, earlier)
        )
        if not len(more):
            more = _more_to_hide(sums, cells, hidden, _solvable_sums(sums, hidden))
        if not len(more):
            break
        hidden[more] = True
    return hidden


def _totals_of_parts(sums: Sums, counts: Numbers) -> Numbers:
    """For each known sum, such as a stratum of its groups, add up the rows that are its terms."""
    starts = np.flatnonzero(np.diff(sums.sum_of_part, prepend=-1))
    return np.add.reduceat(counts[sums.parts], starts)


def _hidden_members(sums: Sums, hidden: Mask) -> Numbers:
    members: Numbers = _totals_of_parts(sums, hidden.astype(np.int64)) + hidden[sums.wholes]
    return members


def _revealing_sums(
    sums: Sums, cells: Numbers, min_count: int, hidden: Mask, earlier: Earlier | None
) -> Mask:
    """For each sum, whether it reveals a hidden unit, or a small total of hidden units.

    A total of 0 counts as revealing: it says which cells a tiny group's patients are not in.
    """
    members, hidden_total = (
        _hidden_members(sums, hidden),
        _totals_of_parts(sums, cells * hidden[:, None]),
    )
    few = ((hidden_total < min_count) & (hidden_total < cells[sums.wholes])).any(axis=1)
    if earlier is not None:
        hidden_total = _totals_of_parts(sums, earlier.between * (earlier.hidden | hidden[:, None]))
        few |= (
            is_small(hidden_total, min_count) & (hidden_total < earlier.between[sums.wholes])
        ).any(axis=1)
    revealing: Mask = (members == 1) | ((members > 0) & few)
    return revealing


def _solvable_sums(sums: Sums, hidden: Mask) -> Mask:
    """For each sum, whether it has a hidden unit that can be solved for from several sums."""
    found = np.zeros(len(sums.wholes), bool)
    for stratum_sums in sums.crossed:
        if len(stratum_sums) > _MOST_SUMS:
            found[stratum_sums] = (
                hidden[sums.wholes[stratum_sums]].any()
                or _hidden_members(sums, hidden)[stratum_sums].any()
            )
            continue
        first, last = np.searchsorted(sums.sum_of_part, [stratum_sums.start, stratum_sums.stop])
        rows = np.concatenate([sums.sum_of_part[first:last], stratum_sums]) - stratum_sums.start
        units = np.concatenate([sums.parts[first:last], sums.wholes[stratum_sums]])
        signs = np.repeat([1.0, -1.0], [last - first, len(stratum_sums)])
        unknown = hidden[units]
        if not unknown.any():
            continue
        columns = np.unique(units[unknown], return_inverse=True)[1]
        system = np.zeros((len(stratum_sums), columns.max() + 1))
        system[rows[unknown], columns] = signs[unknown]
        # An unknown is fixed by the sums exactly when its leverage among them is 1.
        inverse = np.linalg.pinv(system @ system.T, 1e-9, hermitian=True)
        fixed = (system * (inverse @ system)).sum(axis=0) > 1 - 1e-7
        found[stratum_sums] = system[:, fixed].any(axis=1)
    return found


def _more_to_hide(sums: Sums, cells: Numbers, hidden: Mask, revealing: Mask) -> Numbers:
    """One more unit to hide for each revealing sum: the least costly part, or else the whole.

    The choice depends on counts that could be shown, so it says nothing about the hidden ones.
    """
    is_candidate = revealing[sums.sum_of_part] & ~hidden[sums.parts]
    parts, sum_numbers = sums.parts[is_candidate], sums.sum_of_part[is_candidate]
    empty_cells = ((cells[parts] == 0) & (cells[sums.wholes[sum_numbers]] > 0)).sum(axis=1)
    # Hiding a unit in a sum that has nothing hidden yet costs another unit there.
    untouched = _hidden_members(sums, hidden) == 0
    untouched_sums = np.bincount(sums.parts, untouched[sums.sum_of_part], len(sums))
    untouched_sums += np.bincount(sums.wholes, untouched, len(sums))
    order = np.lexsort((cells[parts].sum(axis=1), untouched_sums[parts], empty_cells, sum_numbers))
    covered, first = np.unique(sum_numbers[order], return_index=True)
    wholes = sums.wholes[np.setdiff1d(np.flatnonzero(revealing), covered)]
    return np.concatenate([parts[order][first], wholes[~hidden[wholes]]])
