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
    """One column of a printed table.

    Attributes:
        heading: The text at its top.
        cells: The text of each row.
        right: Whether it is aligned to the right, as numbers are.
    """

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
    indent = " " * hanging
    return [(indent if index else "") + line.plain.rstrip() for index, line in enumerate(lines)]


def grid(fields: Sequence[Field], width: int) -> list[str]:
    """Lay the fields out in as few tables as fit the width. Each repeats the first field."""
    width, (first, *others) = max(width, _NARROWEST), fields
    first_width = min(first.widest, max(min(first.narrowest, width // 2), width // 6))
    unwrapped_width = sum(max(map(cell_len, field.texts)) + 2 for field in fields) - 2
    gap = 2 if unwrapped_width <= width else 1
    panels: list[list[Field]] = [[]]
    for field in others:
        needed = sum(member.narrowest + gap for member in (*panels[-1], field))
        if panels[-1] and needed > width - first_width:
            panels.append([])
        panels[-1].append(field)
    lines: list[str] = []
    for panel in panels:
        sizes = [first_width, *(min(field.narrowest, width - first_width - gap) for field in panel)]
        sizes = _widened([first, *panel], sizes, width - gap * len(panel))
        if lines:
            lines.append("")
        lines += _rendered([first, *panel], sizes, gap)
    return lines


def _widened(fields: Sequence[Field], sizes: list[int], room: int) -> list[int]:
    """Share the spare width among the fields.

    Fields of text get it first. Fields of numbers are widened only if no cell then has to wrap.
    Last, all are widened if no heading then has to wrap.
    """
    for index, field in enumerate(fields):
        if not field.right:
            sizes[index] = min(field.widest, sizes[index] + room - sum(sizes))
    for wanted in ([f.widest for f in fields], [max(map(cell_len, f.texts)) for f in fields]):
        if sum(wanted) <= room:
            sizes = wanted
    return sizes


def _rendered(fields: Sequence[Field], sizes: Sequence[int], gap: int) -> list[str]:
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
