"""Open a result table for showing, with its strata, models and groups as text."""

from collections.abc import Iterator, Sequence

import polars as pl

from polars_fair.errors import InputError, bad_argument, quoted
from polars_fair.formats.comparison import has_no_partner
from polars_fair.formats.counts import VARIANT_COLUMNS
from polars_fair.formats.labels import AMBIGUOUS, EVERYONE, MISSING, label
from polars_fair.formats.results import LIMITS
from polars_fair.formats.text import NOBODY
from polars_fair.lazy.collecting import collect, lazy
from polars_fair.lazy.expressions import sentence
from polars_fair.metrics import CELLS, Rate, rate_named
from polars_fair.options.values import as_list, is_whole
from polars_fair.request.columns import InputFrame

# Labels that would look like the missing group, like another label, or like nothing.
_DECEPTIVE = r'^"|^\s|\s$|^$|^\(missing\)$'

BLOCK = ("stratum", "attribute")
PAIR = ("first", "second")


def shown(text: pl.Expr, in_quotes: str = _DECEPTIVE) -> pl.Expr:
    """A label as a reader sees it. No two labels look the same."""
    escaped = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(text.str.contains(in_quotes)).then(escaped).otherwise(text).fill_null(MISSING)


def tidy(frame: pl.DataFrame | pl.LazyFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Collect a result for showing, with its strata folded into one text column.

    It keeps `attribute`, the model, the threshold, and those of the given columns that the frame
    has. Any other column is taken for a stratum.

    Two text columns are added. `stratum` names the strata and their values. `series` names the
    model, and the threshold if a model has several. Both are "" if there is nothing to tell apart.
    """
    source = InputFrame(frame)
    kept = [name for name in source.schema if name in (*VARIANT_COLUMNS, "attribute", *columns)]
    strata = [
        sentence(f"{c.name}: ", shown(label(c.expr, c.dtype), AMBIGUOUS))
        for c in (source.named(name) for name in source.schema if name not in kept)
    ]
    stratum = pl.concat_str(strata, separator=", ") if strata else pl.lit("")
    table = collect(source.plan.select(*kept, stratum=stratum))
    texts = pl.col("^(model|attribute|group|group_1|group_2|metric|note)$").cast(pl.String)
    table = table.with_columns(texts, pl.col(pl.Float32, pl.Float64).fill_nan(None))
    if "group" in table.columns:
        overall = pl.col("attribute").is_null()
        table = table.with_columns(
            pl.col("attribute").fill_null("overall"),
            group=pl.when(overall).then(pl.lit(EVERYONE)).otherwise("group"),
        )
    return table.with_columns(series=_series(table))


def model_of(table: pl.DataFrame) -> pl.Expr:
    """Each row's model as a reader sees it, or "" if the models have no names."""
    return shown(pl.col("model")) if "model" in table.columns else pl.lit("")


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
    schema = InputFrame(frame).schema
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
    if not as_list(given):
        raise bad_argument("rates", "needs at least one rate.")
    return list(dict.fromkeys(rate_named(name, "rates") for name in as_list(given)))


def check_top(top: object) -> None:
    """Refuse anything but None or a whole number of 1 or more."""
    if top is not None and not is_whole(top, 1):
        raise bad_argument("top", "takes a whole number of 1 or more, or None for every pair.")


def named_pairs(table: pl.DataFrame) -> pl.DataFrame:
    """Add `first` and `second`: the two groups as a reader sees them."""
    alone = has_no_partner(table.columns)
    return table.with_columns(
        first=shown(pl.col("group_1")),
        second=pl.when(alone).then(pl.lit(NOBODY)).otherwise(shown(pl.col("group_2"))),
    )


def with_rank(rows: pl.DataFrame, *sort_first: str) -> pl.DataFrame:
    """Add `rank`, which is 0 for the clearest gap.

    Rows are ordered by any columns given, then by the gap's lower limit, and then by its value.
    Using the lower limit keeps a tiny group's chance gap from coming first. The numbers are rounded
    so that ties fall the same way on every run.
    """
    sizes = (-pl.col(name).round(9) for name in ("low", "value"))
    order = pl.arg_sort_by([*sort_first, *sizes], nulls_last=True, maintain_order=True)
    return rows.with_columns(rank=order.arg_sort())


def leading(rows: pl.DataFrame, top: int | None, what: str = "pairs") -> tuple[pl.DataFrame, str]:
    """The rows of the pairs with the lowest `rank`, and a sentence about any left out."""
    pairs = rows.group_by(PAIR).agg(pl.col("rank").min(), undefined=pl.col("value").has_nulls())
    if top is None or pairs.height <= top:
        return rows, ""
    pairs = pairs.sort("rank")
    note = (
        f"The {top} {'clearest' if rows['low'].count() else 'largest'} of {pairs.height:,} {what}."
    )
    if undefined := pairs[top:]["undefined"].sum():
        note += f" Undefined among the others: {undefined:,}."
    return pairs.head(top).select(PAIR).join(rows, on=PAIR, maintain_order="left_right"), note


def has_cells(frame: pl.DataFrame | pl.LazyFrame) -> bool:
    """Whether a plot was given a counts table, in place of a result that is made from one."""
    return CELLS[0] in lazy(frame).collect_schema()
