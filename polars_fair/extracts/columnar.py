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
from polars_fair.extracts.paths import Format, reading
from polars_fair.extracts.streaming import scan_batches
from polars_fair.lazy.expressions import sentence
from polars_fair.lazy.guards import or_refuse, row_guard

Given = TypeVar("Given")

# The Arrow types that Polars lacks. On some it panics.
_UNHELD = re.compile(r"\b(decimal256\(|\w+_(union<|interval\b)|run_end_encoded<|\w*list_view<)")
# A pandas period is so many of these since 1970.
_PERIODS = {"Y": "y%Y", "A": "y%Y", "Q": "q%YQ%q", "D": "d%F", "h": "h%F %H:00", "M": "mo%Y-%m"}
_STARTED: WeakValueDictionary[int, Any] = WeakValueDictionary()


def schema_of(path: Path, found: Format) -> pl.Schema | None:
    """A file's own columns, if Polars can hold them. This finds a file that is cut short."""
    with reading(path), suppress(pl.exceptions.PanicException):
        schema = scan_columnar([path], found, {}).collect_schema()
        if not any(isinstance(t, pl.Decimal) and (t.precision or 0) > 38 for t in schema.values()):
            return schema
    return None


def scan_columnar(files: Sequence[Path], found: Format, hive: Mapping[str, Any]) -> pl.LazyFrame:
    """One scan of files that have the same columns."""
    scan = pl.scan_parquet if found == "parquet" else pl.scan_ipc
    return scan(list(files), glob=False, hive_partitioning=bool(hive), hive_schema=hive or None)


def scan_through_arrow(path: Path, found: Format) -> pl.LazyFrame:
    """An Arrow stream, or a file that Polars cannot open."""
    import pyarrow as pa
    import pyarrow.dataset

    def opened() -> Any:
        if found == "ipc stream":
            return pa.ipc.open_stream(str(path))
        return pa.dataset.dataset(path, format=found).scanner().to_reader()

    def batches(_: Sequence[str]) -> Iterator[Any]:
        with reading(path, pa.ArrowInvalid):
            yield from opened()

    with reading(path, pa.ArrowInvalid):
        return _scan_arrow(opened().schema, batches)


def scan_object(source: Any) -> pl.LazyFrame | None:
    """A plan for data that is not a path, or None. A library not yet imported did not make it."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy()
    arrow, datasets, pandas = map(sys.modules.get, ("pyarrow", "pyarrow.dataset", "pandas"))
    if pandas and isinstance(source, pandas.DataFrame):
        return _from_pandas(source, pandas)
    if (iceberg := sys.modules.get("pyiceberg.table")) and isinstance(source, iceberg.Table):
        return pl.scan_iceberg(source)
    if datasets and isinstance(source, datasets.Dataset):
        if not _unheld(source.schema):
            return pl.scan_pyarrow_dataset(source)
        return _scan_arrow(source.schema, lambda names: source.to_batches(columns=names))
    if arrow and isinstance(source, arrow.Table | arrow.RecordBatch) and not _unheld(source.schema):
        return _with_numerics(pl.DataFrame(source).lazy(), source.schema)
    return _scan_stream(source) if hasattr(source, "__arrow_c_stream__") else None


def _unheld(schema: Any) -> list[str]:
    return [field.name for field in schema if _UNHELD.search(str(field.type))]


def _scan_arrow(schema: Any, batches: Callable[[Sequence[str]], Iterable[Any]]) -> pl.LazyFrame:
    import pyarrow as pa

    if len({*schema.names}) < len(schema):
        raise InputError("The data has two columns with one name, as after a join. Rename one.")
    unheld = _unheld(schema)
    held = pa.schema(f.with_type(pa.string()) if f.name in unheld else f for f in schema)

    def frames(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for name in {*names} & {*unheld}:
            raise bad_column(name, None, "has a type that Polars lacks. Cast it, or leave it out.")
        return (pl.DataFrame(batch.select(names)) for batch in batches(names))

    return _with_numerics(scan_batches(frames, pl.DataFrame(held.empty_table()).schema), schema)


def _with_numerics(plan: pl.LazyFrame, schema: Any) -> pl.LazyFrame:
    """ADBC gives PostgreSQL's `numeric` as text, and notes the type that it had."""
    numbers, dtypes = [], plan.collect_schema().dtypes()
    fault = "has numbers too long for a float. If it is an id, cast it to text in the query."
    for index, field in enumerate(schema):
        noted = (field.metadata or {}).get(b"ADBC:postgresql:typname") == b"numeric"
        if noted or getattr(field.type, "type_name", None) == "numeric":
            value = pl.nth(index)
            text = value.ext.storage() if isinstance(dtypes[index], pl.BaseExtension) else value
            number = text.cast(pl.Float64, strict=False)
            too_long = number.is_finite() & (number.abs() >= 2**53)
            exact = or_refuse(number, too_long, bad_column(field.name, None, fault))
            numbers.append(exact.alias(field.name))
    return plan.with_columns(numbers) if numbers else plan


def _scan_stream(source: Any) -> pl.LazyFrame:
    """What has a length, such as a DuckDB relation, gives its rows anew. A cursor does not."""
    import pyarrow as pa

    stream, again = pa.RecordBatchReader.from_stream, hasattr(type(source), "__len__")
    used_up = "This stream can be read only once. Make a new one, or collect its rows first."
    try:
        unread = [stream(source)]
    except (pa.ArrowException, OSError):
        raise InputError(f"The stream is not a table, or is closed. {used_up}") from None
    schema = (unread.pop() if again else unread[0]).schema

    def batches(_: Sequence[str]) -> Iterator[Any]:
        before, rows = id(source) in _STARTED and not again, 0
        if not (again or unread) or (before and hasattr(source, "read_next_batch")):
            raise InputError(used_up)
        with suppress(TypeError):
            _STARTED[id(source)] = source
        for batch in stream(source) if again else unread.pop():
            rows += batch.num_rows
            yield batch
        if not rows and not again:
            raise InputError(f"The stream has no rows, and may have been read before. {used_up}")

    return _scan_arrow(schema, batches)


def without_pandas(frame: Given) -> Given:
    """A pandas frame as a Polars one. A column that Arrow cannot hold is one of objects."""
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
        for name in {*names} & {*mixed}:
            fault = "of the pandas frame mixes types, or has one that Arrow lacks."
            raise bad_column(name, None, f'{fault} Convert it with .astype("string"), or drop it.')
        yield rows

    return scan_batches(frames, {**rows.schema, **dict.fromkeys(mixed, pl.String())})


def with_pandas_labels(plan: pl.LazyFrame) -> pl.LazyFrame:
    """Spell the intervals and periods that pandas stored as it would show them."""
    texts = []
    for index, (name, dtype) in enumerate(plan.collect_schema().items()):
        if not (isinstance(dtype, pl.BaseExtension) and dtype.ext_name().startswith("pandas.")):
            continue
        value, facts = pl.nth(index).ext.storage(), json.loads(dtype.ext_metadata() or "{}")
        if closed := facts.get("closed"):
            left, right = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
            text = sentence(left, value.struct[0], ", ", value.struct[1], right)
        elif period := _PERIODS.get(facts.get("freq", "").partition("-")[0]):
            unit, _, form = period.partition("%")
            text = (
                pl.datetime(1970, 1, 1).dt.offset_by(sentence(value, unit)).dt.to_string("%" + form)
            )
        else:
            error = bad_column(
                name, None, "holds pandas periods of a rare kind. Save them as text."
            )
            text = row_guard([(value.is_not_null(), error)]).cast(pl.String)
        texts.append(text.alias(name))
    return plan.with_columns(texts) if texts else plan
