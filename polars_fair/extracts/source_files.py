"""Open each file of an extract, whatever its format, with the columns that its folders add."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import polars as pl

from polars_fair.extracts import columnar
from polars_fair.extracts.decoding import blocks
from polars_fair.extracts.delimited import scan_delimited
from polars_fair.extracts.header import Layout, layout_of_file, layout_of_text
from polars_fair.extracts.lakes import scan_table
from polars_fair.extracts.partitions import Folders, check_agreement
from polars_fair.extracts.paths import Format, format_of
from polars_fair.extracts.records import is_json, scan_json_lines
from polars_fair.extracts.statistical import ValueLabels, scan_statistical
from polars_fair.extracts.values import with_typed_strata
from polars_fair.extracts.workbooks import read_sheet
from polars_fair.options import ReadOptions

# Below this, choosing a text file's types on its own takes longer than reading it.
_TINY = 2**18
_DECIMAL_COMMA = re.compile(rb'[";|\t]-?\d+,\d+[";|\t\r\n]|\n-?\d+,\d+[;|\t]')


@dataclass(frozen=True)
class SourceFiles:
    """Rows from one file, or from several that are alike.

    Unless it is `typed`, every column is trimmed text.
    """

    files: Sequence[Path]
    plan: pl.LazyFrame
    typed: bool = False
    separator: str = ""
    labels: ValueLabels = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.files[0]


def open_files(
    files: Mapping[Path, Folders], options: ReadOptions, every_row: bool
) -> Iterator[SourceFiles]:
    """The parts, in the order of the files."""
    keys = dict.fromkeys((key for own in files.values() for key in own.every), pl.String)
    values = with_typed_strata(pl.DataFrame([f.every for f in files.values()], keys), [*keys])
    delimited: set[Path] = set()
    # Small files whose first line is the same header are read as one, with the first's layout.
    by_header: dict[bytes, Layout] = {}

    def added(path: Path, present: Mapping[str, object]) -> dict[str, str | None]:
        return {key: value for key, value in files[path].offered.items() if key not in present}

    def kind(path: Path) -> tuple[Format, object, object]:
        found, folders = format_of(path), files[path]
        if found in ("parquet", "ipc") and (schema := columnar.schema_of(path, found)):
            # Polars would let a folder replace a column, and misreads some names. Such files get
            # constants instead.
            native = folders.are_plain and not {*folders.every} & {*schema}
            constant = None if native else added(path, schema)
            return found, schema, ([*folders.every], [*added(path, schema)], constant)
        if found == "text" and not is_json(start := next(blocks(path, options.encoding), b"")):
            header = start[: start.find(b"\n")]
            small = max(len(start), path.stat().st_size) < _TINY
            delimited.add(path)
            if small and header not in by_header:
                by_header[header] = layout_of_text(path, start, options)
            if small and _can_be_shared(by_header[header], options):
                commas = bool(_DECIMAL_COMMA.search(start, 0, 2_000))
                return found, (header, commas), [*folders.offered]
        return found, path, None

    for (found, schema, _), group in groupby(files, kind):
        alike = list(group)
        path, folders = alike[0], files[alike[0]]
        if isinstance(schema, pl.Schema):
            for own in (own for own in alike if {*files[own].below} & {*schema}):
                check_agreement(own, columnar.scan_columnar([own], found, {}), files[own])
            new = added(path, schema)
            native = new and folders.are_plain and not {*folders.every} & {*schema}
            hive = {key: values.schema[key] for key in folders.every if native}
            plan = columnar.scan_columnar(alike, found, hive)
            if {*hive} - {*new}:
                plan = plan.drop(pl.selectors.by_name({*hive} - {*new}))
            elif new and not native:
                row = [*files].index(path)
                plan = plan.with_columns(
                    pl.lit(values[key][row], values.schema[key]).alias(key) for key in new
                )
            yield SourceFiles(alike, columnar.with_pandas_labels(plan), typed=True)
        elif path in delimited:
            layout = layout_of_file(path, options)
            for own in (own for own in alike if {*files[own].below} & {*layout.columns}):
                alone = scan_delimited({own: {}}, layout_of_file(own, options), options)
                check_agreement(own, alone, files[own])
            plan = scan_delimited(
                {own: added(own, layout.columns) for own in alike}, layout, options
            )
            yield SourceFiles(alike, plan, separator=layout.separator)
        else:
            plan, labels = _single(path, found, options, every_row)
            check_agreement(path, plan, folders)
            new = added(path, plan.collect_schema())
            plan = plan.with_columns(pl.lit(text, pl.String).alias(k) for k, text in new.items())
            yield SourceFiles(alike, plan, typed=found not in ("text", "excel"), labels=labels)


def _can_be_shared(layout: Layout, options: ReadOptions) -> bool:
    """Whether a file's first line tells its layout. It does not show a title, or row names."""
    return layout.skip == 1 and options.header_line != 0 and bool(layout.names[0])


def _single(
    path: Path, found: Format, options: ReadOptions, every_row: bool
) -> tuple[pl.LazyFrame, ValueLabels]:
    if found == "text":
        return scan_json_lines(path, options, every_row=every_row), {}
    if found == "excel":
        return read_sheet(path, options), {}
    if found == "lake":
        return scan_table(path), {}
    if found in ("parquet", "ipc", "ipc stream"):
        return columnar.with_pandas_labels(columnar.scan_through_arrow(path, found)), {}
    return scan_statistical(path, found, options.encoding)
