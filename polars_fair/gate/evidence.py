"""The limits that a verdict rests on, worked out from the columns of a comparison.

Only a gap whose estimate is beyond the tolerance can fail. So the chance of a false failure is
divided among those gaps alone, which is Bonferroni's rule given that selection. Selecting them can
double that chance, but a two-sided limit already uses only half of alpha on each side.
"""

from collections.abc import Sequence

import polars as pl

from polars_fair.formats.comparison import (
    BY_VALUE,
    GATE_EFFECT,
    GATE_FAMILY,
    GATE_LEVEL,
    GATE_MODEL,
    ROUNDING,
    parts_in,
)
from polars_fair.lazy.guards import fault, guard
from polars_fair.metrics import CALIBRATION_GAP
from polars_fair.stats.normal import z_above
from polars_fair.stats.residuals import gap_limits

_VALUE = pl.col("value")


def with_limits(plan: pl.LazyFrame, gaps: Sequence[str], alpha: float) -> pl.LazyFrame:
    """Add the lower limit `least` and the upper limit `most`, and `z_pass` and `z_fail`.

    Their level is the stricter of `alpha` and the level at which the comparison was made. The
    plan's column `bounds` has the number of limits on single groups that share `alpha` with these
    gaps.
    """
    is_calibration = pl.col("metric") == CALIBRATION_GAP
    lacks_evidence = pl.col(GATE_LEVEL).is_null() | (pl.col(GATE_MODEL).is_null() & ~is_calibration)
    message = f"Some rows of this comparison have no intervals, or no {GATE_MODEL}. {BY_VALUE}"
    plan = guard(
        plan, [fault((lacks_evidence & _VALUE.is_not_null()).any(), message, argument="confidence")]
    )
    parts = pl.col("metric").replace_strict({gap: float(parts_in(gap)) for gap in gaps})
    comparison_alpha, sign_choices = 1 - pl.col(GATE_LEVEL), 3**parts - 1
    strictest = comparison_alpha.clip(upper_bound=alpha)
    is_beyond = _VALUE > pl.col("tolerance") + ROUNDING
    beyond = (is_beyond.sum() + pl.col("bounds")).clip(1)
    plan = plan.with_columns(
        z_plain=z_above(comparison_alpha / 2**parts),
        z_carried=z_above(comparison_alpha / sign_choices / pl.col(GATE_FAMILY).clip(1)),
        z_needed=z_above(strictest / sign_choices / beyond),
        stretch=(z_above(strictest / 2) / z_above(comparison_alpha / 2)) ** 2,
        z_one_sided=z_above(strictest),
        z_pass=z_above(strictest / 2),
        # With more patients, this gap too may be among those beyond the tolerance.
        z_fail=z_above(
            strictest / sign_choices / (is_beyond.sum() + ~is_beyond + pl.col("bounds"))
        ),
    )
    effect = pl.col(GATE_EFFECT).fill_null(1)
    shared = [pl.col(f"n_{side}") * pl.col(f"coverage_{side}") / effect for side in (1, 2)]
    rough = gap_limits(_VALUE, pl.col("p"), shared, pl.col("z_needed"), pl.col("z_one_sided"))
    high, stretch = pl.col("high"), pl.col("stretch")
    most = pl.when(stretch > 1 + 1e-9).then(_VALUE + (high - _VALUE) * stretch).otherwise(high)
    return plan.with_columns(
        least=pl.when(is_calibration).then(rough[0]).otherwise(_lower_limit()),
        most=pl.when(is_calibration).then(rough[1]).otherwise(most),
    )


def _lower_limit() -> pl.Expr:
    """The lower limit at `z_needed`, from the two that the comparison has.

    Those are `low`, for one gap alone, and `gate_low`, for all its gaps at once. Between the two,
    the limit is interpolated. Beyond them, as when comparisons were concatenated, the margin grows
    with the square of z, which is the fastest that a rate's margin does.
    """
    single, simultaneous = pl.col("low"), pl.col("gate_low")
    z_plain, z_carried, z_needed = map(pl.col, ("z_plain", "z_carried", "z_needed"))
    between = single + (simultaneous - single) * (z_needed - z_plain) / (z_carried - z_plain)
    further = _VALUE - (_VALUE - simultaneous) * (z_needed / z_carried) ** 2
    return (
        pl.when(simultaneous <= 0)
        .then(0.0)
        .when(z_needed < z_carried - 1e-9)
        .then(pl.max_horizontal(between, simultaneous))
        .otherwise(further.clip(0))
    )
