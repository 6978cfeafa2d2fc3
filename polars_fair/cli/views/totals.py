"""The line that says how many rows a result rests on."""

import polars as pl

from polars_fair.formats.counts import VARIANT_COLUMNS


def totals(counts: pl.DataFrame) -> tuple[int, int]:
    """The numbers of rows counted and excluded.

    Every attribute of every model covers all the rows, so their totals are not added together.
    """
    keys = [name for name in (*VARIANT_COLUMNS, "attribute") if name in counts]
    sums = counts.group_by(keys).agg(pl.col("n", "excluded").sum())
    counted, excluded = sums.select(pl.col("n", "excluded").max().fill_null(0)).row(0)
    return counted, excluded


def totals_line(counts: pl.DataFrame, min_count: int) -> str:
    """How many rows a result rests on."""

    def shown(rows: int) -> str:
        return f"fewer than {min_count:,}" if 0 < rows < min_count else f"{rows:,}"

    counted, excluded = totals(counts)
    reason = " for a missing outcome, prediction or score" if excluded else ""
    return f"Rows: {shown(counted)} counted, {shown(excluded)} excluded{reason}."
