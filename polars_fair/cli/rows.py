"""Open the patient rows that the flags name, and count them."""

import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from polars_fair.cli.arguments import COUNTING, READING, flag, picked
from polars_fair.cli.process import cleaning_up_on_kill
from polars_fair.counting.columns import as_list, is_text
from polars_fair.counting.counts import counts
from polars_fair.counting.labels import INTERSECTION
from polars_fair.errors import InputError, quoted
from polars_fair.files.counts import with_typed_strata
from polars_fair.files.extract import Uses, open_extract
from polars_fair.files.options import ReadOptions
from polars_fair.files.paths import corrupt, expand, format_of, named, reading
from polars_fair.files.values import INFER_ALL, has_lookalikes, likeness
from polars_fair.plans import collect

_PADDED = rf"^\s|\s$|\s{INTERSECTION}|{INTERSECTION}\s"
_MOST_CLASHES = 5


@contextmanager
def spooled(files: Sequence[str]) -> Iterator[list[str]]:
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
        try:
            yield [copies.get(name, name) for name in files]
        except InputError as error:
            message = str(error)
            for name, copy in copies.items():
                message = message.replace(repr(copy), "stdin" if name == "-" else repr(name))
            raise InputError(message) from None


def count_rows(
    files: Sequence[str], arguments: Mapping[str, Any]
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """The rows as a plan, and their counts."""
    if absent := [flag(name) for name in ("y_true", "sensitive") if name not in arguments]:
        raise InputError(
            f"Patient rows need {' and '.join(absent)}. For stored counts, pass --counts FILE."
        )
    wanted, uses = _columns(arguments)
    options = ReadOptions(**picked(arguments, READING), wanted=wanted)
    counting = picked(arguments, COUNTING)
    # The arguments are checked before a large file is read.
    counts(pl.LazyFrame(schema=dict.fromkeys(wanted, pl.Null)), **counting)
    paths = expand(files)
    try:
        rows, table = _count(files, options, uses, counting)
    except InputError as error:
        if INFER_ALL not in str(error):
            raise
        rows, table = _count(files, replace(options, infer_all=True), uses, counting)
    if table.is_empty():
        others = ", like the other files," * (len(paths) > 1)
        raise InputError(f"{named(paths[0])}{others} has no patient rows. Check the export.")
    strata = arguments.get("by", [])
    _warn_of_case(table, strata)
    if format_of(paths[0]) in ("text", "excel"):
        table = with_typed_strata(table, strata)
    return rows, table


def _columns(arguments: Mapping[str, Any]) -> tuple[tuple[str, ...], Uses]:
    def listed(*names: str) -> list[str]:
        given = (arguments.get(name) for name in names)
        items = (i for v in given for i in (v.values() if isinstance(v, dict) else as_list(v)))
        return [column for item in items for column in as_list(item)]

    outcomes = {
        column: [key for key in arguments.get(coding, ()) if key is not None]
        for name, coding in (("y_pred", "pred_labels"), ("y_true", "labels"))
        for column in listed(name)
    }
    numbers, text = listed("y_score", "frequency", "weight"), listed("sensitive", "by", "cluster")
    return tuple(dict.fromkeys([*outcomes, *numbers, *text])), Uses(text, numbers, outcomes)


def _count(
    files: Sequence[str], options: ReadOptions, uses: Uses, counting: Mapping[str, Any]
) -> tuple[pl.LazyFrame, pl.DataFrame]:
    rows = open_extract(files, options, uses)
    try:
        table = collect(counts(rows, **counting))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise _unreadable(expand(files)) from None
    texts = (c for c in table if is_text(c.dtype) and c.name not in ("model", "attribute"))
    labels = (column.alias("label").cast(pl.String) for column in texts)
    if not uses.trim and any(text.str.contains(_PADDED).any() for text in labels):
        return _count(files, options, replace(uses, trim=True), counting)
    return rows, table


def _unreadable(paths: Sequence[Path]) -> InputError:
    """Polars does not say which file failed, so read each until one does."""
    if len(paths) == 1:
        return corrupt(paths[0])
    for path in paths:
        with reading(path):
            collect(open_extract(path, ReadOptions(), Uses()).select(pl.all().hash().max()))
    return corrupt(paths[0], "does not fit the other files, or changed while it was read")


def _warn_of_case(table: pl.DataFrame, strata: Sequence[str]) -> None:
    clashes = (
        table.select("attribute", "group")
        .drop_nulls()
        .unique(maintain_order=True)
        .group_by("attribute", folded=likeness(pl.col("group")), maintain_order=True)
        .agg("group")
        .filter(pl.col("group").list.len() > 1)
    )
    for (attribute,), own in clashes.group_by("attribute", maintain_order=True):
        # An intersection repeats the clashes of its parts.
        parts = {*str(attribute).split(INTERSECTION)} - {attribute}
        if parts.isdisjoint(clashes["attribute"]):
            shown = "; ".join(map(quoted, own["group"].head(_MOST_CLASHES).to_list()))
            warnings.warn(
                f"Labels of {attribute!r} differ only in case or typing, and stay separate "
                f"groups: {shown}. If they are one group, spell it one way in the file.",
                stacklevel=1,
            )
    for name in strata:
        if is_text(table[name].dtype) and has_lookalikes(table[name].cast(pl.String)):
            warnings.warn(
                f"Values of {name!r} differ only in case or typing, and stay separate strata. "
                "If they are one stratum, spell it one way in the file.",
                stacklevel=1,
            )
