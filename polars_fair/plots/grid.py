"""A panel of groups against groups."""

import polars as pl

from polars_fair.counting.labels import label_order
from polars_fair.errors import InputError
from polars_fair.plots import style
from polars_fair.plots.style import Spec
from polars_fair.plots.tidy import distinct, shown

MAX_CELLS = 50_000
# With more groups than this, cells are too small to hold their numbers.
_MOST_NUMBERED = 15


def grid(rows: pl.DataFrame, title: str, metric: str, darkest: float) -> Spec:
    """One attribute's pairs, from `open_gaps`. `darkest` is the gap at the end of the scale."""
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
    texts = pl.concat([ordered.select(shown(pl.col("group"))).to_series(), pairs["second"]])
    names = {
        text: style.key(position, [_one_line(text)])
        for position, text in enumerate(distinct(texts))
    }
    values = pairs.with_columns(
        pl.col("column").replace_strict(style.keys(distinct(pairs["column"]), 34)),
        y=pl.col("first").replace_strict(names),
        x=pl.col("second").replace_strict(names),
    )
    numbered = pairs["second"].n_unique() <= _MOST_NUMBERED
    step = 38 if numbered else 14
    size = {"width": step * pairs["second"].n_unique(), "height": step * pairs["first"].n_unique()}
    layers = {"layer": _layers(metric, darkest, numbered), **size}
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
