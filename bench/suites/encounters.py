"""The jobs that hospitals run, on an extract like theirs, beside DuckDB."""

from typing import Any

from bench.encounters import ATTRIBUTES, CODES, encounters
from bench.harness import Bench, Entry, Result, machine, table, times

ONE = {"sensitive": ATTRIBUTES, "threshold": 0.2}
SWEEP = ONE | {"threshold": [k / 100 for k in range(100)]}
_SCORES = {"sensitive": ATTRIBUTES}
_CLUSTERED = ONE | {"cluster": "patient_id"}
# Each job, and the method that does it.
_JOBS: dict[str, tuple[dict[str, Any], str]] = {
    "Six String attributes": (ONE, "audit"),
    "Int64 concept codes": (ONE | {"sensitive": CODES}, "audit"),
    '`by="site"`': (ONE | {"by": ["site"]}, "audit"),
    '`by=["site", "month"]`': (ONE | {"by": ["site", "month"]}, "audit"),
    "`intersect=2`": (ONE | {"intersect": 2}, "audit"),
    "`weight=`": (ONE | {"weight": "weight"}, "audit"),
    "100 thresholds": (SWEEP, "audit"),
    "`calibration`": (_SCORES, "calibration"),
    "`score_counts`, against 2,000 equal bins": (_SCORES, "score_counts"),
    '`cluster="patient_id"`, against exact clustering': (_CLUSTERED, "audit"),
    "A frame in memory": (ONE | {"in_memory": True}, "audit"),
}
# Each job that has no peer, and whether it is also run on ten times the rows.
_ALONE: dict[str, tuple[dict[str, Any], str, bool]] = {
    "Six String attributes": (ONE, "audit", True),
    "`score_counts`": (_SCORES, "score_counts", True),
    "`cluster=`": (_CLUSTERED, "audit", True),
    "`cluster=`, by site and month": (_CLUSTERED | {"by": ["site", "month"]}, "audit", False),
    "`score_counts` by site": (_SCORES | {"by": ["site"]}, "score_counts", False),
    "Exact AUROC": (_SCORES, "score_metrics", False),
}


def run(bench: Bench) -> str:
    files = encounters(bench.rows(20_000_000))
    versions = machine([(None, "polars"), (None, "numpy"), ("duckdb", "duckdb")])
    return f"{_against_duckdb(bench, files)}\n\n{_alone(bench, files)}\n\n{versions}"


def _against_duckdb(bench: Bench, files: list[str]) -> str:
    rows = []
    for name, (job, method) in _JOBS.items():
        given = {"files": files, **job}
        ours = Entry(name, "ours:encounters", given | {"method": method})
        given |= {"bins": 2_000} if method == "score_counts" else {}
        # A first group-by of all the columns cannot help with thousands of bins or of patients.
        stages = (False,) if "bins" in given or "cluster" in job else (False, True)
        queries = [
            Entry("DuckDB", "with_duckdb:encounters", given | {"staged": staged}, "duckdb")
            for staged in stages
        ]
        # One round checks that all agree, and finds the faster query. That one is then raced.
        own, *trials = bench.race(ours, *queries, rounds=1)
        duck, query = min(zip(trials, queries, strict=True), key=lambda pair: pair[0].seconds)
        if not bench.quick and duck.seconds < 10:
            own, duck = bench.race(ours, query, rounds=5, agree=False)
        in_processor = times(duck.processor_seconds / own.processor_seconds)
        rows.append([name, cost(duck), cost(own), own.speed_over(duck), in_processor])
    header = ["20M visits of 4M patients", "DuckDB", "Ours", "Our speed", "In processor time"]
    return table(header, rows)


def _alone(bench: Bench, files: list[str]) -> str:
    rows = []
    for name, (job, method, grown) in _ALONE.items():
        entries = [
            Entry(name, "ours:encounters", {"files": files * copies, "method": method, **job})
            for copies in ((1, 10) if grown else (1,))
        ]
        small, *large = bench.race(*entries, rounds=1, agree=False)
        growth = [
            f"{times(each.seconds / small.seconds)} the time, "
            f"{times(each.megabytes / small.megabytes)} the memory"
            for each in large
        ]
        rows.append([name, cost(small), "".join(growth)])
    return table(["Job", "20M visits", "200M visits"], rows)


def cost(result: Result) -> str:
    return f"{result.time}, {result.memory}"
