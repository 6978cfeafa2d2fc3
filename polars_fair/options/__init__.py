"""Each option, once: its type, its default, its help, its flag and the role of its column.

The command's flags, the columns that it loads, the docstrings and what the report forwards all
follow from here. Each class is also the frozen object in which a call's arguments travel.
"""

import inspect
import re
from collections.abc import Callable
from textwrap import fill, indent
from typing import TypeVar

from polars_fair.options.rows import (
    ON_TABLES_TOO,
    Counting,
    CountOptions,
    OptionsWithoutOutcome,
    Preparing,
    ReadOptions,
)
from polars_fair.options.tables import Checking, Choosing, Comparing, Reporting, Watching

__all__ = [
    "ON_TABLES_TOO",
    "OPTIONS",
    "Checking",
    "Choosing",
    "Comparing",
    "CountOptions",
    "Counting",
    "OptionsWithoutOutcome",
    "Preparing",
    "ReadOptions",
    "Reporting",
    "Watching",
    "documented",
]

Function = TypeVar("Function", bound=Callable[..., object])

SECTIONS = (Counting, Comparing, Checking, Choosing, Watching, Reporting, ReadOptions)
OPTIONS = {own.name: own for section in SECTIONS for own in section.options()}


def documented(function: Function) -> Function:
    """Replace the `...` under `Args:` by the help of the options not described there."""
    text = inspect.getdoc(function) or ""
    own = re.findall(r"^    (\w+): ", text, re.MULTILINE)
    names = (name for name in inspect.signature(function).parameters if name not in own)
    entries = (f"{n}: {OPTIONS[n].help} {OPTIONS[n].python}" for n in names if n in OPTIONS)
    shared = "\n".join(fill(entry, 92, subsequent_indent="    ") for entry in entries)
    text = re.sub(r"^    \.\.\.$", lambda _: indent(shared, "    "), text, count=1, flags=re.M)
    function.__doc__ = indent(text, "    ").lstrip()
    return function
