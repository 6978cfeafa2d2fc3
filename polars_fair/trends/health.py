"""What a difference between two groups cannot show: a model that stops working, or a lost group."""

from collections.abc import Callable, Sequence
from typing import Literal

import polars as pl

from polars_fair.comparing.unanimous import unanimity
from polars_fair.comparing.usefulness import MOST_FLAGGED
from polars_fair.formats import model_states as states
from polars_fair.formats.counts import EXCLUDED_CASES
from polars_fair.formats.results import MODEL_STATE
from polars_fair.formats.table import Table
from polars_fair.metrics import CELLS, SELECTION_RATE
from polars_fair.stats.alarm_bar import epoch_of
from polars_fair.stats.design import GroupTotals
from polars_fair.stats.normal import Tail, z_above
from polars_fair.stats.skill import Skill, with_skill

# The states that raise an alarm.
STOPPED = (*states.UNANIMOUS, states.FLAGS_NEARLY_ALL, states.WEAKER)

# The latest 1, 3 and 12 periods are each compared with the baseline. The longer spans give a small
# site enough patients to show a change.
_SPANS = (1, 3, 12)
# The share of alpha for false alarms of a weaker model. It is seldom used up, since a model that
# has not changed is far from losing half of its skill.
_SHARE_OF_ALPHA = 0.1
# A group that usually has this many patients a period does not vanish by chance, nor fall below its
# usual size divided by this number. Likewise, this many expected unflagged patients do not.
_ENOUGH_PATIENTS = 20
# Flagging nearly everybody is a change only if the baseline flagged less than this share.
_FAR_FROM_ALL = 0.9
_PERIOD = pl.col("period")


def with_model_state(
    plan: pl.LazyFrame, table: Table, over: str, alpha: float, baseline: int, horizon: int
) -> pl.LazyFrame:
    """Add `model_state`, which is null while all is well. `over` is the key of the periods."""
    plan = plan.with_columns(unanimity(table, period_column="period").alias(MODEL_STATE))
    if not table.kind.outcomes:
        return _with_nearly_all_flagged(plan, table, baseline)
    everywhere, stratum = [*table.variants, "attribute"], [k for k in table.keys if k != over]
    scopes = [everywhere] if stratum == everywhere else [everywhere, stratum]
    tries = pl.struct(stratum).n_unique().over("period") * (len(scopes) * len(_SPANS) * horizon)
    # Each epoch is up to twice as long as the last, and has half of its allowance.
    tries = tries * 2 * 4.0 ** epoch_of(_PERIOD - baseline + 1, horizon)
    plan = plan.with_columns(chance=alpha * _SHARE_OF_ALPHA / tries, weaker=False)
    plan = plan.with_columns(z=z_above(pl.col("chance")))
    values = [name for name in table.sums if name not in ("n", "excluded", EXCLUDED_CASES)]
    for keys in scopes:
        plan = _with_weakening(plan, values, keys, baseline)
    state = pl.col(MODEL_STATE)
    weaker = pl.col("weaker") & ~state.is_in(states.UNANIMOUS).fill_null(False)
    return plan.with_columns(
        pl.when(weaker).then(pl.lit(states.WEAKER)).otherwise(state).alias(MODEL_STATE)
    )


def _with_nearly_all_flagged(plan: pl.LazyFrame, table: Table, baseline: int) -> pl.LazyFrame:
    """Mark the periods in which the model flags nearly everybody, unlike in the baseline.

    This is for a table without outcomes, in which skill cannot be measured.
    """
    design, everywhere = GroupTotals(pl.col, table.values), [*table.variants, "attribute"]
    flagged, everyone = design.mass(SELECTION_RATE.numerator), design.mass(CELLS)
    early = _PERIOD < baseline
    before = ((flagged * early).sum() / (everyone * early).sum()).over(everywhere)
    now = (flagged.sum() / everyone.sum()).fill_nan(0).over(*everywhere, "period")
    expected = (pl.col("n").sum().over(*everywhere, "period") * (1 - before)).fill_nan(0)
    flooded = (now >= MOST_FLAGGED) & (before < _FAR_FROM_ALL) & (expected >= _ENOUGH_PATIENTS)
    state = pl.when(flooded).then(pl.lit(states.FLAGS_NEARLY_ALL))
    return plan.with_columns(pl.coalesce(MODEL_STATE, state))


def _with_weakening(
    plan: pl.LazyFrame, values: Sequence[str], keys: Sequence[str], baseline: int
) -> pl.LazyFrame:
    """Set `weaker` where the recent skill is clearly under half of that in the baseline.

    Skill is measured within each combination of `keys`, whose baseline is its own first periods.
    """
    early = pl.col("early")

    def latest(span: int) -> Callable[[pl.Expr], pl.Expr]:
        return lambda column: (
            (column * ~early).rolling_sum_by("period", f"{span}i").over(keys).clip(0)
        )

    scopes = {f"last{span}": latest(span) for span in _SPANS}
    lost = [Skill(name).is_under_half_of(Skill("before")) for name in scopes]
    scopes["before"] = lambda column: (column * early).sum().over(keys)
    plan = plan.with_columns(early=_PERIOD < _PERIOD.min().over(keys) + baseline)
    plan = with_skill(plan, values, scopes, Tail(pl.col("chance"), pl.col("z")), far=True)
    return plan.with_columns(weaker=pl.any_horizontal("weaker", *lost))


def is_absent(patients: pl.Expr, group_keys: Sequence[str]) -> pl.Expr:
    """Whether a group that usually has enough patients has all but vanished in a period.

    Args:
        patients: The group's number of patients in each period.
        group_keys: The columns that identify a group across periods.
    """
    present = (patients > 0).cast(pl.Int64)
    usual = (patients.cum_sum() - patients) / (present.cum_sum() - present)
    usual = usual.fill_nan(0).over(group_keys, order_by="period")
    return (usual >= _ENOUGH_PATIENTS) & (patients * _ENOUGH_PATIENTS < usual)


def marked_groups(rows: pl.DataFrame, mark: Literal["absent", "incomplete"]) -> pl.DataFrame:
    """The groups that have a mark in some rows of a trend.

    The result has the trend's columns up to `attribute`, and then `group`.
    """
    keys = pl.selectors.by_name(rows.columns[: rows.columns.index("attribute") + 1])
    sides = (rows.filter(f"{mark}_{side}").select(keys, group=f"group_{side}") for side in (1, 2))
    return pl.concat(sides).unique(maintain_order=True)


def has_stopped() -> pl.Expr:
    """On the result of `trend`: whether a row's model has stopped working."""
    return pl.col(MODEL_STATE).is_in(STOPPED).fill_null(False)
