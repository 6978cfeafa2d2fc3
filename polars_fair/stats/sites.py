"""Is a difference between two rates the same at every site, and what should a new site expect?

Cochran's Q takes each site's variance for known, and finds differences that are not there when
sites are small. So the statistic here subtracts an unbiased estimate of each site's noise, and its
own variance is worked out at the rates that fit a common difference.
"""

import polars as pl

from polars_fair.lazy.expressions import total
from polars_fair.stats.normal import chance_above, quantile, z_to_t

_SIDES = (1, 2)


def with_summary(plan: pl.LazyFrame, over: str, alpha: float) -> pl.LazyFrame:
    """Add `sites`, `diff` with its limits, `tau`, `p`, and the limits for a new site.

    Args:
        plan: A row for each site, with the rates `p_1` and `p_2` and their effective sizes `m_1`
            and `m_2`. Those are null where a site cannot be used. `shared_noise` is what patients
            who attend several sites add to the variance of the mean.
        over: The column that numbers the series. Each row gets the results of its own.
        alpha: One minus the confidence level.
    """
    rate, size = ({side: pl.col(f"{name}_{side}") for side in _SIDES} for name in "pm")
    d, w, h, v, k, whole = map(pl.col, ("d", "w", "h", "v", "sites", "whole"))

    def summed(value: pl.Expr) -> pl.Expr:
        return value.sum().over(over)

    plan = (
        plan.with_columns(
            d=rate[1] - rate[2],
            w=size[1] * size[2] / (size[1] + size[2]),
            v=total(rate[g] * (1 - rate[g]) / (size[g] - 1) for g in _SIDES),
            **{
                f"overall_{g}": (summed(rate[g] * size[g]) + 1) / (summed(size[g]) + 2)
                for g in _SIDES
            },
        )
        .with_columns(whole=summed(w), sites=w.count().over(over).cast(pl.Int64))
        .with_columns(common=summed(w * d) / whole, h=w * (1 - w / whole))
        .with_columns(excess=summed(w * (d - pl.col("common")) ** 2) - summed(h * v))
    )
    plan = _with_fitted_rates(plan)
    both = size[1] + size[2]
    s = {g: pl.col(f"s_{g}") for g in _SIDES}
    share, excess, spread = pl.col("share"), pl.col("excess"), pl.col("spread")
    own = total(2 * s[g] ** 2 / (size[g] * (size[g] - 1)) for g in _SIDES)
    at_overall = total(
        pl.col(f"overall_{g}") * (1 - pl.col(f"overall_{g}")) / size[g] for g in _SIDES
    )
    plan = (
        plan.with_columns(
            **{
                f"s_{g}": pl.col(f"q_{g}") * (1 - pl.col(f"q_{g}")) * both / (both - 1)
                for g in _SIDES
            }
        )
        .with_columns(share=w * total(s[g] / size[g] for g in _SIDES))
        .with_columns(
            spread=summed(h**2 * (own + 4 * s[1] * s[2] / (size[1] * size[2])))
            + 2 * (summed(w * share) ** 2 - summed((w * share) ** 2)) / whole**2,
            freedom=pl.min_horizontal(
                k - 1, (summed(share**2) ** 3 / summed(share**3) ** 2).fill_nan(None)
            ),
            tau2=pl.when(k > 1).then((excess / summed(h)).clip(0)),
            noise=pl.max_horizontal(summed(w**2 * v), summed(w**2 * at_overall)) / whole,
        )
        .with_columns(u=1 / (pl.col("tau2") + pl.col("noise") / w))
        .with_columns(diff=summed(pl.col("u") * d) / summed(pl.col("u")))
    )
    u, mean, freedom, z = (
        pl.col("u"),
        pl.col("diff"),
        pl.col("freedom"),
        pl.lit(quantile(alpha / 2)),
    )
    scatter = (summed(u * (d - mean) ** 2) / (k - 1)).clip(1)
    plan = plan.with_columns(variance=scatter / summed(u) + pl.col("shared_noise"))
    margin = z_to_t(z, (k - 1).clip(1)) * pl.col("variance").sqrt()
    new_site = pl.col("tau2") + spread.clip(0).sqrt() / summed(h) + pl.col("variance")
    reach = pl.when(k > 2).then(z_to_t(z, (k - 2).clip(1)) * new_site.sqrt())
    p = chi_square_above(freedom + excess * (2 * freedom / spread).sqrt(), freedom)
    several = pl.when(k > 1)
    return plan.with_columns(
        diff=several.then(mean),
        diff_low=several.then((mean - margin).clip(-1, 1)),
        diff_high=several.then((mean + margin).clip(-1, 1)),
        tau=pl.col("tau2").sqrt(),
        # With no spread, every patient at every site agrees, and so do the sites.
        p=several.then(pl.when(spread > 1e-20).then(p).otherwise(1.0)),
        predicted_low=(mean - reach).clip(-1, 1),
        predicted_high=(mean + reach).clip(-1, 1),
    )


def _with_fitted_rates(plan: pl.LazyFrame) -> pl.LazyFrame:
    """Add `q_1` and `q_2`, the likeliest rates that differ by `common` (Miettinen and Nurminen)."""
    p1, p2, delta, ratio = (
        pl.col("p_1"),
        pl.col("p_2"),
        pl.col("common"),
        pl.col("m_2") / pl.col("m_1"),
    )
    b, c, e, u, v = map(pl.col, ("cubic_b", "cubic_c", "cubic_e", "cubic_u", "cubic_v"))
    angle = (pl.lit(-1.0).arccos() + (v / u**3).fill_nan(0).clip(-1, 1).arccos()) / 3
    return (
        plan.with_columns(
            cubic_b=-(1 + ratio + p1 + ratio * p2 + delta * (ratio + 2)) / (1 + ratio),
            cubic_c=(delta**2 + delta * (2 * p1 + ratio + 1) + p1 + ratio * p2) / (1 + ratio),
            cubic_e=-p1 * delta * (1 + delta) / (1 + ratio),
        )
        .with_columns(
            cubic_v=b**3 / 27 - b * c / 6 + e / 2, cubic_u=(b**2 / 9 - c / 3).clip(0).sqrt()
        )
        .with_columns(q_1=(2 * u * angle.cos() - b / 3).clip(0, 1))
        .with_columns(q_2=(pl.col("q_1") - delta).clip(0, 1))
    )


def chi_square_above(value: pl.Expr, freedom: pl.Expr) -> pl.Expr:
    """The upper tail of a chi-square of one degree or more, by Canal's normal approximation."""
    root = (value.clip(0) / freedom) ** (1 / 6)
    mean = 5 / 6 - 1 / (9 * freedom) - 7 / (648 * freedom**2) + 25 / (2_187 * freedom**3)
    variance = 1 / (18 * freedom) + 1 / (162 * freedom**2) - 37 / (11_664 * freedom**3)
    return chance_above((root - root**2 / 2 + root**3 / 3 - mean) / variance.sqrt())
