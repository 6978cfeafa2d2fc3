"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from polars_fair.errors import InputError


def check_target(path: str | os.PathLike[str]) -> Path:
    """The file that `path` would replace. A link is followed, so that it stays a link."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    shown = os.fspath(path)
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {shown!r}: its folder does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {shown!r}: it is a folder or a device. Name a file.")
    if not os.access(target.parent, os.W_OK) or (
        target.exists() and not os.access(target, os.W_OK)
    ):
        raise InputError(f"Cannot write {shown!r}: permission denied. Name another file.")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds.

    On any failure, Ctrl-C included, the temporary file is removed and `path` is as it was.
    """
    target = check_target(path)
    partial = target.with_name(f".{uuid4().hex[:12]}.partial{target.suffix}")
    try:
        partial.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, partial)
        yield partial
        # A full disk may only be reported when the data is flushed.
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
