"""Is a subgroup's rate of harm clearly above that of everyone else?

A search tries thousands of subgroups, so the test and the limit must hold far into the tails. A
normal z in place of the saddlepoint would list a subgroup in a quarter of the searches with no
harm.
"""

import math

import polars as pl

from polars_fair.formats.packed import BUCKETS
from polars_fair.lazy.arrays import Numbers
from polars_fair.stats.margins import unseen_share, with_heavy_miss
from polars_fair.stats.normal import Tail, chance_above, z_above, z_to_t
from polars_fair.stats.p_values import Fourfold, with_deviates
from polars_fair.stats.proportions import far_margin_below

# A search's findings are about this many standard errors out, which is where Student's t is taken.
_TYPICAL_Z = 4.0


def design_effect(totals: Numbers, squares: Numbers) -> float:
    """The factor by which clusters raise a rate's variance; at least 1.

    It is raised for few clusters, but never beyond what it would be if each one's rows all agreed.

    Args:
        totals: The mass of the harmed in each bucket, and that of the others.
        squares: The sum of the squared weights of each of the two.
    """
    sizes, harmed = totals.sum(0), totals[0]
    if not sizes.sum() > 0:
        return 1.0
    rate, freedom = harmed.sum() / sizes.sum(), sizes.sum() ** 2 / (sizes**2).sum() - 1
    if_all_agreed = sizes.var(ddof=1) * BUCKETS / squares.sum()
    if_independent = squares[0] * (1 - rate) ** 2 + squares[1] * rate**2
    if freedom < 1 or if_independent < 1e-9 * squares.sum():
        return float(max(if_all_agreed, 1))
    measured = ((harmed - rate * sizes) ** 2).sum() * (1 + 1 / freedom) / if_independent
    stretch = pl.select(z_to_t(pl.lit(_TYPICAL_Z), pl.lit(freedom))).item() / _TYPICAL_Z
    return float(max(min(measured * stretch**2, if_all_agreed), measured, 1))


def with_test(candidates: pl.DataFrame) -> pl.DataFrame:
    """The candidates that are clearly worse off, the strongest first.

    Each has its sums and those of the `rest_`, their design effects, and the `chance` that its own
    test may err. It gets `share`, `rest_share`, the one-sided `p`, and its `strength`, which is the
    logarithm of the chance over that p.
    """
    columns: dict[str, pl.Expr] = {}
    moved = {}
    for side in ("", "rest_"):
        harmed, others, rows = (pl.col(side + name) for name in ("harmed", "others", "rows"))
        squares = pl.col(f"{side}harmed_squares"), pl.col(f"{side}other_squares")
        mass = harmed + others
        share = harmed / mass
        sandwich = (squares[0] * (1 - share) ** 2 + squares[1] * share**2) / (harmed * others)
        inverse = pl.max_horizontal(sandwich.fill_nan(0), (squares[0] + squares[1]) / mass**2)
        columns[f"{side}share"], columns[f"{side}size"] = (
            share,
            1 / inverse / pl.col(f"{side}effect"),
        )
        # A heavy row that was missed could make the subgroup better off, or the rest worse.
        unseen = unseen_share(pl.col(f"{side}mass") / pl.col(f"{side}n"), mass, rows)
        towards = 1 - pl.col("rest_share") if side else pl.col("share")
        moved[f"{side}near"], moved[f"{side}near_size"] = with_heavy_miss(
            towards, pl.col(f"{side}size"), unseen
        )
    near, rest = pl.col("near"), 1 - pl.col("rest_near")
    table = Fourfold.of(near, pl.col("near_size"), rest, pl.col("rest_near_size"))
    plan = (
        candidates.lazy()
        .with_columns(**columns)
        .with_columns(**moved)
        .filter(near > rest, near.is_not_nan(), rest.is_not_nan())
    )
    z = pl.col("z")
    # Beyond this, the p-value is too small for a float, and its logarithm is that of the density.
    log_p = (
        pl.when(z < 30)
        .then(pl.col("p").log())
        .otherwise(-z * z / 2 - (z * math.sqrt(2 * math.pi)).log())
    )
    return (
        with_deviates(plan, {"z": table})
        .with_columns(p=chance_above(z))
        .with_columns(strength=pl.col("chance").log() - log_p)
        .filter(pl.col("strength") > 0)
        .sort("strength", descending=True, maintain_order=True)
        .collect(engine="in-memory")
    )


def with_lower_limit(found: pl.DataFrame) -> pl.DataFrame:
    """Add `diff_low`, at the level of the test, by MOVER on Clopper and Pearson's limits."""
    side = Tail(pl.col("chance"), z_above(pl.col("chance")))
    down, up = (
        share - pl.col(near) + far_margin_below(pl.col(near), pl.col(f"{near}_size"), side)
        for share, near in ((pl.col("share"), "near"), (1 - pl.col("rest_share"), "rest_near"))
    )
    return found.with_columns(
        diff_low=(pl.col("share") - pl.col("rest_share") - (down**2 + up**2).sqrt()).clip(0)
    )
