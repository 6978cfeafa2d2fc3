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
    """A fault for each `missing` value that matches no label, but is one letter away from one.

    A value that resembles no label is allowed, since the next extract may have it.

    Args:
        labels: The labels in the data.
        grouping: Holds the `missing` values.
        matched: The values that are known to match, whose labels have already been removed.
    """
    if grouping.exact_labels:
        return []
    faults, distinct = [], distinct_values(labels)
    others = distinct.filter(~is_missing(distinct, grouping))
    for value, folded in zip(grouping.missing, likeness_of(grouping.missing), strict=True):
        if value in matched or not (typos := _typo_patterns(value, folded)):
            continue
        near = others.filter(likeness(others).str.contains(f"^(?:{'|'.join(typos)})$")).min()
        found = near.is_not_null() & ~(likeness(distinct) == folded).any()
        before = (
            f"The {argument_name('missing')} value {value!r} matches no group, but nearly matches '"
        )
        after = f"'. List that too or, if it is a real group, pass {arg('exact_labels', True)}."
        faults.append(fault(found, before, near, after, argument="missing"))
    return faults


def _typo_patterns(value: str, folded: str) -> Sequence[str]:
    """Patterns that match a value with one typing error inside a long word.

    The error is a letter that is lost, added, changed or swapped with the next. `folded` is the
    value's `likeness`.
    """
    typos = []
    for word in likeness_of(_LONG_WORD.findall(value)):
        start = folded.find(word)
        for at in range(start + 1, start + len(word) + 1) if start >= 0 else ():
            before, rest = pl.escape_regex(folded[:at]), folded[at:]
            typos.append(rf"{before}\pL{pl.escape_regex(rest)}")
            if at < start + len(word):
                typos.append(rf"{before}\pL?{pl.escape_regex(rest[1:])}")
                typos.append(before + pl.escape_regex(rest[1:2] + rest[0] + rest[2:]))
    return typos
