"""Count what a baseline and each other model said of the same rows."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import polars as pl

from polars_fair.counting.job import job_of, total_of
from polars_fair.counting.states import Digit, Family
from polars_fair.counting.tally import tally, tally_packed
from polars_fair.formats.counts import COUNTS, EXCLUDED_SOURCES
from polars_fair.formats.packed import PACKED, RecordLayout, added, state_number, with_states
from polars_fair.formats.spreading import Spread
from polars_fair.formats.strata import stratum_keys
from polars_fair.formats.table import Table, in_order
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import lookup, total
from polars_fair.metrics import CELLS, OUTCOME_AND_PREDICTION
from polars_fair.request.resolve import Request

# A joint cell is an outcome, the baseline's prediction and the other model's.
JOINT = {f"joint_{y}{a}{b}": (y, a, b) for y, a, b in product((0, 1), repeat=3)}
JOINT_STATES = {name: state_number(y, a + 2 * b) for name, (y, a, b) in JOINT.items()}


def count_jointly(request: Request, baseline: int) -> Table:
    """Count the joint cells of the baseline with each other model, for each group.

    The table has `n`, `excluded`, and the people in each joint cell. With weights, each joint cell
    also has `w_` and `w2_` columns. With `cluster`, the buckets are in `packed`.

    Args:
        request: The rows and the models.
        baseline: The baseline's position among the models.
    """
    grouping, clustered = request.grouping, request.sampling.cluster is not None
    others = [index for index in range(len(request.models)) if index != baseline]
    families = [Family((Digit(baseline, 1, 2), Digit(i, 2, 2)), clustered) for i in others]
    job = job_of(request, families)
    keys = [*grouping.strata_keys, "family", "attribute", "group"]
    complete = tuple(JOINT_STATES.values())
    sources = {"n": ("people", complete), "excluded": EXCLUDED_SOURCES["excluded"]}
    for measure in job.layout.measures:
        if measure == MAXIMUM:
            sources[MAXIMUM] = (MAXIMUM, complete)
        else:
            prefix = "" if measure == "people" else f"{measure}_"
            sources |= {prefix + c: (measure, (state,)) for c, state in JOINT_STATES.items()}
    if clustered:
        groups = tally_packed(request, families).group_by(keys).agg(PACKED)
        cells = Spread(job.layout, sources).of(
            groups.with_columns(added(pl.col(PACKED), job.layout))
        )
    else:
        tallied = tally(request, families)
        tallied = tallied if "people" in job.sums else tallied.with_columns(people="rows")
        cells = tallied.group_by(keys).agg(
            total_of(measure, pl.col(measure) * pl.col("state").is_in(states)).alias(name)
            for name, (measure, states) in sources.items()
        )
    plan = in_order(cells.filter(pl.col("n") + pl.col("excluded") > 0), keys[:-1]).with_columns(
        pl.col("n", "excluded", *JOINT).cast(pl.Int64),
        attribute=lookup(grouping.attribute_names, pl.col("attribute"), pl.String),
        model=lookup([request.models[index].name for index in others], pl.col("family"), pl.String),
    )
    values = (*sources, PACKED) if clustered else tuple(sources)
    return Table(plan, tuple(column.name for column in grouping.strata), ("model",), values)


def cells_within(cells: Iterable[str], side: int) -> tuple[str, ...]:
    """The joint cells that make up some cells of the baseline (side 0) or the other model (1)."""
    wanted = [OUTCOME_AND_PREDICTION[cell] for cell in cells]
    return tuple(
        name for name, (y, *predictions) in JOINT.items() if (y, predictions[side]) in wanted
    )


def separate_counts(joint: Table, request: Request, baseline: str) -> Table:
    """Split joint counts into an ordinary counts table with rows for each model."""
    sampling, model = request.sampling, pl.col("model")

    def totals(side: int) -> dict[str, pl.Expr]:
        columns = {
            prefix + cell: total(pl.col(prefix + name) for name in cells_within([cell], side))
            for prefix in sampling.prefixes().values()
            for cell in CELLS
        }
        if sampling.cluster:
            states = {JOINT_STATES[n]: state_number(y, p[side]) for n, (y, *p) in JOINT.items()}
            new_states = [states.get(state, state) for state in range(max(states) + 1)]
            columns[PACKED] = with_states(pl.col(PACKED), new_states, RecordLayout.of(joint.values))
        return columns

    # The baseline has the same counts beside every other model.
    of_baseline = joint.plan.filter(model == model.first()).with_columns(
        **totals(0), model=pl.lit(baseline)
    )
    both = pl.concat([of_baseline, joint.plan.with_columns(**totals(1))])
    position = model.cast(pl.Enum([str(each.name) for each in request.models]))
    plan = both.sort(
        *stratum_keys(len(joint.strata)), position, nulls_last=True, maintain_order=True
    )
    return replace(joint, plan=plan, values=COUNTS.values(*sampling.given))
