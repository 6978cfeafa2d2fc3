"""Counting in PostgreSQL and in DuckDB, beside hand-written queries there."""

import tempfile

import adbc_driver_postgresql.dbapi
import duckdb
import polars as pl

from bench.encounters import ATTRIBUTES, encounters
from bench.harness import Bench, Entry, table, times
from bench.postgres import postgres_url

_COLUMNS = [*ATTRIBUTES, "patient_id", "risk", "outcome"]


def run(bench: Bench) -> str:
    (file,) = encounters(bench.rows(20_000_000))
    with postgres_url() as url:
        rows = pl.read_parquet(file, columns=_COLUMNS, n_rows=bench.rows(5_000_000))
        with (
            adbc_driver_postgresql.dbapi.connect(url, autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            cursor.adbc_ingest("visits", rows.to_arrow())
            cursor.executescript("VACUUM ANALYZE visits")
        results = [_raced(bench, "PostgreSQL, 5M visits", url)]
    with tempfile.TemporaryDirectory() as folder:
        with duckdb.connect(path := f"{folder}/visits.db") as connection:
            connection.read_parquet(file).select(*_COLUMNS).create("visits")
        results.append(_raced(bench, "DuckDB, 20M visits", f"duckdb:///{path}"))
    header = [
        "Six text attributes",
        "By hand",
        "Our query's time over that",
        "Our whole call's",
        "Our process",
    ]
    return table(header, results)


def _raced(bench: Bench, name: str, url: str) -> list[str]:
    given = {"url": url, "attributes": ATTRIBUTES}
    queries = (Entry("By hand", "warehouse:by_hand", given | {"staged": s}) for s in (False, True))
    ours = (Entry(name, "warehouse:ours", given | {"whole_call": w}) for w in (True, False))
    call, query, *others = bench.race(*ours, *queries, rounds=5)
    best = min(others, key=lambda result: result.seconds)
    return [
        name,
        best.time,
        *(times(own.seconds / best.seconds) for own in (query, call)),
        call.memory,
    ]
