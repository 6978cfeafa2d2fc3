"""Open the rows in a database, so that a request can be counted there."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from polars_fair.errors import missing_extra
from polars_fair.options import InDatabase
from polars_fair.sql.connection import Database, opened
from polars_fair.sql.dialects import dialect_named

if TYPE_CHECKING:
    from polars_fair.sql.totals import DatabaseRows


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
        yield totals.DatabaseRows(
            database, source.Source(writing.Writer(database.dialect), rows, columns)
        )
