"""DuckDB queries with a grouping set for each attribute. They only count."""

from itertools import combinations, combinations_with_replacement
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


def encounters(files: list[str], staged: bool, in_memory: bool = False, **job: Any) -> Task:
    """A job of `bench.suites.encounters`. If `staged`, it groups by every column first."""
    attributes, strata = job["sensitive"], job.get("by", [])
    sets = [(name,) for name in attributes]
    sets += combinations(attributes, 2) if job.get("intersect") else []
    keys, sums = _counted(job)
    shared = [*strata, *keys]
    everything = ", ".join([*attributes, *shared])
    reader = "read_csv" if files[0].endswith(".csv") else "read_parquet"
    rows = f"(SELECT *, {_level(job)} AS level FROM {reader}($files))"
    parameters = {"files": files}
    if in_memory:
        rows, parameters = f"(SELECT *, {_level(job)} AS level FROM frame)", {}

    def added(values: dict[str, str]) -> str:
        return ", ".join(f"{value} AS {name}" for name, value in values.items())

    def by_sets(source: str, values: dict[str, str], kept: list[str]) -> str:
        listed = ", ".join(f"({', '.join([*own, *kept])})" for own in sets)
        return f"""
            SELECT GROUPING({", ".join(attributes)}) AS absent, {", ".join([*attributes, *kept])},
                {added(values)}
            FROM {source} GROUP BY GROUPING SETS ({listed})"""

    again = {name: f"sum({name})" for name in sums}
    first = f"(SELECT {everything}, {added(sums)} FROM {rows} GROUP BY ALL)"
    query = by_sets(first, again, shared) if staged else by_sets(rows, sums, shared)
    if "cluster" in job:
        pairs = combinations_with_replacement(sums, 2)
        moments = again | {f"c2_{a}_{b}": f"sum({a} * {b})" for a, b in pairs}
        query = (
            f"SELECT absent, {', '.join(attributes)}, {added(moments)} FROM ({query}) GROUP BY ALL"
        )
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")

    if in_memory:
        import polars as pl

        connection.register(
            "frame", pl.read_parquet(files, columns=[*attributes, "outcome", "risk"])
        )

    def answer(rows: list[Any]) -> list[list[Any]]:
        names = [column[0] for column in connection.description]
        return _totals([dict(zip(names, row, strict=True)) for row in rows], job)

    return Task(lambda: connection.execute(query, parameters).fetchall(), answer)


def _level(job: dict[str, Any]) -> str:
    if isinstance(threshold := job.get("threshold"), float):
        return f"(risk >= {threshold})::TINYINT"
    return f"floor(risk * {len(threshold) if threshold else job.get('bins', 10)})::SMALLINT"


def _counted(job: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
    """The keys beside the groups and strata, and the aggregates."""
    if "cluster" in job:
        cells = {"tp": (1, 1), "fp": (0, 1), "fn": (1, 0), "tn": (0, 0)}
        counts = {
            c: f"count_if(outcome = {y} AND level = {p})::BIGINT" for c, (y, p) in cells.items()
        }
        return [job["cluster"]], counts
    if "weight" in job:
        return ["outcome", "level"], {
            "n": "count(*)",
            "w": "sum(weight)",
            "w2": "sum(weight * weight)",
        }
    sums = {"n": "count(*)", "y": "sum(outcome)"}
    if isinstance(job.get("threshold"), float):
        return [], sums | {"p": "sum(level)", "tp": "sum(outcome * level)"}
    return ["level"], sums | ({} if "threshold" in job else {"total": "sum(risk)"})


def _totals(rows: list[dict[str, Any]], job: dict[str, Any]) -> list[list[Any]]:
    """For each known group: its rows, and the number that `ours.encounters` gives for this job."""
    attributes, found = job["sensitive"], {}
    for row in rows:
        own = [a for k, a in enumerate(reversed(attributes)) if not row["absent"] >> k & 1][::-1]
        if any(row[name] is None for name in own):
            continue
        if "cluster" in job:
            n, value = row["tp"] + row["fp"] + row["fn"] + row["tn"], row["tp"]
        elif "weight" in job:
            n, value = row["n"], row["w"] * row["outcome"] * row["level"]
        elif "threshold" in job:
            n, value = row["n"], row["tp"] if "tp" in row else row["y"] * (row["level"] >= 20)
        else:
            n, value = row["n"], row["total"]
        key = (" & ".join(own), " & ".join(str(row[name]) for name in own))
        before = found.get(key, (0, 0.0))
        found[key] = (before[0] + n, before[1] + value)
    return [[*key, int(n), float(value)] for key, (n, value) in found.items()]
