"""Users' text, made safe to show."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from polars_fair.errors import bad_argument

Row: TypeAlias = Mapping[str, Any]

NOBODY = "(nobody)"
# Control characters, line separators, and the marks that reverse the direction of text.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def check_about(about: object) -> None:
    """Refuse anything but a dict of text to text."""
    if about is None:
        return
    if not isinstance(about, Mapping) or not all(
        isinstance(text, str) for pair in about.items() for text in pair
    ):
        raise bad_argument("about", "takes a dict of heading to text: {'Model': 'version 2.1'}.")


def heading_of(name: str) -> str:
    """A key such as `intended_use` as a heading. One with a capital, as in eGFR, keeps its case."""
    text = name.replace("_", " ")
    return text[:1].upper() + text[1:] if text.islower() else text


def printable(text: str) -> str:
    """Text with each control character spelled out, so that a terminal only shows it."""

    def escaped(found: re.Match[str]) -> str:
        code = ord(found[0])
        return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"

    return CONTROL.sub(escaped, text)
