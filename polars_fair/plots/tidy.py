"""Open a result table for showing, with its strata, models and groups as text."""

from collections.abc import Iterator, Sequence
from numbers import Integral

import polars as pl

from polars_fair.counting.columns import Source, as_list
from polars_fair.counting.labels import label
from polars_fair.definitions import RATES, VARIANT_COLUMNS, Rate
from polars_fair.errors import InputError, quoted, unknown_name
from polars_fair.plans import collect, sentence
from polars_fair.tables.merging import AMBIGUOUS, MISSING

# Labels that would look like the missing group, like another label, or like nothing.
_DECEPTIVE = r'^"|^\s|\s$|^$|^\(missing\)$'

BLOCK = ("stratum", "attribute")
LIMITS = ("", "_low", "_high")
RATE_COLUMNS = ("group", "n", "excluded", *(rate.name + s for rate in RATES for s in LIMITS))


def shown(text: pl.Expr, in_quotes: str = _DECEPTIVE) -> pl.Expr:
    """A label as a reader sees it. No two labels look the same."""
    escaped = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(text.str.contains(in_quotes)).then(escaped).otherwise(text).fill_null(MISSING)


def tidy(frame: pl.DataFrame | pl.LazyFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Collect `attribute`, the variants and those `columns` that the frame has.

    Any other column is a stratum, and goes into the text `stratum`. `series` names the model and
    threshold, as far as they vary. Both are "" where there is nothing to tell apart.
    """
    source = Source(frame)
    kept = [name for name in source.schema if name in (*VARIANT_COLUMNS, "attribute", *columns)]
    strata = [
        sentence(f"{c.name}: ", shown(label(c.expr, c.dtype), AMBIGUOUS))
        for c in (source.named(name) for name in source.schema if name not in kept)
    ]
    stratum = pl.concat_str(strata, separator=", ") if strata else pl.lit("")
    table = collect(source.plan.select(*kept, stratum=stratum))
    texts = pl.col("^(model|attribute|group|group_1|group_2|metric|note)$").cast(pl.String)
    table = table.with_columns(texts, pl.col(pl.Float32, pl.Float64).fill_nan(None))
    return table.with_columns(series=_series(table))


def _series(table: pl.DataFrame) -> pl.Expr:
    model = shown(pl.col("model")) if "model" in table.columns else None
    if not is_sweep(table):
        return pl.lit("") if model is None else model
    threshold = label(pl.col("threshold"), table.schema["threshold"])
    return "threshold " + threshold if model is None else sentence(model, " at ", threshold)


def is_sweep(table: pl.DataFrame) -> bool:
    """Whether any model has more than one threshold."""
    if "threshold" not in table.columns:
        return False
    variants = table.select(name for name in VARIANT_COLUMNS if name in table.columns).unique()
    return variants.height > (variants["model"].n_unique() if "model" in table.columns else 1)


def require(frame: pl.DataFrame | pl.LazyFrame, columns: Sequence[str], made_by: str) -> None:
    """Refuse a table that a plot does not belong to."""
    schema = Source(frame).schema
    if absent := [name for name in ("attribute", *columns) if name not in schema]:
        raise InputError(f"This table lacks {quoted(absent)}. Plot the result of {made_by}.")


def refuse_repeats(table: pl.DataFrame, *keys: str) -> None:
    """Refuse a table in which two rows would be drawn as one."""
    if table.select(*BLOCK, "series", *keys).is_duplicated().any():
        raise InputError(
            "This table has several rows for one point of the plot. "
            "Keep the by columns, model and threshold that tell them apart."
        )


def blocks(table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """The title and rows of each attribute in each stratum."""
    for (stratum, attribute), rows in table.group_by(BLOCK, maintain_order=True):
        yield joined(attribute, stratum), rows


def joined(*pieces: str) -> str:
    """The pieces of a title that are not empty."""
    return " · ".join(piece for piece in pieces if piece)


def distinct(column: pl.Series) -> list[str]:
    """A column's texts, in order of first appearance."""
    return column.unique(maintain_order=True).to_list()


def measure(table: pl.DataFrame, name: str) -> dict[str, pl.Expr]:
    """A column and any interval that it has, as `value`, `low` and `high`."""
    return {
        field: (pl.col(name + s) if name + s in table.columns else pl.lit(None)).cast(pl.Float64)
        for field, s in zip(("value", "low", "high"), LIMITS, strict=True)
    }


def rates_named(given: str | Sequence[str]) -> list[Rate]:
    """Look up the `rates` argument of a plot."""
    known = {rate.name: rate for rate in RATES}
    for name in as_list(given):
        if not isinstance(name, str) or name not in known:
            raise unknown_name("rate", name, known)
    if not as_list(given):
        raise InputError("rates= needs at least one rate.")
    return [known[name] for name in dict.fromkeys(as_list(given))]


def check_top(top: object) -> None:
    """Refuse anything but None or a whole number of 1 or more."""
    if top is not None and (isinstance(top, bool) or not isinstance(top, Integral) or int(top) < 1):
        raise InputError("top= takes a whole number of 1 or more, or None for every pair.")
