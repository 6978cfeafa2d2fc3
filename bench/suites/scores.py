"""Threshold sweeps, calibration and AUROC."""

from typing import Any

from bench.harness import Bench, Entry, table, times
from bench.workload import Workload

PAGE = "performance.md"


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
    given = {"files": few, "attributes": workload.attributes}
    auroc, sklearn = bench.race(
        ours("score_metrics", few, "score_metrics"),
        Entry("scikit-learn", "with_pandas:auroc", given, "pandas"),
        rounds=1,
    )
    cost, speed = sweep.seconds / one.seconds, sklearn.seconds / auroc.seconds
    lines = [
        ("1 threshold", one, ""),
        ("100 thresholds", sweep, f"{times(cost)} the time of 1"),
        ("100 thresholds, 100M rows", long_sweep, ""),
        ("`calibration`", curve, ""),
        ("`calibration`, 100M rows", long_curve, ""),
        ("scikit-learn's AUROC per group, in memory", sklearn, ""),
        ("`score_metrics`", auroc, f"{times(speed)} as fast"),
    ]
    rows = [[name, result.time, result.memory, ratio] for name, result, ratio in lines]
    return table(["20M rows, 8 attributes", "Time", "Peak memory", "Ratio"], rows)
