"""Linking a log of scores to its events, beside DuckDB."""

from bench.harness import Bench, Entry, table
from bench.stays import stays
from bench.suites.encounters import cost


def run(bench: Bench) -> str:
    files = dict(zip(("scores", "events"), stays(bench.rows(20_000_000)), strict=True))
    own, duck = bench.race(
        Entry("Ours", "linking:ours", files),
        Entry("DuckDB", "linking:with_duckdb", files, "duckdb"),
    )
    row = ['`keep="max"`', cost(duck), cost(own), own.speed_over(duck)]
    return table(["20M scores of 1M stays", "DuckDB", "Ours", "Our speed"], [row])
