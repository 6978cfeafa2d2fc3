"""The files that a path, folder or glob stands for, without those that a job has replaced."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from polars_fair.errors import InputError, type_name
from polars_fair.extracts.cloud import URL, CloudPath, cloud_path
from polars_fair.extracts.lakes import is_table, refuse_inside_tables
from polars_fair.extracts.paths import Paths, named, reading
from polars_fair.options.values import as_list

_WILD = re.compile(r"[*?[]")
# Hidden and lock files, and the markers and working folders of jobs and desktops. As in Spark, a
# name that starts with _ is left out unless it is that of a partition.
_BOOKKEEPING = re.compile(
    r"\.|~\$|_[^=]*$|(?i:desktop\.ini|thumbs\.db|.*_\$folder\$|.*\.sas7bcat)$"
)
_UNFINISHED = ("._COPYING_", ".crdownload", ".filepart", ".inprogress", ".part", ".partial", ".tmp")
_PART = re.compile(r"part-|\d+_\d+$")


def expand(source: Paths, storage_options: Mapping[str, Any] | None = None) -> list[Path]:
    """The files, in the order given. A Delta or Iceberg table counts as one."""
    return [path for path, _ in listed(source, storage_options)]


def listed(
    source: Paths, storage_options: Mapping[str, Any] | None = None
) -> list[tuple[Path, Path]]:
    """Each file, paired with the folder in which the caller's path or glob starts.

    A name that exists is never taken for a glob.
    """
    files: list[tuple[Path, Path]] = []
    for item in as_list(source):
        if not isinstance(item, str | os.PathLike):
            raise InputError(f"Expected a path, not {type_name(item)}.")
        text = os.path.expanduser(os.fspath(item))
        root = cloud_path(text, storage_options) if URL.match(text) else Path(text)
        is_dir, exists = _is_there(root, text)
        if is_dir:
            found, fault = _live_files([root]), f"The folder {text!r} has no finished data files."
        elif exists:
            found, root = [root], root.parent
        elif _WILD.search(text):
            whole = root
            root = type(whole)(*takewhile(lambda part: not _WILD.search(part), whole.parts))
            # A file that is still being copied would match once it has arrived.
            endings = ("", *_UNFINISHED) if not text.endswith("*") else ("",)
            matches = sorted(m for end in endings for m in _matches(root, whole, text, end))
            below = len(root.parts)
            found = _live_files(
                [m for m in matches if not any(map(_BOOKKEEPING.match, m.parts[below:]))]
            )
            fault = f"No file matches {text!r}."
        else:
            found, fault = [], f"There is no file {text!r}."
        if not found:
            raise InputError(f"{fault} Check the {'pattern' if _WILD.search(text) else 'path'}.")
        files += ((path, root) for path in found)
    if not files:
        raise InputError("No file was given. Name at least one.")
    # Several plain paths may be a glob that the shell expanded, so they are checked too. Only a
    # single file, named directly, may be inside a table.
    if files[1:] or is_dir or not exists:
        refuse_inside_tables([path for path, _ in files])
    return files


def _is_there(path: Path, text: str) -> tuple[bool, bool]:
    """Whether a name is a folder's, and whether it is anything's."""
    if isinstance(path, CloudPath):
        return path.is_dir(), path.exists()
    return os.path.isdir(text), os.path.exists(text)


def _matches(root: Path, pattern: Path, text: str, ending: str) -> Iterator[Path]:
    if isinstance(root, CloudPath):
        return root.glob(f"{pattern.relative_to(root)}{ending}")
    return map(Path, glob.glob(text + ending, recursive=True))


def files_in(folder: Path) -> list[Path]:
    """The data files in a folder, at any depth. There may be none."""
    return _live_files([folder])


def _live_files(tops: Sequence[Path]) -> list[Path]:
    committed, dead = cache(_committed_by_stream), cache(_dead_in_databricks)
    with_parents = cache(lambda folder: [folder.absolute(), *folder.absolute().parents])
    found = []
    for path in dict.fromkeys(file for top in tops for file in _walk(top)):
        is_part, folders = _PART.match(path.name), with_parents(path.parent)
        logs = [names for folder in folders if (names := committed(folder))] if is_part else []
        if (logs and path.name not in logs[0]) or path.name in dead(path.parent):
            continue
        if path.name.endswith(_UNFINISHED):
            raise InputError(
                f"{named(path)} has not been copied to its end, so its patients would be left "
                "out. Wait for it, or remove it."
            )
        if not path.is_file() or path.stat().st_size:
            found.append(path)
        # A job that has finished leaves an empty part for each task that had no rows.
        elif not (is_part and (logs or any((folder / "_SUCCESS").exists() for folder in folders))):
            raise InputError(f"{named(path)} is empty. Export it again, or remove it.")
    return found


def _walk(path: Path) -> Iterator[Path]:
    with reading(path):
        entries = sorted(path.iterdir()) if path.is_dir() and not is_table(path) else None
    if entries is None:
        yield path
    for entry in entries or ():
        if not _BOOKKEEPING.match(entry.name):
            yield from _walk(entry)


def _committed_by_stream(folder: Path) -> set[str]:
    """The parts that a Spark stream has committed here. A batch that failed leaves others."""
    logs = (log.read_text("latin-1") for log in folder.glob("_spark_metadata/[0-9]*"))
    return {name for log in logs for name in re.findall(r'"path": ?"(?:[^"]*/)?([^"]+)"', log)}


def _dead_in_databricks(folder: Path) -> set[str]:
    """The files here that Databricks never committed, or has since removed.

    It leaves a marker when a write starts. On commit it lists the files added and removed.
    """
    started = set()
    for marker in folder.glob("_started_*"):
        started |= {p.name for p in folder.glob(f"*-tid-{marker.name.removeprefix('_started_')}-*")}
    notes = "".join(marker.read_text("latin-1") for marker in folder.glob("_committed_*"))
    added, removed = (
        {*re.findall(r'"(.+?)"', "".join(re.findall(rf'"{key}": ?\[(.*?)]', notes)))}
        for key in ("added", "removed")
    )
    return started - added | removed


def refuse_repeats(files: Sequence[Path]) -> None:
    """Refuse a file that is listed twice, under any name."""
    seen: set[Path] = set()
    for path in files:
        if (real := path.resolve()) in seen:
            raise InputError(
                f"{named(path)} is given twice, which would count its rows again. List it once."
            )
        seen.add(real)
