"""The options that say where in a database the rows are."""

from dataclasses import dataclass

from polars_fair.options.command_line import one
from polars_fair.options.declaring import Section, option

DATABASE_VARIABLE = "POLARS_FAIR_DATABASE"


@dataclass(frozen=True, eq=False)
class InDatabase(Section):
    """Rows that are counted where they are. In Python, the database is the first argument."""

    heading = "rows in a database, instead of files"

    database: str | None = option(
        None,
        "Such as postgresql://user@host/name. To keep a password out of sight, put the URL in "
        f"{DATABASE_VARIABLE}.",
        one("URL"),
    )
    table: str | None = option(None, "The table or view, such as schema.cohort.", one("NAME"))
    select: str | None = option(
        None, "A SELECT statement that gives the rows, instead of a table.", one("SQL")
    )
    dialect: str | None = option(
        None,
        "One of postgres, duckdb, sqlite, tsql, snowflake, bigquery, databricks and oracle. By "
        "default the connection's.",
        one("NAME"),
    )
