"""What each database spells in its own way, beyond what SQLGlot translates.

In a template, `{0}` stands for a value.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from polars_fair.errors import unknown_name
from polars_fair.request.patient_ids import PIECE_BYTES


@dataclass(frozen=True)
class TextIds:
    """The steps from an id that is text to its number, as `request/patient_ids.py` defines it.

    Attributes:
        whole: The whole number that the text spells, or null.
        piece: Piece `j` of the text's bytes, as a number.
        total: The sum of `{1}` over every `j`.
    """

    whole: str
    piece: str
    total: str


@dataclass(frozen=True)
class Dialect:
    """One kind of database.

    Attributes:
        name: Its name in SQLGlot.
        known_as: Its other names, in URLs and in the names of drivers.
        exact_text: A value as text that is compared byte for byte, whatever its collation.
        type_name: The name of a value's type, if a function gives that.
        without_nan: A float, with NaN as null. Many databases put NaN above every threshold.
        floor: A number without its fraction.
        day: The date of a time that has no zone.
        utc_day: The date, in UTC, of one that has.
        month: The first day of a date's month.
        levels: How many of the ascending edges listed in `{1}` a float reaches, if a function
            gives that. `{2}` lists the steps of a binary search.
        end_mark: What `exact_text` appends, where trailing spaces would otherwise be ignored.
        misreads_floats: Whether a literal can come out one bit wrong, so that a ratio is safer.
        needs_fence: Whether the planner would repeat a costly expression wherever it is used.
        needs_boolean_keys: Whether the planner takes a key made of a score to have as many values
            as the score, and so sorts the rows. It knows that a Boolean has two.
        fast_grouping_sets: Whether it groups by one column much faster than by several.
        types: The type names that mean something else here than in other databases.
        text_ids: How it finds the bucket of an id that is text, if it can.
    """

    name: str
    known_as: tuple[str, ...]
    exact_text: str
    type_name: str | None = None
    without_nan: str = "{0}"
    floor: str = "FLOOR({0})"
    day: str = "CAST({0} AS DATE)"
    utc_day: str = "CAST({0} AT TIME ZONE 'UTC' AS DATE)"
    month: str = "CAST(DATE_TRUNC('MONTH', {0}) AS DATE)"
    levels: str | None = None
    end_mark: str = ""
    misreads_floats: bool = False
    needs_fence: bool = False
    needs_boolean_keys: bool = False
    fast_grouping_sets: bool = False
    types: Mapping[str, pl.DataType] = field(default_factory=dict)
    text_ids: TextIds | None = None


_UTC, _DIGITS, _WHOLE = pl.Datetime("us", "UTC"), 2 * PIECE_BYTES, "[+-]?[0-9]{{1,38}}([.]0*)?"
_ALL = (
    Dialect(
        "postgres",
        ("postgresql", "psycopg", "psycopg2", "pg8000"),
        '(CAST({0} AS TEXT) COLLATE "C")',
        # COALESCE gives the type under a domain.
        type_name="CAST(PG_TYPEOF(COALESCE({0}, NULL)) AS TEXT)",
        without_nan="NULLIF({0}, 'NaN')",
        month="CAST(DATE_TRUNC('MONTH', CAST({0} AS TIMESTAMP)) AS DATE)",
        levels="WIDTH_BUCKET({0}, CAST('{{{1}}}' AS DOUBLE PRECISION[]))",
        needs_fence=True,
        needs_boolean_keys=True,
        text_ids=TextIds(
            f"CASE WHEN {{0}} ~ '^{_WHOLE}$' THEN CAST({{0}} AS NUMERIC) END",
            "CAST(CAST('x' || LPAD(SUBSTR(ENCODE(CONVERT_TO({0}, 'UTF8'), 'hex'), "
            f"j * {_DIGITS} + 1, {_DIGITS}), 16, '0') AS BIT(64)) AS BIGINT)",
            "(SELECT COALESCE(SUM({1}), 0) FROM GENERATE_SERIES(0, "
            f"(LENGTH(CONVERT_TO({{0}}, 'UTF8')) + {PIECE_BYTES - 1}) / {PIECE_BYTES} - 1) AS j)",
        ),
    ),
    Dialect(
        "duckdb",
        (),
        '(CAST({0} AS VARCHAR) COLLATE "binary")',
        type_name="TYPEOF({0})",
        without_nan="NULLIF({0}, CAST('NaN' AS DOUBLE))",
        levels="CASE WHEN {0} IS NOT NULL THEN LIST_REDUCE([{2}], LAMBDA below, step: "
        "IF({0} >= [{1}][below + step], below + step, below), 0) END",
        fast_grouping_sets=True,
        types={"float": pl.Float32()},
        text_ids=TextIds(
            f"CASE WHEN REGEXP_FULL_MATCH({{0}}, '{_WHOLE}') "
            "THEN CAST(SPLIT_PART({0}, '.', 1) AS HUGEINT) END",
            f"CAST('0x' || SUBSTR(HEX(ENCODE({{0}})), j * {_DIGITS} + 1, {_DIGITS}) AS BIGINT)",
            f"COALESCE(LIST_SUM([{{1}} FOR j IN RANGE((STRLEN({{0}}) + {PIECE_BYTES - 1}) "
            f"// {PIECE_BYTES})]), 0)",
        ),
    ),
    Dialect(
        "sqlite",
        ("sqlite3",),
        "(CAST({0} AS TEXT) COLLATE BINARY)",
        floor="CAST({0} AS INTEGER)",
        misreads_floats=True,
        needs_fence=True,
    ),
    Dialect(
        "tsql",
        ("mssql", "sqlserver", "pymssql", "mssql_python", "microsoft sql server"),
        "((CAST({0} AS NVARCHAR(3999)) + N'|') COLLATE Latin1_General_BIN2)",
        month="DATEFROMPARTS(YEAR({0}), MONTH({0}), 1)",
        end_mark="|",
        types={"bit": pl.Boolean(), "tinyint": pl.UInt8(), "timestamp": pl.Binary()},
    ),
    Dialect(
        "snowflake",
        (),
        "COLLATE(CAST({0} AS VARCHAR), '')",
        type_name="SYSTEM$TYPEOF({0})",
        without_nan="NULLIF({0}, CAST('NaN' AS DOUBLE))",
        utc_day="CAST(CONVERT_TIMEZONE('UTC', {0}) AS DATE)",
    ),
    Dialect(
        "bigquery",
        ("google",),
        "COLLATE(CAST({0} AS STRING), '')",
        type_name="TYPEOF({0})",
        without_nan="IF(IS_NAN({0}), NULL, {0})",
        utc_day="DATE({0}, 'UTC')",
        month="DATE_TRUNC({0}, MONTH)",
        levels="RANGE_BUCKET({0}, [{1}])",
        types={"timestamp": _UTC},
    ),
    Dialect(
        "databricks",
        (),
        "(CAST({0} AS STRING) COLLATE UTF8_BINARY)",
        type_name="TYPEOF({0})",
        without_nan="NANVL({0}, NULL)",
        utc_day="CAST(CONVERT_TIMEZONE('UTC', CAST({0} AS TIMESTAMP_NTZ)) AS DATE)",
        types={"float": pl.Float32(), "timestamp": _UTC},
    ),
    Dialect(
        "oracle",
        ("oracledb", "cx_oracle"),
        "(TO_CHAR({0}) COLLATE BINARY)",
        without_nan="NANVL({0}, NULL)",
        day="TRUNC({0})",
        utc_day="TRUNC(SYS_EXTRACT_UTC({0}))",
        month="TRUNC({0}, 'MM')",
        types={"date": pl.Datetime("us")},
    ),
)
DIALECTS = {name: dialect for dialect in _ALL for name in (dialect.name, *dialect.known_as)}


def dialect_named(name: object) -> Dialect:
    """The dialect that the caller names."""
    if not isinstance(name, str) or name.lower() not in DIALECTS:
        raise unknown_name("dialect", name, [dialect.name for dialect in _ALL], "dialect")
    return DIALECTS[name.lower()]
