"""A sweep with what a choice needs: each threshold's cost, its rates, and its place on each axis.

A sum of absolute differences is within a tolerance exactly when every signed sum is. So a metric
has an axis for each choice of signs, on which no two groups may be far apart.
"""

from dataclasses import replace
from itertools import combinations, product

import polars as pl

from polars_fair.comparing.pairs import unknown_groups
from polars_fair.comparing.usefulness import with_model_state
from polars_fair.errors import InputError, arg, two_ways, unknown_name
from polars_fair.formats.comparison import GATE_MODEL
from polars_fair.formats.spellings import is_named
from polars_fair.formats.table import Table
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.expressions import total
from polars_fair.lazy.guards import guard
from polars_fair.metrics import CELLS, RATES, Metric, Rate
from polars_fair.remedies.constraints import Goal
from polars_fair.stats.design import GroupTotals, with_design
from polars_fair.stats.margins import add_margins
from polars_fair.stats.normal import Tail, chance_above, quantile, z_above
from polars_fair.stats.proportions import far_margin_below


def axes(metric: Metric) -> dict[str, tuple[int, ...]]:
    """The name of each axis of a metric, and the sign of each rate on that axis.

    An axis has three columns: `<name>`, `<name>_low` and `<name>_high`.
    """
    choices = ((1, *signs) for signs in product((1, -1), repeat=len(metric.parts) - 1))
    return {f"{metric.name}_axis{index}": signs for index, signs in enumerate(choices)}


def open_sweep(table: Table, goal: Goal, *, exact_labels: bool) -> pl.DataFrame:
    """Check and collect a sweep, and add the columns that a choice needs.

    The rows are sorted by `problem`, which numbers each stratum and model, then by `member`, which
    identifies a group within it, and then by threshold.
    """
    how = f"Count with {arg('y_score')} and several numbers in {arg('threshold')}."
    no_sweep = InputError(f"Choosing needs the counts of a sweep. {how}", argument="threshold")
    if "threshold" not in table.variants:
        raise no_sweep
    table = with_design(table)
    unknown = unknown_groups(goal.exempt, "exempt", exact_labels=exact_labels)
    rows = collect(guard(table.plan, unknown))
    if rows.is_empty():
        raise InputError(
            "The counts table has no rows to choose from. Check the filters before it."
        )
    if goal.per_group is not None:
        if goal.per_group not in (names := rows["attribute"].unique(maintain_order=True)):
            raise unknown_name("attribute", goal.per_group, names, "per_group")
        rows = rows.filter(attribute=goal.per_group)
    problem_keys = [key for key in table.keys if key not in ("threshold", "attribute")]
    exempt = [
        (pl.col("attribute") == name)
        & is_named(pl.col("group"), name, labels, exact_labels=exact_labels)
        for name, labels in goal.exempt.items()
    ]
    rows = (
        rows.with_row_index("member")
        .with_columns(
            pl.col("member").min().over(*problem_keys, "attribute", "group"),
            problem=pl.struct(problem_keys).rle_id() if problem_keys else 0,
            exempt=pl.any_horizontal(False, *exempt),
        )
        .sort("problem", "member", "threshold")
    )
    _refuse_uneven(rows)
    if rows.select((pl.len().over("member") < 2).any()).item():
        raise no_sweep
    design = GroupTotals(pl.col, table.values)
    # Each stratum is solved by itself, so its model is judged by itself too.
    by_stratum = replace(table, strata=(), variants=(*table.keys[:-1],))
    plan = (
        with_model_state(rows.lazy(), by_stratum)
        .select(*rows.columns, GATE_MODEL)
        .with_columns(
            **design.columns(RATES, precise=goal.has_margins),
            cost=(goal.miss_cost * design.mass(("fn",)) + design.mass(("fp",))).cast(pl.Float64),
            flagged=design.mass(("tp", "fp")).cast(pl.Float64),
            unflagged=design.mass(("fn", "tn")).cast(pl.Float64),
            if_nobody=design.mass(("tp", "fn")) * goal.miss_cost,
            if_everybody=design.mass(("fp", "tn")),
            mass=design.mass(CELLS).cast(pl.Float64),
        )
    )
    return collect(_with_axes(_with_bounds(plan, design, goal), design, goal), "in-memory")


def _refuse_uneven(rows: pl.DataFrame) -> None:
    """Costs can be compared only if every threshold was counted on the same patients."""
    patients = pl.struct("n", events=pl.col("tp") + pl.col("fn")).n_unique().over("member")
    thresholds = pl.col("threshold").n_unique().over("problem")
    if rows.select(((patients > 1) | (pl.len().over("member") < thresholds)).any()).item():
        merged = two_ways("concatenated", "merged")
        raise InputError(
            f"The thresholds of this table were not all counted on the same patients, as when "
            f"sweeps on different grids are {merged}. Keep only the thresholds that all share.",
            argument="threshold",
        )


def _with_bounds(plan: pl.LazyFrame, design: GroupTotals, goal: Goal) -> pl.LazyFrame:
    """Add `<rate>_at_least` and `<rate>_at_most`: the confidence limits of each bounded rate.

    Every group's threshold may sit right at its bound, so alpha is divided among the groups and the
    bounds.
    """
    samples = [design.sample(rate) for rate in dict.fromkeys(goal.bounded)]
    if goal.alpha is None or not samples:
        ends = ("at_least", "at_most")
        return plan.with_columns(
            sample.value.alias(sample.name(end)) for sample in samples for end in ends
        )
    constrained_groups = (
        pl.col("member").filter(~pl.col("exempt")).n_unique().over("problem").clip(1)
    )
    plan = (
        design.add_sizes(plan, samples)
        .with_columns(chance=goal.alpha / len(goal.bounded) / constrained_groups)
        .with_columns(z=z_above(pl.col("chance")))
    )
    side = Tail(pl.col("chance"), pl.col("z"))
    return add_margins(plan, samples, side, far_margin_below).with_columns(
        (sample.value + sign * sample[margin]).alias(sample.name(end))
        for sample in samples
        for end, sign, margin in (("at_least", -1, "below"), ("at_most", 1, "above"))
    )


def _with_axes(plan: pl.LazyFrame, design: GroupTotals, goal: Goal) -> pl.LazyFrame:
    if goal.alpha is not None and goal.metrics:
        plan = _with_margins(plan, design, goal, goal.alpha)
    columns = {}
    for metric in goal.metrics:
        for name, signs in axes(metric).items():
            signed = dict(zip(metric.parts, signs, strict=True))
            columns[name] = value = total(pl.col(r.name) * sign for r, sign in signed.items())
            for end, direction in (("low", -1), ("high", 1)):
                margins = {
                    rate: pl.col(f"{rate.name}_{'above' if sign == direction else 'below'}")
                    for rate, sign in signed.items()
                }
                terms = [margin * margin for margin in margins.values()]
                terms += [
                    design.correlation(a, b) * margins[a] * margins[b] * (2 * signed[a] * signed[b])
                    for a, b in combinations(signed, 2)
                    if design.correlated(a, b)
                ]
                axis_margin = 0 if goal.alpha is None else total(terms).clip(0).sqrt()
                columns[f"{name}_{end}"] = value + direction * axis_margin
    return plan.with_columns(**columns)


def _with_margins(
    plan: pl.LazyFrame, design: GroupTotals, goal: Goal, alpha: float
) -> pl.LazyFrame:
    """Add each rate's margins, `<rate>_below` and `<rate>_above`.

    When two groups are compared, their margins are added. For groups of equal size, that sum is the
    square root of 2 times the margin of their difference. The excess allows for having picked the
    best of many thresholds.

    A much larger partner adds almost nothing to the sum, so the smaller group's margin is widened
    by up to that same factor. A group's size here is the rate's denominator. The partner may be at
    any threshold, so the largest denominator is used.
    """

    def z(rate: Rate) -> pl.Expr:
        size = total(map(pl.col, rate.denominator))
        largest = size.filter(~pl.col("exempt")).max().over("problem", "attribute").clip(1)
        return quantile(alpha) * (2 * largest / (largest + size)).sqrt()

    rates = dict.fromkeys(rate for metric in goal.metrics for rate in metric.parts)
    samples = [design.sample(rate) for rate in rates]
    plan = (
        design.add_sizes(plan, samples)
        .with_columns(z(sample.rate).alias(sample.name("z")) for sample in samples)
        .with_columns(chance_above(sample["z"]).alias(sample.name("chance")) for sample in samples)
    )
    return add_margins(plan, samples, lambda sample: Tail(sample["chance"], sample["z"]))
