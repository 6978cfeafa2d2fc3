"""The encounter workload beside two Polars plugins, where they can do the job."""

from bench.encounters import encounters
from bench.harness import Bench, Entry, machine, table, times
from bench.suites.encounters import ONE, SWEEP, cost

_JOBS = {
    "Six String attributes": (ONE, ("polars_ds", "rapidstats")),
    "`weight=`": (ONE | {"weight": "weight"}, ("rapidstats",)),
    "100 thresholds": (SWEEP, ("rapidstats",)),
}


def run(bench: Bench) -> str:
    files, rows = encounters(bench.rows(20_000_000)), []
    for name, (job, plugins) in _JOBS.items():
        given = {"files": files, **job}
        peers = [Entry(plugin, f"with_plugins:{plugin}", given, "plugins") for plugin in plugins]
        ours, *others = bench.race(Entry(name, "ours:encounters", given), *peers, rounds=1)
        for plugin, result in zip(plugins, others, strict=True):
            rows.append([name, plugin, cost(result), times(result.seconds / ours.seconds)])
    versions = machine([("plugins", "polars_ds"), ("plugins", "rapidstats")])
    return f"{table(['Job', 'Plugin', 'Its cost', 'Our speed'], rows)}\n\n{versions}"
