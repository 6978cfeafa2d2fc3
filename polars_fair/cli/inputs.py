"""From the flags to a counts table, whether they name patient rows or stored counts."""

import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import get_args

import polars as pl

from polars_fair.arguments import as_list
from polars_fair.cli.parser import Arguments, picked
from polars_fair.cli.process import cleaning_up_on_kill, progress
from polars_fair.counting.counts import count
from polars_fair.definitions import COUNT_COLUMNS
from polars_fair.errors import InputError, bad_argument, flag, quoted, warn
from polars_fair.extracts.extract import Uses, open_extract
from polars_fair.extracts.listing import expand
from polars_fair.extracts.paths import STANDS_FOR, corrupt, format_of, named, reading
from polars_fair.extracts.values import has_lookalikes, likeness, with_typed_strata
from polars_fair.labels import is_text, parts_of
from polars_fair.options import Checking, Comparing, Counting, ReadOptions
from polars_fair.plans import collect
from polars_fair.request.attributes import Grouping
from polars_fair.request.resolve import resolve_request
from polars_fair.sections import Role
from polars_fair.storage.export import suffix_of
from polars_fair.storage.output import check_target
from polars_fair.storage.read import merged, read_counts
from polars_fair.tables.check import checked
from polars_fair.tables.compare import compare
from polars_fair.tables.pool import check_min_count, pool_small

_MOST_CLASHES = 5
_NO_COUNTS = pl.LazyFrame(schema=dict.fromkeys(("attribute", "group", *COUNT_COLUMNS), pl.Null))


def counted(arguments: Arguments) -> pl.DataFrame:
    """The counts, with small groups merged if the flags ask. They may have strata beyond `by`."""
    if "output" in arguments:
        suffix_of(arguments["output"])
    with opened(arguments) as (_, counts):
        if "min_count" not in arguments:
            return counts
        return pool_small(merged(counts, arguments.get("by")), min_count=arguments["min_count"])


@contextmanager
def opened(arguments: Arguments) -> Iterator[tuple[pl.LazyFrame | None, pl.DataFrame]]:
    """The patient rows, if they are the input, and the counts."""
    files, stored = arguments.get("files", []), arguments.get("counts", [])
    _check_usage(arguments)
    given = [*files, *(chain(*stored.values()) if isinstance(stored, dict) else stored)]
    if "-" in given and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("The file - is stdin, but nothing is piped in. Name a file.")
    if "output" in arguments:
        _refuse_overwriting(arguments["output"], given)
    with _spooled(given) as paths:
        with progress("Counting"):
            if files:
                rows, counts = _count_rows(paths, arguments)
            elif isinstance(stored, dict):
                copies = dict(zip(given, paths, strict=True))
                own = {name: [copies[path] for path in stored[name]] for name in stored}
                rows, counts = None, read_counts(own)
            else:
                rows, counts = None, read_counts(paths)
        yield rows, counts


def _check_usage(arguments: Arguments) -> None:
    """Refuse what can be refused before any file is read."""
    if bool(arguments.get("files")) == ("counts" in arguments):
        raise InputError(
            "Name either files of patient rows, right after the command, or --counts files."
        )
    for_rows = [name for name in picked(arguments, Counting, ReadOptions) if name != "by"]
    if "counts" in arguments and for_rows:
        raise InputError(
            f"{', '.join(map(flag, for_rows))} cannot apply to --counts, which are already counted."
        )
    comparison = compare(_NO_COUNTS, **picked(arguments, Comparing))
    if "tolerance" in arguments:
        checked(comparison, Checking.of(arguments), now=False)
    if "min_count" in arguments:
        check_min_count(arguments["min_count"])


def _refuse_overwriting(output: str, given: list[str]) -> None:
    target = check_target(output)
    names = [name for name in given if name != "-"]
    inputs = [path.stat() for path in expand(names) if path.exists()] if names else []
    if "-" in given:
        inputs.append(os.fstat(sys.stdin.fileno()))
    if target.exists() and any(os.path.samestat(target.stat(), status) for status in inputs):
        raise bad_argument("output", f"{output!r} is one of the inputs. Name another file.")


@contextmanager
def _spooled(files: Sequence[str]) -> Iterator[list[str]]:
    """The files, with a pipe copied to a private temporary file, since it is read twice."""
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
        STANDS_FOR.update({Path(c): "stdin" if n == "-" else repr(n) for n, c in copies.items()})
        yield [copies.get(name, name) for name in files]


def _count_rows(files: Sequence[str], arguments: Arguments) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """The rows as a plan, and their counts."""
    if absent := [flag(name) for name in ("y_true", "sensitive") if name not in arguments]:
        raise InputError(
            f"Patient rows need {' and '.join(absent)}. For stored counts, pass --counts FILE."
        )
    wanted, uses = _columns(arguments)
    options, counting = ReadOptions.of({**arguments, "wanted": wanted}), Counting.of(arguments)
    # The arguments are checked before a large file is read.
    empty = pl.LazyFrame(schema=dict.fromkeys(wanted, pl.Null))
    grouping, paths = resolve_request(empty, counting).grouping, expand(files)
    try:
        rows, table = _count(files, options, uses, counting)
    except InputError as error:
        if error.argument != "infer_all":
            raise
        rows, table = _count(files, replace(options, infer_all=True), uses, counting)
    if table.is_empty():
        others = ", like the other files," * (len(paths) > 1)
        raise InputError(f"{named(paths[0])}{others} has no patient rows. Check the export.")
    _warn_of_case(table, grouping)
    if format_of(paths[0]) in ("text", "excel"):
        table = with_typed_strata(table, arguments.get("by", []))
    return rows, table


def _columns(arguments: Arguments) -> tuple[tuple[str, ...], Uses]:
    """The columns to load and their uses, from the role that each option gives its columns."""
    named: dict[Role, dict[str, list[str]]] = {role: {} for role in get_args(Role)}
    for option in Counting.options():
        if option.role and (given := arguments.get(option.name)):
            coding = [key for key in arguments.get(option.coded_by, ()) if key is not None]
            for item in given.values() if isinstance(given, dict) else as_list(given):
                for column in as_list(item):
                    named[option.role].setdefault(column, coding)
    wanted = tuple(dict.fromkeys(chain(*named.values())))
    return wanted, Uses(named["label"], named["number"], named["outcome"])


def _count(
    files: Sequence[str], options: ReadOptions, uses: Uses, counting: Counting
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    rows = open_extract(files, options, uses)
    try:
        with warnings.catch_warnings(record=True) as doubts:
            request = resolve_request(rows, counting, now=True)
            table = collect(count(request).counts())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise _unreadable(expand(files)) from None
    if not uses.trim and _has_padding(table, request.grouping):
        return _count(files, options, replace(uses, trim=True), counting)
    # A count that is done again could warn of what trimming mends.
    for doubt in doubts:
        warn(str(doubt.message))
    return rows, table


def _has_padding(table: pl.DataFrame, grouping: Grouping) -> bool:
    texts = {text for c in grouping.strata if is_text(c.dtype) for text in table[c.name]}
    joined = {attribute.name for attribute in grouping.attributes if len(attribute.parts) > 1}
    for attribute, label in table.select("attribute", "group").drop_nulls().unique().iter_rows():
        texts.update(parts_of(label) if attribute in joined else [label])
    return any(text and text != text.strip() for text in texts)


def _unreadable(paths: Sequence[Path]) -> InputError:
    """Polars does not say which file failed, so read each until one does."""
    if len(paths) == 1:
        return corrupt(paths[0])
    for path in paths:
        with reading(path):
            collect(open_extract(path, ReadOptions(), Uses()).select(pl.all().hash().max()))
    return corrupt(paths[0], "does not fit the other files, or changed while it was read")


def _warn_of_case(table: pl.DataFrame, grouping: Grouping) -> None:
    clashes = (
        table.select("attribute", "group")
        .drop_nulls()
        .unique(maintain_order=True)
        .group_by("attribute", folded=likeness(pl.col("group")), maintain_order=True)
        .agg("group")
        .filter(pl.col("group").list.len() > 1)
    )
    parts = {attribute.name: attribute.parts for attribute in grouping.attributes}
    alone = {parts[name][0] for name in clashes["attribute"] if len(parts[name]) == 1}
    for (attribute,), own in clashes.group_by("attribute", maintain_order=True):
        # An intersection repeats the clashes of its parts.
        if len(parts[attribute]) == 1 or alone.isdisjoint(parts[attribute]):
            shown = "; ".join(map(quoted, own["group"].head(_MOST_CLASHES).to_list()))
            warn(
                f"Labels of {attribute!r} differ only in case or typing, and stay separate "
                f"groups: {shown}. If they are one group, spell it one way in the file."
            )
    for name in (column.name for column in grouping.strata):
        if is_text(table[name].dtype) and has_lookalikes(table[name].cast(pl.String)):
            warn(
                f"Values of {name!r} differ only in case or typing, and stay separate strata. "
                "If they are one stratum, spell it one way in the file."
            )
