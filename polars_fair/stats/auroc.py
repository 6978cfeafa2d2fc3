"""An interval for AUROC that holds with few events.

DeLong's variance is too small just when the estimate is too high. So, like Wilson's, each limit is
the value t that lies z of its own standard errors from the estimate. The variance at t is Hanley
and McNeil's as Newcombe balanced it, raised in proportion wherever DeLong's is larger. Each class
counts one less, since its spread is estimated from its own members.
"""

from dataclasses import dataclass

import polars as pl

from polars_fair.stats.normal import USUAL_ALPHA, Tail, chance_above, quantile, z_to_t
from polars_fair.stats.proportions import wilson

# The limits are found by iteration. `Area.size` changes so slowly with t that each step gains about
# one correct digit.
_STEPS = 8


@dataclass(frozen=True)
class Area:
    """The columns that describe one AUROC in a plan.

    - `auroc`: the estimate.
    - `variance`: DeLong's variance of it.
    - `cases`, `controls`: the effective numbers of patients with and without the outcome.
    - `doubt`: how far binning may have moved the estimate.

    Attributes:
        suffix: What each of those names ends in.
    """

    suffix: str = ""

    def __getitem__(self, name: str) -> pl.Expr:
        return pl.col(name + self.suffix)

    def size(self, t: pl.Expr) -> pl.Expr:
        """The number of people among whom a rate of t would vary as much as an AUROC of t."""
        others = (self["cases"] + self["controls"]) / 2 - 1
        shape = (1 - t) / (2 - t) + t / (1 + t)
        return (self["cases"] - 1.0) * (self["controls"] - 1.0) / (1 + others * shape)

    def variance_ratio(self) -> pl.Expr:
        """DeLong's variance over Hanley and McNeil's, at the estimate; at least 1."""
        area = self["auroc"]
        return (self["variance"] * self.size(area) / (area * (1 - area)).clip(1e-300)).clip(1)


def with_auroc_limits(plan: pl.LazyFrame, side: Tail, area: Area) -> pl.LazyFrame:
    """Add `auroc_low` and `auroc_high`."""
    names = [f"auroc_{end}{area.suffix}" for end in ("low", "high")]
    start = dict.fromkeys(names, area["auroc"])
    plan = plan.with_columns(area.variance_ratio().alias(f"variance_ratio{area.suffix}"), **start)
    limits = [
        wilson(area["auroc"], area.size(pl.col(name)) / area["variance_ratio"], side)[index].alias(
            name
        )
        for index, name in enumerate(names)
    ]
    for _ in range(_STEPS):
        plan = plan.with_columns(limits)
    widened = (pl.col(names[0]) - area["doubt"], pl.col(names[1]) + area["doubt"])
    return plan.with_columns(limit.clip(0, 1) for limit in widened)


def allowing_for_noise(variance: pl.Expr, cases: pl.Expr, controls: pl.Expr) -> pl.Expr:
    """DeLong's variance, widened by Student's t on the smaller class, for the gap between two."""
    z = quantile(USUAL_ALPHA / 2)
    return variance * (z_to_t(pl.lit(z), (pl.min_horizontal(cases, controls) - 1).clip(1)) / z) ** 2


def with_gap_limits(plan: pl.LazyFrame, side: Tail, gap: str) -> pl.LazyFrame:
    """Add `low` and `high` for the gap, from the two groups' own limits, as Newcombe does."""
    one, two = Area("_1"), Area("_2")
    plan = with_auroc_limits(with_auroc_limits(plan, side, one), side, two)
    difference = one["auroc"] - two["auroc"]

    def margin(lower: Area, higher: Area) -> pl.Expr:
        down, up = lower["auroc"] - lower["auroc_low"], higher["auroc_high"] - higher["auroc"]
        return (down * down + up * up).sqrt()

    least, most = difference - margin(one, two), difference + margin(two, one)
    # With an outcome that occurs only once, nothing is known of the gap.
    known = pl.when(pl.col(gap).is_not_null())
    return plan.with_columns(
        low=known.then(pl.max_horizontal(least, -most, 0.0)),
        high=known.then(pl.max_horizontal(-least, most).clip(0, 1).fill_null(1.0)),
    )


def with_gap_p(plan: pl.LazyFrame, gap: str) -> pl.LazyFrame:
    """Add `p`, for the hypothesis that the two groups have the same AUROC.

    It is the likelihood ratio test of two rates, with each group's `Area.size` at the shared AUROC
    as its number of people. To allow for binning, each estimate is first moved towards the other by
    up to its `doubt`. Call `with_gap_limits` first.
    """
    sides, shared = (Area("_1"), Area("_2")), pl.col("shared")
    one, two = sides
    doubt = one["doubt"] + two["doubt"]
    closer = (one["auroc"] - two["auroc"]).sign() * (pl.col(gap) / doubt).fill_nan(0).clip(0, 1)
    plan = plan.with_columns(
        near_1=one["auroc"] - closer * one["doubt"],
        near_2=two["auroc"] + closer * two["doubt"],
        shared=(one["auroc"] + two["auroc"]) / 2,
    )
    for _ in range(_STEPS // 2):
        plan = plan.with_columns(
            (side.size(shared) / side["variance_ratio"]).alias(f"size{side.suffix}")
            for side in sides
        ).with_columns(
            shared=(one["size"] * one["near"] + two["size"] * two["near"])
            / (one["size"] + two["size"])
        )

    def deviance(area: Area) -> pl.Expr:
        rates = ((area["near"], shared), (1 - area["near"], 1 - shared))
        terms = [(seen * (seen / rate).log()).fill_nan(0) for seen, rate in rates]
        return 2 * area["size"] * (terms[0] + terms[1])

    return plan.with_columns(p=2 * chance_above((deviance(one) + deviance(two)).clip(0).sqrt()))
