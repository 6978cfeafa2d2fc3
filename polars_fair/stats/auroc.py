"""An interval for AUROC that holds with few events.

DeLong's variance is too small just when the estimate is too high. So, like Wilson's, each limit is
the value t that lies z of its own standard errors from the estimate. The variance at t is Hanley
and McNeil's as Newcombe balanced it, raised in proportion wherever DeLong's is larger. Each class
counts one less, since its spread is estimated from its own members.
"""

from dataclasses import dataclass, replace

import polars as pl

from polars_fair.stats.influence import Term, covariances
from polars_fair.stats.margins import with_heavy_miss
from polars_fair.stats.normal import USUAL_ALPHA, Tail, chance_above, quantile, t_to_z, z_to_t
from polars_fair.stats.pairing import correlation, joint_margin_squared, limited
from polars_fair.stats.proportions import wilson
from polars_fair.stats.score_design import INFLUENCE

# The limits are found by iteration. `Area.size` changes so slowly with t that each step gains about
# one correct digit.
_STEPS = 8
_SHARED = "auroc_shared"


@dataclass(frozen=True)
class Area:
    """The columns that describe one AUROC in a plan.

    - `auroc`: the estimate.
    - `variance`: DeLong's variance of it.
    - `cases`, `controls`: the effective numbers of patients with and without the outcome.
    - `doubt`: how far binning may have moved the estimate.
    - `effect`, `freedom`: with clusters, the design effect and its degrees of freedom.
    - `unseen`: with weights, the largest share of a class that an imagined heavy row would have.

    Attributes:
        suffix: What each of those names ends in.
        clustered: Whether it has `effect` and `freedom`.
        heavy: Whether it has `unseen`.
    """

    suffix: str = ""
    clustered: bool = False
    heavy: bool = False

    def sides(self) -> tuple["Area", "Area"]:
        """The same columns for the two groups of a pair."""
        return replace(self, suffix="_1"), replace(self, suffix="_2")

    def inflation(self, z: pl.Expr | None = None) -> pl.Expr:
        """The factor by which clusters raise the variance. At `z`, it includes Student's t."""
        if not self.clustered:
            return pl.lit(1.0)
        stretch = 1 if z is None else (z_to_t(z, self["freedom"]) / z) ** 2
        return (self["effect"] * stretch).clip(1, 1e12)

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
    ratio, value = area.variance_ratio(), area["auroc"]
    plan = plan.with_columns(
        ratio.alias(f"variance_ratio{area.suffix}"),
        (ratio * area.inflation(side.z)).alias(f"spread{area.suffix}"),
        **dict.fromkeys(names, value),
    )
    sizes = [f"size_{name}" for name in names]
    limits = []
    for name, size, share in zip(names, sizes, (value, 1 - value), strict=True):
        p, n = share, pl.col(size)
        if area.heavy:
            p, n = with_heavy_miss(p, n, area["unseen"])
        lower = wilson(p, n, side)[0]
        limits.append((lower if name == names[0] else 1 - lower).alias(name))
    for _ in range(_STEPS):
        at_limits = (area.size(pl.col(name)) / area["spread"] for name in names)
        plan = plan.with_columns(**dict(zip(sizes, at_limits, strict=True))).with_columns(limits)
    widened = (pl.col(names[0]) - area["doubt"], pl.col(names[1]) + area["doubt"])
    return plan.with_columns(limit.clip(0, 1) for limit in widened)


def allowing_for_noise(variance: pl.Expr, cases: pl.Expr, controls: pl.Expr) -> pl.Expr:
    """DeLong's variance, widened by Student's t on the smaller class, for the gap between two."""
    z = quantile(USUAL_ALPHA / 2)
    return variance * (z_to_t(pl.lit(z), (pl.min_horizontal(cases, controls) - 1).clip(1)) / z) ** 2


def with_gap_limits(plan: pl.LazyFrame, side: Tail, gap: str, area: Area) -> pl.LazyFrame:
    """Add `low` and `high` for the gap, from the two groups' own limits, as Newcombe does."""
    one, two = area.sides()
    plan = with_auroc_limits(with_auroc_limits(plan, side, one), side, two)
    difference = one["auroc"] - two["auroc"]

    def margin(lower: Area, higher: Area) -> pl.Expr:
        down, up = lower["auroc"] - lower["auroc_low"], higher["auroc_high"] - higher["auroc"]
        return joint_margin_squared(down, up, pl.col(_SHARED) if area.clustered else None).sqrt()

    least, most = difference - margin(one, two), difference + margin(two, one)
    # With an outcome that occurs only once, nothing is known of the gap.
    known = pl.when(pl.col(gap).is_not_null())
    return plan.with_columns(
        low=known.then(pl.max_horizontal(least, -most, 0.0)),
        high=known.then(pl.max_horizontal(-least, most).clip(0, 1).fill_null(1.0)),
    )


def with_gap_p(plan: pl.LazyFrame, gap: str, area: Area) -> pl.LazyFrame:
    """Add `p`, for the hypothesis that the two groups have the same AUROC.

    It is the likelihood ratio test of two rates, with each group's `Area.size` at the shared AUROC
    as its number of people. To allow for binning, each estimate is first moved towards the other by
    up to its `doubt`, and by what an imagined heavy row could do.
    Call `with_gap_limits` first.
    """
    sides, shared = area.sides(), pl.col("shared")
    one, two = sides
    doubts = [side["doubt"] for side in sides]
    if area.heavy:
        doubts = [doubt + side["unseen"] for doubt, side in zip(doubts, sides, strict=True)]
    doubt = doubts[0] + doubts[1]
    closer = (one["auroc"] - two["auroc"]).sign() * (pl.col(gap) / doubt).fill_nan(0).clip(0, 1)
    plan = plan.with_columns(
        near_1=one["auroc"] - closer * doubts[0],
        near_2=two["auroc"] + closer * doubts[1],
        shared=(one["auroc"] + two["auroc"]) / 2,
    )
    for _ in range(_STEPS // 2):
        plan = plan.with_columns(
            (side.size(shared) / side["variance_ratio"] / side.inflation()).alias(
                f"size{side.suffix}"
            )
            for side in sides
        ).with_columns(
            shared=(one["size"] * one["near"] + two["size"] * two["near"])
            / (one["size"] + two["size"])
        )

    def deviance(area: Area) -> pl.Expr:
        rates = ((area["near"], shared), (1 - area["near"], 1 - shared))
        terms = [(seen * (seen / rate).log()).fill_nan(0) for seen, rate in rates]
        return 2 * area["size"] * (terms[0] + terms[1])

    z = (deviance(one) + deviance(two)).clip(0).sqrt()
    if area.clustered:
        overlap = (
            2 * pl.col(_SHARED) * (one["size"] * two["size"]).sqrt() / (one["size"] + two["size"])
        )
        z = t_to_z(z / (1 - overlap).sqrt(), pl.min_horizontal(one["freedom"], two["freedom"]))
    return plan.with_columns(p=2 * chance_above(z))


def with_shared_clusters(plan: pl.LazyFrame, area: Area) -> pl.LazyFrame:
    """Add the correlation of a pair's two AUROCs, from each side's packed `influence`."""
    terms = {side.suffix: Term(f"influence{side.suffix}", [0]) for side in area.sides()}
    wanted = {"both": ("_1", "_2"), "one": ("_1", "_1"), "two": ("_2", "_2")}
    found = correlation(*(pl.col(_SHARED).struct[name] for name in wanted))
    plain = [side["variance"] for side in area.sides()]
    inflated = [side["variance"] * side.inflation() for side in area.sides()]
    plan = plan.with_columns(covariances(terms, wanted, INFLUENCE).alias(_SHARED))
    return plan.with_columns(limited(found, inflated, plain).alias(_SHARED))
