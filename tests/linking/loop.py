"""The rules of linking, as a plain loop over each unit."""

import math
from collections import defaultdict


def linked(scores, events, *, window, lead, until, keep, recurrent):
    """Rows of (unit, time, score, outcome, unscored), from (unit, time, score) and (unit, time)."""
    by_unit = defaultdict(list)
    for unit, time, score in scores:
        by_unit[unit].append((time, score))
    rows = []
    for unit, own in by_unit.items():
        onsets = sorted({time for whose, time in events if whose == unit})
        kept = _of_unit(
            sorted(own, key=lambda pair: (pair[0], _rank(pair[1]))),
            onsets,
            window,
            lead,
            keep,
            recurrent,
        )
        rows += [(unit, *row) for *row, last in kept if last + window <= until]
    return rows


def _rank(score):
    return -math.inf if score is None else score


def _of_unit(scores, onsets, window, lead, keep, recurrent):
    """Each row ends with the time whose window decides whether it is left out."""
    first, last = scores[0][0], scores[-1][0]
    if not recurrent:
        onsets = onsets[:1]
        if onsets and first - onsets[0] > window:
            return []
    onsets = [e for e in onsets if first - e <= window and e - last <= window]
    usable = []
    for time, score in scores:
        event = next((e for e in onsets if e >= time or not recurrent), None)
        in_window = event is not None and event - time <= window
        if (event is None or event - time > lead) and not (in_window and score is None):
            usable.append((time, score, in_window, False, time))
    unscored = [(e, None, True, True, e) for e in onsets]
    if keep == "all":
        held = [e for e in onsets for t, *_ in usable if lead < e - t <= window]
        return usable + [row for row in unscored if row[0] not in held]
    pool = [row for row in usable if row[2]] if keep == "max" and onsets else usable
    if not pool:
        return unscored[:1]
    if keep == "max":
        best = max((row[1] for row in pool), key=_rank)
        return [(*next(row for row in pool if row[1] == best)[:4], pool[-1][0])]
    time = pool[0 if keep == "first" else -1][0]
    return [[row for row in pool if row[0] == time][-1]]
