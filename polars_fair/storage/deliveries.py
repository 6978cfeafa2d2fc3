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

# Corrections move a few patients between strata. A stratum that loses half, and this many, is lost.
_MANY = 10


def rows_in(table: pl.DataFrame) -> int:
    """How many rows a table was counted from, the excluded ones too."""
    return int(_sizes(table, [])["rows"].sum())


def refuse_loss(file: Path, old: pl.DataFrame, new: pl.DataFrame, partition: Sequence[str]) -> None:
    """Refuse to replace a stored file by counts that are fewer, or that lose one of its strata."""
    others = [name for name in recognise(old).strata if name not in partition]
    before, after = _sizes(old, others), _sizes(new, others)
    rows, rows_now = before["rows"].sum(), after["rows"].sum()
    sizes = f"{named(file)} holds {rows:,} rows, and this extract has {rows_now:,} for it"
    replacing = f"If the stored counts are wrong, pass {arg('replace', True)}."
    now = pl.col("rows_right").fill_null(0)
    lost = before.join(after, on="stratum", how="left").filter(
        (now == 0) | ((now * 2 < pl.col("rows")) & (pl.col("rows") - now >= _MANY))
    )
    apart = ""
    if others and lost.height:
        apart = (
            f" It would lose {lost.height:,} of its {before.height:,} values of {quoted(others)}. "
            "If those are delivered apart, partition by them too, in a new folder: "
            f"{arg('partition_by')} {' '.join([*partition, *others])}."
        )
    if rows_now < rows or apart:
        raise InputError(
            f"{sizes}. Nothing was written.{apart} If these are stray rows of another period, name "
            f"the one to store in {arg('only')}. {replacing}",
            argument="replace",
        )
    counted, counted_now = before["counted"].sum(), after["counted"].sum()
    if counted_now < counted:
        raise InputError(
            f"{sizes}, but only {counted_now:,} are complete, where {counted:,} were. Nothing was "
            f"written. {replacing}",
            argument="replace",
        )


def _sizes(table: pl.DataFrame, strata: Sequence[str]) -> pl.DataFrame:
    """Each `stratum`'s `rows`, and those `counted`. Each attribute of each model has them once."""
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
