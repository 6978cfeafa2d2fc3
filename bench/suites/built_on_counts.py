"""What the validation table and the search for subgroups add to the counts that they rest on."""

from bench.encounters import ATTRIBUTES, encounters
from bench.harness import Bench, Entry, table, times
from bench.suites.encounters import ONE, cost

_PAIRS = {
    ("`performance`", "`score_counts`"): (
        ONE | {"method": "performance"},
        {"sensitive": ATTRIBUTES, "method": "score_counts"},
    ),
    ("`find_subgroups`", "The audit with `intersect=2`"): (
        ONE | {"method": "find_subgroups"},
        ONE | {"intersect": 2},
    ),
}


def run(bench: Bench) -> str:
    files, rows = encounters(bench.rows(20_000_000)), []
    for names, jobs in _PAIRS.items():
        entries = (
            Entry(name, "ours:encounters", {"files": files, **job})
            for name, job in zip(names, jobs, strict=True)
        )
        own, base = bench.race(*entries, agree=False)
        rows.append([names[0], cost(own), names[1], times(own.seconds / base.seconds)])
    return table(["20M visits, six attributes", "Cost", "Against", "Our time over that"], rows)
