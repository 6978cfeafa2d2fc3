"""A gap's standing: the one badge that sums up its test and its verdict."""

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats import model_states as states
from polars_fair.formats.comparison import GATE_CAUSE, GATE_MODEL
from polars_fair.formats.verdicts import EXCLUDED
from polars_fair.report.options import ReportOptions

# The text and CSS class of each standing's badge, the most pressing first.
STANDINGS = (
    ("Beyond tolerance", "beyond"),
    ("Too many excluded", "beyond"),
    ("Clear; cannot tell if within tolerance", "clear"),
    ("Clear difference", "clear"),
    ("Beyond tolerance, but may be chance", "open"),
    ("Clear, within tolerance", "small"),
    ("Cannot tell", "open"),
    ("Undefined", "open"),
    ("No clear difference", "quiet"),
    ("Within tolerance", "quiet"),
)
(BEYOND, LOST, STRADDLING, CLEAR, LUCKY, SMALL, UNSURE, UNDEFINED, UNCLEAR, WITHIN) = range(
    len(STANDINGS)
)
# With no tolerance, a gap that could be larger than this is not called "no clear difference".
WIDE = 0.1


def with_standing(
    pairs: pl.DataFrame, hidden: pl.Series, *, by_value: bool = False
) -> pl.DataFrame:
    """Add `standing`, an index into `STANDINGS`.

    `by_value` says that the estimates alone decided the verdicts, so that a failure may be chance.
    A hidden gap that is undefined gets “Cannot tell”, unless the model is broken. To call it
    undefined would reveal something about a small group's patients, and so would its width.
    """
    verdict, clear, state = pl.col("verdict"), pl.col("clear"), pl.col(GATE_MODEL)
    broken = state.is_in((*states.BROKEN, *states.UNANIMOUS_BY_CHANCE)).fill_null(False)
    undefined = pl.when(pl.lit(hidden), ~state.is_in(states.BROKEN).fill_null(False)).then(UNSURE)
    standing = (
        pl.when(verdict == "fail")
        .then(pl.when(~clear & by_value).then(LUCKY).otherwise(BEYOND))
        .when(pl.col("value").is_null() | (verdict == "undefined") | broken)
        .then(pl.when(clear).then(CLEAR).otherwise(undefined.otherwise(UNDEFINED)))
        .when(verdict == "pass")
        .then(pl.when(clear).then(SMALL).otherwise(WITHIN))
        .when(verdict == "inconclusive")
        .then(pl.when(clear).then(STRADDLING).otherwise(UNSURE))
        .when(clear)
        .then(CLEAR)
        .when(pl.max_horizontal(pl.col("^(value|high|reach)$")) <= WIDE, ~pl.lit(hidden))
        .then(UNCLEAR)
        .otherwise(UNSURE)
    )
    return pairs.with_columns(standing=standing)


def fails_for_exclusion(options: ReportOptions) -> pl.Expr:
    """On the result of `check`: whether a row fails `max_excluded`, whatever its gap."""
    return pl.col(GATE_CAUSE).eq_missing(EXCLUDED) & (options.gate.max_excluded is not None)


def with_rank(pairs: pl.DataFrame) -> pl.DataFrame:
    """Add `rank`: 0 for the pair that a reader most needs to see."""
    return tidy.with_rank(pairs, "standing")
