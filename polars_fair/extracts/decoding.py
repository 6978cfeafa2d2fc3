"""Any text file as blocks of whole UTF-8 lines, in bounded memory."""

import codecs
import gzip
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from polars_fair.errors import InputError, fixed_by
from polars_fair.extracts.paths import corrupt, named, reading

BLOCK = 2**21
LONGEST_LINE = 1_000_000
# Polars takes text that starts like this to be compressed.
LIKE_ZLIB = (b"x^", b"x\x01")

_GZIP = b"\x1f\x8b"
# The UTF-32 mark starts with the UTF-16 one.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Latin letters and punctuation in UTF-8. As Windows-1252 they would be nonsense, such as "Ã©".
_UTF8_TEXT = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


def blocks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """The file's text, unzipped and without a byte-order mark. Each block ends with a newline."""
    with reading(path), path.open("rb") as stored:
        file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(_GZIP) else stored
        start = file.read(BLOCK)
        raw = chain([start], iter(partial(file.read, BLOCK), b""))
        if encoding := encoding or _declared(start):
            text = _whole_lines(path, _transcoded(path, raw, encoding))
        else:
            text = _utf8_or_windows(path, _whole_lines(path, raw))
        for index, block in enumerate(text):
            if b"\0" in block:
                raise corrupt(path, "has NUL bytes, so it is corrupt or is not text")
            yield block if index else block.removeprefix(codecs.BOM_UTF8)


def is_plain(path: Path, encoding: str | None) -> bool:
    """Whether a file starts as one that Polars can read: uncompressed UTF-8 with newlines."""
    with reading(path), path.open("rb") as file:
        start = file.read(LONGEST_LINE)
    encoding = codecs.lookup(encoding or _declared(start) or "utf-8").name
    packed = start.startswith((_GZIP, *LIKE_ZLIB))
    return encoding in ("utf-8", "utf-8-sig") and not packed and b"\n" in start


def is_utf8(text: bytes) -> bool:
    """Whether bytes are valid UTF-8."""
    try:
        return text.isascii() or bool(text.decode())
    except UnicodeDecodeError:
        return False


def too_long(path: Path) -> InputError:
    """The error for a line beyond the limit."""
    return InputError(
        f"{named(path)} has a line of more than {LONGEST_LINE:,} bytes, or a quote that is never "
        "closed. Export only the columns that the audit needs, or save it as Parquet."
    )


def _declared(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero in every other byte of its Latin letters.
    even, odd = start[0:64:2], start[1:64:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 2 > odd.count(0):
        return "utf-16-be"
    return None


def _transcoded(path: Path, raw: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in raw:
            yield decoder.decode(chunk).encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        fault = f"{named(path)} is truncated, or is not valid {encoding}."
        raise fixed_by("encoding", f"{fault} Export it again, or name its encoding with") from None


def _whole_lines(path: Path, chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest, only_returns = b"", None
    for chunk in filter(None, chunks):
        if only_returns is None:
            # Excel for Mac ends lines with a bare carriage return.
            only_returns = b"\r" in chunk and b"\r\n" not in chunk and b"\n" not in chunk[:-1]
        rest += chunk.replace(b"\r", b"\n") if only_returns else chunk
        end = rest.rfind(b"\n") + 1
        if len(rest) - end > LONGEST_LINE:
            raise too_long(path)
        if end:
            yield rest[:end]
            rest = rest[end:]
    if rest:
        yield rest + b"\n"


def _utf8_or_windows(path: Path, lines: Iterable[bytes]) -> Iterator[bytes]:
    """The two agree on ASCII, so the first other byte decides, however late it comes."""
    seen = set()
    for block in lines:
        if block.isascii():
            yield block
            continue
        valid = is_utf8(block)
        seen.add(valid)
        if len(seen) > 1 or (not valid and _has_utf8_text(block)):
            fault = f"{named(path)} mixes UTF-8 with another encoding, or is truncated"
            advice = "so one label could be read as two. Export it again, or name its encoding with"
            raise fixed_by("encoding", f"{fault}, {advice}")
        yield block if valid else b"".join(_transcoded(path, [block], "windows-1252"))


def _has_utf8_text(block: bytes) -> bool:
    # Looking for one byte is far faster than the pattern.
    return any(lead in block for lead in b"\xc2\xc3\xe2") and bool(_UTF8_TEXT.search(block))
