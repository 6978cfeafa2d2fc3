"""The plot of each group's rates."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_fair.comparing.rates import rates_of
from polars_fair.display import tidy
from polars_fair.formats.opening import open_counts
from polars_fair.formats.results import RATE_COLUMNS
from polars_fair.formats.stored import recognise
from polars_fair.metrics import FPR, PPV, SELECTION_RATE, TPR, Rate
from polars_fair.plots.forest import Axis, forests
from polars_fair.plots.style import Chart, chart

SHARE = Axis((0, 1), format="~%")
# This scale ends at the largest value drawn. On one up to 100%, 1% and 2% would look alike.
FITTED_SHARE = Axis(None, format="~%")


def rates(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    rates: str | Sequence[str] = (SELECTION_RATE.name, TPR.name, FPR.name, PPV.name),
) -> Chart:
    """From the result of `rates`, each group's rates with any intervals.

    Each attribute and stratum is a panel, and each model a colour. A counts table works too, and
    gets 95% intervals.

    Args:
        rates: The rates to draw, by their column names or such as "sensitivity".

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "b"]})
        >>> counts = df.fair.counts(y_true="y", y_pred="p", sensitive="g")
        >>> chart = counts.fair.rates(confidence=0.95).fair.plot.rates(rates=["tpr", "fpr"])
    """
    chosen = tidy.rates_named(rates)
    table = open_rates(frame, chosen)
    tidy.refuse_repeats(table, "group")
    series = tidy.distinct(table["series"])
    points = group_points(table, {rate.name: rate.title for rate in chosen})
    return chart(
        panel
        for title, rows in tidy.blocks(points)
        for panel in forests(rows, title, "", FITTED_SHARE, series)
    )


def open_rates(frame: pl.DataFrame | pl.LazyFrame, chosen: Sequence[Rate]) -> pl.DataFrame:
    """A rates table, or the rates of a counts table, for showing."""
    if tidy.has_cells(frame):
        frame = rates_of(open_counts(recognise(frame), exact_labels=False), 0.95)
    tidy.require(frame, ["group", *(rate.name for rate in chosen)], "rates()")
    return tidy.tidy(frame, RATE_COLUMNS)


def group_points(rows: pl.DataFrame, titles: Mapping[str, str]) -> pl.DataFrame:
    """The points for `forests`: one for each group, series and named column."""
    label = pl.concat_list(tidy.shown(pl.col("group")))
    reach = pl.max_horizontal("value", "high").max()
    return pl.concat(
        rows.select(
            *tidy.BLOCK, "series", label=label, column=pl.lit(title), **tidy.measure(rows, name)
        ).with_columns(reach=pl.when(reach > 0).then(reach).otherwise(1.0))
        for name, title in titles.items()
    )
