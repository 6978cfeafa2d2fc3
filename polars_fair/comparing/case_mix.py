"""Compare two groups at one common mix of some strata.

Pairs are made within each stratum of the mix, and then averaged with Mantel and Haenszel's weights.
A stratum that lacks either group weighs nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from polars_fair.comparing.pairs import Pairing, pair
from polars_fair.comparing.usefulness import with_model_state
from polars_fair.formats.comparison import (
    CASE_COLUMNS,
    GATE_MODEL,
    LEAST_COVERAGE,
    ROUNDING,
    case_columns,
    gate_coverage,
)
from polars_fair.formats.labels import group_name
from polars_fair.formats.opening import as_first_seen, refuse_uneven_strata
from polars_fair.formats.packed import PACKED, RecordLayout
from polars_fair.formats.strata import stratum_keys
from polars_fair.formats.table import Table
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import note_of, sentence
from polars_fair.metrics import Metric, Rate
from polars_fair.stats.design import GroupTotals, per_cluster
from polars_fair.stats.gap_intervals import correlations
from polars_fair.stats.influence import covariances
from polars_fair.stats.margins import HEAVIEST, RateColumns
from polars_fair.stats.pairing import BETWEEN, add_correlations, term, wanted_for

_SIDES = ("_1", "_2")
_SHARES = ("per_row", "per_patient")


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
            **case_columns(column, column("tp") + column("fn"), table.values),
            **({PACKED: column(PACKED)} if precise and design.bucketed else {}),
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
    totals |= {
        name: pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in CASE_COLUMNS
    }
    if precise and design.heavy:
        totals |= {
            sample.name("unseen"): (pl.col(f"{sample.rate.name}_weight") * sample["unseen"]).max()
            for sample in design.sides(rates)
        }
    pair_keys = [*outer.keys, "group_1", "group_2"]
    plan = plan.with_columns(_weight(rate).alias(f"{rate.name}_weight") for rate in rates)
    if precise and design.clustered:
        totals |= {f"{r.name}_strata": pl.col(f"{r.name}_weight").count() for r in rates}
    if precise and design.bucketed:
        plan = plan.with_columns(_between(design, rates, metrics, pair_keys))
        totals |= {name: pl.col(name).first() for name in (BETWEEN, f"{PACKED}_1", f"{PACKED}_2")}
    terms = {
        n: value for sample in design.sides(rates) for n, value in _terms(sample, precise).items()
    }
    kept = ("n_1", "n_2", "excluded_1", "excluded_2", "mirror", "note", f"{GATE_MODEL}_1")
    averaged = (
        plan.with_columns(**terms)
        .group_by(pair_keys, maintain_order=True)
        .agg(pl.col(kept).first(), pl.col(*terms, "^.*_weight$").sum(), **totals)
        .with_columns(
            *(e for sample in design.sides(rates) for e in _averages(sample, precise)),
            *((pl.col(f"coverage{s}") / pl.col(f"n{s}")).fill_nan(None) for s in _SIDES),
        )
    )
    if precise and design.clustered:
        averaged = design.add_sizes(_with_spreads(averaged, design, rates), design.sides(rates))
    if precise and design.bucketed:
        averaged = add_correlations(averaged, design, rates, metrics)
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
    heaviest = [HEAVIEST] if MAXIMUM in table.values else []
    keys, seat, count = outer.keys, pl.col("seat"), pl.col("groups")
    plan = (
        table.plan.with_row_index("seen")
        .with_columns(mix=pl.struct(key_of[name] for name in mix))
        .with_columns(**outer_keys)
    )
    plan = with_model_state(refuse_uneven_strata(plan, outer, pl.col("mix")), outer)
    plan = plan.select(*keys, "group", *table.values, *heaviest, GATE_MODEL, "mix", "seen")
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
            *table.emptied_unless(is_original_row),
            group=pl.when(is_original_row).then("group"),
            member=pl.col("place") % count,
            mix=pl.col("place") // count,
        )
        .with_columns(
            pl.col("n", "excluded").sum().over(member), pl.col("group").max().over(member), here="n"
        )
        .select(*keys, "group", *table.values, *heaviest, "here", GATE_MODEL, "mix")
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
        terms |= {sample.name(name): weight**2 * sample[name] for name in _SHARES}
        terms[sample.name("rows")] = sample["rows"] * weight.is_not_null()
    return terms


def _averages(sample: RateColumns, precise: bool) -> list[pl.Expr]:
    """Turn the sums of `_terms` into the averaged rate and the columns on its precision."""
    weight = pl.col(f"{sample.rate.name}_weight")
    weight = pl.when(weight > 0).then(weight)
    columns = [(sample.value / weight).clip(0, 1)]
    if precise:
        columns.append((weight**2 / sample["size"]).alias(sample.name("size")))
    if precise and sample.clustered:
        columns += [sample[name] / weight**2 for name in _SHARES]
    if precise and sample.heavy:
        columns.append(sample["unseen"] / weight)
    return columns


def _between(
    design: GroupTotals, rates: Sequence[Rate], metrics: Sequence[Metric], pair_keys: Sequence[str]
) -> pl.Expr:
    """The covariances of a pair's averaged rates, which allow for patients in several strata."""
    terms, wanted = {}, wanted_for(rates, metrics)
    for sample in design.sides(rates):
        weight, name = pl.col(f"{sample.rate.name}_weight"), sample.rate.name + sample.suffix
        share = weight / weight.sum().over(pair_keys)
        # Taken from the average and not from each stratum's own rate, which in a tiny stratum would
        # leave no spread at all.
        average = ((weight * sample.value).sum() / weight.sum()).over(pair_keys)
        terms[name] = rate = replace(term(sample.rate, sample.suffix), value=average, share=share)
        size = sample.name("per_patient")
        terms[size] = replace(rate, numerator=rate.denominator, value=pl.lit(0))
        wanted[size] = (size, size)
    layout = RecordLayout.of(design.values)
    return covariances(terms, wanted, layout, pl.struct(pair_keys).rank("dense")).alias(BETWEEN)


def _with_spreads(plan: pl.LazyFrame, design: GroupTotals, rates: Sequence[Rate]) -> pl.LazyFrame:
    """Give the averaged rates what `add_sizes` needs.

    Without buckets, every patient may be in all k strata, which makes each moment k times as large.
    """
    columns = {}
    for sample in design.sides(rates):
        strata, name = pl.col(f"{sample.rate.name}_strata"), sample.rate.name + sample.suffix
        variance = strata * sample.value * (1 - sample.value) / sample["size"]
        per_patient, has_buckets = strata * sample["per_patient"], pl.lit(False)
        if design.bucketed:
            found, has_buckets = pl.col(BETWEEN).struct, pl.col(BETWEEN).is_not_null()
            variance = pl.coalesce(found[f"{name} {name}"], variance)
            per_patient = pl.coalesce(found[sample.name("per_patient")], per_patient)
        per_patient = pl.max_horizontal(per_patient, sample["per_row"]).clip(upper_bound=1)
        columns[sample.name("variance")], columns[sample.name("per_patient")] = (
            variance,
            per_patient,
        )
        columns[sample.name("per_cluster")] = per_cluster(per_patient, has_buckets)
    return plan.with_columns(**columns)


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
