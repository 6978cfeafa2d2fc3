"""Lay text out for a terminal with rich, cutting nothing off.

rich would squeeze a table that is too wide until its words break. So such a table is split here
into several, which each repeat the first column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.cells import cell_len
from rich.console import Console, Group, JustifyMethod
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from polars_fair.formats.text import printable

_NARROWEST = 20
_CONSOLE = Console(color_system=None, legacy_windows=False)


@dataclass(frozen=True)
class Field:
    """A heading and the cells under it. Numbers go on the right."""

    heading: str
    cells: Sequence[str]
    right: bool = False

    @cached_property
    def texts(self) -> list[str]:
        return [printable(text) for text in (self.heading, *self.cells)]

    @cached_property
    def widest(self) -> int:
        """The width at which no cell wraps. The heading may."""
        return max(self.narrowest, *map(cell_len, self.texts[1:]), 0)

    @cached_property
    def narrowest(self) -> int:
        """The width of the longest word."""
        return max(cell_len(word) for text in self.texts for word in text.split(" "))


def wrapped(text: str, width: int, hanging: int = 0) -> list[str]:
    """Break at spaces, and inside a word only if it is wider than a line."""
    if cell_len(text := printable(text)) <= width:
        return [text]
    lines = Text(text).wrap(_CONSOLE, max(width - hanging, 2), overflow="fold")
    return [" " * hanging * bool(index) + line.plain.rstrip() for index, line in enumerate(lines)]


def grid(fields: Sequence[Field], width: int) -> list[str]:
    """As few tables as possible, with as much room between the fields as they can spare."""
    width, (first, *others) = max(width, _NARROWEST), fields
    least = min(first.widest, max(min(first.narrowest, width // 2), width // 6))
    gap = 1 + (sum(max(map(cell_len, field.texts)) + 2 for field in fields) - 2 <= width)
    panels: list[list[Field]] = [[]]
    for field in others:
        if panels[-1] and sum(own.narrowest + gap for own in (*panels[-1], field)) > width - least:
            panels.append([])
        panels[-1].append(field)
    lines: list[str] = []
    for panel in panels:
        sizes = [least, *(min(field.narrowest, width - least - gap) for field in panel)]
        sizes = _grown([first, *panel], sizes, width - gap * len(panel))
        lines += [""] * bool(lines) + _drawn([first, *panel], sizes, gap)
    return lines


def _grown(fields: Sequence[Field], sizes: list[int], room: int) -> list[int]:
    """Spare room goes to text, then to the numbers if it unwraps them all, then to headings."""
    for index, field in enumerate(fields):
        if not field.right:
            sizes[index] = min(field.widest, sizes[index] + room - sum(sizes))
    for wanted in ([f.widest for f in fields], [max(map(cell_len, f.texts)) for f in fields]):
        if sum(wanted) <= room:
            sizes = wanted
    return sizes


def _drawn(fields: Sequence[Field], sizes: Sequence[int], gap: int) -> list[str]:
    table = Table(box=None, padding=(0, gap, 0, 0), pad_edge=False)
    for field, size in zip(fields, sizes, strict=True):
        side: JustifyMethod = "right" if field.right else "left"
        top = Group(Text(field.texts[0]), Rule(characters="-"))
        table.add_column(top, width=size, justify=side, overflow="fold")
    for first, *others in zip(*(field.texts[1:] for field in fields), strict=True):
        table.add_row(Text("\n".join(wrapped(first, sizes[0], 1))), *map(Text, others))
    room = _CONSOLE.options.update_width(sum(sizes) + gap * len(sizes))
    lines = _CONSOLE.render_lines(table, room)
    return ["".join(part.text for part in line).rstrip() for line in lines]
