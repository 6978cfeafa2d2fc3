"""Lay text out in aligned columns that fit a width, cutting nothing off."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from polars_fair.files.export import printable

_NARROWEST = 20


@dataclass(frozen=True)
class Column:
    """A heading and its cells. Numbers go on the right."""

    heading: str
    cells: Sequence[str]
    right: bool = False

    @cached_property
    def texts(self) -> list[str]:
        return [printable(text) for text in (self.heading, *self.cells)]

    @cached_property
    def widest(self) -> int:
        """The width at which no cell wraps. The heading may."""
        return max(self.narrowest, *map(shown_width, self.texts[1:]), 0)

    @cached_property
    def narrowest(self) -> int:
        """The width of the longest word."""
        return max(shown_width(word) for text in self.texts for word in text.split(" "))


def shown_width(text: str) -> int:
    """How many terminal columns text takes."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)


def wrapped(text: str, width: int, hanging: int = 0) -> list[str]:
    """Break at spaces, and inside a word only if it is wider than a line."""
    text = printable(text)
    if shown_width(text) <= width:
        return [text]
    lines: list[str] = []
    for word in text.split(" "):
        if lines and shown_width(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
            continue
        lines.append(" " * hanging * bool(lines))
        for character in word:
            if lines[-1].strip() and shown_width(lines[-1] + character) > width:
                lines.append(" " * hanging)
            lines[-1] += character
    return lines


def grid(columns: Sequence[Column], width: int) -> list[str]:
    """One table, or several that each repeat the first column: whichever layout is shortest."""
    width, first = max(width, _NARROWEST), columns[0]
    tight = min(first.widest, max(min(first.narrowest, width // 2), width // 6))
    roomy = min(first.widest, max(tight, width // 3))
    layouts = (_laid_out(columns, width, least, gap) for gap in (2, 1) for least in (roomy, tight))
    return min(layouts, key=len)


def _laid_out(columns: Sequence[Column], width: int, least: int, gap: int) -> list[str]:
    first, *others = columns
    lines: list[str] = []
    for panel in _panels(others, width - least, gap):
        sizes = [least, *(min(column.narrowest, width - least - gap) for column in panel)]
        sizes = _grown([first, *panel], sizes, width - gap * len(panel))
        lines += [""] * bool(lines) + _drawn([first, *panel], sizes, " " * gap)
    return lines


def _panels(columns: Sequence[Column], room: int, gap: int) -> Iterator[list[Column]]:
    panel: list[Column] = []
    for column in columns:
        if panel and sum(c.narrowest + gap for c in (*panel, column)) > room:
            yield panel
            panel = []
        panel.append(column)
    yield panel


def _grown(columns: Sequence[Column], sizes: list[int], room: int) -> list[int]:
    """Spare room goes to text, then to the numbers if it unwraps them all, then to headings."""
    for index, column in enumerate(columns):
        if not column.right:
            sizes[index] = min(column.widest, sizes[index] + room - sum(sizes))
    for wanted in ([c.widest for c in columns], [max(map(shown_width, c.texts)) for c in columns]):
        if sum(wanted) <= room:
            sizes = wanted
    return sizes


def _drawn(columns: Sequence[Column], sizes: Sequence[int], gap: str) -> list[str]:
    def padded(text: str, size: int, right: bool) -> str:
        space = " " * (size - shown_width(text))
        return space + text if right else text + space

    def joined(cells: Sequence[Sequence[str]]) -> list[str]:
        rights = [column.right for column in columns]
        lines = zip_longest(*cells, fillvalue="")
        return [gap.join(map(padded, line, sizes, rights)).rstrip() for line in lines]

    headings = [wrapped(c.heading, size) for c, size in zip(columns, sizes, strict=True)]
    lines = joined([heading[::-1] for heading in headings])[::-1]
    lines.append(gap.join("-" * size for size in sizes))
    for first, *others in zip(*(column.cells for column in columns), strict=True):
        lines += joined([wrapped(first, sizes[0], 1), *map(wrapped, others, sizes[1:])])
    return lines
