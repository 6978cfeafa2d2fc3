"""From a counts table, whether the model does better than chance: its state, for the gate."""

import polars as pl

from polars_fair.comparing.unanimous import unanimity
from polars_fair.formats import model_states as states
from polars_fair.formats.comparison import GATE_MODEL
from polars_fair.formats.table import Table
from polars_fair.metrics import CELLS, SELECTION_RATE
from polars_fair.stats.design import GroupTotals
from polars_fair.stats.normal import USUAL_ALPHA, Tail, tail, z_above
from polars_fair.stats.skill import Skill, with_skill

# A model is of use if its skill exceeds LEAST_SKILL. One that flags few patients can fall short of
# that. It is still of use if it flags at least FEWEST_FLAGGED, and its recall is over LEAST_RATIO
# times its false positive rate.
LEAST_SKILL, FEWEST_FLAGGED, LEAST_RATIO = 0.02, 50, 2
# A model is called useless only once this much skill has been ruled out.
RULED_OUT = 0.1
MOST_FLAGGED = 0.99


def with_model_state(plan: pl.LazyFrame, table: Table) -> pl.LazyFrame:
    """Add `gate_model` to a plan that has the table's keys and values."""
    everywhere = [*table.variants, "attribute"]
    plan = plan.with_columns(unanimity(table).alias(GATE_MODEL))
    if not table.kind.outcomes:
        design = GroupTotals(pl.col, table.values)
        flagged = design.mass(SELECTION_RATE.numerator).sum() / design.mass(CELLS).sum()
        nearly_all = (flagged.fill_nan(0) >= MOST_FLAGGED).over(everywhere)
        overall = _first_of({states.FLAGS_NEARLY_ALL: nearly_all}, states.USEFUL)
        return plan.with_columns(_combined(overall, pl.lit(False)))
    scopes = {"all": lambda column: column.sum().over(everywhere)}
    plan = with_skill(plan, table.values, scopes, tail(USUAL_ALPHA), keys={"all": everywhere})
    plan = plan.with_columns(overall=_overall(Skill("all")))
    if not table.strata:
        return plan.with_columns(_combined(pl.col("overall"), pl.lit(False)))

    def in_stratum(column: pl.Expr) -> pl.Expr:
        return column.sum().over(table.keys)

    scopes = {
        "here": in_stratum,
        "others": lambda column: (column.sum().over(everywhere) - in_stratum(column)).clip(0),
    }
    plan = plan.with_columns(chance=USUAL_ALPHA / pl.struct(table.keys).n_unique())
    plan = plan.with_columns(z=z_above(pl.col("chance")))
    side = Tail(pl.col("chance"), pl.col("z"))
    plan = with_skill(plan, table.values, scopes, side, far=True, keys={"here": table.keys})
    weak = Skill("here").is_under_half_of(Skill("others"))
    return plan.with_columns(_combined(pl.col("overall"), weak))


def state_from_limits(
    *, sure: pl.Expr, likely: pl.Expr, high: pl.Expr, is_reversed: pl.Expr
) -> pl.Expr:
    """The state of a model over all strata.

    Args:
        sure: Whether it is clearly of use.
        likely: Whether it would be, were the estimates exact.
        high: The upper limit of its skill, which is null if that is not known.
        is_reversed: Whether it is clearly worse than chance.
    """
    return _first_of(
        {
            states.USEFUL: sure,
            states.REVERSED: is_reversed,
            states.USELESS: high < RULED_OUT,
            states.UNPROVEN: likely | high.is_null(),
        },
        states.TOO_FEW,
    )


def _overall(skill: Skill) -> pl.Expr:
    enough = skill["tp"] + skill["fp"] >= FEWEST_FLAGGED
    excess = skill["tpr"] - LEAST_RATIO * skill["fpr"]
    margin = (skill["tpr_below"] ** 2 + (LEAST_RATIO * skill["fpr_above"]) ** 2).sqrt()
    return state_from_limits(
        sure=(skill.value - skill.below > LEAST_SKILL) | (enough & (excess > margin)),
        likely=(skill.value > LEAST_SKILL) | (enough & (excess > 0)),
        high=skill.value + skill.above,
        # Twice the margin, or one useless model in twenty would be called reversed.
        is_reversed=skill.value + 2 * skill.above < 0,
    )


def _combined(overall: pl.Expr, weak: pl.Expr) -> pl.Expr:
    """The one state to report for a row.

    The first that applies is taken: a stratum that is surely unanimous, a model that is broken
    overall, a weak stratum, a stratum that may be unanimous by chance, and the overall state.
    """
    unanimous = pl.col(GATE_MODEL)
    return (
        pl.when(unanimous.is_in(states.UNANIMOUS))
        .then(unanimous)
        .when(overall.is_in(states.BROKEN))
        .then(overall)
        .when(weak)
        .then(pl.lit(states.WEAK_STRATUM))
        .otherwise(pl.coalesce(unanimous, overall))
        .alias(GATE_MODEL)
    )


def _first_of(conditions: dict[str, pl.Expr], otherwise: str) -> pl.Expr:
    found = (pl.when(condition).then(pl.lit(state)) for state, condition in conditions.items())
    return pl.coalesce(*found, pl.lit(otherwise))
