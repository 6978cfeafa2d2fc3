"""Open a stored table: check its rows, add up those with equal keys, and put them in order."""

from collections.abc import Container, Sequence
from dataclasses import replace

import polars as pl

from polars_fair.errors import InputError, arg
from polars_fair.formats.buckets import bucket_faults, with_buckets_packed
from polars_fair.formats.counts import CLUSTER_MOMENTS
from polars_fair.formats.kinds import BUCKET_BIN
from polars_fair.formats.labels import EVERYONE
from polars_fair.formats.pools import with_members
from polars_fair.formats.scores import CLASSES, SCORES
from polars_fair.formats.spellings import with_usual_groups
from polars_fair.formats.stored import HOW_TO_GET_COUNTS, AnyStored
from polars_fair.formats.strata import stratum_keys
from polars_fair.formats.table import ScoreTable, Table, in_order
from polars_fair.lazy.expressions import column_named
from polars_fair.lazy.guards import fault, guard
from polars_fair.options.values import Strata


def open_table(
    stored: AnyStored,
    by: Strata = None,
    *,
    overall: bool = False,
    exact_labels: bool,
    known_parts: bool = False,
) -> Table:
    """Open a table of any kind. Models and attributes stay in order of first appearance.

    Where some of a group's patients were counted in format 1 with `cluster`, and others in format
    2, the group has a row for each. `stats.design.with_design` joins the two.

    Args:
        stored: The table.
        by: The strata to keep. The others are pooled.
        overall: Adds rows for the whole cohort, with a null `attribute`.
        exact_labels: Keeps apart the labels that are only spelled differently.
        known_parts: As in `TableKind.merged`. It is for a table that will not be stored.
    """
    kind, table = stored.kind, _selected(stored, by)
    values, pools_strata = table.values, len(table.strata) < len(stored.strata)
    faults = kind.faults([*table.variants, *values])
    if stored.bucketed:
        group = [*table.keys, "group", *(["pooled"] if pools_strata else [])]
        faults += bucket_faults(kind, values, group)
    plan = guard(table.plan, faults)
    if stored.bucketed:
        plan = with_buckets_packed(plan, kind, values)
    if pools_strata:
        plan = refuse_uneven_strata(plan, table, pl.col("pooled"))
    if not exact_labels:
        plan = with_usual_groups(plan)
    within_group = [name for name in (*kind.bins, BUCKET_BIN) if name in values]
    if moments := [name for name in CLUSTER_MOMENTS if name in values]:
        within_group.append("in_format_2")
        plan = plan.with_columns(in_format_2=pl.col(moments[0]).is_null())
    if moments and pools_strata:
        # Moments cannot show who is in several strata. At worst everybody is in all k of them, and
        # then the moments are k times their sum.
        strata = pl.col("pooled").n_unique().over(*table.keys, "group", "in_format_2")
        plan = plan.with_columns(pl.col(moments) * strata)
    groups = _numbered(plan, table.keys, overall).group_by(*table.keys, "group", *within_group)
    merged = kind.merged(groups, values, pl.col("seen").min(), known_parts=known_parts)
    return replace(table, plan=with_members(as_first_seen(merged, table.keys, *within_group)))


def open_counts(
    stored: AnyStored,
    by: Strata = None,
    *,
    overall: bool = False,
    needs_outcomes: bool = True,
    exact_labels: bool,
    known_parts: bool = False,
) -> Table:
    """`open_table` for a step that needs counts."""
    require_counts(stored)
    if needs_outcomes and not stored.kind.outcomes:
        raise outcomes_needed()
    return open_table(
        stored, by, overall=overall, exact_labels=exact_labels, known_parts=known_parts
    )


def open_scores(
    stored: AnyStored,
    by: Strata = None,
    *,
    overall: bool = False,
    exact_labels: bool,
    known_parts: bool = False,
) -> ScoreTable:
    """`open_table` for a step that needs scores."""
    require_scores(stored)
    return ScoreTable.of(
        open_table(stored, by, overall=overall, exact_labels=exact_labels, known_parts=known_parts)
    )


def require_counts(stored: AnyStored) -> None:
    """Refuse a score table."""
    if stored.kind is SCORES:
        raise InputError(f"This is a score table, not a counts table. {HOW_TO_GET_COUNTS}")


def require_scores(stored: AnyStored) -> None:
    """Refuse any table but a score table."""
    if stored.kind is not SCORES:
        rows = f"Patient rows need {arg('y_true')}, {arg('y_score')} and {arg('sensitive')}"
        raise InputError(f"This is not a score table, which {SCORES.made_by} makes. {rows}.")


def _selected(stored: AnyStored, by: Strata) -> Table:
    """The columns under the names and types that a plan uses.

    The strata that `by` leaves out are together in the struct `pooled`.
    """
    kind, types, names = stored.kind, stored.types(), stored.schema.names()
    strata = stored.strata_kept(by)
    keys = stratum_keys(len(strata))
    columns = {key: column_named(name, names) for key, name in zip(keys, strata, strict=True)}
    totals_stored = kind.stored_names(stored.values[len(kind.bins) :]).values()
    for name, dtype in types.items():
        if name not in totals_stored or name in kind.bucket_keys:
            columns[name] = pl.col(name).cast(dtype)
    for totals in stored.totals:
        stored_names = kind.stored_names(totals.columns)
        for name in totals.columns:
            value = pl.col(stored_names[name]) if name in stored_names else pl.lit(0)
            columns[name] = value.cast(totals.dtype)
    if others := [column_named(name, names) for name in stored.strata if name not in strata]:
        columns["pooled"] = pl.struct(others)
    return Table(
        stored.frame.lazy().select(**columns), strata, stored.variants, stored.values, kind
    )


def refuse_uneven_strata(plan: pl.LazyFrame, table: Table, pooled: pl.Expr) -> pl.LazyFrame:
    """Refuse to pool strata if only some have an attribute, a model or a threshold.

    It is allowed if each of those still covers the same patients, as when every attribute was
    counted into a separate file.
    """
    kept: Sequence[str | pl.Expr] = stratum_keys(len(table.strata))
    kept = kept or [pl.lit(0)]
    partial = pooled.n_unique().over(table.keys) < pooled.n_unique().over(kept)
    uneven = partial & differ_in_patients(table.values, table.keys, kept)
    what = (
        pl.lit(f"the {name} '") + pl.col(name).cast(pl.String) + "'"
        for name in table.keys[len(table.strata) :]
    )
    named = pl.concat_str(what, separator=" with ").filter(uneven).first()
    advice = (
        ", so a pooled audit would cover only a part of the patients. Count them all with the same "
        f"attributes, models and thresholds, or keep them apart in {arg('by')}."
    )
    pieces = ("Only some of the strata to be pooled have ", named, advice)
    return guard(plan, [fault(uneven.any(), *pieces, argument="by")])


def differ_in_patients(
    values: Container[str], keys: Sequence[str], within: Sequence[str | pl.Expr]
) -> pl.Expr:
    """Whether the attributes, models and thresholds of a stratum cover different patients."""
    positives = [name for name in ("tp", "fn", CLASSES[0]) if name in values]
    rows, cases = (
        pl.sum_horizontal(0, *names).sum().over(keys) for names in (["n", "excluded"], positives)
    )
    # Models that were counted apart may have excluded different rows.
    complete = pl.col("excluded").sum().over(within) == 0
    return (rows.n_unique().over(within) > 1) | (complete & (cases.n_unique().over(within) > 1))


def _numbered(plan: pl.LazyFrame, keys: Sequence[str], overall: bool) -> pl.LazyFrame:
    """Number the rows in the column `seen`, and add rows for the whole cohort if asked.

    Those are a copy of one attribute's rows, with a null attribute, and are numbered last. Every
    attribute covers all the patients unless groups were filtered out, so the one with the most
    patients is copied.
    """
    plan, attribute = plan.with_row_index("seen"), pl.col("attribute")
    if not overall:
        return plan
    fullest = attribute.sort_by("size", "attribute").last()
    copy = pl.col("copy") == 1
    return (
        plan.with_columns(size=(pl.col("n") + pl.col("excluded")).sum().over(keys))
        .with_columns(copy=attribute == (fullest.over(keys[:-1]) if keys[:-1] else fullest))
        .with_columns(copy=pl.int_ranges(pl.col("copy") + 1))
        .explode("copy", empty_as_null=False)
        .with_columns(
            attribute=pl.when(~copy).then(attribute),
            group=pl.when(copy).then(pl.lit(EVERYONE)).otherwise("group"),
            seen=pl.when(copy).then(pl.col("seen").max() + 1).otherwise("seen"),
        )
    )


def unnamed(plan: pl.LazyFrame) -> pl.LazyFrame:
    """Make the whole cohort's `group` null for the result. It had a label for writing notes."""
    return plan.with_columns(group=pl.when(pl.col("attribute").is_not_null()).then("group"))


def as_first_seen(merged: pl.LazyFrame, keys: Sequence[str], *after: str) -> pl.LazyFrame:
    """Sort by the keys, with models and attributes in order of first appearance (`seen`)."""
    order = [pl.col("seen").min().over(k) if k in ("model", "attribute") else k for k in keys]
    return in_order(merged, order, *after).drop("seen")


def outcomes_needed() -> InputError:
    """The error for a result that needs outcomes, when the counts have none."""
    return InputError(
        f"Without {arg('y_true')}, only selection rates are known. Count with it, or compare "
        f"with {arg('metrics', 'independence')}.",
        argument="y_true",
    )
