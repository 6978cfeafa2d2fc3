"""What the caller has settled about a file, and the limits on any text file."""

import codecs
from dataclasses import dataclass

from polars_fair.errors import InputError

LONGEST_LINE = 1_000_000
MOST_COLUMNS = 10_000


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `scan`. `wanted` are the columns to be used, which help find the header."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    row_names: bool | None = None
    sheet: str | None = None
    infer_all: bool = False
    wanted: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        mark = self.separator
        if mark is not None and not (
            isinstance(mark, str) and len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
        ):
            raise InputError("separator= takes one ASCII character, such as ';'.")
        if self.decimal not in (None, ".", ","):
            raise InputError("decimal= takes '.' or ','.")
        line = self.header_line
        if line is not None and (isinstance(line, bool) or not isinstance(line, int) or line < 1):
            raise InputError("header_line= takes a line number, counted from 1.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
                codecs.getincrementaldecoder(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise InputError(
                    f"There is no encoding {self.encoding!r}. "
                    "encoding= takes a name such as 'utf-8' or 'windows-1252'."
                ) from None
