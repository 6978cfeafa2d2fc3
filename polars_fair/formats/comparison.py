"""A comparison: one row for each pair of groups, with a column for each gap.

Its keys are the strata, `model`, `threshold`, `attribute`, `group_1` and `group_2`. Its rows do not
add up.
"""

from collections.abc import Callable, Collection, Container, Sequence

import polars as pl

from polars_fair.errors import NO_CONFIDENCE, InputError, arg, bad_argument, bad_column, quoted
from polars_fair.formats.counts import EXCLUDED_CASES, VARIANT_COLUMNS
from polars_fair.formats.pools import with_members
from polars_fair.formats.strata import stratum_keys
from polars_fair.formats.table import Table
from polars_fair.lazy.collecting import lazy
from polars_fair.lazy.expressions import column_named
from polars_fair.metrics import CALIBRATION_GAP, GAPS, RATES, SCORE_GAPS, metric_named

PAIR_COLUMNS = ("group_1", "group_2", "n_1", "n_2")
SIZE_COLUMNS = ("n_1", "n_2", "excluded_1", "excluded_2")
BY_VALUE = f"To let the values alone decide, pass {NO_CONFIDENCE}."
CLOSING_COLUMNS = ("excluded_1", "excluded_2", "note")

# Columns that a comparison has at its end, for `check`: how the model does overall, the confidence
# level of the intervals, and the number of gaps for which the `gate_low` limits hold at once.
GATE_MODEL, GATE_LEVEL, GATE_FAMILY = "gate_model", "gate_level", "gate_family"


# For each side, its cases that were counted, and those that were excluded. The latter are null if
# the counts do not say.
GATE_CASES, GATE_LOST_CASES = "gate_cases", "gate_lost_cases"
CASE_COLUMNS = tuple(f"{name}_{side}" for name in (GATE_CASES, GATE_LOST_CASES) for side in (1, 2))

# For a calibration gap: by what factor repeat visits raise its variance.
GATE_EFFECT = "gate_design_effect"

# In a verdict table: a reason, besides its gap, why a row cannot pass.
GATE_CAUSE = "gate_cause"


def gate_low(gap: str) -> str:
    """The column with a gap's simultaneous lower limit."""
    return f"gate_{gap}_low"


def gate_coverage(gap: str) -> str:
    """The name of the column with a standardized gap's coverage.

    That is the smallest share of any of its denominators that the gap is computed from.
    """
    return f"gate_{gap}_coverage"


def gate_noise(gap: str) -> str:
    """The column with a gap's standard error. Only a comparison made by the gate has it."""
    return f"gate_{gap}_noise"


def gate_other(gap: str) -> str:
    """Likewise, for a gap of two parts, the larger of their sizes less the smaller."""
    return f"gate_{gap}_other"


GATE_COLUMNS = (
    *(GATE_MODEL, GATE_LEVEL, GATE_FAMILY, GATE_CAUSE, GATE_EFFECT, *CASE_COLUMNS),
    *(column(gap) for column in (gate_low, gate_coverage, gate_noise, gate_other) for gap in GAPS),
)
COMPARISON_COLUMNS = (
    *VARIANT_COLUMNS,
    "attribute",
    *PAIR_COLUMNS,
    *(gap + suffix for gap in GAPS for suffix in ("", "_low", "_high", "_p")),
    *(
        f"{rate.name}_{kind}{suffix}"
        for rate in RATES
        for kind in ("diff", "ratio")
        for suffix in ("", "_low", "_high")
    ),
    "auroc_1",
    "auroc_2",
    "shared_bins",
    "coverage_1",
    "coverage_2",
    *CLOSING_COLUMNS,
    *GATE_COLUMNS,
)


# Gaps this close are equal: 0.4 - 0.3 is a little over 0.1 in floats.
ROUNDING = 1e-12
# A standardized gap represents a group only if it is computed from at least this share of each
# denominator.
LEAST_COVERAGE = 0.9
_EVIDENCE_COLUMNS = [f"{name}_{side}" for name in ("n", "excluded", "coverage") for side in (1, 2)]
_EVIDENCE_COLUMNS += [GATE_LEVEL, GATE_FAMILY, GATE_EFFECT, *CASE_COLUMNS]


def case_columns(
    column: Callable[[str], pl.Expr], cases: pl.Expr, values: Container[str]
) -> dict[str, pl.Expr]:
    """One side's `CASE_COLUMNS`, without their suffix. `column` finds the side's `values`."""
    lost = column(EXCLUDED_CASES) if EXCLUDED_CASES in values else pl.lit(None, pl.Int64)
    return {GATE_CASES: cases, GATE_LOST_CASES: lost}


def gaps_in(frame: pl.DataFrame | pl.LazyFrame) -> list[str]:
    """The metrics that a comparison has, in its own order."""
    schema = lazy(frame).collect_schema()
    present = [name for name in schema if name in GAPS]
    absent = [name for name in ("attribute", "group_1", "group_2") if name not in schema]
    if absent or not present:
        raise InputError(
            f"This is not a comparison: it lacks {quoted(absent) or 'a metric column'}. "
            "Make one with audit(...) on patient rows, or compare() on a counts table."
        )
    if wrong := [
        name for name in present if not schema[name].is_numeric() and schema[name] != pl.Null
    ]:
        raise bad_column(wrong[0], None, "of the comparison is not a number. Cast it.")
    return present


def parts_in(gap: str) -> int:
    """How many differences a gap adds up, which is the most that it can be."""
    return 1 if gap in SCORE_GAPS else len(metric_named(gap).parts)


def open_comparison(frame: pl.DataFrame | pl.LazyFrame, metrics: Sequence[str]) -> Table:
    """Open a comparison as a table with one row for each pair and metric.

    Its values are the pair's columns, `metric`, `value`, any limits, and any note. A column that no
    comparison has is taken for a stratum.

    The plan also has the metric's `p`, `gate_low`, `gate_coverage`, `noise` and `other`, as well as
    `gate_model` and the `_EVIDENCE_COLUMNS`. Each is null if the comparison lacks it. `members_1`
    and `members_2` list the members of a group that is a pool.
    """
    schema = lazy(frame).collect_schema()
    strata = tuple(name for name in schema if name not in COMPARISON_COLUMNS)
    variants = tuple(name for name in VARIANT_COLUMNS if name in schema)
    pair = [name for name in PAIR_COLUMNS if name in schema]
    note = ["note"] if "note" in schema else []
    fields = ["value"]
    if any(f"{metric}_{limit}" in schema for metric in metrics for limit in ("low", "high")):
        fields += ["low", "high"]

    def number(name: str) -> pl.Expr:
        return (pl.col(name) if name in schema else pl.lit(None)).cast(pl.Float64).fill_nan(None)

    def metric_columns(metric: str) -> pl.Expr:
        names = {"value": metric, **{end: f"{metric}_{end}" for end in ("low", "high", "p")}}
        names |= {"gate_low": gate_low(metric), "gate_coverage": gate_coverage(metric)}
        names |= {"noise": gate_noise(metric), "other": gate_other(metric)}
        numbers = (number(name).alias(field) for field, name in names.items())
        return pl.struct(pl.lit(metric).alias("metric"), *numbers)

    stacked = pl.concat_list(map(metric_columns, metrics))
    state = pl.col(GATE_MODEL) if GATE_MODEL in schema else pl.lit(None)
    keys = zip(strata, stratum_keys(len(strata)), strict=True)
    plan = frame.lazy().select(
        *(column_named(name, schema.names()).alias(key) for name, key in keys),
        *variants,
        "attribute",
        *pair,
        *note,
        *(number(name).alias(name) for name in _EVIDENCE_COLUMNS if name not in pair),
        state.cast(pl.String).alias(GATE_MODEL),
        stacked=stacked,
    )
    values = (*pair, "metric", *fields, *note)
    # A pool can be on either side, so the members of both labels are needed.
    for side in (1, 2):
        plan = with_members(plan, f"group_{side}", f"members_{side}")
    return Table(plan.explode("stacked").unnest("stacked"), strata, variants, values)


def is_comparison(columns: Container[str]) -> bool:
    """Whether a frame that may also be a stored table is to be read as a comparison."""
    return "group_1" in columns or "group" not in columns


def has_no_partner(columns: Container[str]) -> pl.Expr:
    """In any table of pairs, whether `group_1` had nobody to be compared with.

    `group_2` is then null, and its sizes are 0. The missing group is null too, but has patients. A
    size is left blank only if it is above 0, so a blank size also means that there is a partner.
    """
    sizes = [pl.col(name) == 0 for name in ("n_2", "excluded_2") if name in columns]
    if not sizes:
        return pl.lit(False)
    return pl.all_horizontal(pl.col("group_2").is_null(), *sizes).fill_null(False)


def require_evidence(columns: Collection[str], gaps: Sequence[str]) -> None:
    """Refuse a comparison that has no intervals, or has lost a column that the gate needs."""
    if not any(f"{gap}_{suffix}" in columns for gap in gaps for suffix in ("low", "high", "p")):
        raise InputError(
            "This comparison has no intervals, so chance alone could fail it or pass it. Check the "
            f"counts table instead, or compare with {arg('confidence', 0.95)}. {BY_VALUE}",
            argument="confidence",
        )
    needed = [*SIZE_COLUMNS, *CASE_COLUMNS, GATE_LEVEL]
    for gap in gaps:
        if gap == CALIBRATION_GAP:
            needed += [f"{gap}_p", "coverage_1", "coverage_2", GATE_EFFECT]
        else:
            needed += [f"{gap}_low", f"{gap}_high", gate_low(gap), GATE_FAMILY, GATE_MODEL]
            needed += [gate_coverage(gap)] if "coverage_1" in columns else []
    if lost := [name for name in dict.fromkeys(needed) if name not in columns]:
        raise InputError(
            f"This comparison has lost {quoted(lost)}, which a verdict rests on. Keep its columns, "
            f"or check the counts table instead. {BY_VALUE}",
            column=lost[0],
            argument="confidence",
        )


def require_sizes(schema: pl.Schema) -> None:
    """Refuse a comparison that `max_excluded` cannot be applied to."""
    if absent := [name for name in SIZE_COLUMNS if name not in schema]:
        raise bad_argument("max_excluded", f"needs the comparison's {quoted(absent)}.", absent[0])
