"""How time and memory grow with rows, models, attributes, groups, strata and intersections."""

from dataclasses import replace
from typing import Any

from bench.harness import Bench, Entry, table, times
from bench.workload import REFERENCE, Workload


def run(bench: Bench) -> str:
    return f"{_sizes(bench)}\n\n{_shapes(bench)}"


def _audit(bench: Bench, name: str, rows: int, workload: Workload, **options: Any) -> Entry:
    given = {"files": workload.files(bench.rows(rows)), "y_pred": "p"}
    return Entry(name, "ours:audit", given | {"sensitive": workload.attributes} | options)


def _sizes(bench: Bench) -> str:
    plain, five = Workload(), Workload(models=5, sites=20, distinct_files=1)
    small, large = bench.race(
        _audit(bench, "20M rows", 20_000_000, plain),
        _audit(bench, "200M rows", 200_000_000, plain),
        agree=False,
    )
    (billion,) = bench.race(_audit(bench, "1B rows", 1_000_000_000, plain), rounds=1, agree=False)
    growth, swell = large.seconds / small.seconds, large.megabytes / small.megabytes
    verdict = f"{times(growth)} the time and {times(swell)} the memory of 20M"
    rows = [
        ["20M rows", small.time, small.memory, ""],
        ["200M rows", large.time, large.memory, verdict],
        ["1,000M rows, one run", billion.time, billion.memory, ""],
    ]
    extras = (
        ("5 models", five, {"y_pred": five.predictions}),
        ("intervals", plain, {"confidence": 0.95}),
        ("intervals, Enum", Workload(enum=True), {"confidence": 0.95}),
    )
    for name, workload, options in extras:
        without, result = bench.race(
            _audit(bench, f"without {name}", 50_000_000, workload),
            _audit(bench, name, 50_000_000, workload, **options),
            rounds=3,
            agree=False,
        )
        ratio = result.seconds / without.seconds
        verdict = f"{times(ratio)} the plain audit"
        rows.append([f"50M rows, {name}", result.time, result.memory, verdict])
    return table(["8 attributes", "Time", "Peak memory", "Ratio"], rows)


def _shapes(bench: Bench) -> str:
    one_file = Workload(distinct_files=1)
    wide = replace(one_file, levels=tuple((f"{a}{k}", n) for k in range(5) for a, n in REFERENCE))
    five, sites = replace(one_file, models=5, sites=20), replace(one_file, sites=1_000)

    def groups(count: int) -> Workload:
        return replace(one_file, levels=tuple((name, count) for name in "abcd"))

    shapes: list[tuple[str, Workload, dict[str, Any]]] = [
        ("8 attributes", Workload(), {}),
        ("1 attribute", Workload(), {"sensitive": "race"}),
        ("40 attributes", wide, {}),
        ("4 attributes of 10 groups", groups(10), {}),
        ("4 attributes of 100 groups", groups(100), {}),
        ("4 attributes of 1,000 groups", groups(1_000), {}),
        ("8 attributes, 1 stratum", replace(one_file, sites=1), {"by": "site"}),
        ("8 attributes, 1,000 strata", sites, {"by": "site"}),
        ("8 attributes, 5 models, 20 strata", five, {"y_pred": five.predictions, "by": "site"}),
        ("8 attributes, `intersect=2` (36 in all)", Workload(), {"intersect": 2}),
        ("8 attributes, weighted", replace(one_file, score=True), {"weight": "score"}),
    ]
    entries = [_audit(bench, name, 100_000_000, w, **options) for name, w, options in shapes]
    results = bench.race(*entries, rounds=2, agree=False)
    rows = [
        [
            name,
            result.time,
            times(result.seconds / results[0].seconds),
            result.memory,
        ]
        for (name, *_), result in zip(shapes, results, strict=True)
    ]
    return table(["100M rows", "Time", "Against the first", "Peak memory"], rows)
