"""How the rates of two groups move together, when they share clusters.

Patients seldom belong to both groups of a pair. But clinics do, and a clinic that raises one
group's rate raises the other's, so that the difference is far more precise than either rate.
"""

from collections.abc import Sequence
from itertools import combinations, product

import polars as pl

from polars_fair.formats.counts import STATE_OF_CELL
from polars_fair.formats.packed import PACKED, RecordLayout
from polars_fair.metrics import Metric, Rate
from polars_fair.stats.design import GroupTotals
from polars_fair.stats.influence import Term, covariances

SIDES = ("_1", "_2")
# The struct of covariances that `pair_covariances` makes.
BETWEEN = "between"


def shared(rate: Rate, design: GroupTotals) -> pl.Expr | None:
    """The correlation of the two groups' estimates of a rate, or None if it is taken to be 0."""
    return pl.col(f"{rate.name}_shared") if design.bucketed else None


def of_differences(first: Rate, second: Rate) -> pl.Expr:
    """The correlation of the differences in two rates. It is null where buckets cannot tell."""
    return pl.col(f"{first.name}_with_{second.name}")


def term(rate: Rate, side: str) -> Term:
    """One side's rate, from its buckets."""
    above, below = (
        [STATE_OF_CELL[c] for c in cells] for cells in (rate.numerator, rate.denominator)
    )
    return Term(PACKED + side, above, below)


def wanted_for(rates: Sequence[Rate], metrics: Sequence[Metric]) -> dict[str, tuple[str, str]]:
    """The covariances that `add_correlations` needs."""
    pairs = [(rate, rate) for rate in rates]
    pairs += [pair for metric in metrics for pair in combinations(metric.parts, 2)]
    names = ((a.name + s, b.name + t) for a, b in pairs for s, t in product(SIDES, SIDES))
    return {" ".join(pair): pair for pair in names}


def add_pair_sizes(
    plan: pl.LazyFrame, design: GroupTotals, rates: Sequence[Rate], metrics: Sequence[Metric] = ()
) -> pl.LazyFrame:
    """Add the effective sizes of both sides of each pair and, with buckets, their correlations."""
    plan = design.add_sizes(plan, design.sides(rates))
    if not design.bucketed:
        return plan
    terms = {rate.name + side: term(rate, side) for rate in rates for side in SIDES}
    found = covariances(terms, wanted_for(rates, metrics), RecordLayout.of(design.values))
    return add_correlations(plan.with_columns(found.alias(BETWEEN)), design, rates, metrics)


def add_correlations(
    plan: pl.LazyFrame, design: GroupTotals, rates: Sequence[Rate], metrics: Sequence[Metric]
) -> pl.LazyFrame:
    """Add the columns of `shared` and `of_differences`, from the struct `between`."""

    def covariance(first: Rate, second: Rate, sides: Sequence[str]) -> pl.Expr:
        return pl.col(BETWEEN).struct[f"{first.name}{sides[0]} {second.name}{sides[1]}"]

    def between_differences(first: Rate, second: Rate) -> pl.Expr:
        one, two = SIDES
        same = covariance(first, second, (one, one)) + covariance(first, second, (two, two))
        return same - covariance(first, second, (one, two)) - covariance(first, second, (two, one))

    columns = {}
    for rate in rates:
        samples = design.sides([rate])
        spreads = (covariance(rate, rate, (side, side)) for side in SIDES)
        noise = [sample.value * (1 - sample.value) for sample in samples]
        columns[f"{rate.name}_shared"] = limited(
            correlation(covariance(rate, rate, SIDES), *spreads),
            [n / sample.size() for n, sample in zip(noise, samples, strict=True)],
            [n * sample["per_row"] for n, sample in zip(noise, samples, strict=True)],
        )
    for a, b in (pair for metric in metrics for pair in combinations(metric.parts, 2)):
        found = correlation(*(between_differences(*pair) for pair in ((a, b), (a, a), (b, b))))
        columns[f"{a.name}_with_{b.name}"] = pl.when(pl.col(BETWEEN).is_not_null()).then(found)
    return plan.with_columns(**columns).drop(BETWEEN)


def correlation(covariance: pl.Expr, first: pl.Expr, second: pl.Expr) -> pl.Expr:
    """A correlation, from a covariance and two variances. It is 0 if either does not vary."""
    varies = pl.when(first > 1e-25, second > 1e-25)
    return varies.then((covariance / (first * second).sqrt()).clip(-1, 1)).otherwise(0.0)


def limited(
    found: pl.Expr, variances: Sequence[pl.Expr], if_independent: Sequence[pl.Expr]
) -> pl.Expr:
    """Lower a correlation until the difference is no more precise than with independent rows.

    Otherwise two small groups could seem to move together because two patients share a bucket.
    """
    excess = variances[0] + variances[1] - if_independent[0] - if_independent[1]
    most = (excess / (2 * (variances[0] * variances[1]).sqrt())).fill_nan(0).fill_null(0)
    return pl.min_horizontal(found, most.clip(0, 1 - 1e-9))


def joint_margin_squared(one: pl.Expr, two: pl.Expr, together: pl.Expr | None) -> pl.Expr:
    """The square of a difference's margin, from those of its two terms and their correlation."""
    squares = one * one + two * two
    return squares if together is None else (squares - 2 * together * one * two).clip(0)
