"""From a comparison to one verdict for each pair and metric."""

import polars as pl

from polars_fair.comparing.tolerances import tolerances
from polars_fair.formats import model_states as states
from polars_fair.formats.comparison import (
    GATE_CAUSE,
    GATE_MODEL,
    LEAST_COVERAGE,
    PAIR_COLUMNS,
    ROUNDING,
    gaps_in,
    gate_noise,
    open_comparison,
    require_evidence,
    require_sizes,
)
from polars_fair.formats.verdicts import (
    CASE_MIX,
    EXCLUDED,
    FAIL,
    INCONCLUSIVE,
    MERGED,
    NEVER_ALLOWED,
    PASS,
    SAMPLE_MULTIPLE,
    UNDEFINED,
    VERDICT_COLUMNS,
)
from polars_fair.gate import excluded
from polars_fair.gate.evidence import with_limits
from polars_fair.lazy.expressions import note_of
from polars_fair.metrics import CALIBRATION_GAP
from polars_fair.options import Checking
from polars_fair.stats.normal import alpha_of
from polars_fair.stats.patients_needed import MOST_MULTIPLE, with_multiple

_UNSURE = "too few patients to tell the calibration gap from the tolerance"
_NEVER_SETTLED = f"even {MOST_MULTIPLE} times as many patients are not likely to settle this"
# The model's states that a verdict adds a note for. The comparison has already noted the others.
_NOTED = (
    *(states.UNPROVEN, states.TOO_FEW, states.FLAGS_NEARLY_ALL),
    *(states.USELESS, states.REVERSED, states.WEAK_STRATUM),
)
_CAUSE = pl.col(GATE_CAUSE)


def judged(
    comparison: pl.DataFrame | pl.LazyFrame,
    options: Checking,
    confidence: float | None,
    bounds: pl.LazyFrame | None = None,
) -> pl.LazyFrame:
    """The plan of `check` on pairs. With no `confidence`, verdicts rest on the estimates alone.

    `bounds` has a row for each limit on a single group that is checked in the same call.
    """
    limits, alpha = tolerances(options.tolerance, gaps_in(comparison)), alpha_of(confidence)
    schema, max_excluded = comparison.collect_schema(), options.max_excluded
    excluded.check_limit(max_excluded)
    if max_excluded is not None:
        require_sizes(schema)
    table = open_comparison(comparison, list(limits))
    tolerance = pl.col("metric").replace_strict(limits, return_dtype=pl.Float64)
    plan = table.plan.with_columns(tolerance=tolerance, limit=tolerance)
    if alpha is None:
        plan = plan.with_columns(least="value", most="value")
    else:
        require_evidence(schema, list(limits))
        plan = with_count(plan, bounds, "bounds")
        plan = with_limits(plan, list(limits), alpha).with_columns(low="least", high="most")
    value, other = pl.col("value"), pl.col("other")
    note = pl.col("note").cast(pl.String) if "note" in table.values else pl.lit(None, pl.String)
    plan = plan.with_columns(
        signed_1=value, signed_2=-value, signed_3=other, signed_4=-other, centre=0.0, note=note
    )
    has_noise = any(gate_noise(gap) in schema for gap in limits)
    plan = with_verdicts(plan, max_excluded, by_value=alpha is None, has_noise=has_noise)
    pair = [name for name in PAIR_COLUMNS if name in table.values]
    absent = () if "low" in table.values else ("low", "high")
    return table.publish(plan, [*pair, *(name for name in VERDICT_COLUMNS if name not in absent)])


def with_count(plan: pl.LazyFrame, counted: pl.LazyFrame | None, name: str) -> pl.LazyFrame:
    """Add a column with the number of rows in another plan, or 0 if there is none."""
    if counted is None:
        return plan.with_columns(pl.lit(0, pl.UInt32).alias(name))
    return plan.join(counted.select(pl.len().alias(name)), how="cross", maintain_order="left")


def with_verdicts(
    plan: pl.LazyFrame, max_excluded: float | None, *, by_value: bool, has_noise: bool
) -> pl.LazyFrame:
    """Add `verdict`, `gate_cause` and `sample_multiple`, and the reasons to `note`.

    Args:
        plan: Has what an opened comparison has. A row fails if `least` is above `limit`, and passes
            if `most` is not.
        max_excluded: The largest share of a group that may be excluded.
        by_value: Whether the estimates alone decide.
        has_noise: Whether the plan has what `with_multiple` takes.
    """
    verdict = _verdict()
    if max_excluded is not None:
        verdict = pl.when("too_many_excluded").then(pl.lit(FAIL)).otherwise(verdict)
    plan = (
        plan.with_columns(too_many_excluded=excluded.in_either_group(max_excluded))
        .with_columns(_cause(by_value=by_value).alias(GATE_CAUSE))
        .with_columns(verdict=verdict)
    )
    reasons = [
        states.state_note(_CAUSE, _NOTED),
        pl.col("note"),
        excluded.note(max_excluded),
        pl.when(metric=CALIBRATION_GAP, verdict=INCONCLUSIVE).then(pl.lit(_UNSURE)),
        pl.when(_CAUSE == MERGED).then(pl.lit("merging small groups can hide their gaps")),
    ]
    multiple = pl.lit(None, pl.Float64)
    if has_noise and not by_value:
        # More patients do nothing for merged groups, or for strata that two groups do not share.
        is_open = (pl.col("verdict") == INCONCLUSIVE) & ~_CAUSE.is_in([MERGED, CASE_MIX]).fill_null(
            False
        )
        plan, multiple = with_multiple(plan, "needed"), pl.when(is_open).then("needed")
        reasons.append(pl.when(is_open, pl.col("needed").is_null()).then(pl.lit(_NEVER_SETTLED)))
    return plan.with_columns(multiple.alias(SAMPLE_MULTIPLE), note=note_of(*reasons))


def _cause(*, by_value: bool) -> pl.Expr:
    """The most serious reason, other than its gap, why a row cannot pass; null if none."""
    state = pl.col(GATE_MODEL)
    sound = [states.USEFUL, states.UNPROVEN] if by_value else [states.USEFUL]
    return (
        pl.when(state.is_in(states.BROKEN))
        .then(state)
        .when("too_many_excluded")
        .then(pl.lit(EXCLUDED))
        .when(~state.is_in(sound))
        .then(state)
        .when(pl.col("gate_coverage") < LEAST_COVERAGE - ROUNDING, pl.col("value").is_not_null())
        .then(pl.lit(CASE_MIX))
        .when(pl.any_horizontal(pl.col("members_1", "members_2").is_not_null()))
        .then(pl.lit(MERGED))
    )


def _verdict() -> pl.Expr:
    limit = pl.col("limit") + ROUNDING
    within = pl.col("most") <= limit
    return (
        pl.when(pl.col("value").is_null())
        .then(pl.lit(UNDEFINED))
        .when(pl.col("least") > limit)
        .then(pl.lit(FAIL))
        .when(_CAUSE.is_in(NEVER_ALLOWED) | (within & _CAUSE.is_in(states.UNANIMOUS_BY_CHANCE)))
        .then(pl.lit(UNDEFINED))
        .when(within, _CAUSE.is_null())
        .then(pl.lit(PASS))
        .otherwise(pl.lit(INCONCLUSIVE))
    )
