"""Data that has its own types: Parquet, Arrow and pandas."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from polars_fair.errors import InputError, bad_column
from polars_fair.extracts.paths import Format, reading
from polars_fair.extracts.streaming import scan_batches


def schema_of(path: Path, found: Format) -> pl.Schema:
    """A file's own columns. Reading them finds a file that is cut short."""
    with reading(path):
        return scan_columnar([path], found, {}).collect_schema()


def scan_columnar(
    files: Sequence[Path], found: Format, hive: Mapping[str, pl.DataType]
) -> pl.LazyFrame:
    """One scan of files that have the same columns. A stream is scanned by itself."""
    if found == "ipc stream":
        return _scan_stream(files[0])
    scan = pl.scan_parquet if found == "parquet" else pl.scan_ipc
    return scan(list(files), glob=False, hive_partitioning=bool(hive), hive_schema=hive or None)


def _scan_stream(path: Path) -> pl.LazyFrame:
    import pyarrow as pa

    def frames(_: Sequence[str]) -> Iterator[pl.DataFrame]:
        with reading(path), pa.ipc.open_stream(str(path)) as stream:
            yield from map(pl.DataFrame, stream)

    with reading(path), pa.ipc.open_stream(str(path)) as stream:
        return scan_batches(frames, pl.DataFrame(stream.schema.empty_table()).schema)


def scan_object(source: Any) -> pl.LazyFrame | None:
    """A plan for data that is not a path, or None. A library not yet imported did not make it."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy()
    arrow, datasets, pandas = map(sys.modules.get, ("pyarrow", "pyarrow.dataset", "pandas"))
    if arrow and isinstance(source, arrow.Table | arrow.RecordBatch):
        return pl.DataFrame(source).lazy()
    if arrow and isinstance(source, arrow.RecordBatchReader):
        return _scan_reader(source)
    if datasets and isinstance(source, datasets.Dataset):
        return pl.scan_pyarrow_dataset(source)
    if pandas and isinstance(source, pandas.DataFrame):
        return _from_pandas(source)
    return None


def _scan_reader(reader: Any) -> pl.LazyFrame:
    unread = [reader]

    def frames(_: Sequence[str]) -> Iterator[pl.DataFrame]:
        # A second pass would find no rows, and no gap.
        if not unread:
            raise InputError(
                "A RecordBatchReader can be read only once. Make a new one, or pass "
                "reader.read_all() to keep its rows in memory."
            )
        return map(pl.DataFrame, unread.pop())

    return scan_batches(frames, pl.DataFrame(reader.schema.empty_table()).schema)


def _from_pandas(frame: Any) -> pl.LazyFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    if len({*map(str, frame.columns)}) < len(frame.columns):
        raise InputError("The pandas frame has two columns with one name. Rename one.")
    columns = []
    for name, column in frame.items():
        try:
            columns.append(pl.Series(str(name), column))
        except (ValueError, TypeError, NotImplementedError, OverflowError):
            fault = "of the pandas frame mixes types, or has one that Arrow lacks."
            remedy = 'Convert it with .astype("string"), or drop it.'
            raise bad_column(str(name), None, f"{fault} {remedy}") from None
    return pl.DataFrame(columns).lazy()
