"""Compare two groups at one common mix of some strata.

Pairs are made within each stratum of the mix, and then averaged with Mantel and Haenszel's weights.
A stratum that lacks either group weighs nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from polars_fair.comparing.pairs import Pairing, pair
from polars_fair.comparing.usefulness import with_model_state
from polars_fair.formats.comparison import GATE_MODEL, LEAST_COVERAGE, ROUNDING, gate_coverage
from polars_fair.formats.labels import group_name
from polars_fair.formats.opening import as_first_seen, refuse_uneven_strata
from polars_fair.formats.strata import stratum_keys
from polars_fair.formats.table import Table
from polars_fair.lazy.expressions import note_of, sentence
from polars_fair.metrics import Metric, Rate
from polars_fair.stats.design import GroupTotals, RateColumns
from polars_fair.stats.gap_intervals import correlations

_SIDES = ("_1", "_2")


def standardized(
    table: Table, mix: Sequence[str], pairing: Pairing, metrics: Sequence[Metric], *, precise: bool
) -> tuple[Table, pl.LazyFrame]:
    """Pair the groups within each stratum of the mix, and average over those strata.

    Returns:
        The table with the mix's strata removed from its keys, and a plan of its pairs. Each pair
            has its rates, their effective sizes if `precise`, and its coverage.
    """
    rates = list(dict.fromkeys(rate for metric in metrics for rate in metric.parts))
    design, (outer, filled) = GroupTotals(pl.col, table.values), _filled(table, mix)
    correlation_names = [*correlations(design, metrics)] if precise else []

    def describe(column: Callable[[str], pl.Expr]) -> dict[str, pl.Expr]:
        group = GroupTotals(column, table.values)
        return {
            **group.columns(rates, precise=precise),
            **(correlations(group, metrics) if precise else {}),
            **{f"{r.name}_mass": group.mass(r.denominator).cast(pl.Float64) for r in rates},
            "here": column("here"),
            GATE_MODEL: pl.col(GATE_MODEL),
            "note": pl.lit(None, pl.String),
        }

    plan = pair(filled, pairing, describe, size="here")
    plan = design.add_sizes(plan, design.sides(rates)) if precise else plan
    shared = (pl.col("here_1") > 0) & (pl.col("here_2") > 0)
    totals = {f"coverage{s}": (pl.col(f"here{s}") * shared).sum() for s in _SIDES}
    totals |= {f"{rate.name}_used{s}": _share_used(rate, s) for rate in rates for s in _SIDES}
    totals |= {
        n + s: pl.col(n + s).fill_nan(None).mean().fill_null(0)
        for n in correlation_names
        for s in _SIDES
    }
    terms = {
        n: term for sample in design.sides(rates) for n, term in _terms(sample, precise).items()
    }
    kept = ("n_1", "n_2", "excluded_1", "excluded_2", "mirror", "note", f"{GATE_MODEL}_1")
    averaged = (
        plan.with_columns(_weight(rate).alias(f"{rate.name}_weight") for rate in rates)
        .with_columns(**terms)
        .group_by(*outer.keys, "group_1", "group_2", maintain_order=True)
        .agg(pl.col(kept).first(), pl.col(*terms, "^.*_weight$").sum(), **totals)
        .with_columns(
            *(e for sample in design.sides(rates) for e in _averages(sample, precise)),
            *((pl.col(f"coverage{s}") / pl.col(f"n{s}")).fill_nan(None) for s in _SIDES),
        )
    )
    least = {
        gate_coverage(metric.name): pl.min_horizontal(
            pl.col(f"{rate.name}_used{side}").fill_nan(0).fill_null(0)
            for rate in metric.parts
            for side in _SIDES
        )
        for metric in metrics
    }
    return outer, averaged.with_columns(**least, note=pl.coalesce("note", _note(rates, mix)))


def _filled(table: Table, mix: Sequence[str]) -> tuple[Table, Table]:
    """The table without the mix's strata, and one with a row for every group in each of them.

    The added rows ensure that two groups are paired even if they share no stratum. In the second
    table, `n` and `excluded` are a group's totals over the mix, and `here` is its `n` in one
    stratum.
    """
    key_of = dict(zip(table.strata, stratum_keys(len(table.strata)), strict=True))
    outer = replace(table, strata=tuple(name for name in table.strata if name not in mix))
    outer_keys = {key: key_of[name] for key, name in zip(outer.keys, outer.strata, strict=False)}
    keys, seat, count = outer.keys, pl.col("seat"), pl.col("groups")
    plan = (
        table.plan.with_row_index("seen")
        .with_columns(mix=pl.struct(key_of[name] for name in mix))
        .with_columns(**outer_keys)
    )
    plan = with_model_state(refuse_uneven_strata(plan, outer, pl.col("mix")), outer)
    plan = plan.select(*keys, "group", *table.values, GATE_MODEL, "mix", "seen")
    plan = as_first_seen(plan, keys, "mix").with_columns(
        panel=pl.struct(keys).rle_id(),
        member=pl.col("group").rle_id().over(keys).cast(pl.Int64),
        mix=pl.col("mix").rank("dense").over(keys).cast(pl.Int64) - 1,
    )
    last = (pl.col("mix").max() + 1) * count
    end = pl.when(seat == seat.max()).then(last).otherwise(seat + 1)
    is_original_row, member = pl.col("place") == seat, ("panel", "member")
    plan = (
        plan.with_columns(groups=pl.col("member").max().over("panel") + 1)
        .with_columns(seat=pl.col("mix") * count + pl.col("member"))
        .sort("panel", "seat")
        .with_columns(start=(seat.shift(fill_value=-1) + 1).over("panel"), end=end.over("panel"))
        .with_columns(place=pl.int_ranges("start", "end"))
        .explode("place", empty_as_null=False)
        .with_columns(
            pl.col(table.values) * is_original_row,
            group=pl.when(is_original_row).then("group"),
            member=pl.col("place") % count,
            mix=pl.col("place") // count,
        )
        .with_columns(
            pl.col("n", "excluded").sum().over(member), pl.col("group").max().over(member), here="n"
        )
        .select(*keys, "group", *table.values, "here", GATE_MODEL, "mix")
        .rename({"mix": stratum_keys(len(outer.strata) + 1)[-1]})
    )
    return outer, Table(plan, (*outer.strata, mix[0]), table.variants, (*table.values, "here"))


def _weight(rate: Rate) -> pl.Expr:
    one, two = (pl.col(f"{rate.name}_mass{side}") for side in _SIDES)
    return pl.when(one > 0, two > 0).then(one * two / (one + two))


def _share_used(rate: Rate, side: str) -> pl.Expr:
    """The share of a group's denominator that is in strata where both groups have the rate."""
    mass = pl.col(f"{rate.name}_mass{side}")
    return (mass * pl.col(f"{rate.name}_weight").is_not_null()).sum() / mass.sum()


def _terms(sample: RateColumns, precise: bool) -> dict[str, pl.Expr]:
    """The weighted terms to add up over the strata, each named after the column it will give.

    A term is null in a stratum where either group lacks the rate.
    """
    weight = pl.col(f"{sample.rate.name}_weight")
    terms = {sample.rate.name + sample.suffix: weight * sample.value}
    if precise:
        terms[sample.name("size")] = weight**2 / sample.size()
    if precise and sample.clustered:
        terms[sample.name("fewest")] = weight**2 / sample["fewest"]
        terms[sample.name("per_row")] = weight**2 * sample["per_row"]
        terms[sample.name("freedom")] = weight**2 * sample["per_patient"]
    return terms


def _averages(sample: RateColumns, precise: bool) -> list[pl.Expr]:
    """Turn the sums of `_terms` into the averaged rate and the columns on its precision."""
    weight = pl.col(f"{sample.rate.name}_weight")
    weight = pl.when(weight > 0).then(weight)
    columns = [(sample.value / weight).clip(0, 1)]
    if precise:
        columns.append(1 / (sample["size"] / weight**2))
    if precise and sample.clustered:
        freedom = (weight**2 / sample["freedom"] - 1).clip(1e-3, 1e7)
        columns += [weight**2 / sample["fewest"], sample["per_row"] / weight**2, freedom]
    names = [
        sample.rate.name + sample.suffix,
        *map(sample.name, ("size", "fewest", "per_row", "freedom")),
    ]
    return [column.alias(name) for column, name in zip(columns, names, strict=False)]


def _note(rates: Sequence[Rate], mix: Sequence[str]) -> pl.Expr:
    strata = " and ".join(mix)
    remedy = "use coarser strata"

    def low_coverage(side: str) -> pl.Expr:
        share, group = pl.col(f"coverage{side}"), group_name(pl.col(f"group{side}"))
        shares_used = [(rate, pl.col(f"{rate.name}_used{side}")) for rate in rates]
        left_out = (
            pl.when(used > 0, used < LEAST_COVERAGE - ROUNDING).then(
                sentence(f"{rate.name} leaves out over a tenth of its denominator in ", group)
            )
            for rate, used in shares_used
        )
        apart = sentence("most of ", group, " is in no shared stratum")
        return pl.when(share < 0.5).then(apart).otherwise(note_of(*left_out))

    undefined = (
        pl.when(pl.col(f"{rate.name}_1").is_null()).then(
            pl.lit(f"{reason} in one of the groups, in each stratum of {strata}: {remedy}")
        )
        for reason, rate in {rate.undefined_when: rate for rate in rates}.items()
    )
    apart = pl.when(pl.col("coverage_1").fill_null(0) == 0).then(
        pl.lit(f"the two groups share no stratum of {strata}: {remedy}")
    )
    return pl.coalesce(apart, note_of(*undefined, *map(low_coverage, _SIDES)))
