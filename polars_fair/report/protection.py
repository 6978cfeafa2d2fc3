"""Blank the numbers that `min_count` hides, before any part of the page can see them."""

from collections.abc import Sequence

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.counts import EXCLUDED_CASES
from polars_fair.formats.results import LIMITS
from polars_fair.metrics import CELLS, RATES, Rate
from polars_fair.privacy.hidden import (
    CLASS_CELLS,
    TOTAL,
    HiddenMarks,
    blank,
    rate_is_hidden,
    size_is_hidden,
)

BLOCK_AND_SERIES = (*tidy.BLOCK, "series")
# A hidden group gets a rough number only if its denominator is at least this many times
# `min_count`.
_ROUGH_SIZE_FACTOR = 20


def with_fractions(groups: pl.DataFrame) -> pl.DataFrame:
    """Add each rate's numerator as `<rate>_hits`, and its denominator as `<rate>_rows`."""
    return groups.with_columns(
        pl.sum_horizontal(cells).alias(f"{rate.name}_{name}")
        for rate in RATES
        for name, cells in (("hits", rate.numerator), ("rows", rate.denominator))
    )


def blanked_groups(groups: pl.DataFrame, marks: pl.DataFrame) -> pl.DataFrame:
    """Blank the hidden numbers in a table of rates, and drop its cells and excluded cases.

    The new columns `<rate>_hidden` tell a hidden rate from an undefined one, since both are null.
    """
    for rate in RATES:
        hidden = rate_is_hidden(marks, rate)
        columns = (rate.name + suffix for suffix in (*LIMITS, "_hits", "_rows"))
        groups = blank(groups, columns, hidden).with_columns(hidden.alias(f"{rate.name}_hidden"))
    groups = blank(blank(groups, ["n"], size_is_hidden(marks)), ["excluded"], marks["excluded"])
    return groups.drop(*CELLS, EXCLUDED_CASES, strict=False)


def with_rough_numbers(groups: pl.DataFrame, hidden: HiddenMarks, min_count: int) -> pl.DataFrame:
    """Add `<rate>_rough` and `n_rough`, for a large group that is hidden to cover a small one.

    The rough numbers are those of all of an attribute's hidden groups together. Any reader can work
    out that total, so they give nothing away. Each is null unless it is close to the group's true
    number.
    """
    marks, totals = hidden.of_groups(groups), hidden.of_groups(groups, prefix=TOTAL)
    splits = {f"{name}_covered": marks[f"{name}_split"] for name in CLASS_CELLS}

    def stand_in(cells: Sequence[str]) -> pl.Expr:
        terms = []
        for name, class_cells in CLASS_CELLS.items():
            covered, public = pl.col(f"{name}_covered"), ~totals[f"{name}_split"]
            for cell in (pl.col(cell) for cell in class_cells if cell in cells):
                together = pl.when(public).then((cell * covered).sum().over(BLOCK_AND_SERIES))
                terms.append(pl.when(covered).then(together).otherwise(cell))
        return pl.sum_horizontal(terms, ignore_nulls=False)

    def is_large(cells: Sequence[str]) -> pl.Expr:
        count = pl.sum_horizontal(cells)
        return (count >= _ROUGH_SIZE_FACTOR * min_count) & (count >= 0.9 * stand_in(cells))

    def rough(rate: Rate) -> pl.Expr:
        share = stand_in(rate.numerator) / stand_in(rate.denominator)
        close = is_large(rate.denominator) & ((share - pl.col(rate.name)).abs() <= 0.01)
        return pl.when(close).then(share.round(2)).alias(f"{rate.name}_rough")

    size = pl.when(is_large(CELLS), pl.col("n") >= 0.95 * stand_in(CELLS)).then(stand_in(CELLS))
    rough_numbers = (*map(rough, RATES), size.round_sig_figs(2).alias("n_rough"))
    return groups.with_columns(**splits).with_columns(rough_numbers).drop(*splits)


def blanked_differences(differences: pl.DataFrame, hidden: HiddenMarks, rate: Rate) -> pl.DataFrame:
    """Blank the hidden numbers in one rate's differences.

    The new column `hidden` is true where the rate of either group is hidden.
    """
    sides = dict(zip(("_1", "_2"), hidden.of_sides(differences), strict=True))
    pair_is_hidden = rate_is_hidden(sides["_1"], rate) | rate_is_hidden(sides["_2"], rate)
    for side, marks in sides.items():
        columns = (name + side for name in ("share", "hits", "rows"))
        differences = blank(differences, columns, rate_is_hidden(marks, rate))
        differences = blank(differences, [f"n{side}", f"prevalence{side}"], size_is_hidden(marks))
    return blank(differences, ["diff", "low", "high"], pair_is_hidden).with_columns(
        hidden=pair_is_hidden
    )


def blanked_pairs(pairs: pl.DataFrame, hidden: pl.Series) -> pl.DataFrame:
    """Blank the numbers in the hidden rows of a table of gaps, and notes that may hint at them."""
    kept = ("threshold", "tolerance", "standing")
    numbers = [name for name, dtype in pairs.schema.items() if dtype.is_numeric()]
    columns = [name for name in (*numbers, "note") if name not in kept]
    return blank(pairs, columns, hidden).with_columns(hidden=hidden)
