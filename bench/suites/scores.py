"""Threshold sweeps, calibration and AUROC."""

from dataclasses import replace
from typing import Any

from bench.encounters import ATTRIBUTES, encounters
from bench.harness import Bench, Entry, table, times
from bench.workload import Workload


def run(bench: Bench) -> str:
    workload = Workload(score=True, distinct_files=1)
    few, many = (workload.files(bench.rows(rows)) for rows in (20_000_000, 100_000_000))

    def ours(name: str, files: list[str], method: str, **options: Any) -> Entry:
        given = {"files": files, "method": method, "sensitive": workload.attributes}
        return Entry(name, "ours:on_scores", given | options)

    thresholds = [step / 100 for step in range(100)]
    one, sweep, long_sweep, curve, long_curve = bench.race(
        ours("1 threshold", few, "audit", threshold=0.2),
        ours("100 thresholds", few, "audit", threshold=thresholds),
        ours("100 thresholds, more rows", many, "audit", threshold=thresholds),
        ours("calibration", few, "calibration"),
        ours("calibration, more rows", many, "calibration"),
        agree=False,
    )
    cost = sweep.seconds / one.seconds
    lines = [
        ("1 threshold", one, ""),
        ("100 thresholds", sweep, f"{times(cost)} the time of 1"),
        ("100 thresholds, 100M rows", long_sweep, ""),
        ("`calibration`", curve, ""),
        ("`calibration`, 100M rows", long_curve, ""),
    ]
    rows = [[name, result.time, result.memory, ratio] for name, result, ratio in lines]
    first = table(["20M rows, 8 attributes", "Time", "Peak memory", "Ratio"], rows)
    return f"{first}\n\n{_on_encounters(bench)}"


def _on_encounters(bench: Bench) -> str:
    """Each group's AUROC. The peers must agree with our exact one."""
    given = {"files": (files := encounters(bench.rows(20_000_000))), "sensitive": ATTRIBUTES}
    binned = Entry("`score_counts`, then `score_metrics`", "ours:auroc", given | {"exact": False})
    exact = Entry("`score_metrics` on the rows", "ours:auroc", given | {"exact": True})
    longer = replace(binned, name="The same on 100M", options=binned.options | {"files": files * 5})
    peers = [
        Entry(name, "with_plugins:auroc", given | {"library": name}, "plugins")
        for name in ("polars_ds", "rapidstats", "scikit-learn")
    ]
    own, rows = bench.race(binned, exact, agree=False)
    _, *others = bench.race(exact, *peers, rounds=1)
    lines = [
        [entry.name, result.time, result.memory, times(result.seconds / own.seconds)]
        for entry, result in zip((binned, exact, *peers), (own, rows, *others), strict=True)
    ]
    (long,) = bench.race(longer, agree=False)
    lines.insert(1, [longer.name, long.time, long.memory, ""])
    return table(["AUROC by group, 20M visits", "Time", "Peak memory", "Against the table"], lines)
