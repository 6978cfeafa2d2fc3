"""Check that delimited text is regular, many times faster than it can be parsed.

Polars fills a short row with nulls, and overlooks a long row or a broken quote in the columns that
a query does not use. So it is given only text that has passed here. Each step works on a whole
block at once, with one Boolean for each byte.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from polars_fair.files.decoding import is_utf8
from polars_fair.files.header import Layout
from polars_fair.files.options import LONGEST_LINE
from polars_fair.files.paths import reading

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Mask = NDArray[np.bool_]

_BLOCK = 2**19
_SMALLEST_SHARE = 2**23
_MOST_THREADS = 8
_NEWLINE, _RETURN, _QUOTE, _SPACE = b'\n\r" '
_WIDE_SPACES = tuple(space.encode() for space in "\xa0\u2007\u2009\u202f\u3000")


class Regular(NamedTuple):
    """The bytes and the lines up to the end of the last whole row, and whether to trim cells."""

    end: int
    lines: int
    padded: bool


def regular(block: bytes, layout: Layout) -> Regular | None:
    """None unless each row has the layout's width, is quoted correctly and is not blank."""
    import numpy as np

    data = np.frombuffer(block, np.uint8, block.rfind(b"\n") + 1)
    newlines, separators = data == _NEWLINE, data == ord(layout.separator)
    returns = data == _RETURN if b"\r" in block else None
    marks = newlines | separators if returns is None else newlines | separators | returns
    row_ends = newlines
    if b'"' in block:
        quotes = data == _QUOTE
        outside = ~_inside(quotes)
        marks |= quotes
        opens_late = quotes[1:] & ~outside[1:] & ~marks[:-1]
        closes_early = quotes[:-1] & outside[:-1] & ~marks[1:]
        if opens_late.any() or closes_early.any():
            return None
        row_ends, separators = newlines & outside, separators & outside
        returns = None if returns is None else returns & outside
    if returns is not None and (returns[:-1] & ~newlines[1:]).any():
        return None
    ends = np.flatnonzero(row_ends)
    if not ends.size:
        return Regular(0, 0, False)
    end = int(ends[-1]) + 1
    starts = np.concatenate(([0], ends[:-1] + 1))
    # Bytes add up fastest. Their sums wrap, which the exact total makes up for.
    per_row = np.add.reduceat(separators[:end].view(np.uint8), starts, dtype=np.uint8)
    if (
        (per_row != (layout.width - 1) % 256).any()
        or np.count_nonzero(separators[:end]) != (layout.width - 1) * ends.size
        or (ends - starts).max() > LONGEST_LINE
    ):
        return None
    for back in range(1, layout.width - len(layout.names) + 1):
        if not separators[ends - (data[ends - 1] == _RETURN) - back].all():
            return None
    visible = data > _SPACE
    if not (visible[starts] & ~marks[starts]).all():
        content = visible[:end] & ~marks[:end]
        if not np.logical_or.reduceat(content, starts).all():
            return None
    lines = ends.size if row_ends is newlines else np.count_nonzero(newlines[:end])
    return Regular(end, int(lines), _is_padded(block, ~(visible | marks), marks))


def _is_padded(block: bytes, spaces: Mask, marks: Mask) -> bool:
    return bool(
        spaces[0]
        or (spaces[1:] & marks[:-1]).any()
        or (spaces[:-1] & marks[1:]).any()
        or (not block.isascii() and any(space in block for space in _WIDE_SPACES))
    )


def _inside(quotes: Mask) -> Mask:
    """Whether an odd number of quotes has been reached, worked out 64 bytes at a time."""
    import numpy as np

    bits = np.packbits(quotes, bitorder="little")
    words = np.append(bits, np.zeros(-bits.size % 8, np.uint8)).view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << np.uint64(shift)
    odd = np.bitwise_xor.accumulate(words >> np.uint64(63))
    words[1:] ^= odd[:-1] * np.uint64(2**64 - 1)
    return np.unpackbits(words.view(np.uint8), count=quotes.size, bitorder="little").view(np.bool_)


def survey(path: Path, layout: Layout) -> bool | None:
    """Whether a file has padded cells, or None unless all of it is regular UTF-8."""
    with reading(path), path.open("rb") as file:
        if not all(is_utf8(file.readline(LONGEST_LINE)) for _ in range(layout.skip)):
            return None
        cuts, size = [file.tell()], os.fstat(file.fileno()).st_size
        shares = min(pl.thread_pool_size(), _MOST_THREADS, size // _SMALLEST_SHARE)
        for share in range(1, shares):
            file.seek(max(cuts[-1], size * share // shares))
            file.readline(LONGEST_LINE)
            cuts.append(file.tell())
    given_up = Event()

    def check(span: tuple[int, int]) -> bool | None:
        if (padded := _survey_span(path, layout, *span, given_up)) is None:
            given_up.set()
        return padded

    with ThreadPoolExecutor() as pool:
        try:
            found = list(pool.map(check, pairwise([*cuts, size])))
        finally:
            given_up.set()
    return None if None in found else any(found)


def _survey_span(path: Path, layout: Layout, at: int, stop: int, given_up: Event) -> bool | None:
    """A span that starts inside a quoted cell needs no care: the one before it then fails."""
    padded = False
    with reading(path), path.open("rb") as file:
        while at < stop:
            file.seek(at)
            block = file.read(min(_BLOCK, stop - at))
            if at + len(block) == stop and not block.endswith(b"\n"):
                block += b"\n"
            found = None if given_up.is_set() or b"\0" in block else regular(block, layout)
            if not found or not found.end or not (block.isascii() or is_utf8(block[: found.end])):
                return None
            at += found.end
            padded |= found.padded
    return padded
