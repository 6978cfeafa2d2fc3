"""Any text file as blocks of whole UTF-8 lines, in bounded memory."""

import codecs
import gzip
import re
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, fixed_by
from polars_fair.extracts.paths import corrupt, named, reading

# The first block is small, since it is all that finding the header and the types needs.
FIRST_BLOCK, BLOCK = 2**19, 2**23
LONGEST_LINE = 1_000_000

_ENCODINGS = [
    *("utf-8", "utf-8-sig", "cp1252"),
    *(f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")),
]
# Latin letters and punctuation in UTF-8. As Windows-1252 they would be nonsense, such as "Ã©".
_UTF8_LETTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


class Decoder:
    """Turns a file's bytes into UTF-8, piece by piece.

    If no encoding is given, it is detected from the first piece that is not plain ASCII.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.given = path, encoding
        self.encoding = encoding
        self.decoder: codecs.IncrementalDecoder | None = None

    def to_utf8(self, data: bytes, *, final: bool = False) -> bytes:
        if self.encoding is None:
            if data.isascii() and b"\0" not in data:
                return data
            import chardet

            found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))
            self.encoding = codecs.lookup(found["encoding"] or "utf-8").name
        if self.decoder is None:
            self.decoder = codecs.getincrementaldecoder(self.encoding)()
        is_utf8 = self.encoding in ("utf-8", "utf-8-sig")
        try:
            if is_utf8 and data.endswith(b"\n") and not self.decoder.getstate()[0]:
                # Polars checks UTF-8 ten times as fast as Python decodes it.
                pl.Series([data]).cast(pl.String)
                return data
            text = self.decoder.decode(data, final)
        except (UnicodeError, pl.exceptions.PolarsError):
            raise self.error() from None
        if is_utf8:
            return data
        # Two files in different encodings, joined end to end, would split each accented label.
        if self.encoding == "cp1252" and not self.given and _has_utf8(data):
            raise self.error()
        return text.encode()

    def error(self) -> InputError:
        """The error for bytes that are not valid in the encoding."""
        fault = f"is not valid {self.given}" if self.given else "mixes UTF-8 with another encoding"
        advice = "or is truncated. Export it again, or name its encoding with"
        return fixed_by("encoding", f"{named(self.path)} {fault}, {advice}")


def _has_utf8(data: bytes) -> bool:
    return any(lead in data for lead in b"\xc2\xc3\xe2") and bool(_UTF8_LETTER.search(data))


def blocks(path: Path, encoding: str | None, *, limited: bool = True) -> Iterator[bytes]:
    """The file's text, unzipped and without a byte-order mark. Each block ends with a newline.

    Args:
        path: The file.
        encoding: Its encoding, or None to detect it.
        limited: Whether to refuse NUL bytes and very long lines. A stored label may have either.
    """
    with reading(path), path.open("rb") as stored:
        file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(b"\x1f\x8b") else stored
        text = _decoded(file, Decoder(path, encoding))
        for index, block in enumerate(_whole_lines(path, text, limited)):
            if limited and b"\0" in block:
                raise corrupt(path, "has NUL bytes, so it is corrupt or is not text")
            yield block if index else block.removeprefix(codecs.BOM_UTF8)


def too_long(path: Path) -> InputError:
    """The error for a line beyond the limit."""
    return InputError(
        f"{named(path)} has a line of more than {LONGEST_LINE:,} bytes, or a quote that is never "
        "closed. Export only the columns that the audit needs, or save it as Parquet."
    )


def _decoded(file: BufferedIOBase, decoder: Decoder) -> Iterator[bytes]:
    """Each piece runs to the end of a line, so that no letter is cut in half."""
    size = min(FIRST_BLOCK, BLOCK)
    while data := _to_end_of_line(file, size):
        if b"\0" in data[:64]:
            # In UTF-16 and UTF-32 a newline has several bytes, so read on to a multiple of four.
            data += file.read(-len(data) % 4)
        yield decoder.to_utf8(data)
        size = BLOCK
    yield decoder.to_utf8(b"", final=True)


def _to_end_of_line(file: BufferedIOBase, size: int) -> bytes:
    if isinstance(file, gzip.GzipFile):
        return file.read(size) + file.readline(LONGEST_LINE)
    # Finding the end first avoids joining two reads. That copy costs more than the reading.
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(LONGEST_LINE))
    file.seek(start)
    return file.read(size)


def _whole_lines(path: Path, pieces: Iterable[bytes], limited: bool) -> Iterator[bytes]:
    rest, only_returns = b"", None
    for piece in pieces:
        if only_returns is None:
            # Excel for Mac ends lines with a bare carriage return.
            only_returns = bool(re.match(rb"[^\r\n]*\r++(?!\n)", piece))
        text = rest + (piece.replace(b"\r", b"\n") if only_returns else piece)
        if end := text.rfind(b"\n") + 1:
            yield text[:end]
        rest = text[end:]
        if limited and len(rest) > LONGEST_LINE:
            raise too_long(path)
    if rest:
        yield rest + b"\n"
