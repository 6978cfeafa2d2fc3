"""Calls that could exhaust memory, each at two sizes."""

import tempfile
from typing import Any

from bench.encounters import ATTRIBUTES, encounters
from bench.harness import Bench, Entry, table, times

_SWEEP = {"method": "counts", "threshold": [k / 100 for k in range(1, 100)]}
_SITES = _SWEEP | {"by": "site", "sensitive": ATTRIBUTES[1:5]}
_ONE = {"method": "counts", "threshold": 0.2}
_WIDE = {"sensitive": [*ATTRIBUTES[:5], "postcode"]}
JOBS: dict[str, tuple[int, dict[str, Any]]] = {
    "99 thresholds, `weight=`, 50 sites, 4 attributes": (30_000_000, _SITES | {"weight": "weight"}),
    "The same with `frequency=`": (30_000_000, _SITES | {"frequency": "people"}),
    "`calibration(bins=100)`, 50 sites": (
        30_000_000,
        {"method": "calibration", "bins": 100, "by": "site"},
    ),
    "`calibration`, 10 models": (1_000_000, {"method": "calibration", "models": 10}),
    "`calibration`, 70 models": (20_000, {"method": "calibration", "models": 70}),
    "`score_metrics`, 10 models": (1_000_000, {"method": "score_metrics", "models": 10}),
    "`score_metrics`, 70 models": (20_000, {"method": "score_metrics", "models": 70}),
    "`cluster=`, 99 thresholds": (1_000_000, _SWEEP | {"cluster": "patient_id"}),
    "An id in `by`, which is refused": (30_000_000, _ONE | {"by": "patient_id"}),
    "A column of 1,000 levels, `weight=`": (30_000_000, _ONE | _WIDE | {"weight": "weight"}),
    "A column of 1,000 levels, `intersect=2`": (30_000_000, _ONE | _WIDE | {"intersect": 2}),
}


def run(bench: Bench) -> str:
    files, lines = encounters(bench.rows(30_000_000), sites=50), []
    for name, (full, job) in JOBS.items():
        rows, given = bench.rows(full), {"files": files, "sensitive": ATTRIBUTES} | job
        entries = (Entry(name, "ours:large", given | {"rows": own}) for own in (rows // 10, rows))
        tenth, whole = bench.race(*entries, rounds=1, agree=False)
        growth = times(whole.seconds / tenth.seconds)
        lines.append([name, f"{rows:,}", whole.time, whole.memory, growth])
    with tempfile.TemporaryDirectory() as folder:
        given = {"files": encounters(200_000), "folder": folder, "count": 1_000}
        (read,) = bench.race(Entry("read_counts", "ours:small_files", given), agree=False)
    lines.append(["`read_counts` of 1,000 small Parquet files", "", read.time, read.memory, ""])
    return table(["Call", "Rows", "Time", "Peak memory", "Time over that of a tenth"], lines)
