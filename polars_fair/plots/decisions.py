"""The plots for choosing among models and thresholds."""

from collections.abc import Iterator, Sequence

import polars as pl

from polars_fair.comparing.comparison import compared_counts
from polars_fair.comparing.rates import rates_of
from polars_fair.comparing.worst import largest
from polars_fair.display import tidy
from polars_fair.errors import InputError
from polars_fair.formats.model_states import state_note
from polars_fair.formats.opening import open_counts
from polars_fair.formats.results import CHANGE_COLUMNS, RATE_COLUMNS, UNANIMITY_COLUMNS
from polars_fair.formats.stored import recognise
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import CELLS, GAP_TITLES, metric_named, rate_named
from polars_fair.options.tables import Comparing
from polars_fair.options.values import Groups, Versus
from polars_fair.plots.comparisons import only, pair_points
from polars_fair.plots.forest import Axis, forests
from polars_fair.plots.lines import Plane, lines
from polars_fair.plots.style import Chart, Spec, chart

_BALANCED = "balanced_accuracy"
_DRAWN = ("series", "column", "x", "value", "low", "high", "name", "rank")


def changes(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    metrics: str | Sequence[str] | None = None,
    top: int | None = 20,
) -> Chart:
    """From the result of `compare_models`, the change in each pair's gap with any interval.

    Each attribute and stratum is a panel, and each model a colour.

    Args:
        metrics: The metrics to draw. By default, all that the table has.
        top: The most pairs in a panel; None for all. Those with the clearest changes are kept.

    Examples:
        >>> df = pl.DataFrame({"y": 1, "old": [1, 1, 0, 0], "new": [1, 1, 1, 0], "g": [*"aabb"]})
        >>> chart = df.fair.compare_models(
        ...     y_true="y", y_pred=["old", "new"], baseline="old", sensitive="g", confidence=0.95
        ... ).fair.plot.changes()
    """
    tidy.check_top(top)
    needed = ["baseline", "group_1", "group_2", "metric", "change"]
    tidy.require(frame, needed, "compare_models()")
    table = only(tidy.named_pairs(tidy.tidy(frame, CHANGE_COLUMNS)), metrics)
    tidy.refuse_repeats(table, *tidy.PAIR, "metric")
    return chart(change_panels(table, top))


def change_panels(table: pl.DataFrame, top: int | None) -> Iterator[Spec]:
    """The panels of a tidy table of changes."""
    signed = tidy.measure(table, "change")
    largest_size = pl.max_horizontal(column.abs().max() for column in signed.values())
    reach, series = table.select(largest_size).item() or 1, tidy.distinct(table["series"])
    axis = Axis((-reach, reach), "Change in the gap")
    sizes = {
        "value": signed["value"].abs(),
        "low": pl.max_horizontal(signed["low"], -signed["high"]),
    }
    for title, rows in tidy.blocks(table):
        kept, note = tidy.leading(tidy.with_rank(rows.with_columns(**sizes)), top)
        points = pair_points(kept.with_columns(**signed), pl.col("metric").replace(GAP_TITLES))
        against = f"Left of 0, the gap is smaller than that of {rows['baseline'][0]}."
        caption = " ".join(text for text in (against, _unanimous(rows), note) if text)
        yield from forests(points, title, caption, axis, series)


def _unanimous(rows: pl.DataFrame) -> str:
    """A warning for each model that treats everybody alike.

    Such a model closes every gap, which must not look like a gain.
    """
    notes = (state_note(pl.col(n), who=who) for who, n in UNANIMITY_COLUMNS.items() if n in rows)
    found = pl.coalesce(*notes, pl.lit(None, pl.String))
    named = rows.select("series", why=found).drop_nulls().unique(maintain_order=True)
    return " ".join(f"For {model}, {why}, which leaves no gap." for model, why in named.rows())


def tradeoff(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    metric: str = "equalized_odds",
    performance: str = _BALANCED,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    exact_labels: bool = False,
) -> Chart:
    """From a counts table, each model and threshold as a point: performance against its worst gap.

    Each attribute and stratum is a panel, and each model a colour. The best are at the top left.

    Args:
        metric: The gap. The worst is the largest over the pairs.
        performance: The mean of recall and specificity over all patients, or the name of a rate.
        versus: The pairs, as in `compare`. Among many small groups, the worst is mostly noise.
        groups: Keeps only the pairs that hold these groups, as in `compare`.
        exact_labels: Keeps apart the groups whose labels are nearly the same, as in `compare`.

    Examples:
        >>> df = pl.DataFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.3, 0.5, 0.9], "g": [*"aabb"]})
        >>> sweep = df.fair.counts(y_true="y", y_score="s", threshold=[0.2, 0.7], sensitive="g")
        >>> chart = sweep.fair.plot.tradeoff(metric="equalized_odds")
    """
    gap = metric_named(metric, "metric")
    value, title = (pl.col("tpr") + pl.col("tnr")) / 2, "Balanced accuracy"
    if performance != _BALANCED:
        rate = rate_named(performance, "performance")
        value, title = pl.col(rate.name), rate.title
    tidy.require(frame, ["group", *CELLS], "counts()")
    counts = recognise(collect(frame.lazy()))
    overall = rates_of(open_counts(counts, overall=True, exact_labels=False), None)
    overall = overall.filter(pl.col("attribute").is_null())
    options = Comparing(metrics=gap.name, versus=versus, groups=groups, exact_labels=exact_labels)
    gaps = collect(largest(compared_counts(counts, None, options)), "in-memory")
    gap_columns = gaps.columns[gaps.columns.index("metric") :]
    points = tidy.tidy(gaps, gap_columns).join(
        tidy.tidy(overall, RATE_COLUMNS).select("stratum", "series", "selection_rate", y=value),
        on=["stratum", "series"],
        maintain_order="left",
    )
    points = points.with_columns(
        x="value", value="y", low=None, high=None, column=pl.lit(""), name=pl.col("series")
    ).with_columns(series=tidy.model_of(points), rank=pl.int_range(pl.len()))
    useful = pl.col("selection_rate").is_between(0, 1, "none") & (pl.col("x") + pl.col("y") >= 0)
    if (drawn := points.filter(useful)).is_empty():
        raise InputError("No point can be drawn: each is undefined, or flags nobody or everybody.")
    ends = drawn.select(x=pl.col("x").max(), low=pl.col("y").min(), high=pl.col("y").max()).row(0)
    plane = Plane(
        Axis((0, ends[0] * 1.05 or 1), f"Worst gap: {gap.title.lower()}"),
        Axis((max(ends[1] - 0.01, 0), min(ends[2] + 0.01, 1)), title, "~%"),
    )
    return chart(
        panel
        for heading, rows in tidy.blocks(points.with_columns(useful=useful.fill_null(False)))
        for panel in lines(rows.filter("useful").select(_DRAWN), heading, _omissions(rows), plane)
    )


def _omissions(rows: pl.DataFrame) -> str:
    hidden, partly = (~rows["useful"]).sum(), (rows.filter("useful")["undefined"] > 0).sum()
    notes = {
        f"Not drawn: {hidden} that are undefined, or flag nobody or everybody.": hidden,
        f"At {partly}, an undefined pair may hide a larger gap.": partly,
    }
    return " ".join(text for text, count in notes.items() if count)
