"""The measures of `performance` that come from the four cells, with their intervals."""

from collections.abc import Sequence

import polars as pl

from polars_fair.formats.labels import group_name
from polars_fair.formats.table import Table
from polars_fair.lazy.expressions import sentence
from polars_fair.metrics import NPV, PPV, PREVALENCE, SELECTION_RATE, TNR, TPR, Rate
from polars_fair.stats.design import GroupTotals, with_design
from polars_fair.stats.margins import add_margins
from polars_fair.stats.normal import tail
from polars_fair.stats.pairing import joint_margin_squared
from polars_fair.stats.proportions import wilson_margin

_RATES = {
    "prevalence": PREVALENCE,
    "selection_rate": SELECTION_RATE,
    "sensitivity": TPR,
    "specificity": TNR,
    "ppv": PPV,
    "npv": NPV,
}
_NUMBER_NEEDED = "number_needed_to_evaluate"
# A net benefit is a gain less a loss times the threshold's odds. Over the prevalence, the gain is
# the recall, and the loss is the odds of a false alarm against a case.
_GAIN_AND_LOSS = {
    "net_benefit": (Rate("found", "", ("tp",)), Rate("alarmed", "", ("fp",))),
    "standardized_net_benefit": (TPR, Rate("alarms", "", ("fp",), ("tp", "fp", "fn"))),
}
NEED_THRESHOLD = tuple(_GAIN_AND_LOSS)
MEASURES_OF_COUNTS = (*_RATES, _NUMBER_NEEDED, *NEED_THRESHOLD)
_MADE_OF = {
    **{name: (rate,) for name, rate in _RATES.items()},
    _NUMBER_NEEDED: (PPV,),
    **_GAIN_AND_LOSS,
}


def counted_measures(table: Table, measures: Sequence[str], alpha: float | None) -> pl.LazyFrame:
    """A row for each group and measure, with `value`, `low`, `high` and `note`."""
    table = with_design(table)
    design = GroupTotals(pl.col, table.values)
    samples = [
        design.sample(rate) for rate in dict.fromkeys(r for n in measures for r in _MADE_OF[n])
    ]
    plan = table.plan.with_columns(
        **design.columns((s.rate for s in samples), precise=alpha is not None)
    )
    if alpha is None:
        unknown = pl.lit(None, pl.Float64)
        plan = plan.with_columns(
            unknown.alias(s.name(end)) for s in samples for end in ("below", "above")
        )
    else:
        plan = add_margins(design.add_sizes(plan, samples), samples, tail(alpha / 2), wilson_margin)
    events = pl.col("tp") + pl.col("fn") if table.kind.outcomes else pl.lit(None, pl.Int64)
    rows = pl.concat_list(_row(name, design) for name in measures)
    kept = plan.select(*table.keys, "group", "n", "excluded", events=events, rows=rows)
    return kept.explode("rows", empty_as_null=False).unnest("rows")


def _with_limits(rate: Rate) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    value = pl.col(rate.name)
    low, high = value - pl.col(f"{rate.name}_below"), value + pl.col(f"{rate.name}_above")
    return value, low.clip(0, 1), high.clip(0, 1)


def _row(name: str, design: GroupTotals) -> pl.Expr:
    first = _MADE_OF[name][0]
    value, low, high = _with_limits(first)
    where = (" in ", group_name(pl.col("group")))
    reasons = [
        pl.when(pl.col("n") == 0).then(sentence(SELECTION_RATE.undefined_when, *where)),
        pl.when(value.is_null()).then(sentence(first.undefined_when, *where)),
    ]
    if name == _NUMBER_NEEDED:
        reasons.append(pl.when(value == 0).then(sentence("no flag was right", *where)))
        found = pl.when(value > 0)
        value, low, high = found.then(1 / value), found.then(1 / high), found.then(1 / low)
    elif name in _GAIN_AND_LOSS:
        is_risk = pl.col("threshold").is_between(0, 1, "left")
        reasons.append(
            pl.when(~is_risk).then(pl.lit("the threshold is not a risk from 0 to below 1"))
        )
        value, low, high = (pl.when(is_risk).then(end) for end in _benefit(name, design))
    return pl.struct(
        measure=pl.lit(name), value=value, low=low, high=high, note=pl.coalesce(reasons)
    )


def _benefit(name: str, design: GroupTotals) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    """A net benefit and its MOVER limits."""
    gain, loss = _GAIN_AND_LOSS[name]
    odds = pl.col("threshold") / (1 - pl.col("threshold"))
    gained, least_gained, most_gained = _with_limits(gain)
    lost, least_lost, most_lost = (
        odds * (share if name == "net_benefit" else share / (1 - share))
        for share in _with_limits(loss)
    )
    value, together = gained - lost, design.correlation(gain, loss)
    down = joint_margin_squared(gained - least_gained, most_lost - lost, together)
    up = joint_margin_squared(most_gained - gained, lost - least_lost, together)
    return value, value - down.sqrt(), value + up.sqrt()
