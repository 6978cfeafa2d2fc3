"""The gap between two groups' AUROC."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from polars_fair.comparing.comparison import resolve_comparison
from polars_fair.comparing.pairs import pair
from polars_fair.counting.cells import whole_total
from polars_fair.formats.comparison import (
    CASE_COLUMNS,
    CLOSING_COLUMNS,
    GATE_FAMILY,
    GATE_LEVEL,
    GATE_MODEL,
    PAIR_COLUMNS,
    case_columns,
    gate_low,
)
from polars_fair.formats.counts import EXCLUDED_CASES
from polars_fair.formats.labels import group_name
from polars_fair.formats.packed import PACKED, RecordLayout, rest_of
from polars_fair.formats.scores import CLASSES
from polars_fair.formats.table import ScoreTable
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.collecting import branching
from polars_fair.lazy.expressions import sentence
from polars_fair.metrics import AUROC_GAP, FPR, SELECTION_RATE, TPR
from polars_fair.options import Comparing
from polars_fair.scores.areas import MOST_DOUBT, TOO_COARSE, area_of, areas, with_heaviest
from polars_fair.scores.usefulness import with_ranking_state
from polars_fair.stats.auroc import (
    Area,
    allowing_for_noise,
    with_gap_limits,
    with_gap_p,
    with_shared_clusters,
)
from polars_fair.stats.margins import HEAVIEST
from polars_fair.stats.multiplicity import adjusted, with_family
from polars_fair.stats.normal import Tail, tail, z_above
from polars_fair.stats.score_design import AUROC_DESIGN, auroc_design

_AREA = ("auroc", "variance", "cases", "controls", "doubt")


def auroc_gaps(table: ScoreTable, options: Comparing) -> pl.LazyFrame:
    """The plan of `compare_scores`."""
    comparison = resolve_comparison(options)
    alpha, keys = comparison.alpha, [*table.keys, "group"]
    table, area = with_heaviest(table), area_of(table)
    counted = [
        name for name in ("n", "excluded", EXCLUDED_CASES, CLASSES[0]) if name in table.values
    ]
    sums = (pl.col(keys).first(), *map(whole_total, counted))
    facts = [*_AREA, *(AUROC_DESIGN.to_schema() if area.clustered else ())]
    facts += ["unseen"] if area.heavy else []

    def by_group(bins: pl.LazyFrame) -> pl.LazyFrame:
        return with_ranking_state(areas(table, bins, *sums), table)

    if comparison.pairing.mode == "rest":
        groups = branching(
            table.plan, lambda bins: _with_rest(by_group(bins), replace(table, plan=bins))
        )
    else:
        groups = by_group(table.plan)
    summed = table.with_rows(groups, counted)
    usable = pl.col("usable_1") & pl.col("usable_2")
    gap = pl.when(usable).then((pl.col("auroc_1") - pl.col("auroc_2")).abs())
    plan = pair(summed, comparison.pairing, partial(_describe, facts, counted, alpha is not None))
    plan = plan.with_columns(gap.alias(AUROC_GAP), pl.col(f"{GATE_MODEL}_1").alias(GATE_MODEL))
    limits, for_gate = [], [GATE_MODEL, *CASE_COLUMNS]
    if alpha is not None:
        limits = [f"{AUROC_GAP}_{name}" for name in ("low", "high", "p")]
        for_gate += [GATE_LEVEL, GATE_FAMILY, gate_low(AUROC_GAP)]
        plan = with_shared_clusters(plan, area) if area.clustered else plan
        plan = with_gap_p(with_gap_limits(plan, tail(alpha / 2), AUROC_GAP, area), AUROC_GAP, area)
        plan = plan.with_columns(**dict(zip(limits, ("low", "high", "p"), strict=True)))
        plan = _with_gate_low(with_family(plan, [AUROC_GAP], alpha), alpha, limits[0], area)
        if options.simultaneous:
            plan = plan.with_columns(pl.col(gate_low(AUROC_GAP)).alias(limits[0]))
        plan = adjusted(plan, limits[2:], options.adjust)
    columns = [*PAIR_COLUMNS, "auroc_1", "auroc_2", AUROC_GAP, *limits, *CLOSING_COLUMNS]
    return summed.publish(plan, [*columns, *for_gate])


def _with_gate_low(plan: pl.LazyFrame, alpha: float, low_column: str, area: Area) -> pl.LazyFrame:
    """Add `gate_low`, the lower limit that holds for all the gaps at once, by Bonferroni's rule.

    At such small chances the test is more accurate than the limits. So the limit is 0 unless the
    p-value is significant too.
    """
    chance = pl.col("chance")
    plan = plan.with_columns(chance=alpha / 2 / pl.col(GATE_FAMILY).clip(1))
    plan = with_gap_limits(
        plan.with_columns(z=z_above(chance)), Tail(chance, pl.col("z")), AUROC_GAP, area
    )
    low = (
        pl.when(pl.col("p") > 2 * chance).then(0.0).otherwise(pl.min_horizontal("low", low_column))
    )
    return plan.with_columns(low.alias(gate_low(AUROC_GAP)))


def _with_rest(groups: pl.LazyFrame, table: ScoreTable) -> pl.LazyFrame:
    """Add what `areas` gives for all the other known groups, with the prefix `rest_`."""
    bins_alone = replace(table, values=tuple(name for name in table.values if name != PACKED))
    rest = areas(bins_alone, _rest(table)).select("order", pl.exclude("order").name.prefix("rest_"))
    if PACKED in table.values:
        layout = RecordLayout.of(table.values)
        others = rest_of(pl.col("group").is_not_null(), table.keys, layout)
        design = auroc_design(others, layout).name.prefix_fields("rest_")
        groups = groups.with_columns(design=design).unnest("design")
    return groups.join(rest, on="order")


def _rest(table: ScoreTable) -> pl.LazyFrame:
    """For each group, the bins of all the other known groups."""
    values = [name for name in table.values if name.endswith(CLASSES) and name != EXCLUDED_CASES]
    plan = table.plan.with_columns(set=pl.struct(table.keys).rle_id())
    heaviest = [HEAVIEST] if MAXIMUM in table.values else []
    known = plan.filter(pl.col("group").is_not_null())
    everyone = known.group_by("set", "bin_low", "bin_high").agg(pl.col(values).sum())
    both = (
        plan.select("set", "order", *heaviest)
        .unique()
        .join(everyone, on="set", how="left")
        .join(
            known.select("order", "bin_low", *values), ["order", "bin_low"], "left", suffix="_own"
        )
    )

    def without_group(name: str) -> pl.Expr:
        return pl.col(name) - pl.col(f"{name}_own").fill_null(0)

    # Subtracting a float from its total would leave a residue where the rest is empty.
    rest = (
        pl.when(without_group(outcome_class) > 0).then(without_group(name)).otherwise(0).alias(name)
        for outcome_class in CLASSES
        for name in values
        if name.endswith(outcome_class)
    )
    return both.select("order", *heaviest, "bin_low", "bin_high", *rest).sort("order", "bin_low")


def _describe(
    names: Sequence[str], values: Sequence[str], tested: bool, column: Callable[[str], pl.Expr]
) -> dict[str, pl.Expr]:
    coarse, constant = column("doubt") > MOST_DOUBT, column("unknown") > 1 - 1e-12
    reasons = {
        SELECTION_RATE.undefined_when: column("n") == 0,
        TPR.undefined_when: column("events") == 0,
        FPR.undefined_when: column("others") == 0,
        TOO_COARSE: coarse,
        "every score is the same": constant,
    }
    if tested:
        reasons["no p-value: an outcome occurs only once"] = column("variance").is_null()
    name = group_name(column("group"))
    notes = (pl.when(found).then(sentence(text, " in ", name)) for text, found in reasons.items())
    facts = {fact: column(fact) for fact in names}
    facts |= case_columns(column, column(CLASSES[0]), values)
    facts["variance"] = allowing_for_noise(facts["variance"], facts["cases"], facts["controls"])
    facts[GATE_MODEL] = pl.col(GATE_MODEL)
    return facts | {"usable": ~coarse & ~constant, "note": pl.coalesce(notes)}
