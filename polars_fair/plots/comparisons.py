"""The plots of a comparison."""

from collections.abc import Iterator, Sequence

import polars as pl

from polars_fair.comparing.tolerances import tolerances
from polars_fair.display import tidy
from polars_fair.errors import InputError, fixed_by, quoted
from polars_fair.formats.comparison import COMPARISON_COLUMNS, gaps_in
from polars_fair.formats.verdicts import BOUND, VERDICT_COLUMNS, is_verdict_table
from polars_fair.metrics import GAP_TITLES, GAPS, metric_named
from polars_fair.options.values import Tolerance, as_list
from polars_fair.plots.forest import Axis, forests, from_zero
from polars_fair.plots.style import Chart, Spec, chart
from polars_fair.request.columns import InputFrame


def gaps(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    tolerance: Tolerance | None = None,
    metrics: str | Sequence[str] | None = None,
    top: int | None = 20,
) -> Chart:
    """From a comparison, each pair's gap with any interval.

    Each attribute and stratum is a panel, and each model a colour. The result of `check` works
    too, and brings its own tolerance. Its rows for `at_least` and `at_most` are not gaps, and are
    not drawn.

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
    tidy.refuse_repeats(table, *tidy.PAIR, "metric")
    series, axis = tidy.distinct(table["series"]), Axis(from_zero(table), "Gap")
    column = pl.col("metric").replace(GAP_TITLES)

    def panels() -> Iterator[Spec]:
        for title, rows in tidy.blocks(table):
            kept, note = tidy.leading(tidy.with_rank(rows), top)
            yield from forests(pair_points(kept, column), title, note, axis, series)

    return chart(panels())


def open_gaps(frame: pl.DataFrame | pl.LazyFrame, tolerance: Tolerance | None) -> pl.DataFrame:
    """One row per pair and metric, for showing. `first` and `second` are the groups as text."""
    if is_verdict_table(InputFrame(frame).schema):
        if tolerance is not None:
            raise fixed_by("tolerance", "The result of check() has its own tolerance. Leave out")
        tidy.require(frame, ["group_1", "group_2", "metric", "value", "tolerance"], "check()")
        table = tidy.tidy(frame, [*COMPARISON_COLUMNS, *VERDICT_COLUMNS, BOUND])
        if (
            BOUND in table
            and table.height
            and (table := table.filter(pl.col(BOUND).is_null())).is_empty()
        ):
            raise InputError("This check has only limits on rates. Plot the counts with rates().")
    else:
        table = _stacked(frame, tolerance)
    limits = {name: pl.lit(None, pl.Float64) for name in ("low", "high") if name not in table}
    return tidy.named_pairs(table.with_columns(**limits))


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


def only(table: pl.DataFrame, metrics: str | Sequence[str] | None) -> pl.DataFrame:
    """The rows of the metrics that the caller names, in that order."""
    if metrics is None or table.is_empty():
        return table
    names = [name if name in GAPS else metric_named(name).name for name in as_list(metrics)]
    present = tidy.distinct(table["metric"])
    if not names or not set(names) <= set(present):
        raise fixed_by("metrics", f"This table has only {quoted(present)}. Choose from those in")
    return pl.concat(table.filter(metric=name) for name in dict.fromkeys(names))


def pair_points(rows: pl.DataFrame, column: pl.Expr) -> pl.DataFrame:
    """The points for `forests`: one for each pair, series and metric."""
    return rows.select(
        pl.col("^(series|value|low|high|tolerance)$"),
        label=pl.concat_list("first", "vs " + pl.col("second")),
        column=column,
    )
