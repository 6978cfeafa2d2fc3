"""The plots of a comparison."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import polars as pl

from polars_fair.counting.columns import Source, as_list
from polars_fair.definitions import COMPARISON_COLUMNS, GAP_TITLES, GAPS, metric_named
from polars_fair.errors import InputError, quoted
from polars_fair.plots import tidy
from polars_fair.plots.forest import Axis, forests, from_zero
from polars_fair.plots.grid import grid
from polars_fair.plots.style import Spec, chart
from polars_fair.tables.check import Tolerance, tolerances
from polars_fair.tables.results import gaps_in

if TYPE_CHECKING:
    import altair as alt

NOBODY = "(nobody)"
PAIR = ("first", "second")
_CHECKED = ("metric", "value", "low", "high", "tolerance", "verdict")


def gaps(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    tolerance: Tolerance | None = None,
    metrics: str | Sequence[str] | None = None,
    top: int | None = 20,
) -> "alt.VConcatChart":
    """From a comparison, each pair's gap with any interval.

    Each attribute and stratum is a panel, and each model a colour. The result of `check` works
    too, and brings its own tolerance.

    Args:
        tolerance: Draws a line at this gap. A dict gives metrics their own.
        metrics: The metrics to draw. By default, all that the table has.
        top: The most pairs in a panel; None for all. A panel with more keeps those with the
            largest gaps, judged by the lower limit if there is one, and says so.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "b"]})
        >>> result = df.fair.audit(y_true="y", y_pred="p", sensitive="g", confidence=0.95)
        >>> chart = result.fair.plot.gaps(tolerance=0.1)
    """
    tidy.check_top(top)
    table = only(open_gaps(frame, tolerance), metrics)
    tidy.refuse_repeats(table, *PAIR, "metric")
    series, axis = tidy.distinct(table["series"]), Axis(from_zero(table), "Gap")
    column = pl.col("metric").replace(GAP_TITLES)

    def panels() -> Iterator[Spec]:
        for title, rows in tidy.blocks(table):
            kept, note = leading(with_rank(rows), top)
            yield from forests(pair_points(kept, column), title, note, axis, series)

    return chart(panels())


def matrix(frame: pl.DataFrame | pl.LazyFrame, *, metric: str | None = None) -> "alt.VConcatChart":
    """From a comparison, one metric for groups against groups.

    Each attribute and stratum is a panel, with the models side by side. An undefined gap is a grey
    cell with a question mark, and a pair that was not compared has no cell.

    Args:
        metric: The metric to draw. It may be left out if the table has only one.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "b"]})
        >>> result = df.fair.audit(y_true="y", y_pred="p", sensitive="g")
        >>> chart = result.fair.plot.matrix(metric="equalized_odds")
    """
    table = only(open_gaps(frame, None), metric)
    names = tidy.distinct(table["metric"])
    if len(names) > 1:
        raise InputError(f"A matrix shows one metric. Choose from {quoted(names)} with metric=.")
    tidy.refuse_repeats(table, *PAIR)
    _, darkest = from_zero(table.select("value"))
    return chart(
        grid(rows, title, GAP_TITLES[names[0]], darkest) for title, rows in tidy.blocks(table)
    )


def open_gaps(frame: pl.DataFrame | pl.LazyFrame, tolerance: Tolerance | None) -> pl.DataFrame:
    """One row per pair and metric, for showing. `first` and `second` are the groups as text."""
    if "verdict" in Source(frame).schema:
        if tolerance is not None:
            raise InputError("The result of check() has its own tolerance. Leave tolerance= out.")
        tidy.require(frame, ["group_1", "group_2", "metric", "value", "tolerance"], "check()")
        table = tidy.tidy(frame, [*COMPARISON_COLUMNS, *_CHECKED])
    else:
        table = _stacked(frame, tolerance)
    limits = {name: pl.lit(None, pl.Float64) for name in ("low", "high") if name not in table}
    return named_pairs(table.with_columns(**limits))


def _stacked(frame: pl.DataFrame | pl.LazyFrame, tolerance: Tolerance | None) -> pl.DataFrame:
    metrics = gaps_in(frame)
    limits = {} if tolerance is None else tolerances(tolerance, metrics)
    wide = tidy.tidy(frame, COMPARISON_COLUMNS)
    table = pl.concat(
        wide.with_columns(metric=pl.lit(name), **tidy.measure(wide, name)) for name in metrics
    )
    if not limits:
        return table
    limit = pl.col("metric").replace_strict(limits, default=None, return_dtype=pl.Float64)
    return table.with_columns(tolerance=limit)


def named_pairs(table: pl.DataFrame) -> pl.DataFrame:
    """Add `first` and `second`. A null `group_2` is the missing group only if somebody is in it."""
    sizes = [name for name in ("n_2", "excluded_2") if name in table.columns]
    alone = pl.col("group_2").is_null() & (pl.sum_horizontal(sizes) == 0 if sizes else False)
    return table.with_columns(
        first=tidy.shown(pl.col("group_1")),
        second=pl.when(alone).then(pl.lit(NOBODY)).otherwise(tidy.shown(pl.col("group_2"))),
    )


def only(table: pl.DataFrame, metrics: str | Sequence[str] | None) -> pl.DataFrame:
    """The rows of the metrics that the caller names, in that order."""
    if metrics is None or table.is_empty():
        return table
    names = [name if name in GAPS else metric_named(name).name for name in as_list(metrics)]
    present = tidy.distinct(table["metric"])
    if not names or not set(names) <= set(present):
        raise InputError(f"This table has only {quoted(present)}. Choose from those.")
    return pl.concat(table.filter(metric=name) for name in dict.fromkeys(names))


def with_rank(rows: pl.DataFrame, *first: str) -> pl.DataFrame:
    """Add `rank`: 0 for the clearest gap, after sorting by the columns `first`.

    The lower limit keeps a tiny group's chance gap from leading. Rounding makes ties repeatable.
    """
    sizes = (-pl.col(name).round(9) for name in ("low", "value"))
    order = pl.arg_sort_by([*first, *sizes], nulls_last=True, maintain_order=True)
    return rows.with_columns(rank=order.arg_sort())


def leading(rows: pl.DataFrame, top: int | None) -> tuple[pl.DataFrame, str]:
    """The rows of at most `top` pairs by `rank`, and a sentence about any that are left out."""
    pairs = rows.group_by(PAIR).agg(pl.col("rank").min(), undefined=pl.col("value").has_nulls())
    if top is None or pairs.height <= top:
        return rows, ""
    pairs = pairs.sort("rank")
    note = (
        f"The {top} {'clearest' if rows['low'].count() else 'largest'} of {pairs.height:,} pairs."
    )
    if undefined := pairs[top:]["undefined"].sum():
        note += f" Undefined among the others: {undefined:,}."
    return pairs.head(top).select(PAIR).join(rows, on=PAIR, maintain_order="left_right"), note


def pair_points(rows: pl.DataFrame, column: pl.Expr) -> pl.DataFrame:
    """The points of a forest: one for each pair, series and metric."""
    return rows.select(
        pl.col("^(series|value|low|high|tolerance)$"),
        label=pl.concat_list("first", "vs " + pl.col("second")),
        column=column,
    )
