"""Match group labels to the `missing` argument, and catch a value that was mistyped."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from polars_fair.errors import arg, argument_name
from polars_fair.formats.spellings import likeness, likeness_of
from polars_fair.lazy.expressions import distinct_values
from polars_fair.lazy.guards import fault
from polars_fair.request.attributes import Grouping

# In a shorter word, one letter often makes another meaning: Stage X is not Stage I.
_LONG_WORD = re.compile(r"[^\W\d_]{5,}")


def is_missing(text: pl.Expr, grouping: Grouping) -> pl.Expr:
    """Whether a label is one of the `missing` values."""
    if grouping.exact_labels:
        return text.is_in(grouping.missing)
    distinct = distinct_values(text)
    alike = distinct.filter(likeness(distinct).is_in(likeness_of(grouping.missing)))
    return text.is_in(alike.implode())


def mistyped_missing(
    labels: pl.Expr, grouping: Grouping, matched: Collection[str] = ()
) -> list[pl.Expr]:
    """A fault for each `missing` value that matches none of `labels`, but for one letter would.

    A value that resembles no label is no fault, since the next extract may have it. Those that are
    known to have `matched` have been taken out of the labels already.
    """
    if grouping.exact_labels:
        return []
    faults, distinct = [], distinct_values(labels)
    others = distinct.filter(~is_missing(distinct, grouping))
    for value, folded in zip(grouping.missing, likeness_of(grouping.missing), strict=True):
        if value in matched or not (slips := _slips(value, folded)):
            continue
        near = others.filter(likeness(others).str.contains(f"^(?:{'|'.join(slips)})$")).min()
        found = near.is_not_null() & ~(likeness(distinct) == folded).any()
        before = (
            f"The {argument_name('missing')} value {value!r} matches no group, but nearly matches '"
        )
        after = f"'. List that too or, if it is a real group, pass {arg('exact_labels', True)}."
        faults.append(fault(found, before, near, after, argument="missing"))
    return faults


def _slips(value: str, folded: str) -> Sequence[str]:
    """Patterns for a value with one letter inside a long word lost, added, changed or moved."""
    slips = []
    for word in likeness_of(_LONG_WORD.findall(value)):
        start = folded.find(word)
        for at in range(start + 1, start + len(word) + 1) if start >= 0 else ():
            before, rest = pl.escape_regex(folded[:at]), folded[at:]
            slips.append(rf"{before}\pL{pl.escape_regex(rest)}")
            if at < start + len(word):
                slips.append(rf"{before}\pL?{pl.escape_regex(rest[1:])}")
                slips.append(before + pl.escape_regex(rest[1:2] + rest[0] + rest[2:]))
    return slips
