"""The files that a command reads: refuse an output that would harm them, and copy any pipe."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path

from polars_fair.cli import stores
from polars_fair.cli.command import Arguments
from polars_fair.cli.process import cleaning_up_on_kill
from polars_fair.errors import InputError, bad_argument
from polars_fair.extracts.cloud import URL
from polars_fair.extracts.listing import expand
from polars_fair.extracts.paths import ORIGINAL_NAMES
from polars_fair.storage.output import check_target
from polars_fair.storage.store import refuse_inside_store


@contextmanager
def input_paths(arguments: Arguments) -> Iterator[dict[str, str]]:
    """Map each input's name to the path to read, which for a pipe is a temporary copy.

    The output is checked first.
    """
    stored = arguments.get("counts", [])
    names = [
        *arguments.get("files", []),
        *arguments.get("events", []),
        *(chain(*stored.values()) if isinstance(stored, dict) else stored),
    ]
    if "-" in names and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("The file - is stdin, but nothing is piped in. Name a file.")
    if URL.match(arguments.get("output", "")):
        raise bad_argument(
            "output", "takes a local path. Copy the result to the bucket afterwards."
        )
    local = [name for name in names if not URL.match(name)]
    if "partition_by" in arguments:
        files = [*{*local} - {"-"}]
        stores.check_output(arguments, expand(files) if files else [])
    elif "output" in arguments:
        _refuse_overwriting(arguments["output"], local)
    with _with_pipes_copied(names) as paths:
        yield dict(zip(names, paths, strict=True))


def _refuse_overwriting(output: str, given: list[str]) -> None:
    target = check_target(output)
    refuse_inside_store(target)
    names = [name for name in given if name != "-"]
    inputs = [path.stat() for path in expand(names) if path.exists()] if names else []
    if "-" in given:
        inputs.append(os.fstat(sys.stdin.fileno()))
    if target.exists() and any(os.path.samestat(target.stat(), status) for status in inputs):
        raise bad_argument("output", f"{output!r} is one of the inputs. Name another file.")
    if (name := next((name for name in names if _would_match(name, target)), None)) is not None:
        fault = f"{output!r} would be read as a part of {name!r} from now on. Write it elsewhere."
        raise bad_argument("output", fault)


def _would_match(name: str, target: Path) -> bool:
    """Whether an input folder or glob would include the output file, once it is written."""
    given = Path(os.path.realpath(os.path.expanduser(name)))
    if given.exists():
        return given in target.parents and not target.name.startswith(".")
    if "**" in given.parts:
        return fnmatchcase(str(target), str(given).replace("**" + os.sep, "*"))
    return any(path.match(str(given)) for path in (target, *target.parents))


@contextmanager
def _with_pipes_copied(files: Sequence[str]) -> Iterator[list[str]]:
    """The paths to read. A pipe can be read only once, so it is copied to a private file."""
    pipes = [name for name in files if name == "-" or Path(name).is_fifo()]
    if not pipes:
        yield list(files)
        return
    with cleaning_up_on_kill(), tempfile.TemporaryDirectory(prefix="polars-fair-") as folder:
        copies = {name: os.path.join(folder, f"pipe{index}") for index, name in enumerate(pipes)}
        for name, copy in copies.items():
            with ExitStack() as opened:
                pipe = sys.stdin.buffer if name == "-" else opened.enter_context(open(name, "rb"))
                shutil.copyfileobj(pipe, opened.enter_context(open(copy, "wb")))
        ORIGINAL_NAMES.update(
            {Path(c): "stdin" if n == "-" else repr(n) for n, c in copies.items()}
        )
        yield [copies.get(name, name) for name in files]
