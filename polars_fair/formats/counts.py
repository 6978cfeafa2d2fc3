"""The counts table, with outcomes and without: its columns, and what makes one damaged.

Any column that is not named here is a stratum. So a name that is added here changes the meaning of
any stored table that has a stratum of that name.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import polars as pl

from polars_fair.errors import arg, two_ways
from polars_fair.formats.kinds import BUCKET, TableKind, Totals, is_unusable
from polars_fair.formats.packed import EXCLUDED, EXCLUDED_CASE, PACKED, state_number
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import total
from polars_fair.lazy.guards import Check
from polars_fair.metrics import CELLS, OUTCOME_AND_PREDICTION

VARIANT_COLUMNS = ("model", "threshold")
COUNT_COLUMNS = ("n", *CELLS, "excluded")
WEIGHT_COLUMNS = tuple(f"{prefix}_{cell}" for prefix in ("w", "w2") for cell in CELLS)
EXCLUDED_CASES = "excluded_positives"
# For each pair of cells, the sum over patients of the product of a patient's totals in the two.
# Format 1 stored these. From format 2's buckets, they are estimated after pooling.
CLUSTER_MOMENTS = {f"c2_{a}_{b}": (a, b) for a, b in combinations_with_replacement(CELLS, 2)}

_TOTALS = (
    Totals(COUNT_COLUMNS, pl.Int64),
    Totals((EXCLUDED_CASES,), pl.Int64, "y_true", nullable=True),
    Totals(WEIGHT_COLUMNS, pl.Float64, "weight"),
    Totals((MAXIMUM,), pl.Float64, "weight", pl.Expr.max, nullable=True),
    Totals(tuple(CLUSTER_MOMENTS), pl.Float64, "cluster", nullable=True, counted=False),
)
STATE_OF_CELL: dict[str, int] = {
    cell: state_number(*pair) for cell, pair in OUTCOME_AND_PREDICTION.items()
}
EXCLUDED_SOURCES = {
    "excluded": ("people", (EXCLUDED, EXCLUDED_CASE)),
    EXCLUDED_CASES: ("people", (EXCLUDED_CASE,)),
}
_SOURCES = {
    "n": ("people", tuple(sorted(STATE_OF_CELL.values()))),
    MAXIMUM: (MAXIMUM, tuple(STATE_OF_CELL.values())),
    **EXCLUDED_SOURCES,
    **{
        prefix + cell: (measure, (state,))
        for measure, prefix in (("people", ""), ("w", "w_"), ("w2", "w2_"))
        for cell, state in STATE_OF_CELL.items()
    },
}
_MADE_BY = two_ways("counts(...)", "polars-fair counts")


def _faults(values: Sequence[str]) -> list[pl.Expr]:
    count_again = f". Count the rows again with {_MADE_BY}."
    checks = [
        Check(
            pl.col("attribute").is_null(),
            "The counts table has a null attribute in ",
            count_again,
            "attribute",
        ),
        Check(
            is_unusable(COUNT_COLUMNS),
            "The counts table has a negative or null count in ",
            count_again,
        ),
        Check(
            pl.col("n") != total(pl.col(cell) for cell in CELLS),
            "Column 'n' of the counts table is not tp + fp + fn + tn in ",
            count_again,
            "n",
        ),
    ]
    checks += format_2_checks(values, "counts table", count_again)
    weights = [name for name in WEIGHT_COLUMNS if name in values]
    moments = [name for name in CLUSTER_MOMENTS if name in values]
    if weights or moments:
        unusable = is_unusable(weights) if weights else pl.lit(False)
        if moments:
            has_no_bucket = pl.col(BUCKET).is_null() if PACKED in values else pl.lit(True)
            unusable |= is_unusable(moments) & has_no_bucket
        same = f"the same {arg('weight')} and {arg('cluster')}"
        after = f". Tables can be merged only if all were counted with {same}."
        before = "The counts table has a negative, null or infinite weight or moment in "
        checks.append(Check(unusable, before, after))
        before = "The counts table has a weight or moment that does not fit its cell in "
        checks.append(Check(_impossible(values), before, after))
    return [check.fault(check.rows.sum()) for check in checks]


def format_2_checks(values: Sequence[str], table: str, advice: str) -> list[Check]:
    """The checks on the two columns that format 2 added to both kinds of table."""
    impossible = {
        EXCLUDED_CASES: ~pl.col(EXCLUDED_CASES).is_between(0, "excluded"),
        MAXIMUM: ~pl.col(MAXIMUM).is_between(0, float("inf"), "left"),
    }
    return [
        Check(rows, f"Column {name!r} of the {table} has an impossible value in ", advice, name)
        for name, rows in impossible.items()
        if name in values
    ]


def _impossible(values: Sequence[str]) -> pl.Expr:
    """Whether a cell has weight but nobody in it, or a sum but no sum of squares."""
    faults = []
    for cell in CELLS:
        mass = pl.col(f"w_{cell}" if f"w_{cell}" in values else cell)
        squares = [name for name in (f"w2_{cell}", f"c2_{cell}_{cell}") if name in values]
        faults += [(mass > 0) & (pl.col(name) == 0) for name in (cell, *squares)]
    return pl.any_horizontal(faults)


COUNTS = TableKind(
    name="counts table",
    made_by=_MADE_BY,
    variants=VARIANT_COLUMNS,
    bins=(),
    totals=_TOTALS,
    sources=_SOURCES,
    bucket_keys=(BUCKET,),
    bucket_prefix="",
    faults=_faults,
)

# Inside a plan, rows with no outcome are counted as negatives, so they fill `fp` and `tn`. Those
# are stored under other names, so that no reader can take them for errors of the model.
PREDICTION_CELLS = {"fp": "flagged", "tn": "unflagged"}
COUNTS_WITHOUT_OUTCOMES = replace(
    COUNTS,
    outcomes=False,
    stored_as={
        name: "_".join(PREDICTION_CELLS.get(word, word) for word in name.split("_"))
        for name in (BUCKET, *(name for totals in _TOTALS for name in totals.columns))
        if {"tp", "fn", "positives"}.isdisjoint(name.split("_"))
    },
)
