"""The audit of rows in a database: our whole call, and hand-written queries that only count."""

from typing import Any

from bench.worker import Task


def _connected(url: str) -> Any:
    if url.startswith("duckdb:///"):
        import duckdb

        connection = duckdb.connect(url.removeprefix("duckdb:///"), read_only=True)
        connection.execute("SET enable_progress_bar = false")
        return connection
    import psycopg

    return psycopg.connect(url)


def ours(url: str, attributes: list[str], whole_call: bool) -> Task:
    import sqlglot  # noqa: F401  Imports are not timed.

    import polars_fair

    connection = _connected(url)
    how = {"y_true": "outcome", "y_score": "risk", "threshold": 0.2, "sensitive": attributes}
    if not whole_call:
        query = polars_fair.sql.query(connection, table="visits", **how)
        return Task(lambda: connection.execute(query).fetchall())
    return Task(
        lambda: polars_fair.sql.counts(connection, table="visits", **how),
        lambda counts: [
            [*row] for row in counts.drop_nulls("group")["attribute", "group", "n", "tp"].rows()
        ],
    )


def by_hand(url: str, attributes: list[str], staged: bool) -> Task:
    """Grouping sets on the rows or, if `staged`, on a first group-by of all the columns."""
    listed, flag = ", ".join(attributes), "CAST(risk >= 0.2 AS INTEGER)"
    sums = {
        "n": "count(*)",
        "y": "sum(outcome)",
        "p": f"sum({flag})",
        "tp": f"sum(outcome * {flag})",
    }
    source = "visits"
    if staged:
        first = ", ".join(f"{value} AS {name}" for name, value in sums.items())
        source = f"(SELECT {listed}, {first} FROM visits GROUP BY {listed}) AS reduced"
        sums = {name: f"sum({name})" for name in sums}
    sets = ", ".join(f"({name})" for name in attributes)
    query = (
        f"SELECT {listed}, {', '.join(sums.values())} FROM {source} GROUP BY GROUPING SETS ({sets})"
    )
    connection = _connected(url)

    def answer(rows: list[Any]) -> list[list[Any]]:
        return [
            [attribute, group, int(n), int(tp)]
            for *groups, n, _, _, tp in rows
            for attribute, group in zip(attributes, groups, strict=True)
            if group is not None
        ]

    return Task(lambda: connection.execute(query).fetchall(), answer)
