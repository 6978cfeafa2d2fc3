"""Check that delimited text is regular, many times faster than it can be parsed.

Polars fills a short row with nulls, and overlooks a long row or a broken quote in the columns that
a query does not use. So it is given only text that has passed here. Each step works on a whole
block at once, with one bit or Boolean for each byte.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from polars_fair.extracts.decoding import LONGEST_LINE, is_utf8
from polars_fair.extracts.header import Layout
from polars_fair.extracts.paths import reading

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Mask = NDArray[np.bool_]
    Bits = NDArray[np.uint64]

_BLOCK = 2**19
_SMALLEST_SHARE = 2**23
_MOST_THREADS = 8
_NEWLINE, _RETURN = b"\n\r"
_WIDE_SPACES = tuple(space.encode() for space in "\xa0\u2007\u2009\u202f\u3000")


class Regular(NamedTuple):
    """The bytes and the lines up to the end of the last whole row, and whether to trim cells."""

    end: int
    lines: int
    padded: bool


def regular(block: bytes, layout: Layout) -> Regular | None:
    """None unless each row is UTF-8, has the layout's width, is well quoted and is not blank."""
    import numpy as np

    data = np.frombuffer(block, np.uint8, block.rfind(b"\n") + 1)
    separators, newline_mask = data == ord(layout.separator), data == _NEWLINE
    row_ends = newlines = _packed(newline_mask)
    returns, quotes = _bits_of(block, data, b"\r"), _bits_of(block, data, b'"')
    marks = newlines | returns | quotes | _packed(separators)
    if quotes.any():
        inside = _inside(quotes)
        may_open = _after(marks)
        may_open[0] |= np.uint64(1)
        if (quotes & ((inside & ~may_open) | ~(inside | _before(marks)))).any():
            return None
        row_ends, returns = newlines & ~inside, returns & ~inside
        separators &= _unpacked(~inside, data.size)
    if (returns & ~_before(newlines)).any():
        return None
    ends = np.flatnonzero(newline_mask if row_ends is newlines else _unpacked(row_ends, data.size))
    if not ends.size:
        return Regular(0, 0, False)
    end, starts = int(ends[-1]) + 1, np.concatenate(([0], ends[:-1] + 1))
    if not _has_width(data, separators[:end], starts, ends, layout):
        return None
    spaces = _bits_of(block, data, b" \t") & ~marks
    empty = marks | spaces
    if ((_after(row_ends) & empty).any() or empty[0] & np.uint64(1)) and not (
        np.logical_or.reduceat(_unpacked(~empty, end), starts).all()
    ):
        return None
    padded = (spaces & (_after(marks) | _before(marks))).any() or spaces[0] & np.uint64(1)
    foreign = b"" if block.isascii() else _beyond_ascii(data[:end])
    if not is_utf8(foreign):
        return None
    wide = any(space in foreign for space in _WIDE_SPACES)
    lines = ends.size if row_ends is newlines else np.count_nonzero(newline_mask[:end])
    return Regular(end, int(lines), bool(padded or wide))


def _has_width(
    data: NDArray[np.uint8],
    separators: Mask,
    starts: NDArray[np.intp],
    ends: NDArray[np.intp],
    layout: Layout,
) -> bool:
    """Whether each row has every field, and nothing in those after the last named one."""
    import numpy as np

    expected, longest = layout.width - 1, (ends - starts).max()
    # Bytes add up fastest. Their sums can wrap in long rows, which the exact total makes up for.
    per_row = np.add.reduceat(separators.view(np.uint8), starts, dtype=np.uint8)
    if longest > LONGEST_LINE or (per_row != expected % 256).any():
        return False
    if max(longest, expected) > 255 and np.count_nonzero(separators) != expected * ends.size:
        return False
    return all(
        separators[ends - (data[ends - 1] == _RETURN) - back].all()
        for back in range(1, layout.width - len(layout.names) + 1)
    )


def _beyond_ascii(data: NDArray[np.uint8]) -> bytes:
    """Each run of other bytes, and the byte that ends it: all that decoding could object to."""
    kept = data > 127
    kept[1:] |= kept[:-1].copy()
    return data[kept].tobytes()


def _packed(mask: Mask) -> Bits:
    import numpy as np

    bits = np.packbits(mask, bitorder="little")
    return np.concatenate((bits, np.zeros(8 - bits.size % 8, np.uint8))).view("<u8")


def _unpacked(bits: Bits, size: int) -> Mask:
    import numpy as np

    return np.unpackbits(bits.view(np.uint8), count=size, bitorder="little").view(np.bool_)


def _bits_of(block: bytes, data: NDArray[np.uint8], wanted: bytes) -> Bits:
    import numpy as np

    bits = np.zeros((data.size + 7) // 64 + 1, np.uint64)
    for byte in wanted:
        if byte in block:
            bits |= _packed(data == byte)
    return bits


def _after(bits: Bits) -> Bits:
    """The bytes that follow those in `bits`."""
    moved = bits.copy()
    moved <<= 1
    moved[1:] |= bits[:-1] >> 63
    return moved


def _before(bits: Bits) -> Bits:
    moved = bits.copy()
    moved >>= 1
    moved[:-1] |= bits[1:] << 63
    return moved


def _inside(quotes: Bits) -> Bits:
    """From each opening quote up to its closing one: where an odd number has been reached."""
    import numpy as np

    odd = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << shift
    odd[1:] ^= np.bitwise_xor.accumulate(odd >> 63)[:-1] * np.uint64(2**64 - 1)
    return odd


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
    # Once glibc has freed one large buffer, it keeps smaller ones instead of returning them to
    # the system after every block, which would double the time.
    bytes(32 * _BLOCK)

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
            if not found or not found.end:
                return None
            at += found.end
            padded |= found.padded
    return padded
