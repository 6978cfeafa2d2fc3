"""The public functions. They import SQLGlot only when they are called."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import polars as pl

from polars_fair.comparing.comparison import compared, resolve_comparison
from polars_fair.counting.counts import count
from polars_fair.counting.score_counts import count_scores
from polars_fair.errors import arg, bad_argument
from polars_fair.lazy.collecting import collect
from polars_fair.options import Comparing, Counting, CountOptions, InDatabase, documented
from polars_fair.options.rows import columns_named
from polars_fair.options.values import (
    Adjust,
    AttributeNames,
    Groups,
    Incomplete,
    Labels,
    Missing,
    ModelNames,
    ScoreRange,
    Thresholds,
    Versus,
    require_keywords,
)
from polars_fair.request.attributes import with_strata
from polars_fair.request.binning import resolve_score_request
from polars_fair.request.resolve import resolve_request
from polars_fair.sql.opening import rows_in


@documented
def counts(
    connection: Any,
    *,
    table: str | None = None,
    select: str | None = None,
    dialect: str | None = None,
    y_true: str | None = None,
    y_pred: ModelNames | None = None,
    y_score: ModelNames | None = None,
    threshold: Thresholds | None = None,
    score_range: ScoreRange | None = None,
    sensitive: AttributeNames,
    intersect: int | None = None,
    by: str | Sequence[str] | None = None,
    labels: Labels | None = None,
    pred_labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    frequency: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
) -> pl.DataFrame:
    """Count inside a database, and return the table that `polars_fair.counts` gives.

    Columns are given by name. One read-only query runs now, and only totals come back.

    Args:
        connection: A DB-API, ADBC, SQLAlchemy or DuckDB connection, which stays open. Or a URL.
        y_true: The name of the outcome's column.
        y_pred: The prediction, coded like an outcome. A list of names, or a dict of model name to
            column name, audits several models.
        sensitive: A name or a list of names. A tuple in the list is an intersection.
        ...

    Examples:
        >>> import sqlite3
        >>> rows = "SELECT 1 AS y, 0.7 AS risk, 'F' AS sex UNION ALL SELECT 1, 0.1, 'M'"
        >>> how = {"y_true": "y", "y_score": "risk", "threshold": 0.2, "sensitive": "sex"}
        >>> connection = sqlite3.connect(":memory:")
        >>> polars_fair.sql.counts(connection, select=rows, **how)["group", "tp", "fn"].rows()
        [('F', 1, 0), ('M', 0, 1)]
        >>> connection.close()
    """
    options = Counting.of(locals())
    with rows_in(connection, InDatabase.of(locals()), _names(options)) as rows:
        counted = count(rows.counting(resolve_request(rows.frame, options)))
    return collect(counted.as_stored(), "in-memory")


@documented
def audit(
    connection: Any,
    *,
    table: str | None = None,
    select: str | None = None,
    dialect: str | None = None,
    versus: Versus = "pairs",
    groups: Groups | None = None,
    metrics: str | Sequence[str] | None = None,
    parts: bool = False,
    ratios: bool = False,
    confidence: float | None = None,
    adjust: Adjust | None = None,
    simultaneous: bool = False,
    standardize: str | Sequence[str] | None = None,
    **options: Unpack[CountOptions],
) -> pl.DataFrame:
    """From rows in a database, one row per pair of groups with the metrics.

    It is `polars_fair.sql.counts` and then `compare`. Arguments are checked before the rows are
    read.

    Args:
        connection: A DB-API, ADBC, SQLAlchemy or DuckDB connection, which stays open. Or a URL.
        options: The arguments of `polars_fair.sql.counts`.
        ...
    """
    comparison, where = resolve_comparison(Comparing.of(locals())), InDatabase.of(locals())
    require_keywords("audit", options, CountOptions)
    counting = with_strata(None, Counting.of(options), comparison.mix)
    with rows_in(connection, where, _names(counting)) as rows:
        request = resolve_request(rows.frame, counting)
        comparison.check(request)
        counted = count(rows.counting(request))
    return collect(compared(counted, comparison), "in-memory")


@documented
def score_counts(
    connection: Any,
    *,
    table: str | None = None,
    select: str | None = None,
    dialect: str | None = None,
    y_true: str,
    y_score: ModelNames,
    score_range: ScoreRange | None = None,
    sensitive: AttributeNames,
    intersect: int | None = None,
    by: str | Sequence[str] | None = None,
    labels: Labels | None = None,
    missing: Missing = None,
    exact_labels: bool = False,
    incomplete: Incomplete = "raise",
    frequency: str | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    max_groups: int = 1_000,
    max_strata: int = 100_000,
) -> pl.DataFrame:
    """Count inside a database, into the table that `polars_fair.score_counts` gives.

    Args:
        connection: A DB-API, ADBC, SQLAlchemy or DuckDB connection, which stays open. Or a URL.
        y_true: The name of the outcome's column.
        sensitive: A name or a list of names. A tuple in the list is an intersection.
        ...
    """
    options = Counting.of(locals())
    with rows_in(connection, InDatabase.of(locals()), _names(options)) as rows:
        counted = count_scores(rows.counting(resolve_score_request(rows.frame, options)))
    return collect(counted.as_stored(), "in-memory")


@documented
def query(
    connection: Any = None,
    *,
    table: str | None = None,
    select: str | None = None,
    dialect: str | None = None,
    schema: Mapping[str, Any] | None = None,
    **options: Any,
) -> str:
    """The text of the query that `counts` would run, for review.

    With `y_score` and no `threshold`, it is that of `score_counts`.

    Args:
        connection: As for `counts`. It is asked only for the columns' types.
        schema: Each column's Polars type. With `dialect`, no connection is then needed.
        options: The arguments of `polars_fair.sql.counts`.
        ...

    Examples:
        >>> types = {"y": pl.Boolean, "flag": pl.Boolean, "sex": pl.String}
        >>> how = {"y_true": "y", "y_pred": "flag", "sensitive": "sex"}
        >>> text = polars_fair.sql.query(table="cohort", dialect="postgres", schema=types, **how)
        >>> text.splitlines()[0]
        'WITH pf_rows AS ('
    """
    where = InDatabase.of(locals())
    require_keywords("query", {"y_true": None, **options}, CountOptions)
    counting = Counting.of(options)
    if connection is None and (schema is None or dialect is None):
        raise bad_argument(
            "connection", f"is needed, unless {arg('dialect')} and {arg('schema')} are given."
        )
    is_binned = counting.y_score is not None and counting.threshold is None
    with rows_in(connection, where, _names(counting), schema) as rows:
        return rows.text(
            (resolve_score_request if is_binned else resolve_request)(rows.frame, counting)
        )


def _names(options: Counting) -> list[str]:
    options.require("sql")
    remedy = f"Work the column out in {arg('select')}, and pass its name."
    return [name for name, _ in columns_named(options, remedy)]
