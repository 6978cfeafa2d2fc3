"""The label of groups that were merged, such as `pooled: Asian, Other`.

A stored table has only that text. Wherever a table is opened, `with_members` parses it into a
column, and later steps read that column.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import polars as pl

from polars_fair.formats.labels import AMBIGUOUS, MISSING, QUOTED
from polars_fair.lazy.collecting import collect

POOLED = "pooled: "
MEMBERS = "members"
# The members of each pool, by its label.
Pools: TypeAlias = Mapping[str, Sequence[str | None]]
_MEMBER = rf"(?:{QUOTED}|[^,]+)"


def pooled_label(members: Iterable[str | None]) -> str:
    """The label of some groups that are merged."""
    return POOLED + member_list(members)


def member_list(members: Iterable[str | None]) -> str:
    """The labels with commas between them, and the missing group last."""

    def quoted_if_ambiguous(text: str) -> str:
        return '"' + text.replace('"', '""') + '"' if re.search(AMBIGUOUS, text) else text

    distinct = dict.fromkeys(members)
    texts = [quoted_if_ambiguous(member) for member in distinct if member is not None]
    return ", ".join([*texts, MISSING] if None in distinct else texts)


def with_members(plan: pl.LazyFrame, label: str = "group", name: str = MEMBERS) -> pl.LazyFrame:
    """Add a column with the list of a pool's members. It is null for any other group.

    A label is a pool's only if it lists two members or more.
    """
    text = pl.col(label).cast(pl.String)
    listed = pl.when(text.str.contains(rf"^{POOLED}{_MEMBER}(?:, {_MEMBER})+$")).then(text)
    pieces = listed.str.strip_prefix(POOLED).str.extract_all(rf"{_MEMBER}(?:, |$)")
    member = pl.element().str.strip_suffix(", ")
    inside_quotes = member.str.extract(r'(?s)^"((?:[^"]|"")*)"$').str.replace_all('""', '"')
    members = pieces.list.eval(pl.when(member != MISSING).then(pl.coalesce(inside_quotes, member)))
    return plan.with_columns(members.alias(name))


def pools_in(plan: pl.LazyFrame) -> Pools:
    """The members of each pool in a small table, which must have been through `with_members`."""
    pools = plan.select("group", MEMBERS).drop_nulls(MEMBERS)
    return dict(collect(pools.unique("group", maintain_order=True), "in-memory").iter_rows())
