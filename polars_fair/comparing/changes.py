"""How each gap changes from a baseline to another model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from polars_fair.comparing.comparison import CompareRequest
from polars_fair.comparing.pairs import pair
from polars_fair.comparing.unanimous import unanimity
from polars_fair.counting.joint import JOINT_STATES, cells_within
from polars_fair.errors import InputError, arg, bad_argument, two_ways, unknown_name
from polars_fair.formats.comparison import PAIR_COLUMNS
from polars_fair.formats.labels import group_name
from polars_fair.formats.model_states import state_note
from polars_fair.formats.results import CHANGE_COLUMNS, UNANIMITY_COLUMNS
from polars_fair.formats.strata import refuse_collisions, stratum_keys
from polars_fair.formats.table import Table
from polars_fair.lazy.expressions import note_of, sentence, total
from polars_fair.metrics import CELLS, SELECTION_RATE, Metric, Rate
from polars_fair.request.resolve import Request
from polars_fair.stats.changes import JointDesign, Share, add_change_limits
from polars_fair.stats.design import GroupTotals

WHO = ("baseline", "model")
_SIDES = ("_1", "_2")


def baseline_of(request: Request, baseline: object) -> int:
    """Check the models, and give the baseline's position among them."""
    names = [model.name for model in request.models if model.name is not None]
    if len(names) < 2:
        how = two_ways('{"old": "risk_a", "new": "risk_b"}', "old=risk_a new=risk_b")
        where = f"{arg('y_score')} or {arg('y_pred')}"
        message = f"Comparing models needs two or more in {where}, such as {how}."
        raise InputError(message, argument=request.models[0].reading.column.argument)
    if not isinstance(baseline, str) or baseline not in names:
        raise unknown_name("model", baseline, names, "baseline")
    if any(len(model.thresholds) > 1 for model in request.models):
        example = arg("threshold", dict.fromkeys(names[:2], 0.2))
        raise bad_argument("threshold", f"takes one number for each model here, such as {example}.")
    refuse_collisions((column.name for column in request.grouping.strata), CHANGE_COLUMNS)
    return names.index(baseline)


def open_joint(frame: pl.DataFrame) -> Table:
    """Make a table of joint counts that were collected, and sort it by its strata again."""
    names = frame.columns
    start = names.index("model")
    strata = (frame.to_series(i).alias(key) for i, key in enumerate(stratum_keys(start)))
    plan = pl.DataFrame([*strata, *frame[:, start:]]).lazy()
    plan = plan.sort(stratum_keys(start), nulls_last=True, maintain_order=True) if start else plan
    return Table(plan, tuple(names[:start]), ("model",), tuple(names[names.index("n") :]))


def changes(table: Table, comparison: CompareRequest, baseline: str) -> pl.LazyFrame:
    """From joint counts, one row for each pair and metric."""
    metrics, alpha = comparison.metrics, comparison.alpha
    shares = {m: [_share(rate, who) for who in WHO for rate in m.parts] for m in metrics}
    all_shares = list(dict.fromkeys(share for parts in shares.values() for share in parts))
    joint = JointDesign(table.values, JOINT_STATES)
    unanimous = {
        column: unanimity(table, GroupTotals(partial(_cell, joint, who), CELLS))
        for who, column in UNANIMITY_COLUMNS.items()
    }
    marked = replace(table, plan=table.plan.with_columns(**unanimous, **joint.heaviest(table.keys)))

    def describe(column: Callable[[str], pl.Expr]) -> dict[str, pl.Expr]:
        return {
            **{share.name: joint.totals(column).rate(share) for share in all_shares},
            **(joint.columns(column, all_shares) if alpha is not None else {}),
            **{name: pl.col(name) for name in unanimous},
            "note": pl.lit(None, pl.String),
        }

    plan = pair(marked, comparison.pairing, describe)
    if alpha is not None:
        plan = add_change_limits(joint.add_covariances(plan, shares), shares, alpha, joint.weighted)
    stacked = pl.concat_list(_row(metric, precise=alpha is not None) for metric in metrics)
    excluded = map(_excluded_note, _SIDES)
    unanimity_notes = (state_note(pl.col(name), who=who) for who, name in UNANIMITY_COLUMNS.items())
    rows = (
        plan.select(
            *table.keys,
            *PAIR_COLUMNS,
            "note",
            *(pl.col(f"{name}_1").alias(name) for name in unanimous),
            stacked.alias("stacked"),
            left_out=note_of(*excluded),
        )
        .explode("stacked", empty_as_null=False)
        .unnest("stacked")
        .with_columns(
            baseline=pl.lit(baseline, pl.String),
            change=pl.col("gap") - pl.col("baseline_gap"),
            note=note_of(*unanimity_notes, pl.coalesce("note", "reasons"), pl.col("left_out")),
        )
    )
    limits = () if alpha is not None else ("change_low", "change_high")
    named = replace(table, variants=("model", "baseline"))
    return named.publish(rows, [name for name in CHANGE_COLUMNS[1:] if name not in limits])


def _excluded_note(side: str) -> pl.Expr:
    count, group = pl.col(f"excluded{side}"), group_name(pl.col(f"group{side}"))
    return pl.when(count > 0).then(sentence(count, " excluded in ", group))


def _cell(joint: JointDesign, who: str, cell: str) -> pl.Expr:
    return joint.totals(pl.col).mass(cells_within([cell], WHO.index(who)))


def _share(rate: Rate, who: str) -> Share:
    cells = (cells_within(names, WHO.index(who)) for names in (rate.numerator, rate.denominator))
    return Share(f"{who}_{rate.name}", *cells)


def _row(metric: Metric, *, precise: bool) -> pl.Expr:
    def value(rate: Rate, who: str, side: str) -> pl.Expr:
        return pl.col(f"{who}_{rate.name}{side}")

    old, new = (
        total((value(rate, who, "_1") - value(rate, who, "_2")).abs() for rate in metric.parts)
        for who in WHO
    )
    reasons = []
    for side in _SIDES:
        group, undefined = group_name(pl.col(f"group{side}")), []
        for rate in metric.parts:
            before, after = (value(rate, who, side).is_null() for who in WHO)
            whose = pl.when(~after).then(pl.lit(" by the baseline")).otherwise(pl.lit(""))
            text = sentence(rate.undefined_when, whose, " in ", group)
            undefined.append(pl.when(before | after).then(text))
        empty = sentence(SELECTION_RATE.undefined_when, " in ", group)
        reasons.append(pl.when(pl.col(f"n{side}") == 0).then(empty).otherwise(note_of(*undefined)))
    ends = ("low", "high") if precise else ()
    limits = {
        f"change_{end}": pl.when((old + new).is_not_null()).then(f"{metric.name}_change_{end}")
        for end in ends
    }
    fields = {"baseline_gap": old, "gap": new, "reasons": note_of(*reasons), **limits}
    return pl.struct(pl.lit(metric.name).alias("metric"), *(e.alias(n) for n, e in fields.items()))
