"""A panel of labelled rows, with a point and an interval for each series."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.display.tidy import distinct, joined
from polars_fair.plots import style
from polars_fair.plots.style import Spec

# A panel of this height fits on a printed page.
_TALLEST = 720
_NARROW, _WIDE = 24, 40


@dataclass(frozen=True)
class Axis:
    """The scale of the values.

    Attributes:
        domain: The two ends. If None, each column of a panel runs from 0 to the largest `reach` of
            its points.
        title: The text along the axis.
        format: The d3 format of its numbers.
        ticks: Names to show in place of whole numbers, such as periods.
        from_zero: Whether a scale with no `domain` must hold 0.
    """

    domain: tuple[float, float] | None
    title: str = ""
    format: str = "~f"
    ticks: Mapping[int, str] | None = None
    from_zero: bool = True

    @property
    def scale(self) -> Spec:
        return (
            {"domain": list(self.domain), "zero": False}
            if self.domain
            else {"zero": self.from_zero}
        )


def from_zero(points: pl.DataFrame) -> tuple[float, float]:
    """A domain that holds 0 and every value, limit and tolerance."""
    numbers = pl.col("^(value|high|tolerance)$")
    return 0, points.select(pl.max_horizontal(numbers.max())).item() or 1


def forests(
    points: pl.DataFrame, title: str, subtitle: str, axis: Axis, series: Sequence[str]
) -> Iterator[Spec]:
    """Forest plots of some points, split into as many panels as the rows and colours need.

    Args:
        points: Has `label`, `series`, `column`, `value`, `low` and `high`. A label is a list of
            texts. If they do not fit on one line, each starts a new line. A `tolerance` or a
            `reference` is drawn as a dashed line, and a point that `is_summary` as a diamond.
        title: The title of each panel.
        subtitle: The text under the title.
        axis: The scale of the values.
        series: Every series, in the order of their colours.
    """
    labels = [tuple(label) for label in points["label"].unique(maintain_order=True).to_list()]
    longest = max(len(text) for label in labels for text in label)
    width = _NARROW if longest <= 2 * _NARROW else _WIDE
    lines = {label: _lines(label, width) for label in labels}
    columns = style.keys(distinct(points["column"]), 34)
    for together in style.batches(series, len(style.COLOURS)):
        colours = style.keys(together, _WIDE)
        deepest = max(map(len, lines.values()))
        step = max(11 * len(together), (style.LINE_HEIGHT + 2) * deepest) + 10
        pages = style.batches(labels, max(1, _TALLEST // step))
        drawn = points.filter(pl.col("series").is_in(together)).to_dicts()
        for index, page in enumerate(pages):
            rows = {label: style.key(position, lines[label]) for position, label in enumerate(page)}
            values = [
                point
                | {
                    "row": rows[tuple(point["label"])],
                    "label": " ".join(point["label"]),
                    "name": point["series"],
                    "series": colours[point["series"]],
                    "column": columns[point["column"]],
                }
                for point in drawn
                if tuple(point["label"]) in rows
            ]
            if values:
                layers = _layers(axis, [*colours.values()], points.columns)
                size = {"width": 200, "height": step * len({value["row"] for value in values})}
                named = style.heading(joined(title, style.part(index, len(pages))), subtitle)
                panel = style.in_columns({"layer": layers, **size}, values, named)
                apart = "facet" in panel and not axis.domain
                yield panel | ({"resolve": {"scale": {"x": "independent"}}} if apart else {})


def _lines(label: Sequence[str], width: int) -> list[str]:
    if len(" ".join(label)) <= width:
        return style.wrapped(" ".join(label), width)
    return [line for text in label for line in style.wrapped(text, width)]


def _layers(axis: Axis, series: Sequence[str], columns: Sequence[str]) -> list[Spec]:
    guide = {"title": axis.title or None, "format": axis.format, "tickCount": 4}
    scale = axis.scale | {"nice": 4}

    def x(field: str) -> Spec:
        return {"x": {"field": field, "type": "quantitative", "scale": scale, "axis": guide}}

    labels = {
        "title": None,
        "ticks": False,
        "labelPadding": 8,
        "labelLimit": 0,
        "minExtent": 110,
        "maxExtent": 400,
        "labelExpr": style.KEY_TEXT,
        "labelLineHeight": style.LINE_HEIGHT,
        # Vega centres only the first line of a label.
        "labelOffset": {"expr": f"(1 - length({style.KEY_TEXT})) * {style.LINE_HEIGHT / 2}"},
        "grid": True,
        "tickBand": "extent",
    }
    colour = style.coloured(series)
    place: Spec = {
        "y": {"field": "row", "type": "ordinal", "axis": labels, "scale": {"padding": 0.15}},
        "yOffset": {"field": "series", "type": "nominal", "scale": {"domain": series}},
        "color": colour["color"],
    }
    numbers = [
        {"field": name, "type": "quantitative", "format": ".3f"}
        for name in ("value", "low", "high")
    ]
    tooltip = [
        {"field": "label", "type": "nominal"},
        {"field": "name", "type": "nominal"},
        *numbers,
    ]
    layers: list[Spec] = [
        {
            "mark": {"type": "rule", "strokeWidth": 1.5, "aria": False},
            "transform": [{"filter": "isValid(datum.low) && isValid(datum.high)"}],
            "encoding": place | x("low") | {"x2": {"field": "high"}},
        },
        {
            "mark": {"type": "point", "filled": True, "size": 48, "opacity": 1, "aria": False},
            "transform": [{"filter": "isValid(datum.value)"}],
            "encoding": place | x("value") | colour | {"tooltip": tooltip},
        },
        {
            "mark": {"type": "text", "align": "left", "fontStyle": "italic", "aria": False},
            "transform": [{"filter": "!isValid(datum.value)"}],
            "encoding": place | {"x": {"value": 6}, "text": {"value": "undefined"}},
        },
    ]
    if not axis.domain:
        reach = [{"aggregate": [{"op": "max", "field": "reach", "as": "reach"}]}]
        hidden = {"type": "rule", "opacity": 0, "aria": False}
        layers.append({"mark": hidden, "transform": reach, "encoding": x("reach")})
    if "is_summary" in columns:
        diamond = {"type": "point", "shape": "diamond", "filled": True, "size": 150, "opacity": 1}
        layers[1]["transform"].append({"filter": "!datum.is_summary"})
        layers.append(
            {
                "mark": diamond | {"aria": False},
                "transform": [{"filter": "datum.is_summary && isValid(datum.value)"}],
                "encoding": place | x("value") | {"tooltip": tooltip},
            }
        )
    if "reference" in columns:
        dashed = {"type": "rule", "strokeDash": [4, 3], "color": style.MUTED, "aria": False}
        layers.insert(
            0, {"mark": dashed, "transform": _once("reference"), "encoding": x("reference")}
        )
    if "tolerance" in columns:
        once = _once("tolerance")
        line = {"type": "rule", "strokeDash": [4, 3], "color": style.INK, "aria": False}
        name = {"type": "text", "baseline": "bottom", "fontSize": 10, "color": style.MUTED}
        above = {"y": {"value": -2}, "text": {"value": "tolerance"}}
        layers += [
            {"mark": line, "transform": once, "encoding": x("tolerance")},
            {"mark": name, "transform": once, "encoding": x("tolerance") | above},
        ]
    return layers


def _once(field: str) -> list[Spec]:
    """The transform that leaves one row with a field's value, or none if it has no value."""
    return [
        {"aggregate": [{"op": "max", "field": field, "as": field}]},
        {"filter": f"isValid(datum.{field})"},
    ]
