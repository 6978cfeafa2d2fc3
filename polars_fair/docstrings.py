"""Describe an argument once, and show it in the help of every function that takes it."""

import inspect
import re
from collections.abc import Callable
from textwrap import indent

_ENTRY = re.compile(r"^    (\w+): .*\n?(?:        .*\n?)*", re.MULTILINE)


def share_arguments(function: Callable[..., object], *sources: Callable[..., object]) -> None:
    """Replace the `...` under `Args:` by the first description that `sources` have of each."""
    text = inspect.getdoc(function)
    if text is None:  # python -OO
        return
    own = {entry[1] for entry in _ENTRY.finditer(text)}
    entries: dict[str, str] = {}
    for source in sources:
        for entry in _ENTRY.finditer(inspect.getdoc(source) or ""):
            entries.setdefault(entry[1], entry[0])
    names = [name for name in inspect.signature(function).parameters if name not in own]
    shared = "".join(entries.get(name, "") for name in names)
    function.__doc__ = indent(text.replace("    ...\n", shared, 1), "    ").lstrip()
