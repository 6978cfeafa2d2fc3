"""The name and the labels of an intersection, such as `race & sex` and `Asian & F`."""

import re
from collections.abc import Iterable
from itertools import combinations, pairwise

import polars as pl

from polars_fair.formats.labels import QUOTED, unquoted

INTERSECTION = " & "
_PART = re.compile(rf"(?:^|{INTERSECTION})({QUOTED}|.*?)(?={INTERSECTION}|\Z)", re.DOTALL)


def intersection_part(text: pl.Expr) -> pl.Expr:
    """Quote a label that could be read as two, so that no two combinations share a label."""
    in_quotes = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(text.str.contains(r'(^| )&( |$)|^"')).then(in_quotes).otherwise(text)


def _parts_of(label: str) -> list[str]:
    """The labels that an intersection's label joins."""
    return [unquoted(part) for part in _PART.findall(label)]


def columns_of(attribute: str, labels: Iterable[str | None]) -> set[str]:
    """The columns that an attribute may have been made from, judged by its name and its groups.

    It is an intersection only if every label joins the same number of parts. If a column's own
    name has an ampersand too, the name can be cut in several ways, and all are given.
    """
    pieces = attribute.split(INTERSECTION)
    known = (label for label in labels if label is not None)
    counts = {len(_parts_of(label)) for label in known} if len(pieces) > 1 else set()
    if len(counts) != 1 or not 1 < (parts := counts.pop()) <= len(pieces):
        return {attribute}
    ways = ((0, *cuts, len(pieces)) for cuts in combinations(range(1, len(pieces)), parts - 1))
    return {INTERSECTION.join(pieces[a:b]) for way in ways for a, b in pairwise(way)}


def values_by_column(attribute: str, labels: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each label of an attribute, its value in each of the columns that it was made from.

    Unless every label has as many parts as the attribute's name, the attribute is one column.
    """
    columns = attribute.split(INTERSECTION)
    parts = {label: _parts_of(label) for label in labels}
    if len(columns) == 1 or any(len(values) != len(columns) for values in parts.values()):
        return {label: {attribute: label} for label in parts}
    return {label: dict(zip(columns, values, strict=True)) for label, values in parts.items()}
