"""PostgreSQL on loopback, DuckDB and SQLite, and every way of connecting to each."""

import sqlite3
from contextlib import closing

import adbc_driver_duckdb.dbapi
import adbc_driver_postgresql.dbapi
import adbc_driver_sqlite.dbapi
import duckdb
import polars as pl
import psycopg
import pytest
import sqlalchemy

from bench.postgres import postgres_url

_ADBC = {
    "postgres": adbc_driver_postgresql.dbapi,
    "duckdb": adbc_driver_duckdb.dbapi,
    "sqlite": adbc_driver_sqlite.dbapi,
}


class Warehouse:
    """One database."""

    def __init__(self, kind, place):
        self.kind, self.place = kind, place
        self.url = place if kind == "postgres" else f"{kind}:///{place}"

    def plain(self):
        if self.kind == "postgres":
            return psycopg.connect(self.place, autocommit=True)
        if self.kind == "sqlite":
            return closing(sqlite3.connect(self.place, isolation_level=None))
        return duckdb.connect(self.place)

    def adbc(self):
        return _ADBC[self.kind].connect(self.place, autocommit=True)

    def alchemy(self):
        return sqlalchemy.create_engine(self.url, poolclass=sqlalchemy.NullPool).connect()

    def run(self, *statements):
        with self.plain() as connection:
            for statement in ("DROP TABLE IF EXISTS cohort", *statements):
                connection.execute(statement)

    def load(self, rows):
        """Make the table `cohort`, and give its rows as the database holds them."""
        rows = rows.cast({pl.selectors.enum(): pl.String})
        if self.kind == "sqlite":
            kinds = pl.selectors.integer() | pl.selectors.boolean()
            rows = rows.cast(
                {kinds: pl.Int64, pl.Float32: pl.Float64, pl.selectors.temporal(): pl.String}
            )
            rows = rows.fill_nan(None)
        self.run()
        with self.adbc() as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("cohort", rows.to_arrow())
        return rows


@pytest.fixture(scope="session")
def postgres():
    with postgres_url() as url:
        yield Warehouse("postgres", url)


@pytest.fixture(params=[*_ADBC])
def warehouse(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres")
    return Warehouse(request.param, str(tmp_path / "warehouse.db"))
