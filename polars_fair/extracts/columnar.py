"""Data that has its own types: Parquet, Arrow and pandas."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import polars as pl

from polars_fair.errors import InputError, bad_column, warn
from polars_fair.extracts.paths import Format, reading
from polars_fair.extracts.streaming import scan_batches
from polars_fair.plans import refusal, sentence, stated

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
    if datasets and isinstance(source, datasets.Dataset):
        if not _unheld(source.schema):
            return pl.scan_pyarrow_dataset(source)
        return _scan_arrow(source.schema, lambda names: source.to_batches(columns=names))
    if arrow and isinstance(source, arrow.Table | arrow.RecordBatch) and not _unheld(source.schema):
        return pl.DataFrame(source).lazy()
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

    return scan_batches(frames, pl.DataFrame(held.empty_table()).schema)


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
        if not rows and before:
            raise InputError(used_up)
        if not rows and not again:
            warn(f"The stream has no rows. It may have been read before. {used_up}")

    return _scan_arrow(schema, batches)


def _from_pandas(frame: Any, pandas: Any) -> pl.LazyFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    if len({*map(str, frame.columns)}) < len(frame.columns):
        raise InputError("The pandas frame has two columns with one name. Rename one.")
    columns = {}
    for name, column in frame.rename(columns=str).items():
        dtype = getattr(column.dtype, "categories", column).dtype
        if isinstance(dtype, pandas.IntervalDtype | pandas.PeriodDtype):
            column = column.astype("category").cat.rename_categories(str)
        with suppress(ValueError, TypeError, NotImplementedError, OverflowError):
            columns[name] = pl.Series(name, column)
    rows = pl.DataFrame(columns)
    if rows.width == len(frame.columns):
        return rows.lazy()

    def frames(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for name in {*names} - {*columns}:
            fault = "of the pandas frame mixes types, or has one that Arrow lacks."
            raise bad_column(name, None, f'{fault} Convert it with .astype("string"), or drop it.')
        yield rows

    return scan_batches(frames, {n: rows.schema.get(n, pl.String()) for n in map(str, frame)})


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
            text = refusal(pl.when(value.is_not_null()).then(pl.lit(stated(error)))).cast(pl.String)
        texts.append(text.alias(name))
    return plan.with_columns(texts) if texts else plan
