"""Count what a baseline and each other model said of the same rows."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import combinations_with_replacement, product

import polars as pl

from polars_fair.counting import patients
from polars_fair.counting.job import Job, job_of
from polars_fair.counting.states import EXCLUDED, Digit, Family, encoded
from polars_fair.counting.tally import read, tally
from polars_fair.formats.counts import CLUSTER_MOMENTS, COUNTS
from polars_fair.formats.strata import stratum_keys
from polars_fair.formats.table import Table, in_order
from polars_fair.lazy.expressions import lookup, total
from polars_fair.metrics import CELLS, OUTCOME_AND_PREDICTION
from polars_fair.request.resolve import Request

# A joint cell is an outcome, the baseline's prediction and the other model's.
JOINT = {f"joint_{y}{a}{b}": (y, a, b) for y, a, b in product((0, 1), repeat=3)}


def moment(first: str, second: str) -> str:
    """The column with the sum, over patients, of the product of their totals in two cells."""
    return "_by_".join(sorted((first, second)))


_MOMENTS = {moment(a, b): (a, b) for a, b in combinations_with_replacement(JOINT, 2)}


def count_jointly(request: Request, baseline: int, *, precise: bool) -> Table:
    """Count the joint cells of the baseline with each other model, for each group.

    The table has `n`, `excluded` and the mass of each joint cell. With weights, each joint cell
    also has `people_` and `w2_` columns.

    Args:
        request: The rows and the models.
        baseline: The baseline's position among the models.
        precise: Whether to add the moments, which intervals need. Without clusters, the moment of
            two different cells is 0 and is left out.
    """
    grouping, sampling = request.grouping, request.sampling
    others = [index for index in range(len(request.models)) if index != baseline]
    job = job_of(request, [Family((Digit(baseline, 1, 2), Digit(index, 2, 2))) for index in others])
    keys = [*grouping.strata_keys, "family", "attribute", "group"]
    rows = read(request.source, request.inputs())
    if sampling.cluster and precise:
        cells = _by_patient(rows, request, job, keys)
        values = (*_sums(request, pl.col("state"), pl.col, precise=False), *_MOMENTS)
    else:
        sums = _sums(request, pl.col("state"), pl.col, precise=precise)
        totals = tally(rows, job, request.source).group_by(keys)
        cells, values = totals.agg(**{n: term.sum() for n, term in sums.items()}), tuple(sums)
    plan = in_order(cells.filter(pl.col("n") + pl.col("excluded") > 0), keys[:-1]).with_columns(
        pl.col("n", "excluded").cast(pl.Int64),
        attribute=lookup(grouping.attribute_names, pl.col("attribute"), pl.String),
        model=lookup([request.models[index].name for index in others], pl.col("family"), pl.String),
    )
    return Table(plan, tuple(column.name for column in grouping.strata), ("model",), values)


def _sums(
    request: Request, state: pl.Expr, measure: Callable[[str], pl.Expr], *, precise: bool
) -> dict[str, pl.Expr]:
    """What one row adds to each total, given its state."""
    people = next(iter(request.sampling.prefixes()))
    mass, squares = ("w", "w2") if request.sampling.weight else (people, people)
    inside = {cell: state == encoded(y, [(a, 1), (b, 2)]) for cell, (y, a, b) in JOINT.items()}
    sums = {
        "n": measure(people) * (state != EXCLUDED),
        "excluded": measure(people) * (state == EXCLUDED),
    }
    sums |= {cell: measure(mass).cast(pl.Float64) * is_inside for cell, is_inside in inside.items()}
    if request.sampling.weight:
        for cell, is_inside in inside.items():
            sums[f"people_{cell}"] = measure(people) * is_inside
            sums[f"w2_{cell}"] = measure("w2") * is_inside
    if precise:
        sums |= {
            moment(c, c): measure(squares).cast(pl.Float64) * is_inside
            for c, is_inside in inside.items()
        }
    return sums


def _by_patient(rows: pl.LazyFrame, request: Request, job: Job, keys: list[str]) -> pl.LazyFrame:
    """The joint cells and their moments, for clustered rows.

    As in `patients`, a patient's id is kept past the first group-by only if one of their attributes
    differs between their rows.
    """
    packing, cluster = patients.one_key(request), pl.col("cluster")
    strata, checks, measures = (
        patients.strata_in(packing),
        patients.faulty(request),
        job.measures[0],
    )
    states = {str(index): family.expr.cast(pl.UInt8) for index, family in enumerate(job.families)}
    kept, odd = ["cluster", *packing.words], patients.varying(packing, ["cluster", *strata])
    stacked = patients.with_keys(rows, request, packing, {**checks, **measures, **states}).unpivot(
        list(states), index=[*kept, *checks, *measures], value_name="state"
    )
    one = pl.lit(1, pl.Int64)
    sums = _sums(
        request, pl.col("state"), lambda n: one if n == "rows" else pl.col(n), precise=False
    )
    products = {name: pl.col(a) * pl.col(b) for name, (a, b) in _MOMENTS.items()}
    totals = pl.col(*sums, *_MOMENTS, *checks).sum()
    unsettled = pl.when(pl.any_horizontal(pl.col(*odd) != 0)).then(cluster)
    joined = (
        stacked.with_columns(**sums, turn=pl.col("variable").cast(pl.UInt32))
        .group_by(*kept, "turn")
        .agg(pl.col(*sums, *checks).sum())
        .with_columns(**strata)
        .with_columns(**odd)
        .with_columns(unsettled, **products)
        .group_by(*kept, *odd, "turn")
        .agg(totals)
    )
    apart = (
        packing.attribute_totals(joined, "odd")
        .with_columns(unsettled)
        .group_by(*kept, "turn")
        .agg(totals)
    )
    people = pl.col("n") + pl.col("excluded")
    final_moments = (
        pl.when(cluster.is_null()).then(n).otherwise(moment_value)
        for n, moment_value in products.items()
    )
    return (
        patients.with_labels(apart, request, packing, pl.col("turn") == 0, people)
        .with_columns(family="turn")
        .group_by(*keys, "cluster")
        .agg(totals)
        .with_columns(final_moments)
        .group_by(keys)
        .agg(totals)
    )


def cells_within(cells: Iterable[str], side: int) -> tuple[str, ...]:
    """The joint cells that make up some cells of the baseline (side 0) or the other model (1)."""
    wanted = [OUTCOME_AND_PREDICTION[cell] for cell in cells]
    return tuple(
        name for name, (y, *predictions) in JOINT.items() if (y, predictions[side]) in wanted
    )


def separate_counts(joint: Table, request: Request, baseline: str) -> Table:
    """Split joint counts into an ordinary counts table with rows for each model.

    With clusters, the joint counts must have been made with `precise=True`.
    """
    sampling, model = request.sampling, pl.col("model")
    prefixes = {"": "people_", "w_": "", "w2_": "w2_"} if sampling.weight else {"": ""}

    def totals(side: int) -> dict[str, pl.Expr]:
        columns = {
            prefix + cell: total(pl.col(source + name) for name in cells_within([cell], side))
            for prefix, source in prefixes.items()
            for cell in CELLS
        }
        for name, cells in CLUSTER_MOMENTS.items() if sampling.cluster else ():
            pairs = product(*(cells_within([cell], side) for cell in cells))
            columns[name] = total(pl.col(moment(*pair)) for pair in pairs)
        return columns

    # The baseline has the same counts beside every other model.
    of_baseline = joint.plan.filter(model == model.first()).with_columns(
        **totals(0), model=pl.lit(baseline)
    )
    both = pl.concat([of_baseline, joint.plan.with_columns(**totals(1))]).cast(
        dict.fromkeys(CELLS, pl.Int64)
    )
    position = model.cast(pl.Enum([str(each.name) for each in request.models]))
    plan = both.sort(
        *stratum_keys(len(joint.strata)), position, nulls_last=True, maintain_order=True
    )
    return replace(joint, plan=plan, values=COUNTS.values(*sampling.given))
