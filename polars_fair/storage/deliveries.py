"""Refuse a delivery that would take patients out of a store."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, arg, quoted
from polars_fair.extracts.paths import named
from polars_fair.formats.counts import VARIANT_COLUMNS
from polars_fair.formats.labels import label
from polars_fair.formats.spellings import likeness
from polars_fair.formats.stored import recognise

# Corrections move a few patients between strata. So a stratum that still has rows counts as lost
# only if it shrinks by more than half, and by at least this many rows.
_FEWEST_ROWS_LOST = 10


def rows_in(table: pl.DataFrame) -> int:
    """How many rows a table was counted from, the excluded ones too."""
    return int(_sizes(table, [])["rows"].sum())


def refuse_loss(file: Path, old: pl.DataFrame, new: pl.DataFrame, partition: Sequence[str]) -> None:
    """Refuse to replace a stored file by counts that are fewer, or that lose one of its strata."""
    other_strata = [name for name in recognise(old).strata if name not in partition]
    before, after = _sizes(old, other_strata), _sizes(new, other_strata)
    rows, rows_now = before["rows"].sum(), after["rows"].sum()
    sizes = f"{named(file)} holds {rows:,} rows, and this extract has {rows_now:,} for it"
    replace_hint = f"If the stored counts are wrong, pass {arg('replace', True)}."
    new_rows = pl.col("rows_right").fill_null(0)
    lost = before.join(after, on="stratum", how="left").filter(
        (new_rows == 0)
        | ((new_rows * 2 < pl.col("rows")) & (pl.col("rows") - new_rows >= _FEWEST_ROWS_LOST))
    )
    strata_hint = ""
    if other_strata and lost.height:
        strata_hint = (
            f" It would lose {lost.height:,} of its {before.height:,} values of "
            f"{quoted(other_strata)}. "
            "If those are delivered apart, partition by them too, in a new folder: "
            f"{arg('partition_by')} {' '.join([*partition, *other_strata])}."
        )
    if rows_now < rows or strata_hint:
        raise InputError(
            f"{sizes}. Nothing was written.{strata_hint} If these are stray rows of another "
            f"period, name the one to store in {arg('only')}. {replace_hint}",
            argument="replace",
        )
    counted, counted_now = before["counted"].sum(), after["counted"].sum()
    if counted_now < counted:
        raise InputError(
            f"{sizes}, but only {counted_now:,} are complete, where {counted:,} were. Nothing was "
            f"written. {replace_hint}",
            argument="replace",
        )


def _sizes(table: pl.DataFrame, strata: Sequence[str]) -> pl.DataFrame:
    """The size of each stratum: all of its rows in `rows`, and the complete ones in `counted`.

    Every attribute of every variant counts the same rows, so the largest total is taken, not the
    sum.
    """
    texts = [
        likeness(label(pl.lit(table[name].alias("value")), table[name].dtype)) for name in strata
    ]
    stratum = pl.concat_str(pl.lit(""), *("=" + text.fill_null("\0") for text in texts))
    series = [name for name in (*VARIANT_COLUMNS, "attribute") if name in table]
    return (
        table.select(*series, "n", "excluded")
        .with_columns(stratum=stratum)
        .group_by("stratum", *series)
        .agg(rows=(pl.col("n") + pl.col("excluded")).sum(), counted=pl.col("n").sum())
        .group_by("stratum")
        .agg(pl.col("rows", "counted").max())
    )
