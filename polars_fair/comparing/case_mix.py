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
    """The table without the `mix`, and its pairs with each rate, its size and the coverage."""
    rates = list(dict.fromkeys(rate for metric in metrics for rate in metric.parts))
    design, (outer, filled) = GroupTotals(pl.col, table.values), _filled(table, mix)
    linked = [*correlations(design, metrics)] if precise else []

    def describe(column: Callable[[str], pl.Expr]) -> dict[str, pl.Expr]:
        own = GroupTotals(column, table.values)
        return {
            **own.columns(rates, precise=precise),
            **(correlations(own, metrics) if precise else {}),
            **{f"{r.name}_mass": own.mass(r.denominator).cast(pl.Float64) for r in rates},
            "here": column("here"),
            GATE_MODEL: pl.col(GATE_MODEL),
            "note": pl.lit(None, pl.String),
        }

    plan = pair(filled, pairing, describe, size="here")
    plan = design.add_sizes(plan, design.sides(rates)) if precise else plan
    shared = (pl.col("here_1") > 0) & (pl.col("here_2") > 0)
    totals = {f"coverage{s}": (pl.col(f"here{s}") * shared).sum() for s in _SIDES}
    totals |= {
        f"{rate.name}_used{s}": (mass * pl.col(f"{rate.name}_weight").is_not_null()).sum()
        / mass.sum()
        for rate in rates
        for s in _SIDES
        for mass in [pl.col(f"{rate.name}_mass{s}")]
    }
    totals |= {
        n + s: pl.col(n + s).fill_nan(None).mean().fill_null(0) for n in linked for s in _SIDES
    }
    terms = {n: term for own in design.sides(rates) for n, term in _terms(own, precise).items()}
    kept = ("n_1", "n_2", "excluded_1", "excluded_2", "mirror", "note", f"{GATE_MODEL}_1")
    averaged = (
        plan.with_columns(_weight(rate).alias(f"{rate.name}_weight") for rate in rates)
        .with_columns(**terms)
        .group_by(*outer.keys, "group_1", "group_2", maintain_order=True)
        .agg(pl.col(kept).first(), pl.col(*terms, "^.*_weight$").sum(), **totals)
        .with_columns(
            *(e for own in design.sides(rates) for e in _finished(own, precise)),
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
    """The keys without the mix, and a table with every group in every stratum of it.

    So each pair is made even if it shares no stratum. `n` and `excluded` become a group's totals
    over the mix, and `here` is its own stratum's `n`.
    """
    private = dict(zip(table.strata, stratum_keys(len(table.strata)), strict=True))
    outer = replace(table, strata=tuple(name for name in table.strata if name not in mix))
    moved = {key: private[name] for key, name in zip(outer.keys, outer.strata, strict=False)}
    keys, seat, count = outer.keys, pl.col("seat"), pl.col("groups")
    plan = (
        table.plan.with_row_index("seen")
        .with_columns(mix=pl.struct(private[name] for name in mix))
        .with_columns(**moved)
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
    own, member = pl.col("place") == seat, ("panel", "member")
    plan = (
        plan.with_columns(groups=pl.col("member").max().over("panel") + 1)
        .with_columns(seat=pl.col("mix") * count + pl.col("member"))
        .sort("panel", "seat")
        .with_columns(start=(seat.shift(fill_value=-1) + 1).over("panel"), end=end.over("panel"))
        .with_columns(place=pl.int_ranges("start", "end"))
        .explode("place", empty_as_null=False)
        .with_columns(
            pl.col(table.values) * own,
            group=pl.when(own).then("group"),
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


def _terms(own: RateColumns, precise: bool) -> dict[str, pl.Expr]:
    """What to add up over the strata, under the names of the results. Each is null if unshared."""
    weight = pl.col(f"{own.rate.name}_weight")
    terms = {own.rate.name + own.suffix: weight * own.value}
    if precise:
        terms[own.name("size")] = weight**2 / own.size()
    if precise and own.clustered:
        terms[own.name("fewest")] = weight**2 / own["fewest"]
        terms[own.name("per_row")] = weight**2 * own["per_row"]
        terms[own.name("freedom")] = weight**2 * own["per_patient"]
    return terms


def _finished(own: RateColumns, precise: bool) -> list[pl.Expr]:
    weight = pl.col(f"{own.rate.name}_weight")
    weight = pl.when(weight > 0).then(weight)
    columns = [(own.value / weight).clip(0, 1)]
    if precise:
        columns.append(1 / (own["size"] / weight**2))
    if precise and own.clustered:
        freedom = (weight**2 / own["freedom"] - 1).clip(1e-3, 1e7)
        columns += [weight**2 / own["fewest"], own["per_row"] / weight**2, freedom]
    names = [own.rate.name + own.suffix, *map(own.name, ("size", "fewest", "per_row", "freedom"))]
    return [column.alias(name) for column, name in zip(columns, names, strict=False)]


def _note(rates: Sequence[Rate], mix: Sequence[str]) -> pl.Expr:
    strata = " and ".join(mix)
    remedy = "use coarser strata"

    def thin(side: str) -> pl.Expr:
        share, group = pl.col(f"coverage{side}"), group_name(pl.col(f"group{side}"))
        left_out = (
            pl.when(used > 0, used < LEAST_COVERAGE - ROUNDING).then(
                sentence(f"{rate.name} leaves out over a tenth of its denominator in ", group)
            )
            for rate in rates
            for used in [pl.col(f"{rate.name}_used{side}")]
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
    return pl.coalesce(apart, note_of(*undefined, *map(thin, _SIDES)))
