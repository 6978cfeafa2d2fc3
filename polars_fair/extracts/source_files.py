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

# Below this many bytes, choosing a text file's types on its own takes longer than reading it.
_TINY = 2**18
_DECIMAL_COMMA = re.compile(rb'[";|\t]-?\d+,\d+[";|\t\r\n]|\n-?\d+,\d+[;|\t]')


@dataclass(frozen=True)
class SourceFiles:
    """One part of an extract: the rows of one file, or of several that are alike.

    Attributes:
        files: The paths.
        plan: Their rows.
        typed: Whether the format has its own types. If not, every column is trimmed text.
        separator: The character between cells, for delimited text.
        labels: The value labels of a SAS, Stata or SPSS file.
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
    """Open the files in order. Neighbouring files that are alike become one part."""
    keys = dict.fromkeys(
        (key for folders in files.values() for key in folders.all_values), pl.String
    )
    values = with_typed_strata(pl.DataFrame([f.all_values for f in files.values()], keys), [*keys])
    delimited: set[Path] = set()
    # Small files whose first line is the same header are read as one, with the first's layout.
    by_header: dict[bytes, Layout] = {}

    def columns_to_add(path: Path, present: Mapping[str, object]) -> dict[str, str | None]:
        return {key: value for key, value in files[path].as_columns.items() if key not in present}

    def grouping_key(path: Path) -> tuple[Format, object, object]:
        """Neighbouring files with the same key are scanned together."""
        file_format, folders = format_of(path), files[path]
        if file_format in ("parquet", "ipc") and (schema := columnar.schema_of(path, file_format)):
            # Polars' hive partitioning would let a folder replace a column of the file, and
            # misreads some folder names. Such files get their folders' values as constants instead.
            use_hive = folders.are_plain and not {*folders.all_values} & {*schema}
            constant = None if use_hive else columns_to_add(path, schema)
            return (
                file_format,
                schema,
                ([*folders.all_values], [*columns_to_add(path, schema)], constant),
            )
        if file_format == "text" and not is_json(
            start := next(blocks(path, options.encoding), b"")
        ):
            header = start[: start.find(b"\n")]
            small = max(len(start), path.stat().st_size) < _TINY
            delimited.add(path)
            if small and header not in by_header:
                by_header[header] = layout_of_text(path, start, options)
            if small and _can_be_shared(by_header[header], options):
                commas = bool(_DECIMAL_COMMA.search(start, 0, 2_000))
                return file_format, (header, commas), [*folders.as_columns]
        return file_format, path, None

    for (file_format, schema, _), group in groupby(files, grouping_key):
        paths = list(group)
        path, folders = paths[0], files[paths[0]]
        if isinstance(schema, pl.Schema):
            for file in (file for file in paths if {*files[file].below_root} & {*schema}):
                check_agreement(file, columnar.scan_columnar([file], file_format, {}), files[file])
            new_columns = columns_to_add(path, schema)
            use_hive = new_columns and folders.are_plain and not {*folders.all_values} & {*schema}
            hive = {key: values.schema[key] for key in folders.all_values if use_hive}
            plan = columnar.scan_columnar(paths, file_format, hive)
            if {*hive} - {*new_columns}:
                plan = plan.drop(pl.selectors.by_name({*hive} - {*new_columns}))
            elif new_columns and not use_hive:
                row = [*files].index(path)
                plan = plan.with_columns(
                    pl.lit(values[key][row], values.schema[key]).alias(key) for key in new_columns
                )
            yield SourceFiles(paths, columnar.with_pandas_labels(plan), typed=True)
        elif path in delimited:
            layout = layout_of_file(path, options)
            for file in (file for file in paths if {*files[file].below_root} & {*layout.columns}):
                single_plan = scan_delimited({file: {}}, layout_of_file(file, options), options)
                check_agreement(file, single_plan, files[file])
            plan = scan_delimited(
                {file: columns_to_add(file, layout.columns) for file in paths}, layout, options
            )
            yield SourceFiles(paths, plan, separator=layout.separator)
        else:
            plan, labels = _scan_other_format(path, file_format, options, every_row)
            check_agreement(path, plan, folders)
            new_columns = columns_to_add(path, plan.collect_schema())
            plan = plan.with_columns(
                pl.lit(text, pl.String).alias(k) for k, text in new_columns.items()
            )
            yield SourceFiles(
                paths, plan, typed=file_format not in ("text", "excel"), labels=labels
            )


def _can_be_shared(layout: Layout, options: ReadOptions) -> bool:
    """Whether other files with the same first line must have the same layout.

    They need not if that line is a title or a patient's row, or if the rows start with row names.
    """
    return layout.skip == 1 and options.header_line != 0 and bool(layout.names[0])


def _scan_other_format(
    path: Path, file_format: Format, options: ReadOptions, every_row: bool
) -> tuple[pl.LazyFrame, ValueLabels]:
    if file_format == "text":
        return scan_json_lines(path, options, every_row=every_row), {}
    if file_format == "excel":
        return read_sheet(path, options), {}
    if file_format == "lake":
        return scan_table(path), {}
    if file_format in ("parquet", "ipc", "ipc stream"):
        return columnar.with_pandas_labels(columnar.scan_through_arrow(path, file_format)), {}
    return scan_statistical(path, file_format, options.encoding)
