"""Hold each group's own rates to `at_least` and `at_most`.

A model that serves every group equally badly meets any tolerance, and only these catch it.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_fair.comparing.bounds import Bound
from polars_fair.comparing.pairs import Pairing, unknown_groups
from polars_fair.comparing.usefulness import with_model_state
from polars_fair.formats.comparison import (
    COMPARISON_COLUMNS,
    GATE_CASES,
    GATE_LOST_CASES,
    GATE_MODEL,
    PAIR_COLUMNS,
    case_columns,
)
from polars_fair.formats.labels import group_name
from polars_fair.formats.model_states import state_note
from polars_fair.formats.pools import with_members
from polars_fair.formats.spellings import is_named
from polars_fair.formats.strata import refuse_collisions
from polars_fair.formats.table import Table
from polars_fair.formats.verdicts import BOUND, VERDICT_COLUMNS
from polars_fair.gate.verdicts import with_count, with_verdicts
from polars_fair.lazy.expressions import note_of, sentence
from polars_fair.lazy.guards import guard
from polars_fair.stats.design import GroupTotals, with_design
from polars_fair.stats.margins import RateColumns, add_margins
from polars_fair.stats.normal import Tail, quantile, tail, z_above
from polars_fair.stats.patients_needed import smoothed_variance
from polars_fair.stats.proportions import far_margin_below

# A row of one group has the columns of a pair, with nobody on the other side.
_NOBODY = {
    "group_2": pl.lit(None, pl.String),
    "members_2": pl.lit(None, pl.List(pl.String)),
    "gate_coverage": pl.lit(None, pl.Float64),
    **dict.fromkeys(
        ("n_2", "excluded_2", f"{GATE_CASES}_2", f"{GATE_LOST_CASES}_2"), pl.lit(0, pl.Int64)
    ),
}


def groups_checked(table: Table, pairing: Pairing) -> Table:
    """The groups that `groups` keeps, with what their verdicts need of the whole table."""
    refuse_collisions(table.strata, COMPARISON_COLUMNS)
    table, exact = with_design(table), pairing.exact_labels
    plan = guard(table.plan, unknown_groups(pairing.chosen, "groups", exact_labels=exact))
    plan = with_model_state(plan, table)
    for attribute, labels in pairing.chosen.items():
        is_chosen = is_named(pl.col("group"), attribute, labels, exact_labels=exact)
        plan = plan.filter((pl.col("attribute") != attribute) | is_chosen)
    return replace(table, plan=plan)


def judged_groups(
    table: Table,
    bounds: Sequence[Bound],
    alpha: float | None,
    max_excluded: float | None,
    gaps_beyond: pl.LazyFrame | None,
) -> pl.LazyFrame:
    """A verdict for each group and limit.

    Args:
        table: The result of `groups_checked`.
        bounds: The limits.
        alpha: The chance of any false failure in the call, or None to judge by the values.
        max_excluded: The largest share of a group that may be excluded.
        gaps_beyond: A row for each gap that shares that chance.
    """
    design, rates = GroupTotals(pl.col, table.values), [*dict.fromkeys(b.rate for b in bounds)]
    cases = case_columns(pl.col, pl.col("tp") + pl.col("fn"), table.values)
    sides = {"group": pl.col("group"), "n": pl.col("n"), "excluded": pl.col("excluded"), **cases}
    plan = with_members(table.plan, name="members_1").with_columns(
        **design.columns(rates, precise=alpha is not None),
        **{f"{name}_1": value for name, value in sides.items()},
        **_NOBODY,
    )
    if alpha is not None:
        samples = [design.sample(rate) for rate in rates]
        plan = add_margins(design.add_sizes(plan, samples), samples, tail(alpha / 2))
        family = pl.len() * len(bounds) + pl.col("gaps")
        plan = (
            with_count(plan, gaps_beyond, "gaps")
            .with_columns(
                s[end].alias(s.name(f"plain_{end}")) for s in samples for end in ("below", "above")
            )
            .with_columns(chance=(alpha / family).clip(upper_bound=alpha / 2))
            .with_columns(z_fail=z_above(pl.col("chance")), z_pass=quantile(alpha / 2))
        )
        plan = add_margins(
            plan, samples, Tail(pl.col("chance"), pl.col("z_fail")), far_margin_below
        )
    rows = (_row(bound, design.sample(bound.rate), precise=alpha is not None) for bound in bounds)
    plan = plan.with_columns(rows=pl.concat_list(rows)).explode("rows").unnest("rows")
    plan = with_verdicts(plan, max_excluded, by_value=alpha is None, has_noise=True)
    absent = ("low", "high") if alpha is None else ()
    columns = [name for name in (*PAIR_COLUMNS, *VERDICT_COLUMNS, BOUND) if name not in absent]
    return table.publish(plan, columns)


def _row(bound: Bound, sample: RateColumns, *, precise: bool) -> pl.Expr:
    """One limit's columns. A floor is judged as a ceiling on minus the rate."""
    value, is_floor = sample.value, bound.argument == "at_least"
    sign, low, high = -1 if is_floor else 1, value, value
    fields = {}
    if precise:
        # The limit that can fail a row holds for the whole call. The other is the plain one.
        low = (value - sample["plain_below" if is_floor else "below"]).clip(0, 1)
        high = (value + sample["above" if is_floor else "plain_above"]).clip(0, 1)
        fields = dict.fromkeys(("signed_2", "signed_3", "signed_4"), pl.lit(None, pl.Float64))
        fields |= {"low": low, "high": high, "signed_1": sign * value}
        # A verdict is hardest to reach if the true rate is near the limit.
        variances = (smoothed_variance(p, sample.size()) for p in (value, pl.lit(bound.value)))
        fields["noise"] = pl.max_horizontal(variances).sqrt()
        fields["centre"] = pl.lit(sign * bound.value, pl.Float64)
    undefined = sentence(bound.rate.undefined_when, " in ", group_name(pl.col("group")))
    fields |= {
        "metric": pl.lit(bound.rate.name),
        BOUND: pl.lit(bound.argument),
        "value": value,
        "tolerance": pl.lit(bound.value, pl.Float64),
        "limit": pl.lit(sign * bound.value, pl.Float64),
        "least": -high if is_floor else low,
        "most": -low if is_floor else high,
        "note": note_of(state_note(pl.col(GATE_MODEL)), pl.when(value.is_null()).then(undefined)),
    }
    return pl.struct(column.alias(name) for name, column in fields.items())
