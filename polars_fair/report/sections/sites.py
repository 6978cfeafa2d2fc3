"""The section on whether a gap is the same at every site."""

from dataclasses import replace

import polars as pl

from polars_fair.comparing.heterogeneity import by_site
from polars_fair.display import tidy
from polars_fair.errors import InputError
from polars_fair.formats.labels import AMBIGUOUS
from polars_fair.formats.numbers import p_value
from polars_fair.metrics import RATES
from polars_fair.plots.sites import site_panels, site_rows
from polars_fair.privacy.hidden import rate_is_hidden
from polars_fair.report.options import ReportOptions
from polars_fair.report.page import Panel, Section
from polars_fair.report.tables import ReportTables

_MOST_SITES = 50
_RATES = {rate.name: rate for rate in RATES}
_SERIES = ("attribute", "series", *tidy.PAIR, "rate")


def sites(tables: ReportTables, options: ReportOptions) -> Section | None:
    """The forest plots of the clearest differences, if the report has one stratum."""
    if len(tables.strata) != 1 or tables.pairs.is_empty():
        return None
    if not 1 < tables.groups["stratum"].n_unique() <= _MOST_SITES:
        return None
    (name,), asked = tables.strata, replace(options.comparison.options, standardize=None)
    try:
        rows = site_rows(
            by_site(tables.counts, name, None, replace(asked, adjust=None, exact_labels=True))
        )
    except InputError:
        return None
    errors = [rate.name for rate in options.comparison.rates if rate.harm and rate.harm.is_error]
    rows = rows.filter(pl.col("rate").is_in(errors or [options.comparison.rates[0].name]))
    marks = tables.hidden.of_pairs(
        rows.with_columns(stratum=f"{name}: " + tidy.shown(pl.col("site"), AMBIGUOUS))
    )
    hidden = (
        pl.when(rate=own).then(rate_is_hidden(marks, _RATES[own]))
        for own in tidy.distinct(rows["rate"])
    )
    rows = rows.with_columns(hidden=pl.coalesce(hidden)).drop_nulls("diff")
    # The mean that is furthest from 0, for its interval, comes first.
    strength = pl.col("diff").abs() / (pl.col("diff_high") - pl.col("diff_low"))
    ordered = rows.sort(strength.round(9), descending=True, maintain_order=True)
    drawable = ordered.filter((~pl.col("hidden")).sum().over(_SERIES) > 1)
    clearest = drawable.unique("rate", keep="first", maintain_order=True).select(_SERIES)
    panels = []
    for series in clearest.join(drawable, on=_SERIES, maintain_order="left_right").partition_by(
        "rate"
    ):
        panels.append(_panel(series.filter(~pl.col("hidden")), whole=not series["hidden"].any()))
    text = (
        f"Each line is the difference between two groups in one {name}. These are the clearest "
        "differences in each kind of error. A small p means that the difference is not the same "
        "in all."
    )
    return (
        Section("sites", f"Is the gap the same in every {name}?", [text], panels)
        if panels
        else None
    )


def _panel(rows: pl.DataFrame, *, whole: bool) -> Panel:
    """With one site hidden, the mean of all would give it away."""
    first = rows.row(0, named=True)
    note = "Lines that would show a small count are left out, and so is the mean."
    title = tidy.joined(first["attribute"], first["series"], _RATES[first["rate"]].plain_title)
    figures = [*site_panels(rows, summed_up=whole)]
    return Panel(title, figures, note=f"p: {p_value(first['p'])}." if whole else note)
