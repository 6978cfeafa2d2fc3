"""Open each file of an extract, whatever its format, with the columns that its folders add."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError
from polars_fair.extracts.columnar import scan_columnar, schema_of
from polars_fair.extracts.decoding import blocks
from polars_fair.extracts.delimited import scan_delimited
from polars_fair.extracts.header import layout_of_text
from polars_fair.extracts.paths import Format, format_of, named, partitions
from polars_fair.extracts.records import is_json, read_sheet, scan_json_lines
from polars_fair.extracts.values import with_typed_strata
from polars_fair.options import ReadOptions


@dataclass(frozen=True)
class Part:
    """Rows from one file, or from several that Polars scans together.

    Unless it is `typed`, every column is trimmed text.
    """

    files: Sequence[Path]
    plan: pl.LazyFrame
    typed: bool = False
    separator: str = ""

    @property
    def path(self) -> Path:
        return self.files[0]


def open_parts(
    files: Sequence[Path], options: ReadOptions, *, hive: bool, every_row: bool
) -> Iterator[Part]:
    """The parts, in the order of the files."""
    folders = {path: partitions(path) if hive else {} for path in files}
    keys = list(dict.fromkeys(key for own in folders.values() for key in own))
    values = pl.DataFrame(list(folders.values()), dict.fromkeys(keys, pl.String)) if keys else None
    types = {} if values is None else with_typed_strata(values, keys).schema

    def kind(path: Path) -> tuple[Format, object, object]:
        found = format_of(path)
        if found in ("parquet", "ipc"):
            return found, schema_of(path, found), list(folders[path])
        return found, path, None

    for (found, schema, _), group in groupby(files, kind):
        alike = list(group)
        folder = folders[alike[0]]
        if isinstance(schema, pl.Schema):
            added = {key: schema.get(key, types[key]) for key in folder}
            plan = scan_columnar(alike, found, added if {*folder} - {*schema} else {})
            yield Part(alike, plan, typed=True)
            continue
        part = _single(alike[0], found, options, every_row)
        present = part.plan.collect_schema()
        plan = part.plan.with_columns(
            pl.lit(value, pl.String).alias(key)
            for key, value in folder.items()
            if key not in present
        )
        yield Part(alike, plan, part.typed, part.separator)


def _single(path: Path, found: Format, options: ReadOptions, every_row: bool) -> Part:
    if found == "excel":
        return Part([path], read_sheet(path, options))
    if found == "ipc stream":
        return Part([path], scan_columnar([path], found, {}), typed=True)
    start = next(blocks(path, options.encoding), b"")
    if not is_json(start):
        layout = layout_of_text(path, start.decode(), options)
        return Part([path], scan_delimited(path, layout, options), separator=layout.separator)
    if start.lstrip().startswith(b"["):
        raise InputError(
            f"{named(path)} is one JSON array. Save it as NDJSON, with an object on each line."
        )
    return Part([path], scan_json_lines(path, options, every_row=every_row))
