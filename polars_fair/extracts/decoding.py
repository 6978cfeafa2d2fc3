"""Any text file as blocks of whole UTF-8 lines, in bounded memory.

The encoding follows from a fixed rule. Detectors weigh how likely the text looks, and so take some
short UTF-8 files for Windows-1252 or UTF-16.
"""

import codecs
import gzip
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from polars_fair.errors import InputError, fixed_by
from polars_fair.extracts.paths import corrupt, named, reading

BLOCK = 2**22
LONGEST_LINE = 1_000_000

# A byte-order mark, or a zero in every other byte of some Latin letters.
_STARTS = {
    b"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    b"\xff\xfe|\xfe\xff": "utf-16",
    b"\xef\xbb\xbf": "utf-8",
    b"(?s)(..){0,29}?([^\0]\0){3}": "utf-16-le",
    b"(?s)(..){0,29}?(\0[^\0]){3}": "utf-16-be",
}
# Latin letters and punctuation in UTF-8. As Windows-1252 they would be nonsense, such as "Ã©".
_UTF8_TEXT = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


def blocks(path: Path, encoding: str | None, *, limited: bool = True) -> Iterator[bytes]:
    """The file's text, unzipped and without a byte-order mark. Each block ends with a newline.

    Unless it is `limited`, a line may have any length and any character, as a stored label may.
    """
    with reading(path), path.open("rb") as stored:
        file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(b"\x1f\x8b") else stored
        start, raw = file.peek(64), iter(partial(file.read, BLOCK), b"")
        encoding = encoding or next((e for s, e in _STARTS.items() if re.match(s, start)), None)
        try:
            text = map(str.encode, codecs.iterdecode(raw, encoding)) if encoding else raw
            lines = _whole_lines(path, text, limited)
            for index, block in enumerate(lines if encoding else _utf8_or_windows(lines)):
                if limited and b"\0" in block:
                    raise corrupt(path, "has NUL bytes, so it is corrupt or is not text")
                yield block if index else block.removeprefix(codecs.BOM_UTF8)
        except UnicodeError:
            fault = f"is not valid {encoding}" if encoding else "mixes UTF-8 with another encoding"
            advice = "or is truncated. Export it again, or name its encoding with"
            raise fixed_by("encoding", f"{named(path)} {fault}, {advice}") from None


def too_long(path: Path) -> InputError:
    """The error for a line beyond the limit."""
    return InputError(
        f"{named(path)} has a line of more than {LONGEST_LINE:,} bytes, or a quote that is never "
        "closed. Export only the columns that the audit needs, or save it as Parquet."
    )


def _whole_lines(path: Path, chunks: Iterable[bytes], limited: bool) -> Iterator[bytes]:
    rest, only_returns = b"", None
    for chunk in chunks:
        if only_returns is None:
            # Excel for Mac ends lines with a bare carriage return.
            only_returns = b"\r" in chunk and b"\r\n" not in chunk and b"\n" not in chunk[:-1]
        chunk = chunk.replace(b"\r", b"\n") if only_returns else chunk
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join((rest, memoryview(chunk)[:end]))
        if len(rest := chunk[end:] if end else rest + chunk) > LONGEST_LINE and limited:
            raise too_long(path)
    if rest:
        yield rest + b"\n"


def _utf8_or_windows(lines: Iterable[bytes]) -> Iterator[bytes]:
    """The two agree on ASCII, so the first other byte decides. A mixture would split a label."""
    import pyarrow as pa

    seen = set()
    for block in lines:
        if not block.isascii():
            try:
                # Unlike `decode`, this makes no copy.
                ends = pa.array([0, len(block)], pa.int32()).buffers()[1]
                pa.StringArray.from_buffers(1, ends, pa.py_buffer(block)).validate(full=True)
                seen.add("utf-8")
            except pa.ArrowInvalid:
                if any(lead in block for lead in b"\xc2\xc3\xe2") and _UTF8_TEXT.search(block):
                    raise UnicodeError from None
                block = block.decode("windows-1252").encode()
                seen.add("windows-1252")
        if len(seen) > 1:
            raise UnicodeError
        yield block
