"""From each group's AUROC, whether the score ranks better than chance: its state, for the gate."""

import polars as pl

from polars_fair.comparing.usefulness import state_from_limits
from polars_fair.formats import model_states as states
from polars_fair.formats.comparison import GATE_MODEL
from polars_fair.formats.table import Table
from polars_fair.scores.areas import area_of
from polars_fair.stats.normal import USUAL_ALPHA, quantile, z_above

# A score only has to beat chance, so at a level of 5% a shuffled score would be called useful in
# one audit of twenty. This much smaller level is used instead.
_BY_CHANCE = 1e-4


def with_ranking_state(groups: pl.LazyFrame, table: Table) -> pl.LazyFrame:
    """Add `gate_model` to the result of `areas`.

    A score's skill is 2 AUROC - 1, averaged over the groups with the weights of a stratified rank
    test. So a score that only tells one group from another has none.
    """
    cases, controls = pl.col("cases"), pl.col("controls")
    weight = pl.when(pl.col("auroc").is_not_null()).then(cases * controls / (cases + controls))
    # DeLong's variance can be 0 in a tiny group. That of a shuffled score never is.
    variance = pl.max_horizontal("variance", (cases + controls + 1) / (12 * cases * controls))
    variance *= area_of(table).inflation()
    terms = {
        "weight": weight,
        "skill": weight * (2 * pl.col("auroc") - 1),
        "spread": weight**2 * 4 * variance,
    }
    everywhere = [*table.variants, "attribute"]
    plan = groups.with_columns(
        **{f"{name}_all": term.sum().over(everywhere) for name, term in terms.items()},
        **{f"{name}_here": term.sum().over(table.keys) for name, term in terms.items()},
    ).with_columns(
        (pl.col(f"{name}_all") - pl.col(f"{name}_here")).alias(f"{name}_others") for name in terms
    )
    (skill, error), (here, error_here), (others, error_others) = map(
        _skill, ("all", "here", "others")
    )
    far = quantile(_BY_CHANCE)
    overall = state_from_limits(
        sure=skill > far * error,
        likely=skill > 0,
        high=skill + quantile(USUAL_ALPHA) * error,
        is_reversed=skill < -far * error,
    )
    z = z_above(USUAL_ALPHA / pl.struct(table.keys).n_unique())
    weak = here + z * (error_here**2 + (error_others / 2) ** 2).sqrt() < others / 2
    state = pl.when(weak, overall == states.USEFUL).then(pl.lit(states.WEAK_STRATUM))
    return plan.with_columns(state.otherwise(overall).alias(GATE_MODEL))


def _skill(scope: str) -> tuple[pl.Expr, pl.Expr]:
    """The mean skill and its standard error; null with no group that has both outcomes."""
    weight = pl.when(pl.col(f"weight_{scope}") > 1e-6).then(f"weight_{scope}")
    return pl.col(f"skill_{scope}") / weight, pl.col(f"spread_{scope}").clip(0).sqrt() / weight
