"""The forest plot of each difference at several sites."""

from collections.abc import Iterator, Sequence

import polars as pl

from polars_fair.comparing.heterogeneity import Sites, by_site
from polars_fair.display import tidy
from polars_fair.formats.labels import label, label_order
from polars_fair.formats.results import HETEROGENEITY_COLUMNS
from polars_fair.formats.stored import recognise
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import RATES
from polars_fair.options import Comparing
from polars_fair.options.values import Groups, Versus
from polars_fair.plots.forest import Axis, forests
from polars_fair.plots.style import Chart, Spec, chart

_TITLES = {rate.name: rate.plain_title for rate in RATES}


def sites(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    across: str,
    confidence: float = 0.95,
    by: str | Sequence[str] | None = None,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = "equalized_odds",
    exact_labels: bool = False,
) -> Chart:
    """From a counts table by site, each site's difference, their mean, and a new site's range.

    Each pair, stratum and model is a panel, with the rates side by side. The mean and the
    prediction interval are those of `heterogeneity`.

    Args:
        across: The stratum that holds the sites.
        confidence: The level of the intervals.
        by: The other strata to keep; the rest are pooled. By default all are kept.
        versus: The pairs, as in `compare`.
        groups: Keeps only the pairs that hold these groups, as in `compare`.
        metrics: The metrics whose rates are drawn. Without outcomes, use "independence".
        exact_labels: Keeps apart the groups whose labels are nearly the same, as in `compare`.

    Examples:
        >>> counts = polars_fair.datasets.glaucoma().fair.counts(  # synthetic
        ...     y_true="surgery", y_score="risk_b", threshold=0.2, sensitive="sex", by="site"
        ... )
        >>> chart = counts.fair.plot.sites(across="site")
    """
    return chart(
        site_panels(site_rows(by_site(recognise(frame), across, by, Comparing.of(locals()))))
    )


def site_rows(found: Sites) -> pl.DataFrame:
    """A row for each site, pair and rate, with the site's label, its difference and the summary."""
    rows = collect(found.plan)
    summary = tidy.tidy(
        found.table.publish(rows.lazy(), HETEROGENEITY_COLUMNS), HETEROGENEITY_COLUMNS
    )
    own = rows.select(
        "site_diff", "site_low", "site_high", site=label(pl.col("site"), rows.schema["site"])
    )
    return tidy.named_pairs(summary).hstack(own)


def site_panels(table: pl.DataFrame, *, summed_up: bool = True) -> Iterator[Spec]:
    """A forest for each pair in some `site_rows`, which may end with the sites' mean."""
    for heading, block in tidy.blocks(table):
        ends = pl.col("^(site|diff|predicted)_(low|high)$" if summed_up else "^site_(low|high)$")
        low, high = block.select(
            low=pl.min_horizontal(ends.min(), -0.01), high=pl.max_horizontal(ends.max(), 0.01)
        ).row(0)
        axis = Axis((low, high), "First group minus second", "~%")
        for (model, first, second), pair in block.group_by(
            "series", *tidy.PAIR, maintain_order=True
        ):
            title, where = f"{first} vs {second}", tidy.joined(heading, model)
            points = _points(pair).filter(~pl.col("is_summary") | summed_up)
            yield from forests(points, title, where, axis, [""])


def _points(pair: pl.DataFrame) -> pl.DataFrame:
    """The points for `forests`: the sites, then their mean, then a new site."""
    pair = pair.with_columns(
        series=pl.lit(""), column=pl.col("rate").replace(_TITLES), reference=0.0
    )
    shared, once = ("series", "column", "reference"), pair.unique("rate", maintain_order=True)
    each = pair.sort(label_order(pl.col("site")), nulls_last=True, maintain_order=True).select(
        *shared,
        label=pl.concat_list(tidy.shown(pl.col("site"))),
        value="site_diff",
        low="site_low",
        high="site_high",
        is_summary=False,
    )
    # These labels have two pieces, so no site's name can equal them.
    mean = once.select(
        *shared,
        label=pl.lit(["Mean", "of the sites"]),
        **tidy.measure(once, "diff"),
        is_summary=True,
    )
    new = once.select(
        *shared,
        label=pl.lit(["Range", "at a new site"]),
        value=pl.when(pl.col("predicted_low").is_not_null()).then("diff"),
        low="predicted_low",
        high="predicted_high",
        is_summary=True,
    )
    return pl.concat([each, mean, new])
