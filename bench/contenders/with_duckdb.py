"""One DuckDB query with a grouping set for each attribute. It only counts."""

from typing import Any

import duckdb

from bench.worker import Task


def grouping_sets(files: list[str], attributes: list[str]) -> Task:
    query = f"""
        SELECT {", ".join(attributes)}, count(*), sum(y), sum(p), sum(y * p)
        FROM read_parquet($files)
        GROUP BY GROUPING SETS ({", ".join(f"({name})" for name in attributes)})
    """
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")

    def answer(rows: list[Any]) -> list[list[Any]]:
        return [
            [attribute, group, tp, p - tp, y - tp, n - y - p + tp]
            for *groups, n, y, p, tp in rows
            for attribute, group in zip(attributes, groups, strict=True)
            if group is not None
        ]

    return Task(lambda: connection.execute(query, {"files": files}).fetchall(), answer)
