"""Allow for the number of comparisons in a table."""

from collections.abc import Callable, Sequence

import polars as pl

from polars_fair.errors import arg, fixed_by, unknown_name
from polars_fair.formats.comparison import GATE_FAMILY, GATE_LEVEL
from polars_fair.stats.normal import z_above

# Each takes the p-values in ascending order, their ranks from 1, and their number.
_METHODS: dict[str, Callable[[pl.Expr, pl.Expr, pl.Expr], pl.Expr]] = {
    "holm": lambda p, rank, tests: (p * (tests - rank + 1)).cum_max(),
    "bh": lambda p, rank, tests: (p * tests / rank).cum_min(reverse=True),
}


def check_adjust(adjust: str | None, alpha: float | None) -> None:
    """Check the `adjust` argument."""
    if adjust is not None and (not isinstance(adjust, str) or adjust not in _METHODS):
        raise unknown_name("adjust= method", adjust, _METHODS, "adjust")
    if adjust is not None and alpha is None:
        raise fixed_by("confidence", f"{arg('adjust')} corrects p-values, which need")


def family(columns: Sequence[str]) -> pl.Expr:
    """All the values of some columns, as one column with a row for each comparison.

    Nulls are left out, and so are `mirror` rows, which repeat another row with its sides swapped.
    """
    return pl.concat([pl.col(name).filter(~pl.col("mirror")) for name in columns]).drop_nulls()


def with_family(plan: pl.LazyFrame, gaps: Sequence[str], alpha: float) -> pl.LazyFrame:
    """Record the level of a comparison's intervals, and how many gaps it has."""
    size = family(gaps).len().cast(pl.Int64).alias(GATE_FAMILY)
    return plan.with_columns(size, pl.lit(round(1 - alpha, 15), pl.Float64).alias(GATE_LEVEL))


def adjusted(plan: pl.LazyFrame, columns: Sequence[str], adjust: str | None) -> pl.LazyFrame:
    """Correct the p-values in some columns for their number, taking them all as one family."""
    if adjust is None:
        return plan
    # Given `ascending.len()`, Polars' optimiser would drop the sort from the search as well.
    ascending, tests = family(columns).sort(), family(columns).len().cast(pl.Int64)
    rank = pl.int_range(1, tests + 1, dtype=pl.Int64)
    corrected = _METHODS[adjust](ascending, rank, tests).clip(upper_bound=1)

    def position(p: pl.Expr) -> pl.Expr:
        # Tied p-values get one corrected value. A mirror's may differ in its last digits.
        found = ascending.search_sorted(p * (1 - 1e-9), "left").cast(pl.Int64)
        return pl.when(p.is_not_null()).then(found.clip(upper_bound=tests - 1))

    return plan.with_columns(corrected.gather(position(pl.col(c))).alias(c) for c in columns)


def selected_low(candidates: pl.Expr, parts: pl.Expr, alpha: pl.Expr) -> pl.Expr:
    """The lower limit of a gap that was picked for being the largest of several.

    The margin grows as a normal one would under Bonferroni's correction. For a metric of one part,
    the margin that is widened is at most the one that the p-value implies, so that a limit which is
    already simultaneous is not widened twice. The plan has `value`, `low` and `p`.

    Args:
        candidates: How many gaps it was picked from.
        parts: How many rates the metric has.
        alpha: The chance that the gap's own interval leaves out.
    """
    value, low, p = pl.col("value"), pl.col("low"), pl.col("p")
    chance = alpha / 2**parts
    implied = pl.when(parts == 1, p > 0).then(value / z_above(p / 2))
    margin = z_above(chance / candidates) * pl.min_horizontal(
        (value - low) / z_above(chance), implied
    )
    return pl.when(candidates > 1, low > 0).then((value - margin).clip(0, low)).otherwise(low)
