"""Labels that differ only in case, spacing, Unicode form or a closing full stop are one group."""

from collections.abc import Callable, Sequence

import polars as pl

from polars_fair.formats.intersections import INTERSECTION
from polars_fair.lazy.expressions import distinct_values

_SPACE = r"[\s\p{Cf}]"
# Replaces " & " between the parts of an intersection, since `likeness` removes spaces.
_PART_SEPARATOR = "\x1f"


def likeness(text: pl.Expr) -> pl.Expr:
    """A label in a form that ignores case, spacing, Unicode form and a closing full stop.

    Labels with the same likeness are one group.
    """
    lower = text.str.normalize("NFKC").str.to_lowercase()
    no_stop = lower.str.replace_all(rf"([^\s.])\.{_SPACE}*($|{_PART_SEPARATOR})", "${1}${2}")
    return no_stop.str.replace_all(_SPACE, "")


def likeness_of(texts: Sequence[str]) -> list[str]:
    """The `likeness` of some labels that the caller names."""
    return pl.select(likeness(pl.lit(pl.Series(texts, dtype=pl.String)))).to_series().to_list()


def group_likeness(attribute: pl.Expr, group: pl.Expr) -> pl.Expr:
    """The `likeness` of a group's label, in which an intersection's parts stay apart."""
    parts = group.str.replace_all(INTERSECTION, _PART_SEPARATOR, literal=True)
    is_intersection = attribute.str.contains(INTERSECTION, literal=True)
    return likeness(pl.when(is_intersection).then(parts).otherwise(group))


def is_named(
    group: pl.Expr, attribute: str, labels: Sequence[str | None], *, exact_labels: bool
) -> pl.Expr:
    """Whether a group is one of those that the caller names for an attribute."""
    named = pl.lit(pl.Series(labels, dtype=pl.String))
    if not exact_labels:
        wanted, present = group_likeness(pl.lit(attribute), named), distinct_values(group)
        alike = group_likeness(pl.lit(attribute), present).is_in(wanted.implode(), nulls_equal=True)
        named = present.filter(alike)
    return group.is_in(named.implode(), nulls_equal=True)


def with_one_spelling(
    plan: pl.LazyFrame,
    name: str,
    within: str,
    size: pl.Expr,
    *,
    key: Callable[[pl.Expr, pl.Expr], pl.Expr] = lambda _, text: likeness(text),
    earliest: str | None = None,
) -> pl.LazyFrame:
    """Give the labels in a column their commonest spelling.

    Args:
        plan: A small table, whose rows are not added up here.
        name: The column of labels.
        within: The column that says which attribute a label belongs to.
        size: How many people a row stands for.
        key: Takes the attribute and a label, and gives a value that all its spellings share.
        earliest: A column of periods. If given, a group is spelled as in its first period.
    """
    text, attribute = pl.col(name), pl.col(within)
    distinct = distinct_values(pl.struct(attribute, text)).struct
    shared = pl.struct(distinct[0], key(distinct[0], distinct[1]).alias(name))
    first = [pl.col(earliest)] if earliest else []
    people = size.sum().over(attribute, text, *first).cast(pl.Float64)
    padded = text != text.str.strip_chars()
    order = pl.struct(*first, -people.alias("_people"), padded.alias("_padded"), text).rank("min")
    usual = text.get(order.arg_min()).over(attribute, key(attribute, text))
    return plan.with_columns(pl.when(shared.is_duplicated().any()).then(usual).otherwise(text))


def with_usual_groups(plan: pl.LazyFrame, earliest: str | None = None) -> pl.LazyFrame:
    """Give each group of a table its commonest spelling, or that of its `earliest` period."""
    people = pl.col("n") + pl.col("excluded")
    return with_one_spelling(
        plan, "group", "attribute", people, key=group_likeness, earliest=earliest
    )
