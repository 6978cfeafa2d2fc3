"""Read stored counts back, with their labels exact."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, bad_argument
from polars_fair.extracts.columnar import scan_columnar
from polars_fair.extracts.listing import expand
from polars_fair.extracts.paths import Paths, format_of, named, reading
from polars_fair.formats.opening import open_table
from polars_fair.formats.stored import Collected, StoredTable, recognise
from polars_fair.storage.compatibility import check_addable, check_mergeable
from polars_fair.storage.store import refuse_strays
from polars_fair.storage.strata import named_alike, refuse_other_dates, typed_alike
from polars_fair.storage.text import blaming, from_text

_SOURCE = "source"


def read_tables(
    paths: Paths | Mapping[str, Paths], storage_options: Mapping[str, str] | None = None
) -> Collected:
    """Read some files, check that they belong together, and add them up."""
    sources: list[tuple[str | None, Path]]
    if not isinstance(paths, Mapping):
        sources = [(None, path) for path in expand(paths, storage_options)]
    elif paths and all(isinstance(name, str) for name in paths):
        sources = [
            (name, path) for name, given in paths.items() for path in expand(given, storage_options)
        ]
    else:
        raise bad_argument("paths", "as a dict needs names as its keys: {'Leeds': 'a.parquet'}.")
    tables = named_alike([(path, _read(path)) for _, path in sources])
    check_mergeable(tables)
    refuse_strays([(path, table.frame) for path, table in tables])
    retyped = typed_alike([table for _, table in tables])
    typed_tables = [*zip((path for path, _ in tables), retyped, strict=True)]
    refuse_other_dates(typed_tables)
    frames = [
        table.frame if name is None else _from_source(name, path, table.frame)
        for (name, _), (path, table) in zip(sources, typed_tables, strict=True)
    ]
    try:
        added = merged(
            StoredTable(pl.concat(frames, how="diagonal"), tables[0][1].kind), exact_labels=True
        )
    except InputError:
        # Checking each file on its own is slow, so it is done only to find the one at fault.
        for path, table in tables:
            with blaming(path):
                merged(table, exact_labels=True)
        raise
    check_addable(typed_tables, [name for name, _ in sources])
    return added


def merged(table: Collected, by: Sequence[str] | None = None, *, exact_labels: bool) -> Collected:
    """A counts or score table checked, added up and in order, with only the strata in `by`."""
    return open_table(table, by, exact_labels=exact_labels).collected("in-memory")


def _read(path: Path) -> Collected:
    found = format_of(path)
    with reading(path):
        if found == "parquet":
            table = _recognised(path, scan_columnar([path], "parquet", {}).collect())
        elif found == "ipc":
            table = _recognised(path, pl.read_ipc(path.read_bytes()))
        elif found == "text":
            table = from_text(path)
        else:
            raise InputError(f"{named(path)} is not Parquet, CSV or JSON. Store counts as those.")
    with blaming(path):
        types = table.types().items()
        casts = [pl.col(name).cast(dtype) for name, dtype in types if table.schema[name] != dtype]
        return replace(table, frame=table.frame.with_columns(casts)) if casts else table


def _recognised(path: Path, frame: pl.DataFrame) -> Collected:
    with blaming(path):
        return recognise(frame)


def _from_source(name: str, path: Path, table: pl.DataFrame) -> pl.DataFrame:
    if _SOURCE in table:
        fault = f"{named(path)} already has a stratum called {_SOURCE!r}."
        raise InputError(f"{fault} List the files without names.", column=_SOURCE)
    return table.clone().insert_column(0, pl.Series(_SOURCE, [name] * table.height, pl.String))
