"""The plot of each difference, or each group's own rates, over time."""

from collections.abc import Iterator, Sequence

import polars as pl

from polars_fair.display import tidy
from polars_fair.display.cells import has_results
from polars_fair.errors import InputError, fixed_by, quoted
from polars_fair.formats.labels import EVERYONE, label
from polars_fair.formats.results import LEVEL, TREND_COLUMNS
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import RATES
from polars_fair.plots.forest import Axis
from polars_fair.plots.lines import Plane, lines
from polars_fair.plots.style import Chart, Spec, chart
from polars_fair.trends.periods import Periods

_TITLES = {rate.name: rate.plain_title for rate in RATES}


def trend(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    rates: str | Sequence[str] | None = None,
    over: str | None = None,
    top: int | None = 7,
) -> Chart:
    """From the result of `trend`, each pair's difference by period, with a ring on each alarm.

    Each attribute, stratum and model is a panel, with the rates side by side. From
    `levels=True`, the lines are each group's own rates, and the whole cohort has a panel.

    Args:
        rates: The rates to draw. By default, all that the table has.
        over: The stratum that holds the periods, if the table leaves that in doubt.
        top: The most pairs in a panel; None for all. Those with alarms are kept first.

    Examples:
        >>> df = pl.DataFrame({"month": [1, 1, 2, 2], "p": [1, 1, 1, 0], "g": [*"abab"], "n": 50})
        >>> counts = df.fair.counts(y_pred="p", sensitive="g", by="month", frequency="n")
        >>> chart = counts.fair.trend(over="month", metrics="independence").fair.plot.trend()
    """
    tidy.check_top(top)
    tidy.require(frame, ["group_1", "group_2", "rate", "diff", "since", "alarm"], "trend()")
    table = collect(frame.lazy())
    if levels := has_results(table, LEVEL):
        table = table.drop(LEVEL)
    if rates is not None:
        names = [rate.name for rate in tidy.rates_named(rates)]
        if not {*names} <= {*table["rate"]}:
            present = quoted(tidy.distinct(table["rate"]))
            raise fixed_by("rates", f"This table has only {present}. Choose from those in")
        table = pl.concat(table.filter(rate=name) for name in names)
    return chart(trend_panels(table, _over(table, over), top, levels=levels))


def _over(table: pl.DataFrame, over: str | None) -> str:
    """The name of the stratum that holds the periods, found by matching the values of `since`."""
    since = table["since"].drop_nulls().implode()
    strata = [
        n for n in table.columns if n not in (*TREND_COLUMNS, "attribute", "model", "threshold")
    ]
    found = [n for n in strata if table[n].dtype == table["since"].dtype and over in (None, n)]
    found = [n for n in found if len(found) == 1 or {*since[0]} <= {*table[n]}]
    if len(found) != 1:
        raise fixed_by("over", f"Name the stratum that holds the periods, of {quoted(strata)}, in")
    return found[0]


def trend_panels(
    table: pl.DataFrame, over: str, top: int | None, *, levels: bool = False
) -> Iterator[Spec]:
    """The panels of the result of `trend`."""
    if table.is_empty():
        raise InputError("This table has no rows to plot. Check the filters before it.")
    key = pl.lit(table[over].alias("key"))
    placed = pl.select(x=Periods.of(table[over]), text=label(key, table.schema[over]))
    points = tidy.tidy(table.drop(pl.selectors.by_name(over)), TREND_COLUMNS)
    points = tidy.named_pairs(points).hstack(placed).with_columns(**tidy.measure(table, "diff"))
    if levels:
        is_cohort = pl.col("attribute").is_null()
        points = points.with_columns(
            pl.col("attribute").fill_null("overall"),
            first=pl.when(is_cohort).then(pl.lit(EVERYONE)).otherwise("first"),
        )
    name = pl.col("first") if levels else pl.concat_str(tidy.PAIR, separator=" vs ")
    tidy.refuse_repeats(points, *tidy.PAIR, "rate", "x")
    ticks = dict(placed.unique().sort("x").iter_rows())
    along = Axis((0, max(*ticks, 1)), over, ticks=ticks)
    for heading, block in tidy.blocks(points):
        for (model,), rows in block.group_by("series", maintain_order=True):
            # Pairs with alarms lead, and then those with the narrowest intervals.
            sort_keys = (
                -pl.col("alarm").cast(pl.Int64).sum(),
                (pl.col("high") - pl.col("low")).mean(),
            )
            order = pl.arg_sort_by(
                [sort_key.over(tidy.PAIR) for sort_key in sort_keys],
                nulls_last=True,
                maintain_order=True,
            )
            kept, note = tidy.leading(
                rows.with_columns(rank=order.arg_sort()), top, "groups" if levels else "pairs"
            )
            reach = kept.select(pl.max_horizontal(pl.col("low", "high").abs().max(), 0.01)).item()
            drawn = kept.select(
                "x", "value", "low", "high",
                series=name,
                column=pl.col("rate").replace(_TITLES),
                ringed="alarm",
            )  # fmt: skip
            difference = Axis((-reach, reach), "First group minus second", "~%")
            plane = Plane(along, Axis((0, reach), "Rate", "~%") if levels else difference)
            yield from lines(
                drawn, tidy.joined(heading, model), f"A ring is an alarm. {note}", plane
            )
