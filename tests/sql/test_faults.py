"""What goes wrong with a database is named, and no password or patient's value gets out."""

import re
import sqlite3
import traceback
from contextlib import closing
from urllib.parse import urlsplit

import polars as pl
import pytest
import sqlglot
from sqlglot import exp

import polars_fair

OPTIONS = {"y_true": "y", "y_score": "s", "threshold": 0.2, "sensitive": "g"}
ROWS = pl.DataFrame({"y": 1, "s": 0.5, "g": "a", "id": [f"MRN{k}" for k in range(1_500)]})


def failure(connection, kind=polars_fair.InputError, **options):
    """Everything that a log would show of the error."""
    with pytest.raises(kind) as caught:
        polars_fair.sql.counts(connection, **OPTIONS | options)
    assert "\n" not in str(caught.value)
    assert caught.value.__context__ is None or caught.value.__suppress_context__
    return "".join(traceback.format_exception_only(caught.value))


@pytest.mark.parametrize(
    "options", [{"sensitive": "id"}, {"sensitive": [("g", "id")]}, {"by": "id", "max_strata": 100}]
)
def test_an_id_is_refused_and_none_of_its_values_comes_back(warehouse, options):
    warehouse.load(ROWS)
    assert "'id'" in failure(warehouse.url, table="cohort", **options)
    with warehouse.plain() as connection:
        text = polars_fair.sql.query(connection, table="cohort", **OPTIONS | options)
        (returned,) = connection.execute(text).fetchall()
    assert "MRN" not in str(returned)


def test_a_missing_table_or_column_is_named(warehouse):
    warehouse.load(ROWS.rename({"g": "race"}))
    assert "no table 'cohorts'" in failure(warehouse.url, table="cohorts")
    assert "'rase'. Did you mean 'race'" in failure(warehouse.url, table="cohort", sensitive="rase")
    assert "select=" in failure(warehouse.url, select="SELECT nothing FROM cohort")


@pytest.mark.parametrize(
    "select", ["DELETE FROM cohort", "SELECT 1; DROP TABLE cohort", "", "SELECT 'a"]
)
def test_only_one_select_is_taken(warehouse, select):
    warehouse.load(ROWS)
    assert "one SELECT" in failure(warehouse.url, select=select)


def test_the_database_s_own_message_is_left_out(postgres):
    postgres.load(ROWS)
    shown = failure(postgres.url, select="SELECT y, g, CAST(id AS REAL) AS s FROM cohort")
    assert "22P02" in shown
    assert "MRN" not in shown


def test_a_read_only_user_can_count_and_one_with_no_right_is_told(postgres):
    postgres.load(ROWS)
    with postgres.plain() as connection:
        connection.execute("SET default_transaction_read_only = on")
        assert (
            polars_fair.sql.counts(connection, table="public.cohort", **OPTIONS)["n"].item()
            == 1_500
        )
        connection.execute("SET ROLE pg_monitor")
        assert "may not read" in failure(connection, table="cohort")


def test_a_lost_connection_is_named(postgres):
    postgres.load(ROWS)
    select = "SELECT * FROM cohort WHERE pg_terminate_backend(pg_backend_pid())"
    assert "was lost" in failure(postgres.url, ConnectionError, select=select)


def test_a_failure_to_connect_is_named_without_the_password(postgres):
    password, url = urlsplit(postgres.url).password, postgres.url
    for changed, kind, words in [
        (url.replace(password, f"{password}x"), polars_fair.InputError, "refused the login"),
        (url.replace(password, f"a@{password}"), polars_fair.InputError, "%40"),
        (url.replace("://", ":/"), polars_fair.InputError, "cannot be read"),
        (url + "x", polars_fair.InputError, "no database of that name"),
        (url.replace("postgresql", "postgresql+pg8000"), ImportError, "pg8000"),
        (url.replace("postgresql", "nosuchbase"), ImportError, "nosuchbase"),
    ]:
        shown = failure(changed, kind, table="cohort")
        assert words in shown
        assert password not in shown


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_missing_file_is_not_created(kind, tmp_path):
    assert "no database file" in failure(f"{kind}:///{tmp_path}/a.db", table="cohort")
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("dialect", ["tsql", "snowflake", "bigquery", "databricks", "oracle"])
@pytest.mark.parametrize(
    "options", [{}, {"threshold": None, "cluster": "k", "weight": "s", "by": "d"}]
)
def test_a_dialect_that_is_not_run_here_gets_one_query_that_parses(dialect, options):
    schema = {
        "y": pl.Boolean,
        "s": pl.Float32,
        "g": pl.String,
        "k": pl.Int64,
        "d": pl.Decimal(9, 2),
    }
    text = polars_fair.sql.query(table="a.b", dialect=dialect, schema=schema, **OPTIONS | options)
    (statement,) = sqlglot.parse(text, dialect)
    assert isinstance(statement, exp.Select)
    assert sum(table.name.lower() == "b" for table in statement.find_all(exp.Table)) == 1

    def depth(node):
        return 0 if node is None else 1 + depth(node.find_ancestor(exp.Case))

    assert max(map(depth, statement.find_all(exp.Case))) <= 10


def test_a_blank_among_sqlite_s_numbers_is_a_null():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (y INTEGER, s REAL, g TEXT)")
        rows = [(1, 0.9, "a"), (1, "", "a"), ("", 0.1, "a"), (0, 0.1, "a")]
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        counts = polars_fair.sql.counts(connection, table="t", **OPTIONS, incomplete="drop")
        assert counts.select("tp", "fn", "tn", "excluded").rows() == [(1, 0, 1, 2)]
        connection.execute("INSERT INTO t VALUES (1, 'NA', 'a')")
        cast = re.search("CASE .* END", failure(connection, table="t"))[0].replace("x", "s")
        select = f"SELECT y, g, {cast} AS s FROM t"
        counts = polars_fair.sql.counts(connection, select=select, **OPTIONS, incomplete="drop")
        assert counts.select("tp", "fn", "tn", "excluded").rows() == [(1, 0, 1, 3)]


def test_a_column_that_a_join_has_twice_is_refused(warehouse):
    warehouse.load(ROWS.head(3))
    select = "SELECT a.*, b.g FROM cohort a JOIN cohort b ON a.id = b.id"
    assert "more than once" in failure(warehouse.url, select=select)


def test_a_connection_that_gives_dicts_is_named():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = lambda _, row: dict(enumerate(row))
        assert "dicts" in failure(connection, select="SELECT 1 AS y, 0.5 AS s, 'a' AS g")
