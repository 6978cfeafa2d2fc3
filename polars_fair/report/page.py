"""What a report is made of, and how it becomes one HTML file."""

from dataclasses import dataclass, field
from importlib import resources
from importlib.util import find_spec

from polars_fair.errors import missing_extra
from polars_fair.formats.text import printable
from polars_fair.plots.style import CONFIG, Spec


@dataclass(frozen=True)
class Entry:
    """A cell of a table.

    Attributes:
        text: The value.
        interval: Its confidence interval.
        detail: Small print under the value.
        status: The text of a badge.
        tone: The CSS class of the badge. "undefined" also styles the value as missing.
    """

    text: str
    interval: str = ""
    detail: str = ""
    status: str = ""
    tone: str = ""


@dataclass(frozen=True)
class PageTable:
    """A table. The first entry of each row is its heading."""

    caption: str
    header: list[Entry]
    rows: list[list[Entry]]
    note: str = ""


@dataclass(frozen=True)
class Panel:
    """What a section shows of one attribute in one stratum."""

    title: str
    figures: list[Spec] = field(default_factory=list)
    tables: list[PageTable] = field(default_factory=list)
    note: str = ""
    large_figures: list[Spec] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    """A part of the report.

    Attributes:
        anchor: The HTML id that the contents link to.
        title: The heading.
        paragraphs: The text under the heading.
        blocks: The charts and tables of each attribute and stratum.
        terms: The meaning of each technical word that the section uses.
    """

    anchor: str
    title: str
    paragraphs: list[str]
    blocks: list[Panel] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)


def require_extra() -> None:
    """Fail before any row is read if the report could not be drawn."""
    if not all(find_spec(name) for name in ("jinja2", "vl_convert")):
        raise missing_extra("The report", "report")


def render(**content: object) -> str:
    """The page. Charts are drawn now, as SVG, so it needs no script and no network."""
    import jinja2
    import vl_convert

    def drawn(figure: Spec, large: bool = False) -> str:
        # Most curves are drawn smaller than in a notebook, so that four fit across a printed page.
        size = {"width": 210, "height": 170} if figure.get("width", 0) > 210 and not large else {}
        return vl_convert.vegalite_to_svg(figure | size | {"config": CONFIG}, allowed_base_urls=[])

    files = resources.files(__package__)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["drawn"] = drawn
    template = environment.from_string((files / "page.html").read_text(encoding="utf-8"))
    page = template.render(content, style=(files / "page.css").read_text(encoding="utf-8"))
    # The file may be printed in a terminal, which would obey an escape character in a label.
    return "\n".join(map(printable, page.split("\n")))
