"""A panel with a line for each group."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from polars_fair.display.tidy import distinct, joined
from polars_fair.plots import style
from polars_fair.plots.forest import Axis
from polars_fair.plots.style import Spec


@dataclass(frozen=True)
class Plane:
    """The scales and marks of a panel of lines.

    Attributes:
        x: The horizontal scale.
        y: The vertical scale.
        diagonal: Whether to draw the line y = x. Intervals are bars with it, and bands without.
        dots: Whether each point has a dot.
    """

    x: Axis
    y: Axis
    diagonal: bool = False
    dots: bool = True


def lines(points: pl.DataFrame, title: str, subtitle: str, plane: Plane) -> Iterator[Spec]:
    """Line plots of some points, split into as many panels as the colours need.

    The points have `series`, `column`, `x`, `value`, `low` and `high`. They may also have:
        marker: An x at which to draw a vertical line.
        reference: A second value, drawn as a dashed line.
        ringed: Whether to draw a ring around the point.
        name: The point's name in its tooltip. By default, its series.
        rank: The point's place along its line. By default, in order of x.
    """
    columns = style.keys(distinct(points["column"]), 34)
    pages = style.batches(distinct(points["series"]), len(style.COLOURS))
    defaults = {"name": pl.col("series"), "rank": pl.col("x").rank("ordinal")}
    points = points.with_columns(
        **{name: default for name, default in defaults.items() if name not in points.columns}
    )
    for index, together in enumerate(pages):
        colours = style.keys(together, 48)
        values = (
            points.filter(pl.col("series").is_in(together))
            .with_columns(
                pl.col("series").replace_strict(colours),
                pl.col("column").replace_strict(columns),
            )
            .with_columns(lane=pl.col("series").rank("dense"))
        )
        layers = _layers(plane, [*colours.values()], points.columns)
        named = style.heading(joined(title, style.part(index, len(pages))), subtitle)
        size = {"width": 280, "height": 240 if plane.diagonal else 200}
        yield style.in_columns({"layer": layers, **size}, values.to_dicts(), named)


def _channel(axis: Axis, **value: object) -> Spec:
    guide: Spec = {"title": axis.title or None, "format": axis.format, "tickCount": 5}
    if axis.ticks:
        # A period's text is made safe before it goes into an expression.
        names = {str(at): re.sub(r"[^\w\-/ ]", " ", text)[:10] for at, text in axis.ticks.items()}
        guide["values"] = [*axis.ticks][:: -(-len(names) // 4)]
        guide["labelExpr"] = f"{json.dumps(names)}[datum.value]"
    return {
        "type": "quantitative",
        "scale": axis.scale,
        "axis": guide,
        **value,
    }


def _layers(plane: Plane, series: list[str], columns: list[str]) -> list[Spec]:
    colour = style.coloured(series)
    place = {"x": _channel(plane.x, field="x"), "color": colour["color"]}
    value = {"y": _channel(plane.y, field="value")}
    interval = {"y": _channel(plane.y, field="low"), "y2": {"field": "high"}}
    # A line must stop at an undefined value, not bridge it.
    broken = {"invalid": "break-paths-show-domains", "aria": False}
    spread = (
        {"type": "rule", "opacity": 0.45} if plane.diagonal else {"type": "area", "opacity": 0.1}
    )
    tooltip = [
        {"field": "name", "type": "nominal"},
        *({"field": name, "type": "quantitative", "format": ".3f"} for name in ("x", "value")),
    ]
    point = {
        "type": "point",
        "filled": True,
        "size": 26 if plane.dots else 0,
        "opacity": 1,
        "aria": False,
    }
    undefined = {
        "type": "text",
        "text": "?",
        "fontWeight": "bold",
        "y": {"expr": "-9 * datum.lane"},
        "aria": False,
    }
    layers: list[Spec] = [
        {"mark": spread | broken, "encoding": place | interval},
        {
            "mark": {"type": "line", "strokeWidth": 1.5, **broken},
            "encoding": place | value | {"order": {"field": "rank", "type": "quantitative"}},
        },
        {
            "mark": point,
            "transform": [{"filter": "isValid(datum.value)"}],
            "encoding": place | value | colour | {"tooltip": tooltip},
        },
        {
            "mark": undefined,
            "transform": [{"filter": "!isValid(datum.value) && isValid(datum.x)"}],
            "encoding": place,
        },
    ]
    dashed = {"type": "rule", "strokeDash": [4, 3], "color": style.MUTED, "aria": False}
    if plane.diagonal and plane.x.domain:
        low, high = plane.x.domain
        ends = {
            "x": _channel(plane.x, datum=low),
            "y": _channel(plane.y, datum=low),
            "x2": {"datum": high},
            "y2": {"datum": high},
        }
        once = [{"aggregate": [{"op": "count", "as": "points"}]}]
        layers.insert(0, {"mark": dashed, "transform": once, "encoding": ends})
    if "reference" in columns:
        line = {"type": "line", "strokeWidth": 1, "strokeDash": [4, 3], "clip": True, **broken}
        layers.insert(
            0, {"mark": line, "encoding": place | {"y": _channel(plane.y, field="reference")}}
        )
    if "ringed" in columns:
        ring = {"type": "point", "size": 130, "strokeWidth": 1.5, "opacity": 1, "aria": False}
        alarms = [{"filter": "datum.ringed && isValid(datum.value)"}]
        layers.append({"mark": ring, "transform": alarms, "encoding": place | value})
    if "marker" in columns:
        once = [{"aggregate": [{"op": "max", "field": "marker", "as": "marker"}]}]
        at = {"x": _channel(plane.x, field="marker")}
        layers.insert(0, {"mark": dashed, "transform": once, "encoding": at})
    return layers
