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
    UNDEFINED,
    VERDICT_COLUMNS,
)
from polars_fair.gate import excluded
from polars_fair.gate.evidence import with_limits
from polars_fair.lazy.expressions import note_of
from polars_fair.metrics import CALIBRATION_GAP
from polars_fair.options import Checking
from polars_fair.stats.normal import alpha_of

_UNSURE = "too few patients to tell the calibration gap from the tolerance"
# The model's states that a verdict adds a note for. The comparison has already noted the others.
_NOTED = (
    *(states.UNPROVEN, states.TOO_FEW, states.FLAGS_NEARLY_ALL),
    *(states.USELESS, states.REVERSED, states.WEAK_STRATUM),
)
_CAUSE = pl.col(GATE_CAUSE)


def judged(
    comparison: pl.DataFrame | pl.LazyFrame, options: Checking, confidence: float | None
) -> pl.LazyFrame:
    """The plan of `check`. With no `confidence`, verdicts rest on the estimates alone."""
    limits, alpha = tolerances(options.tolerance, gaps_in(comparison)), alpha_of(confidence)
    schema, max_excluded = comparison.collect_schema(), options.max_excluded
    excluded.check_limit(max_excluded)
    if max_excluded is not None:
        require_sizes(schema)
    table = open_comparison(comparison, list(limits))
    tolerance = pl.col("metric").replace_strict(limits, return_dtype=pl.Float64)
    plan = table.plan.with_columns(
        tolerance=tolerance, too_many_excluded=excluded.in_either_group(max_excluded)
    )
    if alpha is None:
        plan = plan.with_columns(least="value", most="value")
    else:
        require_evidence(schema, list(limits))
        plan = with_limits(plan, list(limits), alpha).with_columns(low="least", high="most")
    verdict = _verdict()
    if max_excluded is not None:
        verdict = pl.when("too_many_excluded").then(pl.lit(FAIL)).otherwise(verdict)
    note = pl.col("note").cast(pl.String) if "note" in table.values else pl.lit(None, pl.String)
    unsure = pl.when(metric=CALIBRATION_GAP, verdict=INCONCLUSIVE).then(pl.lit(_UNSURE))
    merged = pl.when(_CAUSE == MERGED).then(pl.lit("merging small groups can hide their gaps"))
    plan = (
        plan.with_columns(_cause(by_value=alpha is None).alias(GATE_CAUSE))
        .with_columns(verdict=verdict)
        .with_columns(
            note=note_of(
                states.state_note(_CAUSE, _NOTED), note, excluded.note(max_excluded), unsure, merged
            )
        )
    )
    pair = [name for name in PAIR_COLUMNS if name in table.values]
    absent = () if "low" in table.values else ("low", "high")
    return table.publish(plan, [*pair, *(name for name in VERDICT_COLUMNS if name not in absent)])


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
    limit = pl.col("tolerance") + ROUNDING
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
