"""Each pair's differences at several sites: their mean, their spread, and whether they agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.comparing.comparison import CompareRequest, resolve_comparison
from polars_fair.comparing.pairs import pair
from polars_fair.comparing.unanimous import unanimity
from polars_fair.errors import bad_argument
from polars_fair.formats.labels import label_order
from polars_fair.formats.model_states import UNANIMOUS, state_note
from polars_fair.formats.opening import as_first_seen, open_counts, refuse_uneven_strata
from polars_fair.formats.packed import PACKED, RecordLayout
from polars_fair.formats.results import HETEROGENEITY_COLUMNS
from polars_fair.formats.stored import AnyStored
from polars_fair.formats.strata import stratum_keys
from polars_fair.formats.table import Table
from polars_fair.lazy.expressions import note_of, sentence
from polars_fair.metrics import Rate
from polars_fair.options import Comparing
from polars_fair.options.values import as_list
from polars_fair.stats import gaps
from polars_fair.stats.design import GroupTotals, with_design
from polars_fair.stats.influence import covariances
from polars_fair.stats.margins import RateColumns, with_heavy_miss
from polars_fair.stats.pairing import SIDES, add_pair_sizes, term
from polars_fair.stats.sites import with_summary

# A rate's noise cannot be estimated from fewer patients, or from their equal in weights or visits.
_FEWEST = 2 - 1e-9
_SIZES = ("n_1", "n_2", "excluded_1", "excluded_2")


@dataclass(frozen=True)
class Sites:
    """Each site's differences.

    Attributes:
        table: The table without the stratum of sites, which says how to publish a result.
        plan: A row for each site, pair and `rate`. It has `site`, the number of its `series`, its
            own `site_diff` with `site_low` and `site_high`, and the `HETEROGENEITY_COLUMNS` of its
            series.
    """

    table: Table
    plan: pl.LazyFrame


def heterogeneous(
    stored: AnyStored, across: str, by: str | Sequence[str] | None, options: Comparing
) -> pl.LazyFrame:
    """The plan of `heterogeneity`."""
    sites = by_site(stored, across, by, options)
    rows = sites.plan.filter(pl.col("series").is_first_distinct())
    return sites.table.publish(rows, HETEROGENEITY_COLUMNS)


def by_site(
    stored: AnyStored, across: str, by: str | Sequence[str] | None, options: Comparing
) -> Sites:
    """Pair the groups at each site, and sum up each pair and rate over the sites."""
    comparison = resolve_comparison(options)
    if comparison.alpha is None:
        raise bad_argument("confidence", "must be between 0 and 1, such as 0.95.")
    if not isinstance(across, str):
        raise bad_argument("across", "takes the name of the stratum that holds the sites.")
    stored.require_stratum(across, "across")
    others = [
        name for name in stored.strata_kept(None if by is None else as_list(by)) if name != across
    ]
    table = open_counts(
        stored,
        [*others, across],
        needs_outcomes=comparison.needs_outcomes,
        exact_labels=options.exact_labels,
        known_parts=True,
    )
    outer, site = replace(table, strata=tuple(others)), stratum_keys(len(others) + 1)[-1]
    table = with_design(replace(table, plan=refuse_uneven_strata(table.plan, outer, pl.col(site))))
    plan = _paired(table, comparison, comparison.alpha, [*outer.keys, "group_1", "group_2"])
    series = [*outer.keys, "group_1", "group_2", "rate"]
    plan = plan.with_row_index("seen").with_columns(
        series=pl.col("seen").min().over(series),
        site=site,
        all_sites=pl.col(site).n_unique().over(outer.keys),
    )
    # A group that has no partner at a site has no row there, unless it has none at any site.
    paired = pl.concat([pl.col(side).filter("partnered") for side in ("group_1", "group_2")])
    has_a_pair = pl.col("group_1").is_in(paired.implode(), nulls_equal=True).over(outer.keys)
    plan = plan.filter(pl.col("partnered") | ~has_a_pair)
    plan = with_summary(plan, "series", comparison.alpha).with_columns(
        pl.col(_SIZES).sum().over("series"),
        note=_note(pl.col("all_sites")),
        group="group_1",
    )
    return Sites(outer, as_first_seen(plan, outer.keys, "order_2", "series"))


def _paired(
    table: Table, comparison: CompareRequest, alpha: float, pair_keys: Sequence[str]
) -> pl.LazyFrame:
    """A row for each site, pair and rate, with what `with_summary` takes."""
    rates, design = comparison.rates, GroupTotals(pl.col, table.values)

    def describe(column: Callable[[str], pl.Expr]) -> dict[str, pl.Expr]:
        described = GroupTotals(column, table.values).columns(rates, precise=True)
        described |= {PACKED: column(PACKED)} if design.bucketed else {}
        return described | {"state": pl.col("state"), "note": pl.lit(None, pl.String)}

    marked = replace(table, plan=table.plan.with_columns(state=unanimity(table)))
    plan = add_pair_sizes(pair(marked, comparison.pairing, describe), design, rates)
    plan = gaps.add_part_intervals(plan, rates, alpha, design)
    for rate in rates:
        plan = _with_sizes(plan, design, rate, pair_keys)
    rows = pl.concat_list(map(_row, rates))
    order = pl.struct(key.alias(str(i)) for i, key in enumerate(label_order(pl.col("group_2"))))
    kept = plan.select(
        *table.keys,
        "group_1",
        "group_2",
        *_SIZES,
        "partnered",
        "state_1",
        "note",
        rows=rows,
        order_2=pl.when(pl.col("group_2").is_not_null()).then(order),
    )
    return kept.explode("rows", empty_as_null=False).unnest("rows")


def _with_sizes(
    plan: pl.LazyFrame, design: GroupTotals, rate: Rate, pair_keys: Sequence[str]
) -> pl.LazyFrame:
    """Add a rate's usable sizes, and the variance from patients who attend several sites."""
    sides = design.sides([rate])
    sizes = [side.size() for side in sides]
    if design.clustered:
        sizes = [
            pl.min_horizontal(side.size(), _at_usual_correlation(side, pair_keys)) for side in sides
        ]
    if design.heavy:
        # The imagined heavy row counts as noise, on whichever side it would add more.
        sizes = [
            pl.min_horizontal(
                with_heavy_miss(p, size, side["unseen"])[1] for p in (side.value, 1 - side.value)
            )
            for side, size in zip(sides, sizes, strict=True)
        ]
    usable = pl.when(gaps.difference(rate).is_not_null(), *(size >= _FEWEST for size in sizes))
    plan = plan.with_columns(
        usable.then(size).alias(s.name("used")) for s, size in zip(sides, sizes, strict=True)
    )
    if not design.bucketed:
        return plan.with_columns(pl.lit(0.0).alias(f"{rate.name}_across"))
    one, two = (side["used"] for side in sides)
    weight, layout = one * two / (one + two), RecordLayout.of(design.values)
    terms = {
        side: replace(term(rate, side), share=weight / weight.sum().over(pair_keys))
        for side in SIDES
    }
    wanted = {"one": ("_1", "_1"), "two": ("_2", "_2"), "both": ("_1", "_2")}
    plan = plan.with_columns(
        apart=covariances(terms, wanted, layout),
        together=covariances(terms, wanted, layout, pl.struct(pair_keys).rank("dense")),
    )
    apart, together = (
        found["one"] + found["two"] - 2 * found["both"]
        for found in (pl.col("apart").struct, pl.col("together").struct)
    )
    across = (together - apart.sum().over(pair_keys)).clip(0).fill_null(0)
    return plan.with_columns(across.alias(f"{rate.name}_across"))


def _at_usual_correlation(side: RateColumns, pair_keys: Sequence[str]) -> pl.Expr:
    """A site's effective size, if a patient's visits agree as much as they do at all the sites.

    With few patients, a site's own estimate is often too large, and that adds up over the sites.
    """
    measured = side["size"] > 0
    most = side["per_patient"] - side["per_row"]
    found, weight = 1 / side["size"] - side["per_row"], pl.when(measured).then(side["freedom"] ** 2)
    correlation = ((found * weight).sum() / (most * weight).sum()).over(pair_keys)
    return 1 / (side["per_row"] + correlation.fill_nan(1).clip(0, 1) * most)


def _row(rate: Rate) -> pl.Expr:
    fields = {
        "rate": pl.lit(rate.name),
        "site_diff": gaps.difference(rate),
        "site_low": pl.col(f"{rate.name}_diff_low"),
        "site_high": pl.col(f"{rate.name}_diff_high"),
        "shared_noise": pl.col(f"{rate.name}_across"),
    }
    for side in SIDES:
        size = fields[f"m{side}"] = pl.col(f"{rate.name}_used{side}")
        fields[f"p{side}"] = pl.when(size.is_not_null()).then(rate.name + side)
    return pl.struct(value.alias(name) for name, value in fields.items())


def _note(all_sites: pl.Expr) -> pl.Expr:
    used, state = pl.col("sites"), pl.col("state_1")
    unanimous = state.filter(state.is_in(UNANIMOUS)).first().over("series")
    left_out = sentence(
        all_sites - used, " of ", all_sites, " sites have too few patients for this rate"
    )
    reasons = note_of(
        sentence(state_note(unanimous), " at a site"),
        pl.when(used < all_sites).then(left_out),
        pl.when(used < 2).then(pl.lit("it takes two sites to compare")),
        pl.when(used == 2).then(pl.lit("it takes three sites to predict a new one")),
    )
    return pl.when("partnered").then(reasons).otherwise("note")
