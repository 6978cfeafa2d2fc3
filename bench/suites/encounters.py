"""The jobs that hospitals run, on an extract like theirs, beside DuckDB and two Polars plugins."""

from typing import Any

from bench.encounters import ATTRIBUTES, CODES, encounters
from bench.harness import Bench, Entry, Result, table, times

PAGE = "performance.md"
_ONE = {"sensitive": ATTRIBUTES, "threshold": 0.2}
# Each job, and the plugins that can do it.
JOBS: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
    "Six String attributes": (_ONE, ("polars_ds", "rapidstats")),
    "Int64 concept codes": (_ONE | {"sensitive": CODES}, ()),
    '`by="site"`': (_ONE | {"by": ["site"]}, ()),
    '`by=["site", "month"]`': (_ONE | {"by": ["site", "month"]}, ()),
    "`intersect=2`": (_ONE | {"intersect": 2}, ()),
    "`weight=`": (_ONE | {"weight": "weight"}, ("rapidstats",)),
    "100 thresholds": (_ONE | {"threshold": [k / 100 for k in range(100)]}, ("rapidstats",)),
    "`calibration`": ({"sensitive": ATTRIBUTES}, ()),
    '`cluster="patient_id"`': (_ONE | {"cluster": "patient_id"}, ()),
}


def run(bench: Bench) -> str:
    files, rows, others = encounters(bench.rows(20_000_000)), [], []
    for name, (job, plugins) in JOBS.items():
        given = {"files": files, **job}
        method = "audit" if "threshold" in job else "calibration"
        ours = Entry(name, "ours:encounters", given | {"method": method})
        queries = [
            Entry("DuckDB", "with_duckdb:encounters", given | {"staged": staged}, "duckdb")
            for staged in (False, True)
        ]
        peers = [Entry(own, f"with_plugins:{own}", given, "plugins") for own in plugins]
        # One round checks that all agree, and finds the faster query. That one is then raced.
        first, *trials = bench.race(ours, *queries, *peers, rounds=1)
        best = min((0, 1), key=lambda index: trials[index].seconds)
        own, duck = first, trials[best]
        if not bench.quick and duck.seconds < 10:
            own, duck = bench.race(ours, queries[best], rounds=9, agree=False)
        rows.append([name, _cost(duck), _cost(own), times(duck.seconds / own.seconds)])
        for plugin, result in zip(plugins, trials[2:], strict=True):
            others.append([name, plugin, _cost(result), times(result.seconds / first.seconds)])
    main = table(["20M visits of 4M patients", "DuckDB", "Ours", "Our speed"], rows)
    return f"{main}\n\n{table(['Job', 'Plugin', 'Its cost', 'Our speed'], others)}"


def _cost(result: Result) -> str:
    return f"{result.time}, {result.memory}"
