"""Which files a path, folder or glob stands for, and what kind each is."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import unquote
from zipfile import BadZipFile
from zlib import error as ZlibError  # noqa: N812

import polars as pl

from polars_fair.arguments import as_list
from polars_fair.errors import InputError, kind_of
from polars_fair.plans import recovered

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Format: TypeAlias = Literal["parquet", "ipc", "ipc stream", "excel", "text"]

_SIGNATURES: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"ARROW1": "ipc",
    b"\xff\xff\xff\xff": "ipc stream",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
}
_BINARY_SUFFIXES = (".parquet", ".pq", ".arrow", ".ipc", ".feather", ".xlsx")
_UNSUPPORTED = {
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed other than by gzip",
    rb"\x00{12}\xc2\xea|HEADER RECORD\*": "a SAS data set",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"SQLite format": "a SQLite database",
}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

# While a temporary copy is read, what the user calls its original.
STANDS_FOR: dict[Path, str] = {}


def named(path: Path) -> str:
    """How a message names a file."""
    return STANDS_FOR.get(path) or repr(str(path))


def expand(source: Paths) -> list[Path]:
    """The files, in the order given. A name that exists is never read as a glob."""
    files: list[Path] = []
    for item in as_list(source):
        if not isinstance(item, str | os.PathLike):
            raise InputError(f"Expected a path, not {kind_of(item)}.")
        text = os.path.expanduser(os.fspath(item))
        if re.match(r"\w{2,}://", text):
            raise InputError(
                "Only local files are read. Download the data, or scan it with Polars itself."
            )
        if os.path.exists(text):
            files += _files_in(Path(text))
        elif not re.search(r"[*?[]", text):
            raise InputError(f"There is no file {text!r}. Check the path.")
        elif matches := _matches(text):
            files += matches
        else:
            raise InputError(f"No file matches {text!r}. Check the pattern.")
    if not files:
        raise InputError("No file was given. Name at least one.")
    return files


def _matches(pattern: str) -> list[Path]:
    found = (Path(match) for match in sorted(glob.glob(pattern, recursive=True)))
    kept = (path for path in found if not _is_bookkeeping(path.name))
    return list(dict.fromkeys(file for path in kept for file in _files_in(path)))


def _is_bookkeeping(name: str) -> bool:
    """Spark's markers and unfinished output, hidden files, and Excel's lock files."""
    markers = ("_SUCCESS", "_temporary", "_metadata", "_common_metadata", "_committed", "_started")
    return name.startswith((".", "~$", *markers))


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    with reading(path):
        files = list(_walk(path))
    if not files:
        raise InputError(f"The folder {named(path)} has no data files. Check the path.")
    return files


def _walk(folder: Path) -> Iterator[Path]:
    if (folder / "_delta_log").exists():
        raise InputError(
            f"{named(folder)} is a Delta table, whose files include deleted rows. "
            "Open it with pl.scan_delta, or export it as Parquet."
        )
    for entry in sorted(folder.iterdir()):
        if not _is_bookkeeping(entry.name):
            yield from _walk(entry) if entry.is_dir() else [entry]


def refuse_repeats(files: Sequence[Path]) -> None:
    """Refuse a file that is listed twice, under any name."""
    seen: set[Path] = set()
    for path in files:
        if (real := path.resolve()) in seen:
            raise InputError(
                f"{named(path)} is given twice, which would count its rows again. List it once."
            )
        seen.add(real)


def partitions(path: Path) -> dict[str, str | None]:
    """The columns that folders such as `site=A` give to a file."""
    pairs = (part.partition("=") for part in path.parent.parts)
    return {
        unquote(key): None if value in ("", _HIVE_NULL) else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def format_of(path: Path) -> Format:
    """A file's format, from its first bytes: extracts are often misnamed."""
    if not path.is_file():
        raise InputError(f"{named(path)} is not a regular file. Save its content to one first.")
    with reading(path), path.open("rb") as file:
        start = file.read(32)
    if not start:
        raise InputError(f"{named(path)} is empty. Export it again.")
    for signature, found in _SIGNATURES.items():
        if start.startswith(signature):
            return found
    for pattern, what in _UNSUPPORTED.items():
        if re.match(pattern, start):
            raise InputError(f"{named(path)} is {what}. Save it as CSV or Parquet.")
    if path.suffix.lower() in _BINARY_SUFFIXES:
        raise corrupt(path, f"is not the {path.suffix} file that its name says")
    return "text"


def corrupt(path: Path, fault: str = "is truncated or corrupt") -> InputError:
    """The error for a file that cannot be parsed."""
    return InputError(f"{named(path)} {fault}. Copy or export it again.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any failure to read it. A parser's own message may quote a cell."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise recovered(error) or corrupt(path) from None
    except (EOFError, ZlibError, BadZipFile):
        raise corrupt(path) from None
    except OSError as error:
        if error.errno is None:
            raise corrupt(path) from None
        raise InputError(f"Cannot read {named(path)}: {error.strerror}.") from None
