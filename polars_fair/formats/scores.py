"""The score table: its columns, and what makes one damaged.

Any column that is not named here is a stratum, as in a counts table.
"""

from collections.abc import Sequence
from functools import partial

import polars as pl

from polars_fair.errors import arg, two_ways
from polars_fair.formats.counts import EXCLUDED_CASES, EXCLUDED_SOURCES, format_2_checks
from polars_fair.formats.kinds import BUCKET, BUCKET_BIN, TableKind, Totals, is_unusable
from polars_fair.formats.packed import state_number
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.guards import Check, fault

CLASSES = ("positives", "negatives")
BIN_COLUMNS = ("range_low", "range_high", "bin_low", "bin_high")
SCORE_COUNTS = ("n", *CLASSES, "excluded")
SCORE_SUMS = tuple(f"score_{name}" for name in CLASSES)
SCORE_WEIGHTS = tuple(f"{prefix}_{name}" for prefix in ("w", "w2") for name in CLASSES)
# The sums of the squared scores. They are never stored, so only a table counted straight from the
# rows has them.
SCORE_SQUARES = tuple(f"squares_{name}" for name in CLASSES)
_STATE_OF_CLASS = {"positives": state_number(1, 0), "negatives": state_number(0, 0)}
SQUARE_SOURCES = {f"squares_{name}": ("squares", (s,)) for name, s in _STATE_OF_CLASS.items()}
_SOURCES = {
    "n": ("people", tuple(sorted(_STATE_OF_CLASS.values()))),
    MAXIMUM: (MAXIMUM, tuple(_STATE_OF_CLASS.values())),
    **EXCLUDED_SOURCES,
    **{
        prefix + name: (measure, (state,))
        for measure, prefix in (("people", ""), ("w", "w_"), ("w2", "w2_"), ("total", "score_"))
        for name, state in _STATE_OF_CLASS.items()
    },
}
_MADE_BY = two_ways("score_counts(...)", "polars-fair scores")


_LOW, _HIGH = pl.col("bin_low"), pl.col("bin_high")
# A score was compared with the edges in its own float type, which may be as coarse as Float16.
# These allow for that type's relative and absolute rounding errors.
_ROUNDING, _SMALLEST = 2**-10, 2**-23


def _faults(values: Sequence[str]) -> list[pl.Expr]:
    weighted = SCORE_WEIGHTS[0] in values
    mass = partial(class_mass, weighted=weighted)
    count_again = f". Count the rows again with {_MADE_BY}."
    ranged = (pl.col("range_high") - pl.col("range_low")).is_between(0, float("inf"), "none")
    binned = (_HIGH - _LOW).is_between(0, float("inf"), "left") | (pl.col("n") == 0)
    room = _ROUNDING * pl.max_horizontal(_LOW.abs(), _HIGH.abs()) + _SMALLEST
    low, high = (_LOW - room).fill_null(0), (_HIGH + room).fill_null(0)
    inside = (
        pl.col(total).is_between(mass(name) * low, mass(name) * high)
        for name, total in zip(CLASSES, SCORE_SUMS, strict=True)
    )
    faults = {
        "a null attribute": pl.col("attribute").is_null(),
        "a negative or null count": is_unusable(SCORE_COUNTS),
        "an n that is not positives + negatives": pl.col("n") != pl.sum_horizontal(CLASSES),
        "a range or a bin without two ascending ends": ~(ranged & binned).fill_null(False),
        "a sum of scores that is null or outside its bin": (
            ~pl.all_horizontal(inside).fill_null(False)
            & ~is_unusable(SCORE_WEIGHTS if weighted else CLASSES)
        ),
    }
    checks = [
        Check(rows, f"The score table has {what} in ", count_again) for what, rows in faults.items()
    ]
    checks += format_2_checks(values, "score table", count_again)
    if weighted:
        unfit = (
            (mass(name) > 0) & ((pl.col(name) == 0) | (mass(name, "w2") == 0)) for name in CLASSES
        )
        before = "The score table has a weight that is negative, null or of nobody in "
        after = f". Tables can be merged only if all were counted with {arg('weight')}, or none."
        checks.append(Check(pl.any_horizontal(is_unusable(SCORE_WEIGHTS), *unfit), before, after))
    return [*(check.fault(check.rows.sum()) for check in checks), _misaligned("model" in values)]


def _misaligned(by_model: bool) -> pl.Expr:
    """The fault of a model whose rows have different ranges, or bins that overlap."""
    bins = pl.struct(_LOW, _HIGH).unique().sort()
    mixed_ranges = pl.struct("range_low", "range_high").n_unique() > 1
    overlap = (bins.struct[1].shift() > bins.struct[0]).any()
    if by_model:
        mixed_ranges, overlap = mixed_ranges.over("model").any(), overlap.over("model").any()
    same = f"Count all with the same {arg('score_range')}."
    text = (
        pl.when(mixed_ranges)
        .then(pl.lit(f"The score table mixes different ranges, whose bins do not add up. {same}"))
        .otherwise(pl.lit("The score table has bins that overlap. Count the rows again."))
    )
    return fault(mixed_ranges | overlap, text, argument="score_range")


def class_mass(name: str, power: str = "w", *, weighted: bool) -> pl.Expr:
    """The patients of one class in a bin, or their weight. With "w2", their squared weights."""
    return pl.col(f"{power}_{name}" if weighted else name).cast(pl.Float64)


SCORES = TableKind(
    name="score table",
    made_by=_MADE_BY,
    variants=("model",),
    bins=BIN_COLUMNS,
    totals=(
        Totals(SCORE_COUNTS, pl.Int64),
        Totals((EXCLUDED_CASES,), pl.Int64, "y_true", nullable=True),
        Totals(SCORE_SUMS, pl.Float64),
        Totals(SCORE_WEIGHTS, pl.Float64, "weight"),
        Totals((MAXIMUM,), pl.Float64, "weight", pl.Expr.max, nullable=True),
    ),
    sources=_SOURCES,
    bucket_keys=(BUCKET, BUCKET_BIN),
    bucket_prefix="bucket_",
    faults=_faults,
)
