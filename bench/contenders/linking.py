"""Each stay's highest score in time, by `link_outcomes` and by a hand-written DuckDB query."""

from typing import Any

from bench.worker import Task

_UNTIL = "2024-12-15"
# It gives the rows that we give, but for the other columns of an unscored case.
_QUERY = f"""
    WITH firsts AS (SELECT stay, min(onset) AS onset FROM read_parquet($events) GROUP BY stay),
    units AS (
        SELECT stay, any_value(onset) AS onset, min(scored_at) AS first_at,
            max(scored_at) AS last_at,
            max(scored_at) FILTER (in_time) AS last_in_time,
            arg_max((scored_at, risk, race), risk) FILTER (in_time OR onset IS NULL) AS best,
            arg_max((scored_at, risk, race), risk) FILTER (onset IS NOT NULL) AS best_of_all
        FROM (
            SELECT *, onset > scored_at + INTERVAL 1 HOUR
                AND onset <= scored_at + INTERVAL 6 HOUR AS in_time
            FROM read_parquet($scores) LEFT JOIN firsts USING (stay)
        )
        GROUP BY stay
    ),
    cases AS (SELECT *, coalesce(onset <= last_at + INTERVAL 6 HOUR, false) AS outcome FROM units)
    SELECT stay, kept[1] AS scored_at, kept[2] AS risk, kept[3] AS race, outcome
    FROM (SELECT *, if(outcome, best, coalesce(best, best_of_all)) AS kept FROM cases)
    WHERE coalesce(onset + INTERVAL 6 HOUR >= first_at, true)
        AND if(outcome, coalesce(last_in_time, onset), last_at) + INTERVAL 6 HOUR <= '{_UNTIL}'
"""


def _totals(rows: Any) -> list[list[Any]]:
    import polars as pl

    totals = rows.group_by("outcome").agg(pl.len(), pl.col("stay", "risk").sum())
    return [list(row) for row in totals.rows()]


def ours(scores: str, events: str) -> Task:
    import polars as pl

    import polars_fair

    how = {"on": "stay", "score_time": "scored_at", "event_time": "onset", "y_score": "risk"}
    how |= {"window": "6h", "lead": "1h", "observed_until": _UNTIL, "keep": "max"}

    def run() -> pl.DataFrame:
        tables = pl.scan_parquet(scores), pl.scan_parquet(events)
        return polars_fair.link_outcomes(*tables, **how).collect()

    return Task(run, _totals)


def with_duckdb(scores: str, events: str) -> Task:
    import duckdb
    import polars as pl

    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    return Task(
        lambda: pl.DataFrame(connection.sql(_QUERY, params={"scores": scores, "events": events})),
        _totals,
    )
