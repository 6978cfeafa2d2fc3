"""Detect a file's format, and turn a failure to read it into an error that names the file."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias
from zipfile import BadZipFile
from zlib import error as ZlibError  # noqa: N812

import polars as pl

from polars_fair.errors import InputError
from polars_fair.extracts.cloud import CloudPath, for_polars
from polars_fair.lazy.guards import recovered

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Format: TypeAlias = Literal[
    "parquet", "ipc", "ipc stream", "excel", "text", "lake", "sas7bdat", "xpt", "dta", "sav"
]

_SIGNATURES: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"ARROW1": "ipc",
    b"\xff\xff\xff\xff": "ipc stream",
    b"PK\x03\x04|\xd0\xcf\x11\xe0": "excel",
    rb"\x00{12}\xc2\xea": "sas7bdat",
    rb"HEADER RECORD\*": "xpt",
    rb"<stata_dta>|[n-s][\x01\x02]\x01": "dta",
    rb"\$FL[23]@": "sav",
}
ICEBERG_METADATA = (".metadata.json", ".metadata.json.gz")
_BINARY_SUFFIXES = r"\.(parquet|pq|arrow|ipc|feather|xlsx|sas7bdat|xpt|dta|z?sav)"
_UNSUPPORTED = {
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed other than by gzip",
    rb"\*\*COMPRESSED\*\*": "a SAS transport file from PROC CPORT",
    rb"SQLite format": "a SQLite database",
    rb"(?s).{8}DUCK.{4}\x00": "a DuckDB database",
    rb"ORC[\x00-\x1f]|Obj\x01": "an ORC or Avro file",
}

# For each temporary copy that is being read, the name that messages give to its original.
ORIGINAL_NAMES: dict[Path, str] = {}


def named(path: Path) -> str:
    """How a message names a file."""
    return ORIGINAL_NAMES.get(path) or repr(for_polars(path)[0])


def format_of(path: Path) -> Format:
    """A file's format, from its first bytes: extracts are often misnamed."""
    if isinstance(path, CloudPath):
        return _format_in_cloud(path)
    if path.is_dir() or path.name.endswith(ICEBERG_METADATA):
        return "lake"
    if not path.is_file():
        raise InputError(f"{named(path)} is not a regular file. Save its content to one first.")
    with reading(path), path.open("rb") as file:
        start = file.read(32)
    if not start:
        raise InputError(f"{named(path)} is empty. Export it again.")
    for signature, found in _SIGNATURES.items():
        if re.match(signature, start):
            return found
    for pattern, what in _UNSUPPORTED.items():
        if re.match(pattern, start):
            raise InputError(f"{named(path)} is {what}. Save it as CSV or Parquet.")
    if re.fullmatch(_BINARY_SUFFIXES, path.suffix.lower()):
        raise corrupt(path, f"is not the {path.suffix} file that its name says")
    return "text"


def _format_in_cloud(path: Path) -> Format:
    """A file's name decides, since looking inside each would take a request."""
    if any(path.glob("_delta_log")):
        return "lake"
    if path.is_dir() or re.search(
        r"(?i)\.(csv|tsv|txt|gz|(nd)?json|xlsx|arrow|orc|avro)$", path.name
    ):
        raise InputError(
            f"In cloud storage only Parquet and Delta are read. Download {named(path)}."
        )
    return "parquet"


def corrupt(path: Path, fault: str = "is truncated or corrupt") -> InputError:
    """The error for a file that cannot be parsed."""
    return InputError(f"{named(path)} {fault}. Copy or export it again.")


@contextmanager
def reading(path: Path, *failures: type[Exception]) -> Iterator[None]:
    """Turn any failure to read into an error that names the file.

    The parser's own message is dropped, since it may quote a patient's data.
    """
    failures += (EOFError, ZlibError, BadZipFile)
    try:
        yield
    except (InputError, ImportError, Warning):
        raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise recovered(error) or corrupt(path) from None
    except OSError as error:
        if error.errno is None:
            raise corrupt(path) from None
        raise InputError(f"Cannot read {named(path)}: {error.strerror}.") from None
    except failures:
        raise corrupt(path) from None
