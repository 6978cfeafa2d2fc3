"""Put two groups side by side, for every pair that a pairing asks for.

A self-join would make Polars scan the patient rows twice, or cache them. So each group notes the
row numbers of its partners, and both sides are gathered from the one table.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument, two_ways, unknown_name
from polars_fair.formats.comparison import COMPARISON_COLUMNS, SIZE_COLUMNS, has_no_partner
from polars_fair.formats.counts import CLUSTER_MOMENTS, COUNT_COLUMNS, EXCLUDED_CASES
from polars_fair.formats.labels import label_of, label_order
from polars_fair.formats.packed import PACKED, RecordLayout, rest_of
from polars_fair.formats.spellings import is_named
from polars_fair.formats.strata import refuse_collisions
from polars_fair.formats.table import Table
from polars_fair.lazy.expressions import note_of, sentence
from polars_fair.lazy.guards import fault, guard
from polars_fair.options import Comparing
from polars_fair.options.values import Groups, as_list
from polars_fair.request.attributes import Grouping
from polars_fair.stats.design import with_moments

# Takes a function that finds a group's column by name, and gives the columns to show for that
# group. One of them must be `note`.
Describe: TypeAlias = Callable[[Callable[[str], pl.Expr]], Mapping[str, pl.Expr]]

MAX_PAIRS = 10_000_000
_GROUPS_LISTED = 30

_ATTRIBUTE, _GROUP = pl.col("attribute"), pl.col("group")
_INDEX = pl.col("index")
_NOBODY = "no other group to compare with"
_MODES = ("pairs", "rest", "largest")


@dataclass(frozen=True)
class Pairing:
    """Which groups are compared with which.

    Attributes:
        mode: "pairs", "rest" or "largest". A dict in `versus` gives "largest".
        references: The reference group of each attribute that `versus` names. The other attributes
            use their largest group.
        chosen: The labels that `groups` names, for each attribute. Only their pairs are kept.
        exact_labels: Whether a label must be spelled exactly as in the table.
    """

    mode: str
    references: Mapping[str, str]
    chosen: Mapping[str, Sequence[str | None]]
    exact_labels: bool

    def has_chosen_groups(self) -> pl.Expr:
        """Whether `groups` names a row's attribute."""
        return _ATTRIBUTE.is_in(pl.Series([*self.chosen], dtype=pl.String).implode())

    def check(self, grouping: Grouping) -> None:
        """Before any row is read, refuse an attribute or a stratum that the audit cannot have."""
        names = grouping.attribute_names
        refuse_collisions((column.name for column in grouping.strata), COMPARISON_COLUMNS)
        for argument, named in {"versus": self.references, "groups": self.chosen}.items():
            if unknown := [name for name in named if name not in names]:
                raise unknown_name("attribute", unknown[0], names, argument)


def resolve_pairing(options: Comparing) -> Pairing:
    """Check the arguments."""
    versus, references = options.versus, {}
    if isinstance(versus, Mapping):
        for attribute, value in _by_attribute(versus, "versus").items():
            reference = label_of(value, "versus")
            if reference is None:
                raise InputError("The missing group cannot be the reference.", argument="versus")
            references[attribute] = reference
    elif not isinstance(versus, str) or versus not in _MODES:
        how = two_ways("pass a dict: {'race': 'White'}", "write race=White")
        advice = f" To name a reference, {how}."
        raise unknown_name(f"{arg('versus')} choice", versus, _MODES, "versus", advice)
    mode = versus if isinstance(versus, str) else "largest"
    return Pairing(mode, references, groups_named(options.groups, "groups"), options.exact_labels)


def groups_named(groups: Groups | None, argument: str) -> dict[str, list[str | None]]:
    """The labels in a dict of attribute to one group or several."""
    chosen = {
        attribute: [label_of(v, argument) for v in ([None] if value is None else as_list(value))]
        for attribute, value in _by_attribute({} if groups is None else groups, argument).items()
    }
    if not all(chosen.values()):
        raise bad_argument(argument, "has an empty list. Name a group, or leave the attribute out.")
    return chosen


def _by_attribute(given: object, argument: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise bad_argument(argument, "takes a dict of attribute to group: {'race': 'White'}.")
    return given


def pair(
    table: Table, pairing: Pairing, describe: Describe, size: str = "n", max_pairs: int = MAX_PAIRS
) -> pl.LazyFrame:
    """One row per pair: the keys, `note`, and each side's columns with the suffix `_1` or `_2`.

    Each side has `group`, `n` and `excluded`. Where a group has no partner, `partnered` is false
    and side 2 has nulls, with sizes of 0. `mirror` is true in a row that repeats an earlier one
    with its sides swapped.

    Args:
        table: Has a row for each group.
        pairing: Which groups to pair.
        describe: Gives each side's other columns.
        size: The column whose total decides which group is the largest.
        max_pairs: The limit on the number of pairs, when every pair is asked for.
    """
    refuse_collisions(table.strata, COMPARISON_COLUMNS)
    references = {attribute: [group] for attribute, group in pairing.references.items()}
    unknown = (
        unknown_groups(named, argument, exact_labels=pairing.exact_labels)
        for argument, named in {"versus": references, "groups": pairing.chosen}.items()
    )
    plan = guard(table.plan, [*chain(*unknown)])
    plan = plan.with_row_index().with_columns(
        _INDEX.cast(pl.Int64), set=pl.struct(table.keys).rle_id()
    )
    first = second = _side(pl.col, describe)
    if pairing.mode == "pairs":
        plan = guard(_every_pair(plan), [_too_many_pairs(max_pairs)])
    elif pairing.mode == "largest":
        plan = _against_reference(plan, pairing, pl.col(size))
    else:
        plan = _against_rest(plan, table)
        second = _side(lambda name: pl.col(f"rest_{name}"), describe)
    partners = pl.col("partners")
    # A null partner gives one row with nothing on side 2, so a row with no pairs must not have it.
    partner = pl.when(partners > 0).then("partner").otherwise(0)
    left = _INDEX.repeat_by(partners).explode(empty_as_null=False)
    right = pl.int_ranges(partner, partner + partners).explode(empty_as_null=False)
    unsuffixed = [*table.keys, "alone"]
    if pairing.mode == "rest":
        unsuffixed += ["set", "twin"]
    plan = plan.with_columns(
        first=pl.struct(*unsuffixed, *(value.alias(f"{name}_1") for name, value in first.items())),
        second=pl.struct(value.alias(f"{name}_2") for name, value in second.items()),
    )
    alone = pl.col("alone")
    paired = (
        plan.select(pl.col("first").gather(left), pl.col("second").gather(right))
        .unnest("first", "second")
        .with_columns(pl.col("n_2", "excluded_2").fill_null(0))
        .with_columns(partnered=~has_no_partner(SIZE_COLUMNS))
        .with_columns(
            note=pl.when("partnered")
            .then(note_of(pl.col("note_1"), pl.col("note_2")))
            .otherwise(alone)
        )
    )
    twin = pl.col("twin")
    mirror = twin & (twin.cum_sum().over("set") > 1) if pairing.mode == "rest" else pl.lit(False)
    return _keep_chosen(paired, pairing).with_columns(mirror=mirror)


def _side(column: Callable[[str], pl.Expr], describe: Describe) -> dict[str, pl.Expr]:
    return {name: column(name) for name in ("group", "n", "excluded")} | {**describe(column)}


def _every_pair(plan: pl.LazyFrame) -> pl.LazyFrame:
    """Each group's partners are those after it. `alone` is the note for one that has none."""
    several = pl.len().over("set") > 1
    return plan.with_columns(
        partner=pl.when(several).then(_INDEX + 1),
        partners=pl.when(several).then(_INDEX.max().over("set") - _INDEX).otherwise(1),
        alone=pl.lit(_NOBODY),
    )


def _against_reference(plan: pl.LazyFrame, pairing: Pairing, people: pl.Expr) -> pl.LazyFrame:
    size = pl.when(_GROUP.is_not_null()).then(people.sum().over(_ATTRIBUTE, _GROUP))
    tied = _GROUP.filter(pl.col("size") == pl.col("size").max())
    largest = tied.sort_by(*label_order(tied)).first().over(_ATTRIBUTE)
    named = []
    for attribute, label in pairing.references.items():
        found = is_named(_GROUP, attribute, [label], exact_labels=pairing.exact_labels)
        spelled = _GROUP.filter(found, _ATTRIBUTE == attribute).first()
        named.append(pl.when(_ATTRIBUTE == attribute).then(spelled))
    reference = pl.col("reference")
    is_reference = (_GROUP == reference).fill_null(False)
    absent = sentence("the reference group ", reference, " is absent here")
    return (
        plan.with_columns(size=size)
        .with_columns(reference=pl.coalesce(*named, largest))
        .with_columns(
            partner=pl.when(~is_reference).then(
                pl.when(is_reference).then(_INDEX).max().over("set")
            ),
            partners=(~is_reference | (pl.len().over("set") == 1)).cast(pl.Int64),
            alone=pl.when(_GROUP.ne_missing(reference)).then(absent).fill_null(_NOBODY),
        )
    )


def _against_rest(plan: pl.LazyFrame, table: Table) -> pl.LazyFrame:
    """Pair each group with the total of the other known groups, in its own `rest_` columns.

    `twin` marks the two known groups of a set in which only two have patients. Each is the other's
    rest, so their two rows are the same comparison.
    """
    known = _GROUP.is_not_null()
    has_patients = known & (pl.col("n") > 0)

    def others(name: str) -> pl.Expr:
        value = pl.col(name) * known
        if name in (*COUNT_COLUMNS, EXCLUDED_CASES):
            return value.sum().over("set") - value
        # Subtracting a float from its total would leave a residue where the rest is empty.
        before = value.cum_sum().shift(fill_value=0)
        return (before + value.cum_sum(reverse=True).shift(-1, fill_value=0)).over("set")

    plan = plan.with_columns(others(name).alias(f"rest_{name}") for name in table.sums)
    if PACKED in table.values:
        plan = plan.with_columns(
            rest_packed=rest_of(known, ["set"], table.layout or RecordLayout.of(table.values))
        )
    if PACKED in table.values and next(iter(CLUSTER_MOMENTS)) in table.values:
        plan = with_moments(plan, table.values, "rest_{}".format)
    return plan.with_columns(
        twin=has_patients & (has_patients.sum().over("set") == 2),
        rest_group=("non-" + _GROUP).fill_null("all known"),
        partner=pl.when(known.sum().over("set") > known.cast(pl.UInt32)).then(_INDEX),
        partners=pl.lit(1, pl.Int64),
        alone=pl.lit("no other known group to compare with"),
    )


def _keep_chosen(paired: pl.LazyFrame, pairing: Pairing) -> pl.LazyFrame:
    for attribute, labels in pairing.chosen.items():
        first, second = (
            is_named(pl.col(side), attribute, labels, exact_labels=pairing.exact_labels)
            for side in ("group_1", "group_2")
        )
        keep = (_ATTRIBUTE != attribute) | first
        if pairing.mode != "rest":
            keep |= second & pl.col("partnered")
        paired = paired.filter(keep)
    return paired


def _too_many_pairs(most: int) -> pl.Expr:
    count = pl.col("partners").sum()
    advice = (
        f" pairs, more than the limit of {most:,}. Compare each group with a reference "
        f"instead: {arg('versus', 'largest')}, {arg('versus', {'race': 'White'})} or "
        f"{arg('versus', 'rest')}."
    )
    pieces = ("Every pair of groups would be ", count, advice)
    return fault(count > most, *pieces, argument="versus")


def unknown_groups(
    named: Mapping[str, Sequence[str | None]], argument: str, *, exact_labels: bool
) -> list[pl.Expr]:
    """A sentence for each group that the caller names and the table lacks."""
    faults: list[pl.Expr] = []
    for attribute, group in ((a, group) for a, labels in named.items() for group in labels):
        groups = _GROUP.filter(_ATTRIBUTE == attribute)
        no_attribute = sentence(
            f"{arg(argument)} names the attribute {attribute!r}, but the attributes are ",
            listing(_ATTRIBUTE),
        )
        no_group = sentence(
            f"{arg(argument)} names the group {group!r}, but the groups of {attribute!r} are ",
            listing(groups),
        )
        found = is_named(groups, attribute, [group], exact_labels=exact_labels).any()
        text = pl.when(groups.len() == 0).then(no_attribute).otherwise(no_group)
        faults.append(fault(~found, text, argument=argument))
    return faults


def listing(labels: pl.Expr) -> pl.Expr:
    """The first distinct labels, in quotes, as the end of a sentence."""
    distinct = labels.unique(maintain_order=True)
    shown = ("'" + distinct + "'").fill_null("None").head(_GROUPS_LISTED).str.join(", ")
    more = (
        pl.when(distinct.len() > _GROUPS_LISTED).then(pl.lit(" and others.")).otherwise(pl.lit("."))
    )
    return sentence(shown, more)
