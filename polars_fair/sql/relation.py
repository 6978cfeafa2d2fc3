"""The table or the query that holds the rows, and the names and types of its columns."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from polars_fair.errors import InputError, arg, bad_argument, bad_column, unknown_column
from polars_fair.sql.connection import Database
from polars_fair.sql.dialects import Dialect

_PART = re.compile(
    r'"((?:[^"]|"")+)"(?:\.|$)|`([^`.]+)`(?:\.|$)|\[([^]]+)](?:\.|$)|([^.]+)(?:\.|$)'
)
_DECIMAL = re.compile(r"(?:decimal|(?:big)?numeric|number)(?:\((\d+), ?(\d+)\))?|(?:small)?money")
_UNUSABLE = re.compile(
    r".*\[\d*]$|array|struct|map|union|object|json|blob|bytea|bytes|(var)?binary|raw"
)
_TYPES: dict[str, pl.DataType] = {
    r"bool(ean)?": pl.Boolean(),
    r"tinyint": pl.Int8(),
    r"smallint": pl.Int16(),
    r"int(eger)?": pl.Int32(),
    r"bigint|int64|u?hugeint|u(tinyint|smallint|integer|bigint)": pl.Int64(),
    r"real|binary_float": pl.Float32(),
    r"double( precision)?|float(64)?|binary_double": pl.Float64(),
    r"date": pl.Date(),
    r"timestamp( with time zone|_l?tz)|datetimeoffset": pl.Datetime("us", "UTC"),
    r"timestamp.*|(small)?datetime2?": pl.Datetime("us"),
    r'"?(null|void)"?': pl.Null(),
}


@dataclass(frozen=True)
class Relation:
    """The rows, as the caller named them.

    Attributes:
        text: What can follow FROM: a quoted name, or a query in brackets.
        failure: How the error starts if the database cannot describe them.
    """

    text: str
    failure: str


def relation_of(table: object, select: object, dialect: Dialect) -> Relation:
    """Check `table` and `select`."""
    if (table is None) == (select is None):
        raise InputError(f"Give either {arg('table')} or {arg('select')}.", argument="table")
    if select is not None:
        failure = f"The query in {arg('select')} is not valid, or names something that is missing."
        return Relation(f"(\n{_one_query(select, dialect)}\n)", failure)
    if not isinstance(table, str) or not table or _PART.sub("", table):
        raise bad_argument("table", "takes a name such as schema.cohort.")
    parts = []
    for quoted, *others, plain in _PART.findall(table):
        name = exp.to_identifier(quoted.replace('""', '"') or "".join(others) or plain, quoted=True)
        if re.fullmatch(r"\w+", plain) and dialect.name != "bigquery":
            # A plain name gets the case that the database would give it.
            name = exp.to_identifier(plain, quoted=False)
            name = sqlglot.Dialect.get_or_raise(dialect.name).normalize_identifier(name)
        parts.append(quoted_name(name.name, dialect))
    failure = f"There is no table {table!r}. Check its schema, and put quotes around any capitals."
    return Relation(".".join(parts), failure)


def quoted_name(name: str, dialect: Dialect) -> str:
    """A name as SQL, whatever it holds."""
    return exp.to_identifier(name, quoted=True).sql(dialect.name)


def _one_query(select: object, dialect: Dialect) -> str:
    """The caller's text as it is, without a closing semicolon."""
    try:
        tokens = sqlglot.tokenize(select, dialect.name) if isinstance(select, str) else []
    except sqlglot.errors.TokenError:
        tokens = []
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    kinds = [token.token_type for token in tokens]
    starts = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.L_PAREN)
    if not kinds or kinds[0] not in starts or TokenType.SEMICOLON in kinds:
        raise bad_argument("select", "takes one SELECT statement.")
    return str(select)[: tokens[-1].end + 1]


@dataclass(frozen=True)
class StoredColumn:
    """One column of the relation.

    Attributes:
        name: Its name in the database.
        dtype: The Polars type that its values would have.
    """

    name: str
    dtype: pl.DataType


def columns_of(
    database: Database, relation: Relation, wanted: Collection[str]
) -> dict[str, StoredColumn]:
    """Ask the database for some columns, by the caller's names. No row comes back."""
    nothing = f"SELECT * FROM {relation.text} t WHERE 1 = 0"
    described = database.described(nothing, relation.failure)
    present = _with_repeats(database, relation, [entry[0] for entry in described])
    names = {name: _spelling(name, present) for name in wanted}
    types = _type_names(database, relation, [*names.values()], described)
    dtypes = (_polars_type(type_name, database.dialect) for type_name in types)
    found = {name: StoredColumn(names[name], t) for name, t in zip(names, dtypes, strict=True)}
    for name in (name for name, column in found.items() if column.dtype == pl.Binary):
        remedy = f"Make it text, a number, a Boolean or a date in {arg('select')}."
        raise bad_column(name, None, f"is binary or nested. {remedy}")
    return found


def stated_columns(schema: Mapping[str, Any], wanted: Collection[str]) -> dict[str, StoredColumn]:
    """The same, from types that the caller states."""
    types = pl.Schema(schema)
    return {name: StoredColumn(own := _spelling(name, [*types]), types[own]) for name in wanted}


def _with_repeats(database: Database, relation: Relation, names: list[str]) -> list[str]:
    """The names as the query has them. In a subquery, two databases rename a repeated one."""
    if database.dialect.name == "sqlite":
        return [first if (first := re.sub(r":\d+$", "", name)) in names else name for name in names]
    if database.dialect.name == "duckdb" and any(f"{name}_1" in names for name in names):
        return [row[0] for row in database.rows(f"DESCRIBE {relation.text}", relation.failure)]
    return names


def _spelling(name: str, present: Sequence[str]) -> str:
    """A name matches in another case too, since some databases give every name in capitals."""
    matches = [own for own in present if own == name] or [
        own for own in present if own.casefold() == name.casefold()
    ]
    if not matches:
        raise unknown_column("column", name, present, None)
    if len(matches) > 1:
        raise bad_column(name, None, "is there more than once. Select only one of them.")
    return matches[0]


def _type_names(
    database: Database, relation: Relation, names: Sequence[str], described: Sequence[Any]
) -> Sequence[str]:
    dialect, failure = database.dialect, relation.failure
    columns = [f"t.{quoted_name(name, dialect)}" for name in names]
    if dialect.type_name:
        # The outer join gives one row of nulls, each of which has its column's type.
        empty = f"(SELECT * FROM {relation.text} t WHERE 1 = 0) t"
        listed = ", ".join(map(dialect.type_name.format, columns))
        query = f"SELECT {listed} FROM (SELECT 1 AS k) d LEFT JOIN {empty} ON d.k = 1"
        return database.rows(query, failure)[0]
    if dialect.name == "sqlite":
        # Any cell can have any type, so all are looked at. The widest type is the last in order.
        # A blank, which is how an imported file has a null, does not make a column text.
        listed = ", ".join(f"MAX(CASE WHEN TRIM({c}) <> '' THEN TYPEOF({c}) END)" for c in columns)
        (found,) = database.rows(f"SELECT {listed} FROM {relation.text} t", failure)
        return [{"integer": "bigint", "real": "double", None: "null"}.get(t, t) for t in found]
    if dialect.name == "tsql":
        text = exp.National(this=f"SELECT * FROM {relation.text} t").sql("tsql")
        function = f"sys.dm_exec_describe_first_result_set({text}, NULL, 0)"
        types = dict(database.rows(f"SELECT name, system_type_name FROM {function}", failure))
    else:
        types = {name: _oracle_type(*facts) for name, *facts in described}
    return [types[name] for name in names]


def _oracle_type(code: Any, *sizes: int | None) -> str:
    name, (precision, scale) = str(code.name).removeprefix("DB_TYPE_"), sizes[2:4]
    return f"{name}({precision},{scale})" if name == "NUMBER" and precision and scale == 0 else name


def _polars_type(type_name: str, dialect: Dialect) -> pl.DataType:
    """A type that is not listed, such as an enum or a UUID, is read as text."""
    # Snowflake ends a type with how it is stored, such as [SB4].
    name = re.sub(r"\[[a-z]\w*]$", "", type_name.lower())
    if decimal := _DECIMAL.fullmatch(name):
        precision, scale = int(decimal[1] or 38), int(decimal[2] or 9)
        return pl.Decimal(min(precision, 38), scale) if scale else pl.Int64()
    plain = re.sub(r"\(\d+\)", "", name)
    if _UNUSABLE.fullmatch(name) or _UNUSABLE.fullmatch(re.split(r"[(<]", name)[0]):
        return pl.Binary()
    known = (dtype for pattern, dtype in _TYPES.items() if re.fullmatch(pattern, plain))
    return dialect.types.get(plain) or next(known, pl.String())
