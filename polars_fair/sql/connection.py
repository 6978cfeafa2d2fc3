"""Open any kind of connection, and run a query. No password or cell gets into an error."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument, missing_extra, two_ways, type_name
from polars_fair.sql.dialects import DIALECTS, Dialect, dialect_named

Result = TypeVar("Result")

_ROWS_AT_ONCE = 50_000
_URL = two_ways("The URL", "The URL in --database")
# The classes of SQLSTATE codes for a connection that broke, or that the server ended.
_LOST, _NOT_ALLOWED = ("08", "57P"), "42501"
# Drivers give no code for a failure to connect, so their words are all that tells its cause.
_CAUSES = {
    "refused the login. Check the user's name and the password": (
        r"(?i)authentication|password|login failed|logon denied|pg_hba|role .* does not exist"
    ),
    "has no database of that name": r"(?i)database .* does not exist|cannot open database",
}


@dataclass(frozen=True)
class Database:
    """An open connection.

    Attributes:
        connection: A DB-API connection. Those of ADBC and DuckDB are such.
        dialect: The SQL that it speaks.
    """

    connection: Any
    dialect: Dialect

    def described(self, query: str, failure: str) -> list[Any]:
        """The DB-API description of a query's columns. Any error starts with `failure`."""
        return self._run(query, lambda cursor: [*cursor.description], failure)

    def rows(self, query: str, failure: str) -> list[tuple[Any, ...]]:
        """A result of a few rows."""
        rows = self._run(query, lambda cursor: cursor.fetchall(), failure)
        if any(isinstance(row, Mapping) for row in rows):
            raise bad_argument("connection", "gives rows as dicts. Open one that gives tuples.")
        return [*map(tuple, rows)]

    def frame(self, query: str, schema: pl.Schema, failure: str) -> pl.DataFrame:
        """A result with known columns."""

        def fetched(cursor: Any) -> pl.DataFrame:
            if hasattr(cursor, "adbc_statement"):
                return _typed(pl.DataFrame(cursor.fetch_arrow_table()), schema)
            if _library(cursor) == "duckdb":
                return _typed(pl.DataFrame(cursor), schema)
            parts = [schema.to_frame()]
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                parts.append(pl.DataFrame([*map(tuple, rows)], schema, orient="row"))
            return pl.concat(parts)

        return self._run(query, fetched, failure)

    def _run(self, query: str, fetch: Callable[[Any], Result], failure: str) -> Result:
        try:
            if _library(self.connection) == "duckdb":
                # Its cursors are new connections, which cannot see registered frames.
                return fetch(self.connection.sql(query))
            cursor = self.connection.cursor()
            try:
                if hasattr(cursor, "adbc_statement") and self.dialect.name == "sqlite":
                    # This driver would choose each column's type from the first 1,024 rows.
                    cursor.adbc_statement.set_options(
                        **{"adbc.sqlite.query.batch_rows": "2000000000"}
                    )
                cursor.execute(query)
                return fetch(cursor)
            finally:
                with suppress(Exception):
                    cursor.close()
        except Exception as error:
            ours = self._without_cells(error, failure)
        # Raised outside the `except` block, so that the driver's error is not attached to it.
        raise ours

    def _without_cells(self, error: Exception, failure: str) -> Exception:
        """An error that gives only the name and the code of the database's own."""
        state = str(getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or "")
        name = f"{type(error).__name__} {state}".strip()
        is_remote = self.dialect.name not in ("sqlite", "duckdb")
        is_broken = not state and type(error).__name__ in ("OperationalError", "InterfaceError")
        if is_remote and (state.startswith(_LOST) or is_broken):
            return ConnectionError(f"The connection to the database was lost ({name}). Try again.")
        if state == _NOT_ALLOWED:
            return InputError(
                f"This user may not read those rows ({name}). Ask for SELECT on them."
            )
        return InputError(
            f"{failure} The database gave {name}. Its message is left out, since it can quote "
            "patient data."
        )


def _typed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Name and type the columns by position: some databases change the case of names."""
    return frame.select(
        pl.nth(index).cast(dtype).alias(name) for index, (name, dtype) in enumerate(schema.items())
    )


def _library(value: object) -> str:
    return type(value).__module__.partition(".")[0].lstrip("_").lower()


@contextmanager
def opened(connection: Any, dialect: str | None) -> Iterator[Database]:
    """A connection that the caller opened stays open. One that is made here is closed."""
    named = None if dialect is None else dialect_named(dialect)
    with ExitStack() as cleanup:
        if isinstance(connection, str) or type(connection).__name__ == "URL":
            connection = _from_url(connection, cleanup)
        name = _library(connection)
        if name == "sqlalchemy":
            # A session has a connection, and an engine has a pool of them.
            connection = connection.connection() if hasattr(connection, "get_bind") else connection
            name = connection.dialect.name
            if hasattr(connection, "raw_connection"):
                connection = cleanup.enter_context(_connected(connection.connect))
            connection = connection.connection.dbapi_connection
        elif hasattr(connection, "adbc_get_info"):
            name = _connected(connection.adbc_get_info)["vendor_name"]
        if not hasattr(connection, "cursor"):
            kinds = "a URL, or a DB-API, ADBC, SQLAlchemy or DuckDB connection"
            raise bad_argument("connection", f"takes {kinds}, not {type_name(connection)}.")
        if (found := named or DIALECTS.get(name.lower())) is None:
            raise InputError(
                f"The SQL dialect of {name!r} is not known. Name it in {arg('dialect')}.",
                argument="dialect",
            )
        yield Database(connection, found)


def _from_url(given: Any, cleanup: ExitStack) -> Any:
    try:
        import sqlalchemy
    except ImportError:
        raise missing_extra("A database's URL", "sql") from None
    url = None
    with suppress(sqlalchemy.exc.ArgumentError, ValueError):
        url = sqlalchemy.make_url(given)
    if url is None or "@" in (url.host or ""):
        raise InputError(
            f"{_URL} cannot be read. Write it like postgresql://user:password@host/name, with any "
            "@ in the password as %40. For a file, write sqlite:///name.db or duckdb:///name.db.",
            argument="database",
        )
    kind = url.get_backend_name()
    if kind in ("sqlite", "duckdb") and not (url.query or os.path.isfile(url.database or "")):
        raise InputError(f"There is no database file {url.database or ''!r}. Check the path.")
    try:
        if kind == "duckdb":
            import duckdb

            path = url.database or ""
            return cleanup.enter_context(_connected(lambda: duckdb.connect(path, read_only=True)))
        engine = sqlalchemy.create_engine(
            url.set(drivername="postgresql") if kind == "postgres" else url
        )
    except ImportError as error:
        raise ImportError(
            f"That database needs the driver {error.name}. Install it with pip."
        ) from None
    except sqlalchemy.exc.NoSuchModuleError:
        raise ImportError(
            f"No driver for {url.drivername!r} is installed for SQLAlchemy."
        ) from None
    cleanup.callback(engine.dispose)
    return engine


def _connected(connect: Callable[[], Result]) -> Result:
    try:
        return connect()
    except Exception as error:
        causes = (cause for cause, words in _CAUSES.items() if re.search(words, str(error)))
        cause, name = next(causes, None), type(error).__name__
    if cause:
        raise InputError(f"The database's server {cause}.", argument="database")
    raise ConnectionError(f"The database cannot be reached or opened ({name}). Check its address.")
