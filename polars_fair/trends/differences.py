"""Each pair's differences period by period, with an alarm where one has changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import polars as pl

from polars_fair.comparing.comparison import CompareRequest, resolve_comparison
from polars_fair.comparing.pairs import Pairing, pair
from polars_fair.errors import arg, bad_argument
from polars_fair.formats.counts import CLUSTER_MOMENTS
from polars_fair.formats.labels import group_name
from polars_fair.formats.model_states import UNANIMOUS_BY_CHANCE, state_note
from polars_fair.formats.opening import as_first_seen, open_counts
from polars_fair.formats.packed import PACKED, RecordLayout
from polars_fair.formats.pools import MEMBERS
from polars_fair.formats.results import LEVEL, MODEL_STATE, TREND_COLUMNS
from polars_fair.formats.spellings import with_usual_groups
from polars_fair.formats.stored import AnyStored
from polars_fair.formats.strata import stratum_keys
from polars_fair.formats.table import Table
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import note_of, sentence, total
from polars_fair.metrics import SELECTION_RATE, Rate
from polars_fair.options import Comparing, Watching
from polars_fair.options.values import as_list, is_whole
from polars_fair.stats import alarm_bar, change_points, gaps, returning
from polars_fair.stats.design import GroupTotals, with_design
from polars_fair.stats.margins import HEAVIEST
from polars_fair.stats.pairing import add_pair_sizes
from polars_fair.trends.exclusions import with_incomplete
from polars_fair.trends.health import STOPPED, is_absent, with_model_state
from polars_fair.trends.levels import alone
from polars_fair.trends.periods import Periods

LONGEST_HORIZON = 1_000
MOST_ROWS = 5_000_000
# `_filled` turns these counts into running totals, and keeps each period's under another name.
_IN_PERIOD = {"n": "here", "excluded": "left_out"}
_SIDES = ("_1", "_2")
_MARKS = ("absent", "incomplete", "others_incomplete")
_SERIES_PER_PIECE = 32
_PERIOD = pl.col("period")


@dataclass(frozen=True)
class TrendRequest:
    """One call of `trend`."""

    over: str
    baseline: int
    horizon: int
    min_change: float
    alpha: float
    comparison: CompareRequest
    levels: bool = False


def resolve_trend(options: Watching, comparing: Comparing) -> TrendRequest:
    """Check the arguments."""
    comparison, min_change = resolve_comparison(comparing), options.min_change
    if not isinstance(options.over, str):
        raise bad_argument("over", "takes the name of the stratum that holds the periods.")
    if not is_whole(options.baseline, 1):
        raise bad_argument("baseline", "is a number of periods here: 1 or more.")
    if not is_whole(options.horizon, 1, LONGEST_HORIZON):
        raise bad_argument("horizon", f"must be a whole number from 1 to {LONGEST_HORIZON}.")
    if (
        isinstance(min_change, bool)
        or not isinstance(min_change, Real)
        or not 0 <= float(min_change) < 1
    ):
        raise bad_argument("min_change", "takes a share from 0 to below 1: 0.05 is five points.")
    if comparison.alpha is None:
        raise bad_argument("confidence", "must be between 0 and 1, such as 0.95.")
    numbers = int(options.baseline), int(options.horizon), float(min_change), comparison.alpha
    if options.levels and comparison.options.versus != "pairs":
        raise bad_argument("versus", f"pairs groups, and {arg('levels', True)} watches each alone.")
    return TrendRequest(options.over, *numbers, comparison, bool(options.levels))


def watched(stored: AnyStored, watch: TrendRequest, by: str | Sequence[str] | None) -> pl.LazyFrame:
    """The plan of `trend`."""
    stored.require_stratum(watch.over, "over")
    kept = None if by is None else [*as_list(by), watch.over]
    needs_outcomes = watch.comparison.needs_outcomes
    table = open_counts(
        stored, kept, overall=watch.levels, needs_outcomes=needs_outcomes, exact_labels=True
    )
    key = stratum_keys(len(table.strata))[table.strata.index(watch.over)]
    periods = Periods(watch.over, key, stored.schema[watch.over])
    filled, rates = _filled(table, periods, watch), watch.comparison.rates
    design, others = (
        GroupTotals(pl.col, filled.values),
        [name for name in table.keys if name != key],
    )
    pairing, describe = watch.comparison.pairing, partial(_describe, filled, rates)
    if watch.levels:
        plan = alone(filled, pairing, describe(pl.col), rates, watch.alpha)
    else:
        plan = pair(filled, pairing, describe, size="at_first", max_pairs=MOST_ROWS // len(rates))
        plan = gaps.add_part_intervals(
            add_pair_sizes(plan, design, rates), rates, watch.alpha, design
        )
        plan = plan.with_columns(s.size().alias(s.name("size")) for s in design.sides(rates))
    series = pl.struct(*others, "group_1", "group_2", "partnered")
    plan = (
        plan.with_row_index("place")
        .with_columns(
            series=pl.col("place").min().over(series),
            period="period_1",
        )
        .with_columns(
            room=_PERIOD - pl.max_horizontal(_PERIOD.min().over("series") + 1, watch.baseline) + 1
        )
        .sort("series", "period")
        .with_columns(piece=pl.col("series").rle_id() // _SERIES_PER_PIECE)
        .select(
            *table.keys,
            *("group_1", "group_2", "place", "period", "room", "mirror", "piece", "series"),
            *(PACKED + side for side in _SIDES if design.bucketed),
            *(
                pl.col(f"{in_period}{s}").fill_null(0).alias(name + s)
                for name, in_period in _IN_PERIOD.items()
                for s in _SIDES
            ),
            pl.col(f"{MODEL_STATE}_1").alias(MODEL_STATE),
            "absent_1",
            "incomplete_1",
            absent_2=pl.col("absent_2").fill_null(False) & (pairing.mode != "rest"),
            incomplete_2=_second_is_incomplete(pairing),
            stacked=pl.concat_list(map(_row, rates)),
            alone=pl.col("note"),
            after=_caveats(watch),
        )
        .explode("stacked", empty_as_null=False)
        .unnest("stacked")
    )
    lags = change_points.lags_for(watch.horizon)
    plan = change_points.add_changes(plan, len(rates), lags, watch.min_change)
    plan = _with_alarms(plan, watch, key, design)
    if not watch.levels:
        return table.publish(plan, TREND_COLUMNS)
    plan = plan.with_columns(
        pl.when(pl.col("attribute").is_not_null()).then("group_1"), value="diff"
    )
    return table.publish(plan, [*TREND_COLUMNS, LEVEL])


def _second_is_incomplete(pairing: Pairing) -> pl.Expr:
    """The rest is marked only where `groups` leaves its members without rows of their own."""
    if pairing.mode != "rest":
        return pl.col("incomplete_2").fill_null(False)
    return pl.col("others_incomplete_1") & pairing.has_chosen_groups()


def _filled(table: Table, periods: Periods, watch: TrendRequest) -> Table:
    """The table with a row for each group in every period since the group first appeared.

    `n` and `excluded` become running totals.
    """
    others = [key for key in table.keys if key != periods.key]
    member, is_original_row = [*others, "group"], pl.col("seen") == _PERIOD
    stop = _PERIOD.shift(-1).over(member, order_by="period").fill_null(pl.col("last") + 1)
    pooled = pl.col(MEMBERS).is_not_null()
    plan = periods.numbered(table.plan.with_row_index("order"))
    if not watch.comparison.pairing.exact_labels:
        # A later period must not rename a group, since no row depends on what comes after it.
        alike = with_usual_groups(plan, earliest="period")
        in_format_2 = ["in_format_2"] if next(iter(CLUSTER_MOMENTS)) in table.values else []
        groups = alike.group_by(*table.keys, "group", *in_format_2, maintain_order=True)
        plan = table.kind.merged(groups, table.values, pl.exclude(table.values).first())
    table = with_design(replace(table, plan=plan))
    heaviest = [HEAVIEST] if MAXIMUM in table.values else []
    plan = (
        table.plan.with_columns(period=pl.int_ranges(_PERIOD, stop))
        .explode("period", empty_as_null=False)
        .with_columns(*table.emptied_unless(is_original_row), periods.values().alias(periods.key))
    )
    plan = with_incomplete(plan, table, member, watch.baseline)
    plan = with_model_state(
        plan, table, periods.key, watch.alpha, watch.baseline, watch.horizon
    ).with_columns(
        pl.col("n", "excluded").cum_sum().over(member, order_by="period"),
        **{in_period: pl.col(name) for name, in_period in _IN_PERIOD.items()},
        # The largest group is that of the first period, so that no later one can change it.
        at_first=pl.col("n") * (_PERIOD == _PERIOD.min().over("attribute")),
        pooled=_PERIOD >= _PERIOD.filter(pooled).min().over(others),
        absent=is_absent(pl.col("n"), member),
        others_incomplete=pl.col("incomplete").sum().over(table.keys) > pl.col("incomplete"),
        seen=pl.col("order"),
    )
    in_time = ["period" if key == periods.key else key for key in table.keys]
    kept = (*table.values, *_IN_PERIOD.values())
    plan = as_first_seen(plan, in_time).select(
        *table.keys,
        "group",
        *kept,
        *heaviest,
        "period",
        "at_first",
        "pooled",
        *_MARKS,
        MODEL_STATE,
    )
    return replace(table, plan=plan, values=kept)


def _describe(
    table: Table, rates: Sequence[Rate], column: Callable[[str], pl.Expr]
) -> dict[str, pl.Expr]:
    design, where = GroupTotals(column, table.values), (" in ", group_name(column("group")))
    described = design.columns(rates, precise=True)
    for rate in rates:
        described[f"{rate.name}_rows"] = total(map(column, rate.denominator)).cast(pl.Float64)
        described[f"{rate.name}_why"] = (
            pl.when(column("here") == 0)
            .then(sentence(SELECTION_RATE.undefined_when, *where))
            .when(design.mass(rate.denominator) == 0)
            .then(sentence(rate.undefined_when, *where))
        )
    described |= {name: column(name) for name in _IN_PERIOD.values()}
    described |= {PACKED: column(PACKED)} if design.bucketed else {}
    described |= {name: pl.col(name) for name in ("period", "pooled", *_MARKS, MODEL_STATE)}
    return described | {"note": pl.lit(None, pl.String)}


def _row(rate: Rate) -> pl.Expr:
    name = rate.name
    fields = {
        "rate": pl.lit(name),
        "diff": gaps.difference(rate),
        "diff_low": pl.col(f"{name}_diff_low"),
        "diff_high": pl.col(f"{name}_diff_high"),
        "why": note_of(*(pl.col(f"{name}_why{side}") for side in _SIDES)),
        **change_points.running_sums(name, "series"),
        **returning.serial_sums(name, "series"),
    }
    return pl.struct(value.alias(field) for field, value in fields.items())


def _caveats(watch: TrendRequest) -> pl.Expr:
    against_rest = watch.comparison.pairing.mode == "rest"
    caveats = {
        "in the baseline": _PERIOD < watch.baseline,
        "small groups were pooled, which can cause or hide an alarm": pl.col("pooled_1"),
        "a change in who makes up the rest can cause an alarm": pl.lit(against_rest),
    }
    return note_of(*(pl.when(found).then(pl.lit(text)) for text, found in caveats.items()))


def _with_alarms(
    plan: pl.LazyFrame, watch: TrendRequest, key: str, design: GroupTotals
) -> pl.LazyFrame:
    evidence, stride = pl.col("evidence"), len(watch.comparison.rates)
    series = (evidence.is_not_null() & ~pl.col("mirror")).sum().over("period")
    look, limits = _PERIOD - watch.baseline + 1, (watch.alpha, watch.baseline, watch.horizon)
    bar = alarm_bar.bar(pl.col("watched"), pl.col("lag"), look, *limits)
    plan = returning.add_serial_effect(plan, partial(change_points.periods_back, stride))
    discounted = evidence / pl.col("serial_effect").sqrt()
    if design.bucketed:
        # Only a split that would raise an alarm is worth the time.
        layout, is_high = RecordLayout.of(design.values), evidence > pl.col("bar")
        from_buckets = returning.with_ids(evidence, is_high, watch.comparison.rates, layout)
        discounted = pl.coalesce(from_buckets, discounted)
    alarm = pl.when(_PERIOD < watch.baseline).then(False).otherwise(evidence > pl.col("bar"))
    stopped = pl.col(MODEL_STATE).is_in(STOPPED) & (_PERIOD >= watch.baseline)
    state = state_note(pl.col(MODEL_STATE), (*STOPPED, *UNANIMOUS_BY_CHANCE))
    early = pl.when(pl.col("alarm").is_null()).then(pl.lit("too few periods with this rate yet"))
    reason = pl.coalesce("alone", "why", early)
    # A change cannot be dated to a period in which the rate was undefined.
    measured = pl.when(pl.col("diff").is_not_null()).then("row").backward_fill().over("rate")
    began = measured.gather(pl.col("row") - (pl.col("lag") - 1) * stride)
    return (
        plan.with_columns(watched=series)
        .with_columns(bar=bar)
        .with_columns(evidence=discounted)
        .with_columns(alarm=alarm, since=pl.col(key).gather(began))
        .with_columns(
            alarm=pl.when(stopped).then(True).otherwise("alarm"),
            note=note_of(state, reason, pl.col("after")),
        )
        .sort("place", maintain_order=True)
    )


def latest(table: pl.DataFrame, over: str) -> tuple[pl.DataFrame, int]:
    """The last period's rows of a result, and how many periods it has."""
    period = Periods.of(table[over])
    return table.filter(period == period.max()), period.n_unique()


def ends(table: pl.DataFrame, over: str) -> list[pl.Series]:
    """The first and the last period of a result."""
    period = Periods.of(table[over])
    return [table[over].filter(period == end).head(1) for end in (period.min(), period.max())]
