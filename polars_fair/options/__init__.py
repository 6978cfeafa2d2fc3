"""Each option, declared once: its type, default, help, command-line syntax and column's role.

The command's options, the columns that it loads, the public docstrings and the arguments that the
report passes on are all derived from these declarations. An instance of a section, such as
`Counting`, is a frozen object that holds one call's arguments.
"""

import inspect
import re
from collections.abc import Callable
from textwrap import fill, indent
from typing import TypeVar

from polars_fair.options.database import InDatabase
from polars_fair.options.linking import Linking
from polars_fair.options.rows import (
    ON_TABLES_TOO,
    Counting,
    CountOptions,
    OptionsWithoutOutcome,
    Preparing,
    ReadOptions,
)
from polars_fair.options.tables import (
    Bounding,
    Checking,
    Choosing,
    Comparing,
    Reporting,
    Searching,
    Watching,
)

__all__ = [
    "ON_TABLES_TOO",
    "OPTIONS",
    "Bounding",
    "Checking",
    "Choosing",
    "Comparing",
    "CountOptions",
    "Counting",
    "InDatabase",
    "Linking",
    "OptionsWithoutOutcome",
    "Preparing",
    "ReadOptions",
    "Reporting",
    "Searching",
    "Watching",
    "documented",
]

Function = TypeVar("Function", bound=Callable[..., object])

SECTIONS = (
    Counting,
    Comparing,
    Checking,
    Choosing,
    Watching,
    Searching,
    Reporting,
    Linking,
    InDatabase,
    ReadOptions,
)
OPTIONS = {option.name: option for section in SECTIONS for option in section.options()}


def documented(function: Function) -> Function:
    """Replace the `...` under `Args:` by the help of the options not described there."""
    text = inspect.getdoc(function) or ""
    described = re.findall(r"^    (\w+): ", text, re.MULTILINE)
    names = (name for name in inspect.signature(function).parameters if name not in described)
    entries = (f"{n}: {OPTIONS[n].help} {OPTIONS[n].python}" for n in names if n in OPTIONS)
    shared = "\n".join(fill(entry, 92, subsequent_indent="    ") for entry in entries)
    text = re.sub(r"^    \.\.\.$", lambda _: indent(shared, "    "), text, count=1, flags=re.M)
    function.__doc__ = indent(text, "    ").lstrip()
    return function
