"""Cells, and the sums over patients of their products, for `cluster`.

A patient's product changes only at the levels of that patient's own scores. So each level notes the
change, and changes add up across patients as cells do: no patient needs a row for each threshold.

Patients are grouped once, with every attribute in one key. That settles each attribute in which a
patient never changes. Only for the others is the patient kept, until the groups have their labels.
"""

from collections.abc import Mapping, Sequence
from math import inf

import polars as pl

from polars_fair.counting.cells import accumulate, sides
from polars_fair.counting.choose import packer
from polars_fair.counting.codes import unsigned
from polars_fair.counting.groups import early_limit_guard, name_groups
from polars_fair.counting.job import POLARS, States
from polars_fair.counting.packing import Budget, Packing
from polars_fair.counting.states import families_of, measures_of
from polars_fair.counting.tally import decode
from polars_fair.formats.counts import CLUSTER_MOMENTS
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.expressions import sum_where
from polars_fair.lazy.guards import faults_of, guard
from polars_fair.metrics import OUTCOME_AND_PREDICTION
from polars_fair.request.resolve import Request

_CLUSTER = pl.col("cluster")
# A product with a flagged cell is 0 above every score, and is added up from there.
_MOMENTS = {
    name: (name, any(OUTCOME_AND_PREDICTION[cell][1] for cell in cells))
    for name, cells in CLUSTER_MOMENTS.items()
}


def totals_by_patient(rows: pl.LazyFrame, request: Request, *also: str) -> pl.LazyFrame:
    """The one scan: labelled totals by level, with the sums of some columns `also`."""
    packing, mass = one_key(request), "w_" if request.sampling.weight else ""
    totals = _by_attribute(_by_level(rows, request, packing, also), request, packing, mass, also)
    people = pl.col("y0") + pl.col("y1") + pl.col("excluded")
    return with_labels(totals, request, packing, pl.col("model") == 0, people)


def cells_by_patient(labelled: pl.LazyFrame, request: Request) -> pl.LazyFrame:
    """What `to_cells` gives, with the moments."""
    grouping, prefixes = request.grouping, request.sampling.prefixes()
    mass = "w_" if request.sampling.weight else ""
    keys = [*grouping.strata_keys, "attribute", "group", "model"]
    sums = ["excluded", *(f"{prefix}y{y}" for prefix in prefixes.values() for y in (0, 1))]
    unsettled = _with_changes(labelled, [*keys, "cluster"], mass, _CLUSTER.is_not_null())
    binned = unsettled.group_by(*keys, "level").agg(pl.col(*sums, *_MOMENTS).sum())
    thresholds = [model.reading.levels - 1 for model in request.models]
    cells = accumulate(binned, thresholds, keys, sides(prefixes.values()) | _MOMENTS)
    # Changes that cancel can leave a residue.
    return cells.with_columns(
        pl.when(pl.col(mass + a) > 0, pl.col(mass + b) > 0).then(name).otherwise(0.0).clip(0)
        for name, (a, b) in CLUSTER_MOMENTS.items()
    )


def one_key(request: Request) -> Packing:
    """A packing of every stratum and attribute into one key."""
    return packer(request.grouping, [States(pl.lit(0), range(1), 0)], 0)(Budget(inf, inf))


def with_keys(
    rows: pl.LazyFrame, request: Request, packing: Packing, values: Mapping[str, pl.Expr]
) -> pl.LazyFrame:
    """Each row's `cluster`, the words of its key, and some `values`."""
    strata = [pl.col(f"stratum{index}") for index in range(len(packing.strata))]
    columns = {index: pl.col(f"column{index}") for index in range(len(packing.columns))}
    return packing.split(
        rows.with_columns(**packing.coded())
        .filter(early_limit_guard(strata, columns, packing, request.grouping))
        .select("cluster", key=packing.key(packing.blocks[0]), **values)
    )


def faulty(request: Request) -> dict[str, pl.Expr]:
    """The rows of each check, as values to add up."""
    return {f"check{index}": check.rows for index, check in enumerate(request.checks())}


def strata_in(packing: Packing) -> dict[str, pl.Expr]:
    """The code of each stratum in a key."""
    return {f"at{i}": packing.read(place) for i, place in enumerate(packing.strata_places)}


def varying(packing: Packing, patient: Sequence[str]) -> dict[str, pl.Expr]:
    """For each word, as `odd<word>`, the bits that differ among a patient's keys."""
    words = {name: pl.col(name) for name in packing.words}
    return {f"odd{n}": (w.bitwise_or() ^ w.bitwise_and()).over(patient) for n, w in words.items()}


def with_labels(
    totals: pl.LazyFrame, request: Request, packing: Packing, once: pl.Expr, people: pl.Expr
) -> pl.LazyFrame:
    """Refuse faulty rows, which each attribute's totals hold `once`, and name the groups."""
    grouping, source = request.grouping, request.source
    totals = (collect(totals).lazy() if source.eager else totals).with_columns(slot=packing.slot())
    once &= pl.col("slot") == 0
    checks = request.checks()
    faults = faults_of(checks, [sum_where(f"check{i}", once) for i in range(len(checks))])
    return name_groups(decode(guard(totals, faults), packing, grouping), grouping, people)


def _by_level(
    rows: pl.LazyFrame, request: Request, packing: Packing, also: Sequence[str]
) -> pl.LazyFrame:
    """Totals for each patient, key, model and level. A check's faulty rows are one of them."""
    readings = list(request.readings())
    narrow = unsigned(max(own.levels for own in request.readings().values()).bit_length())
    complete = pl.all_horizontal(pl.col(readings).is_not_null())
    kinds = {f"y{y}": complete & (pl.col("y") == y) for y in (0, 1)}
    values, measures = (
        faulty(request) | {n: pl.col(n) for n in also},
        measures_of(families_of(request)[0], request, POLARS),
    )
    for name, prefix in request.sampling.prefixes().items():
        for kind, own in (kinds if prefix else kinds | {"excluded": ~complete}).items():
            values[prefix + kind] = own if name == "rows" else measures[name] * own.fill_null(False)
    levels = {str(i): pl.col(name).fill_null(0).cast(narrow) for i, name in enumerate(readings[1:])}
    keyed = with_keys(rows, request, packing, values | levels)
    kept = ["cluster", *packing.words]
    stacked = keyed.unpivot(list(levels), index=[*kept, *values], value_name="level")
    model = pl.col("variable").cast(pl.UInt32) if len(levels) > 1 else pl.lit(0, pl.UInt32)
    keys = [*kept, "level", *["model"] * (len(levels) > 1)]
    totals = stacked.with_columns(model=model).group_by(keys).agg(pl.col(*values).sum())
    return totals if len(levels) > 1 else totals.with_columns(model=model)


def _by_attribute(
    levels: pl.LazyFrame, request: Request, packing: Packing, mass: str, also: Sequence[str]
) -> pl.LazyFrame:
    """Totals and changes for each attribute's own key. `cluster` is null where that is settled."""
    strata = strata_in(packing)
    patient = ["cluster", *["model"] * (len(request.models) > 1), *strata]
    odd = varying(packing, patient)
    changed = _with_changes(levels.with_columns(**strata), patient, mass, None, **odd)
    unsettled = pl.any_horizontal(pl.col(*odd) != 0)
    keys = [*packing.words, "cluster", "model", "level"]
    sums = pl.col("^(w2?_)?y[01]$", "excluded", "^check.*$", *_MOMENTS, *also)
    return (
        packing.attribute_totals(changed, "odd")
        .with_columns(
            pl.when(unsettled).then(_CLUSTER), pl.col(pl.UInt32).exclude(*keys).cast(pl.Int64)
        )
        .group_by(keys)
        .agg(sums.sum())
        .cast({"level": pl.Int64, "model": pl.Int64})
    )


def _with_changes(
    plan: pl.LazyFrame, patient: Sequence[str], mass: str, only: pl.Expr | None, **also: pl.Expr
) -> pl.LazyFrame:
    """Set each moment to what a row's totals add to it, by being on its side of a threshold."""
    own = {y: pl.col(f"{mass}y{y}").cast(pl.Float64) for y in (0, 1)}
    # The patient's other rows: those above this one are flagged, and those below are not.
    others = {
        cell: own[y].cum_sum(reverse=bool(flagged)).over(patient) - own[y]
        for cell, (y, flagged) in OUTCOME_AND_PREDICTION.items()
    }

    def size(cell: str, flagged: bool) -> pl.Expr:
        y, side = OUTCOME_AND_PREDICTION[cell]
        return pl.col(cell) + own[y] if side == flagged else pl.col(cell)

    changes = {}
    for name, (a, b) in CLUSTER_MOMENTS.items():
        side = _MOMENTS[name][1]
        change = size(a, side) * size(b, side) - size(a, not side) * size(b, not side)
        changes[name] = change if only is None else pl.when(only).then(change).otherwise(name)
    return plan.sort("level").with_columns(**others, **also).with_columns(**changes)
