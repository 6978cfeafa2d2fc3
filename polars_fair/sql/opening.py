"""Open the rows in a database, so that a request can be counted there."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_fair.errors import InputError, missing_extra
from polars_fair.options import InDatabase
from polars_fair.sql.connection import Database, opened
from polars_fair.sql.dialects import dialect_named

if TYPE_CHECKING:
    from polars_fair.sql.totals import DatabaseRows

_NUMBERS = ("y_score", "weight", "frequency", "bands")
_SAFE_CAST = (
    "SQLite's CAST would turn a blank or NA into 0, so write "
    "CASE WHEN x GLOB '*[0-9]*' THEN CAST(x AS REAL) END."
)


@contextmanager
def rows_in(
    connection: Any,
    where: InDatabase,
    names: Collection[str],
    schema: Mapping[str, Any] | None = None,
) -> Iterator["DatabaseRows"]:
    """Find some columns. With a `schema`, the database is not asked, and need not be connected."""
    if not find_spec("sqlglot"):
        raise missing_extra("Counting in a database", "sql")
    from polars_fair.sql import relation, source, totals, writing

    unconnected = connection is None and schema is not None
    with (
        nullcontext(Database(None, dialect_named(where.dialect)))
        if unconnected
        else opened(connection, where.dialect)
    ) as database:
        rows = relation.relation_of(where.table, where.select, database.dialect)
        columns = (
            relation.columns_of(database, rows, names)
            if schema is None
            else relation.stated_columns(schema, names)
        )
        found = source.Source(writing.Writer(database.dialect), rows, columns)
        try:
            yield totals.DatabaseRows(database, found)
        except InputError as error:
            stored = columns.get(error.column or "")
            is_text = stored is not None and stored.dtype == pl.String
            if database.dialect.name == "sqlite" and is_text and error.argument in _NUMBERS:
                wording = f"{error.wording} {_SAFE_CAST}"
                raise InputError(wording, column=error.column, argument=error.argument) from None
            raise
