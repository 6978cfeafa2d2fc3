"""Data that has its own types: Parquet, Arrow and pandas."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import polars as pl

from polars_fair.errors import InputError, bad_column
from polars_fair.extracts.cloud import for_polars
from polars_fair.extracts.paths import Format, reading
from polars_fair.lazy.expressions import sentence
from polars_fair.lazy.guards import or_refuse, row_guard
from polars_fair.lazy.streaming import scan_batches

Given = TypeVar("Given")

# The Arrow types that Polars lacks. On some it panics.
_UNSUPPORTED_TYPE = re.compile(
    r"\b(decimal256\(|\w+_(union<|interval\b)|run_end_encoded<|\w*list_view<)"
)
# pandas stores a period as a count of units since 1970. For each frequency, this gives the Polars
# unit, followed by the format in which the period is shown.
_PERIODS = {"Y": "y%Y", "A": "y%Y", "Q": "q%YQ%q", "D": "d%F", "h": "h%F %H:00", "M": "mo%Y-%m"}
_STARTED_STREAMS: WeakValueDictionary[int, Any] = WeakValueDictionary()


def schema_of(path: Path, file_format: Format) -> pl.Schema | None:
    """The columns stored in a file, or None if Polars cannot hold them.

    Reading the schema also detects a file that is truncated.
    """
    with reading(path), suppress(pl.exceptions.PanicException):
        schema = scan_columnar([path], file_format, {}).collect_schema()
        if not any(isinstance(t, pl.Decimal) and (t.precision or 0) > 38 for t in schema.values()):
            return schema
    return None


def scan_columnar(
    files: Sequence[Path], file_format: Format, hive: Mapping[str, Any]
) -> pl.LazyFrame:
    """One scan of files that have the same columns."""
    scan = pl.scan_parquet if file_format == "parquet" else pl.scan_ipc
    sources, options = zip(*map(for_polars, files), strict=True)
    partitions: dict[str, Any] = {"hive_partitioning": bool(hive), "hive_schema": hive or None}
    return scan([*sources], glob=False, storage_options=options[0], **partitions)


def scan_through_arrow(path: Path, file_format: Format) -> pl.LazyFrame:
    """Scan an Arrow stream, or a file that Polars cannot open, with pyarrow."""
    import pyarrow as pa
    import pyarrow.dataset

    def opened() -> Any:
        if file_format == "ipc stream":
            return pa.ipc.open_stream(str(path))
        return pa.dataset.dataset(path, format=file_format).scanner().to_reader()

    def batches(_: Sequence[str]) -> Iterator[Any]:
        with reading(path, pa.ArrowInvalid):
            yield from opened()

    with reading(path, pa.ArrowInvalid):
        return _scan_arrow(opened().schema, batches)


def scan_object(source: Any) -> pl.LazyFrame | None:
    """A plan for data that is not a path, or None if its type is unknown.

    No library is imported to check the type: one that is not yet imported cannot have made the
    data.
    """
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy()
    arrow, datasets, pandas = map(sys.modules.get, ("pyarrow", "pyarrow.dataset", "pandas"))
    if pandas and isinstance(source, pandas.DataFrame):
        return _from_pandas(source, pandas)
    if (iceberg := sys.modules.get("pyiceberg.table")) and isinstance(source, iceberg.Table):
        return pl.scan_iceberg(source)
    if datasets and isinstance(source, datasets.Dataset):
        if not _unsupported_columns(source.schema):
            return pl.scan_pyarrow_dataset(source)
        return _scan_arrow(source.schema, lambda names: source.to_batches(columns=names))
    if (
        arrow
        and isinstance(source, arrow.Table | arrow.RecordBatch)
        and not _unsupported_columns(source.schema)
    ):
        return _with_numerics(pl.DataFrame(source).lazy(), source.schema)
    return _scan_stream(source) if hasattr(source, "__arrow_c_stream__") else None


def _unsupported_columns(schema: Any) -> list[str]:
    return [field.name for field in schema if _UNSUPPORTED_TYPE.search(str(field.type))]


def _scan_arrow(schema: Any, batches: Callable[[Sequence[str]], Iterable[Any]]) -> pl.LazyFrame:
    import pyarrow as pa

    if len({*schema.names}) < len(schema):
        raise InputError("The data has two columns with one name, as after a join. Rename one.")
    unsupported = _unsupported_columns(schema)
    readable = pa.schema(f.with_type(pa.string()) if f.name in unsupported else f for f in schema)

    def frames(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        if unreadable := {*names} & {*unsupported}:
            name = next(iter(unreadable))
            raise bad_column(name, None, "has a type that Polars lacks. Cast it, or leave it out.")
        return (pl.DataFrame(batch.select(names)) for batch in batches(names))

    return _with_numerics(scan_batches(frames, pl.DataFrame(readable.empty_table()).schema), schema)


def _with_numerics(plan: pl.LazyFrame, schema: Any) -> pl.LazyFrame:
    """Read PostgreSQL's `numeric` as floats. ADBC gives it as text, and notes the original type."""
    numbers, dtypes = [], plan.collect_schema().dtypes()
    fault = "has numbers too long for a float. If it is an id, cast it to text in the query."
    for index, field in enumerate(schema):
        was_numeric = (field.metadata or {}).get(b"ADBC:postgresql:typname") == b"numeric"
        if was_numeric or getattr(field.type, "type_name", None) == "numeric":
            value = pl.nth(index)
            text = value.ext.storage() if isinstance(dtypes[index], pl.BaseExtension) else value
            number = text.cast(pl.Float64, strict=False)
            too_long = number.is_finite() & (number.abs() >= 2**53)
            exact = or_refuse(number, too_long, bad_column(field.name, None, fault))
            numbers.append(exact.alias(field.name))
    return plan.with_columns(numbers) if numbers else plan


def _scan_stream(source: Any) -> pl.LazyFrame:
    """Scan any object that streams Arrow data.

    A source that has a length, such as a DuckDB relation, can be read repeatedly. Any other, such
    as a cursor, can be read only once.
    """
    import pyarrow as pa

    stream, repeatable = pa.RecordBatchReader.from_stream, hasattr(type(source), "__len__")
    used_up = "This stream can be read only once. Make a new one, or collect its rows first."
    try:
        unread = [stream(source)]
    except (pa.ArrowException, OSError):
        raise InputError(f"The stream is not a table, or is closed. {used_up}") from None
    schema = (unread.pop() if repeatable else unread[0]).schema

    def batches(_: Sequence[str]) -> Iterator[Any]:
        started_before, rows = id(source) in _STARTED_STREAMS and not repeatable, 0
        if not (repeatable or unread) or (started_before and hasattr(source, "read_next_batch")):
            raise InputError(used_up)
        with suppress(TypeError):
            _STARTED_STREAMS[id(source)] = source
        for batch in stream(source) if repeatable else unread.pop():
            rows += batch.num_rows
            yield batch
        if not rows and not repeatable:
            raise InputError(f"The stream has no rows, and may have been read before. {used_up}")

    return _scan_arrow(schema, batches)


def without_pandas(frame: Given) -> Given:
    """Convert a pandas frame to a Polars one, and return anything else unchanged.

    A column that Arrow cannot hold gets the type Object.
    """
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        return frame
    return cast(Given, with_pandas_labels(_pandas_columns(frame, pandas).lazy()).collect())


def _pandas_columns(frame: Any, pandas: Any) -> pl.DataFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    if len({*map(str, frame.columns)}) < len(frame.columns):
        raise InputError("The pandas frame has two columns with one name. Rename one.")
    columns = {}
    for name, column in frame.rename(columns=str).items():
        dtype = getattr(column.dtype, "categories", column).dtype
        if isinstance(dtype, pandas.IntervalDtype | pandas.PeriodDtype):
            column = column.astype("category").cat.rename_categories(str)
        try:
            columns[name] = pl.Series(name, column)
        except (ValueError, TypeError, NotImplementedError, OverflowError):
            columns[name] = pl.Series(name, column.to_numpy(object), pl.Object)
    return pl.DataFrame(columns)


def _from_pandas(frame: Any, pandas: Any) -> pl.LazyFrame:
    rows = _pandas_columns(frame, pandas)
    mixed = [name for name, dtype in rows.schema.items() if dtype == pl.Object]
    if not mixed:
        return rows.lazy()

    def frames(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        if unreadable := {*names} & {*mixed}:
            name = next(iter(unreadable))
            fault = "of the pandas frame mixes types, or has one that Arrow lacks."
            raise bad_column(name, None, f'{fault} Convert it with .astype("string"), or drop it.')
        yield rows

    return scan_batches(frames, {**rows.schema, **dict.fromkeys(mixed, pl.String())})


def with_pandas_labels(plan: pl.LazyFrame) -> pl.LazyFrame:
    """Turn the intervals and periods that pandas stored into the text that pandas would show."""
    texts = []
    for index, (name, dtype) in enumerate(plan.collect_schema().items()):
        if not (isinstance(dtype, pl.BaseExtension) and dtype.ext_name().startswith("pandas.")):
            continue
        value, metadata = pl.nth(index).ext.storage(), json.loads(dtype.ext_metadata() or "{}")
        if closed := metadata.get("closed"):
            left = "[" if closed in ("left", "both") else "("
            right = "]" if closed in ("right", "both") else ")"
            text = sentence(left, value.struct[0], ", ", value.struct[1], right)
        elif period := _PERIODS.get(metadata.get("freq", "").partition("-")[0]):
            unit, _, date_format = period.partition("%")
            text = (
                pl.datetime(1970, 1, 1)
                .dt.offset_by(sentence(value, unit))
                .dt.to_string("%" + date_format)
            )
        else:
            error = bad_column(
                name, None, "holds pandas periods of a rare kind. Save them as text."
            )
            text = row_guard([(value.is_not_null(), error)]).cast(pl.String)
        texts.append(text.alias(name))
    return plan.with_columns(texts) if texts else plan
