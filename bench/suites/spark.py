"""Spark against a hand-written query, beside Polars on the same machine. It needs Java."""

from importlib.metadata import PackageNotFoundError, version

from bench.harness import Bench, Entry, table, times
from bench.workload import Workload
from polars_fair.errors import missing_extra


def run(bench: Bench) -> str:
    try:
        release = version("pyspark")
    except PackageNotFoundError:
        raise SystemExit(str(missing_extra("This suite", "spark"))) from None
    workload, rows = Workload(), bench.rows(50_000_000)
    files, attributes = workload.files(rows), workload.attributes
    warm_up = workload.files(bench.rows(1_000_000))
    options = {"files": files, "warm_up": warm_up, "attributes": attributes}
    entries = (
        Entry("Spark SQL, hand-written `GROUPING SETS`", "spark:grouping_sets", options),
        Entry("`polars_fair.spark.counts`", "spark:counts", options),
        Entry("The same, refusing an id column", "spark:refusal", options),
        Entry(
            "`polars_fair.audit` on Polars",
            "ours:audit",
            {"files": files, "y_pred": "p", "sensitive": attributes},
        ),
    )
    results = bench.race(*entries, rounds=1)
    ratios = [result.seconds / results[0].seconds for result in results]
    lines = zip(entries, results, ratios, strict=True)
    return (
        f"{rows:,} synthetic rows in Parquet, {len(attributes)} text attributes, Spark {release} "
        "in local mode on every core. Starting and warming up the JVM is not timed.\n\n"
        + table(
            ["Way to count", "Time", "Against the hand-written query"],
            [[entry.name, r.time, times(ratio)] for entry, r, ratio in lines],
        )
    )
