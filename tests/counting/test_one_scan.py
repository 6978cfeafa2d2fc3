"""A lazy audit reads nothing until it is collected, and then scans its source once."""

import polars as pl
import pytest
from polars.io.plugins import register_io_source

import polars_fair
from tests.frames import physical_plan, scans

NAMES = [f"a{k}" for k in range(40)]
PREDICTED = {"y_pred": "p0", "sensitive": NAMES[:8]}
SCORED = {"y_score": "s", "sensitive": NAMES[:8]}
CALLS = {
    "1 attribute": ("audit", {"y_pred": "p0", "sensitive": NAMES[0]}),
    "8 attributes": ("audit", PREDICTED),
    "40 attributes": ("audit", {"y_pred": "p0", "sensitive": NAMES}),
    "strata": ("audit", {**PREDICTED, "by": ["a39", "year"]}),
    "intersections": ("audit", {**PREDICTED, "intersect": 2}),
    "models": ("audit", {**PREDICTED, "y_pred": [f"p{k}" for k in range(7)]}),
    "rest": ("audit", {**PREDICTED, "versus": "rest", "groups": {"a0": "x"}}),
    "reference": ("audit", {**PREDICTED, "versus": {"a0": "x"}}),
    "intervals": ("audit", {**PREDICTED, "confidence": 0.95, "adjust": "bh", "ratios": True}),
    "weights": ("audit", {**PREDICTED, "weight": "s", "cluster": "year", "frequency": "p1"}),
    "sweep": ("audit", {**SCORED, "threshold": [k / 100 for k in range(100)]}),
    "counts": ("counts", PREDICTED),
    "calibration": ("calibration", {**SCORED, "confidence": 0.95}),
    "calibration pairs": ("compare_calibration", {**SCORED, "versus": "rest", "confidence": 0.9}),
    "score metrics": ("score_metrics", {**SCORED, "y_score": ["s", "p0"], "confidence": 0.95}),
}

# Buckets, sweeps and bins of scores are counted by NumPy kernels.
WITH_KERNELS = {"weights", "sweep", "calibration", "calibration pairs", "score metrics"}


def cohort(dtype):
    return pl.DataFrame({"y": [1, 0, 1, 0], "s": [0.1, 0.2, 0.6, 0.9], "year": 2020}).with_columns(
        *(pl.Series(f"p{k}", [1, 1, 0, 1]) for k in range(7)),
        *(pl.Series(name, list("xxzz"), dtype) for name in NAMES),
    )


@pytest.fixture(scope="module", params=[pl.String, pl.Enum(["x", "z"])], ids=["String", "Enum"])
def scan(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("plans") / "cohort.parquet"
    cohort(request.param).write_parquet(path)
    return pl.scan_parquet(path)


@pytest.mark.parametrize("name", CALLS)
def test_the_physical_plan_scans_once_and_is_native_but_for_its_kernels(scan, name):
    method, options = CALLS[name]
    plan = getattr(polars_fair, method)(scan, y_true="y", **options)
    assert scans(plan) == 1
    assert name in WITH_KERNELS or "python" not in physical_plan(plan).lower()
    assert plan.collect().schema == plan.collect_schema()


def test_later_steps_keep_it_one_scan(scan):
    counts = scan.fair.counts(y_true="y", by="year", **PREDICTED)
    compared = counts.fair.compare(by=[], versus="largest")
    for plan in (counts.fair.rates(), compared.fair.worst(), counts.fair.check(tolerance=0.1)):
        assert scans(plan) == 1


@pytest.mark.parametrize("name", [name for name in CALLS if name != "score metrics"])
def test_no_step_holds_the_rows_before_they_are_counted(scan, name):
    method, options = CALLS[name]
    graph = physical_plan(getattr(polars_fair, method)(scan, y_true="y", **options))
    kinds, targets = {}, {}
    for line in graph.splitlines():
        node, _, rest = line.partition(" ")
        if rest.startswith("->"):
            targets.setdefault(node, []).append(rest[3:-1])
        elif rest.startswith('[label="'):
            kinds[node] = rest[8:].replace('"', "\\").split("\\")[0]
    node = next(node for node, kind in kinds.items() if kind.startswith("multi-scan"))
    passing = {"select", "with-columns", "with-row-index", "map", "filter"}
    # A kernel's run number is one value, which is set beside each batch.
    passing |= {"zip", "zip-broadcast", "zip-strict"} if name in WITH_KERNELS else set()
    while kinds[node := targets[node][0]] in passing:
        assert len(targets[node]) == 1
    assert kinds[node] in {"reduce", "sorted-group-by", "group-by"}


@pytest.mark.parametrize(("method", "options"), CALLS.values(), ids=CALLS)
def test_building_a_plan_reads_no_rows(method, options):
    data, reads = cohort(pl.String), []

    def source(columns, *_):
        reads.append(columns)
        yield data.select(columns or data.columns)

    lazy = register_io_source(source, schema=data.schema)
    plan = getattr(polars_fair, method)(lazy, y_true="y", **options)
    assert reads == []
    assert plan.collect().height > 0
    assert len(reads) == 1


def test_a_result_can_be_joined_and_sunk(scan, tmp_path):
    owners = pl.LazyFrame({"attribute": ["a1"], "owner": ["equity team"]})
    plan = scan.fair.audit(y_true="y", **PREDICTED).join(owners, on="attribute")
    plan.sink_parquet(tmp_path / "result.parquet")
    stored = pl.read_parquet(tmp_path / "result.parquet")
    assert stored.select("attribute", "independence", "owner").rows() == [
        ("a1", 0.5, "equity team")
    ]
