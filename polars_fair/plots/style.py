"""What every plot shares: colours, type, the wrapping of labels, and the step to Altair.

Panels are built as Vega-Lite dictionaries. The report draws dozens of them, and Altair would check
each against its schema for longer than the drawing takes. Users' text goes only into data and
titles, never into a Vega expression.
"""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from polars_fair.errors import InputError, missing_extra

if TYPE_CHECKING:
    import altair as alt

Chart: TypeAlias = "alt.VConcatChart"
Spec: TypeAlias = dict[str, Any]
Item = TypeVar("Item")

# Okabe and Ito's palette, without the yellow that is lost on white. Shapes repeat the colours, for
# greyscale print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-right")
INK, MUTED = "#1f2933", "#52606d"
LINE_HEIGHT = 12
MAX_PANELS = 100

_KEY_DIGITS = 6
KEY_TEXT = f"split(slice(datum.value || '', {_KEY_DIGITS}), '\\n')"

# A chart that we return sets only this layout, and leaves the rest to the caller's Altair theme.
# The report's charts use `CONFIG` instead.
_LAYOUT: dict[str, Spec] = {
    "title": {"anchor": "start"},
    "header": {"title": None, "labelLimit": 0},
    "legend": {"title": None, "labelLimit": 0},
}
CONFIG: Spec = {
    "font": "Arial, Helvetica, sans-serif",
    "view": {"stroke": None},
    "title": {"anchor": "start", "fontSize": 13, "offset": 8, "color": INK, "subtitleColor": MUTED},
    "axis": {
        "labelFontSize": 11,
        "labelColor": INK,
        "labelFlush": False,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "titleColor": MUTED,
        "gridColor": "#e4e7eb",
        "domainColor": "#9aa5b1",
        "tickColor": "#9aa5b1",
    },
    "header": {"labelFontSize": 12, "labelColor": INK, "title": None, "labelLimit": 0},
    "legend": {"labelFontSize": 11, "labelColor": INK, "labelLimit": 0, "title": None},
}


def wrapped(text: str, width: int, lines: int = 3) -> list[str]:
    """Text in a few lines. Too long a text loses its middle: labels tend to differ at the end."""
    text = "".join(c if c.isprintable() else " " for c in text)
    pieces = textwrap.wrap(text, width) or [""]
    if len(pieces) <= lines:
        return pieces
    return [*pieces[: lines - 1], "…" + text[1 - width :].lstrip()]


def key(position: int, lines: Sequence[str]) -> str:
    """A label as a value for a Vega scale: its position in fixed digits, and then its lines.

    The digits keep labels in order, and keep apart two labels that were shortened to the same text.
    `KEY_TEXT` removes them for display.
    """
    return f"{position:0{_KEY_DIGITS}}" + "\n".join(lines)


def keys(texts: Sequence[str], width: int) -> dict[str, str]:
    """The `key` of each text."""
    return {text: key(position, wrapped(text, width)) for position, text in enumerate(texts)}


def heading(title: str, subtitle: str = "", width: int = 48) -> Spec:
    """A panel's title."""
    below = {"subtitle": wrapped(subtitle, width + 8, 4)} if subtitle else {}
    return {"text": wrapped(title, width), **below}


def coloured(domain: Sequence[str]) -> Spec:
    """The colour and shape encodings of `series`, whose values come from `key`.

    There is no legend if no series has a name.
    """
    texts = [text[_KEY_DIGITS:] for text in domain]
    longest = max(len(line) for text in texts for line in text.split("\n"))
    guide = {
        "orient": "bottom",
        "labelExpr": KEY_TEXT,
        "columns": max(1, 44 // (longest + 4)),
        "offset": 8,
        "symbolOpacity": 1,
    }
    return {
        channel: {
            "field": "series",
            "type": "nominal",
            "scale": {"domain": list(domain), "range": list(values[: len(domain)])},
            "legend": guide if any(texts) else None,
        }
        for channel, values in (("color", COLOURS), ("shape", SHAPES))
    }


def in_columns(layers: Spec, rows: list[dict[str, Any]], title: Spec) -> Spec:
    """A panel that repeats `layers` for each `column` key of the rows."""
    panel = {"data": {"values": rows}, "title": title}
    if all(not row["column"][_KEY_DIGITS:] for row in rows):
        return panel | layers
    header = {"labelExpr": KEY_TEXT, "labelPadding": 4}
    column = {"field": "column", "type": "ordinal", "header": header}
    return panel | {"facet": {"column": column}, "spec": layers, "spacing": 24}


def batches(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """As few runs of at most `most` items as possible, of nearly equal length."""
    count = -(-len(items) // most)
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def part(index: int, count: int) -> str:
    """The piece of a title that numbers one of several panels."""
    return f"{index + 1} of {count}" if count > 1 else ""


def chart(panels: Iterator[Spec]) -> Chart:
    """The panels, one under another."""
    try:
        import altair as alt
    except ImportError:
        raise missing_extra("Plotting", "report") from None
    listed = list(islice(panels, MAX_PANELS + 1))
    if not listed:
        raise InputError("This table has no rows to plot. Check the filters before it.")
    if len(listed) > MAX_PANELS:
        raise InputError(
            f"This plot would have more than {MAX_PANELS} panels. "
            "Filter the table to fewer strata, attributes or models."
        )
    separate_scales = {"scale": dict.fromkeys(("color", "shape", "yOffset"), "independent")}
    # In a notebook, Altair puts the chart inside a script element, which a label could close.
    panels_text = re.sub(r"(?i)<(?=/script|!--)", "<\N{ZERO WIDTH SPACE}", json.dumps(listed))
    listed = [_styled(panel) for panel in json.loads(panels_text)]
    # Altair would check every row of a panel's data against its schema, many times over.
    rows = [panel["data"].pop("values") for panel in listed]
    panels_only: list[Spec] = [panel | {"data": {"values": []}} for panel in listed]
    spec = {"vconcat": panels_only, "resolve": separate_scales, "spacing": 28}
    whole = alt.VConcatChart.from_dict(spec, validate=False)
    for panel, values in zip(whole.vconcat, rows, strict=True):
        panel.data = {"values": values}
    return whole


def _styled(spec: Spec) -> Spec:
    """A spec with `_LAYOUT` written into each of its parts.

    A configuration would be simpler, but Altair refuses to combine charts that have one.
    """
    styled = dict(spec)
    for name, part in spec.items():
        if isinstance(part, dict) and name != "data":
            styled[name] = _LAYOUT.get(name, {}) | _styled(part)
        elif name == "layer":
            styled[name] = [*map(_styled, part)]
    return styled
