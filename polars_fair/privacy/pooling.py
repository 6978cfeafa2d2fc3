"""Merge small groups, so that a counts table can be shown."""

from dataclasses import replace
from itertools import combinations

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument, fixed_by, warn
from polars_fair.formats.counts import EXCLUDED_CASES
from polars_fair.formats.intersections import columns_of
from polars_fair.formats.opening import open_counts
from polars_fair.formats.pools import MEMBERS, pooled_label, pools_in
from polars_fair.formats.stored import AnyStored, Collected
from polars_fair.formats.strata import stratum_keys
from polars_fair.formats.table import Table, in_order
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import CELLS
from polars_fair.options.values import is_whole
from polars_fair.privacy.pool_rule import merge

# The excluded rows are two counts: the known cases, and the others.
PROTECTED = (*CELLS, "lost_cases", "lost_others")
USUAL_MIN_COUNT = 11
_PROTECTED = pl.col(PROTECTED)


def check_min_count(min_count: object) -> None:
    """Refuse anything but a whole number of 1 or more."""
    if not is_whole(min_count, 1):
        raise bad_argument("min_count", "must be a whole number of 1 or more, such as 11.")


def is_small(counts: pl.Expr, min_count: int) -> pl.Expr:
    """Whether any of some columns holds a count that may not be shown."""
    return pl.any_horizontal((counts > 0) & (counts < min_count))


def with_small_groups_pooled(stored: AnyStored, min_count: int, *, exact_labels: bool) -> Collected:
    """The result of `pool_small`."""
    check_min_count(min_count)
    table = open_counts(stored, needs_outcomes=False, exact_labels=exact_labels)
    if stored.counted_with("cluster"):
        raise fixed_by(
            "cluster",
            f"A table counted with {arg('cluster')} cannot be protected: a cell of many rows may "
            "be one patient, and a small group's bucket can be one patient followed over time. "
            "Count one row for each patient or, if the limit is on rows, count without",
        )
    keys = stratum_keys(len(table.strata))
    stratum = pl.struct(keys).rle_id() if keys else pl.lit(0)
    cases = pl.col(EXCLUDED_CASES).fill_null(0) if EXCLUDED_CASES in table.values else pl.lit(0)
    rows = collect(table.plan).with_columns(
        stratum=stratum,
        set=pl.struct(table.keys).rle_id(),
        lost_cases=cases,
        lost_others=pl.col("excluded") - cases,
    )
    _refuse_sweeps(rows, table)
    _refuse_shared_parts(rows)
    _refuse_unequal_models(rows, table)
    too_small = is_small(_PROTECTED.sum().over("set"), min_count)
    kept = rows.filter(~too_small.any().over("stratum"))
    _refuse_unequal_totals(kept, table, min_count)
    pools = _relabelled(kept, min_count).group_by("set", *table.keys, "group")
    merged = table.kind.merged(pools, table.values)
    table = replace(table, plan=in_order(merged, ["set"]))
    counts = table.collected("in-memory")
    before, after = rows["stratum"].n_unique(), kept["stratum"].n_unique()
    if before == after:
        return counts
    # The strata are not named: their values are patient data, and warnings end up in logs.
    what = f"{before - after} of {before} strata" if keys else "the whole table"
    advice = f" Coarser strata in {arg('by')} would keep more." if keys else ""
    reason = f"even with all groups merged, a count would be above 0 and below {min_count}"
    warn(f"Withheld {what}, for every attribute: {reason}.{advice}")
    return counts


def _relabelled(rows: pl.DataFrame, min_count: int) -> pl.LazyFrame:
    """Give each group its pool's label.

    All models get the same pools. Otherwise, subtracting one model's counts from another's could
    undo the merging.
    """
    keys = ["stratum", "attribute"]
    attributes = (
        rows.filter(is_small(_PROTECTED, min_count).any().over(keys))
        .with_columns(cells=pl.concat_list(_PROTECTED))
        .group_by(*keys, "group", maintain_order=True)
        .agg(pl.col("cells").explode(empty_as_null=False))
        .group_by(keys, maintain_order=True)
        .agg("group", "cells")
    )
    # A group that was pooled before is listed by its members.
    moves, earlier = [], pools_in(rows.lazy())
    for stratum, attribute, labels, cells in attributes.iter_rows():
        for members in merge(cells, min_count):
            if len(members) > 1:
                names = [labels[position] for position in members]
                everyone = (group for name in names for group in earlier.get(name, [name]))
                moves.append((stratum, attribute, names, pooled_label(everyone)))
    schema = {**rows.select(keys).schema, "group": pl.List(pl.String), "pool": pl.String()}
    pools = pl.LazyFrame(moves, schema, orient="row").explode("group", empty_as_null=False)
    return (
        rows.lazy()
        .join(pools, on=[*keys, "group"], how="left", nulls_equal=True)
        .with_columns(group=pl.coalesce("pool", "group"))
    )


def _refuse_sweeps(rows: pl.DataFrame, table: Table) -> None:
    if "threshold" not in table.variants:
        return
    model = ["stratum", *(name for name in table.variants if name != "threshold")]
    if rows.select((pl.col("threshold").n_unique().over(model) > 1).any()).item():
        raise InputError(
            "A sweep cannot be protected: the counts at one threshold, minus those at the next, "
            "are the few patients who score between them. Keep one threshold for each model.",
            argument="threshold",
        )


def _refuse_shared_parts(rows: pl.DataFrame) -> None:
    members = pl.coalesce(MEMBERS, pl.concat_list("group")).explode(empty_as_null=False)
    labels = rows.group_by("attribute").agg(members.unique())
    columns = {attribute: columns_of(attribute, groups) for attribute, groups in labels.iter_rows()}
    together = rows.group_by("stratum", maintain_order=True).agg(
        pl.col("attribute").unique(maintain_order=True)
    )
    for attributes in together["attribute"].unique(maintain_order=True).to_list():
        for first, second in combinations(attributes, 2):
            if shared := columns[first] & columns[second]:
                raise InputError(
                    f"The attributes {first!r} and {second!r} cannot be protected together: both "
                    f"divide the patients by {min(shared)!r}, so subtracting one's groups from "
                    "the other's can undo the merging. Keep only one of them.",
                    column=min(shared),
                    argument="sensitive",
                )


def _refuse_unequal_models(rows: pl.DataFrame, table: Table) -> None:
    if "model" not in table.variants:
        return
    group = ["stratum", "attribute", "group"]
    patients = pl.struct("n", "excluded", positive=pl.col("tp") + pl.col("fn"))
    models = pl.col("set").n_unique().over("stratum", "attribute")
    unequal = (patients.n_unique().over(group) > 1) | (pl.len().over(group) < models)
    if rows.select(unequal.any()).item():
        raise InputError(
            "The models in this table cannot be protected together: they were counted on "
            "different rows or groups, and subtracting them gives the patients that only one has. "
            f"Count them in one call, with a list in {arg('y_pred')} or {arg('y_score')}."
        )


def _refuse_unequal_totals(rows: pl.DataFrame, table: Table, min_count: int) -> None:
    totals = rows.group_by("stratum", *table.variants, "attribute").agg(pl.col(PROTECTED).sum())
    steps = totals.group_by("stratum", *table.variants).agg(
        is_small(pl.col(PROTECTED).sort().diff(), min_count).any().alias("small")
    )
    if steps["small"].any():
        raise InputError(
            "The attributes in this table cannot be protected together: their totals differ by a "
            "small count, so some groups were removed. Pool the whole table, and filter it after."
        )
