"""The plot of groups against groups."""

import polars as pl

from polars_fair.display import tidy
from polars_fair.errors import InputError, fixed_by, quoted
from polars_fair.formats.labels import label_order
from polars_fair.metrics import GAP_TITLES
from polars_fair.plots import style
from polars_fair.plots.comparisons import only, open_gaps
from polars_fair.plots.forest import from_zero
from polars_fair.plots.style import Chart, Spec, chart

MAX_CELLS = 50_000
# With more groups than this, cells are too small to hold their numbers.
_MOST_NUMBERED = 15


def matrix(frame: pl.DataFrame | pl.LazyFrame, *, metric: str | None = None) -> Chart:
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
        raise fixed_by("metric", f"A matrix shows one metric. Choose from {quoted(names)} with")
    tidy.refuse_repeats(table, *tidy.PAIR)
    _, darkest = from_zero(table.select("value"))
    return chart(_panel(rows, title, darkest) for title, rows in tidy.blocks(table))


def _panel(rows: pl.DataFrame, title: str, darkest: float) -> Spec:
    """The matrix of one attribute.

    Args:
        rows: The attribute's pairs, from `open_gaps`.
        title: The panel's title.
        darkest: The gap that gets the darkest colour.
    """
    pairs = rows.select("first", "second", "value", column="series")
    # With versus="rest", the second of a pair is not a group and gets no row of its own.
    if set(pairs["first"]) & set(pairs["second"]) or pairs["second"].n_unique() == 1:
        mirrored = pairs.rename({"first": "second", "second": "first"})
        pairs = pl.concat([pairs, mirrored], how="diagonal")
    if pairs.height > MAX_CELLS:
        raise InputError(
            f"A matrix of {pairs.height:,} cells cannot be read. Plot the largest with gaps()."
        )
    groups = pl.concat([rows["group_1"], rows["group_2"]]).unique().to_frame("group")
    ordered = groups.sort(label_order(pl.col("group")), nulls_last=True)
    texts = pl.concat([ordered.select(tidy.shown(pl.col("group"))).to_series(), pairs["second"]])
    names = {
        text: style.key(position, [_one_line(text)])
        for position, text in enumerate(tidy.distinct(texts))
    }
    values = pairs.with_columns(
        pl.col("column").replace_strict(style.keys(tidy.distinct(pairs["column"]), 34)),
        y=pl.col("first").replace_strict(names),
        x=pl.col("second").replace_strict(names),
    )
    numbered = pairs["second"].n_unique() <= _MOST_NUMBERED
    step = 38 if numbered else 14
    size = {"width": step * pairs["second"].n_unique(), "height": step * pairs["first"].n_unique()}
    layers = {"layer": _layers(GAP_TITLES[rows["metric"][0]], darkest, numbered), **size}
    note = "A grey cell with ? is undefined." if pairs["value"].has_nulls() else ""
    return style.in_columns(layers, values.to_dicts(), style.heading(title, note))


def _one_line(text: str) -> str:
    return " ".join(style.wrapped(text, 28, 2))


def _layers(metric: str, darkest: float, numbered: bool) -> list[Spec]:
    guide = {
        "title": None,
        "labelExpr": style.KEY_TEXT,
        "labelLimit": 0,
        "maxExtent": 400,
        "ticks": False,
        "domain": False,
        "labelPadding": 4,
    }
    place = {
        "x": {
            "field": "x",
            "type": "ordinal",
            "axis": guide | {"labelAngle": -45 if numbered else -90},
        },
        "y": {"field": "y", "type": "ordinal", "axis": guide},
    }
    value = {"field": "value", "type": "quantitative"}
    fill = {
        "scale": {"scheme": "blues", "domain": [0, darkest]},
        "legend": {"title": metric, "gradientLength": 100, "format": ".2f"},
    }
    tooltip = [
        *({"field": name, "type": "nominal"} for name in ("first", "second")),
        value | {"format": ".3f"},
    ]
    defined, undefined = ([{"filter": f"{no}isValid(datum.value)"}] for no in ("", "!"))
    cell = {"type": "rect", "stroke": "white", "aria": False}
    layers: list[Spec] = [
        {
            "mark": cell,
            "transform": defined,
            "encoding": place | {"color": value | fill, "tooltip": tooltip},
        },
        {"mark": cell | {"fill": "#bdbdbd"}, "transform": undefined, "encoding": place},
        {"mark": {"type": "text", "text": "?"}, "transform": undefined, "encoding": place},
    ]
    if numbered:
        on_dark = {"test": f"datum.value > {0.6 * darkest}", "value": "white"}
        text = {
            "text": value | {"format": ".2f"},
            "color": {"condition": on_dark, "value": "black"},
        }
        layers.append({"mark": "text", "transform": defined, "encoding": place | text})
    return layers
