"""The whole audit against other tools."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from bench.harness import ROOT, WORK, Bench, Entry, Result, machine, table, times
from bench.workload import Workload

_READING = "only reading the columns"
_PACKAGES = (
    (None, "polars"),
    ("duckdb", "duckdb"),
    ("pandas", "pandas"),
    ("pandas", "fairlearn"),
    ("pandas", "scikit-learn"),
    ("faircare", "faircare"),
)


@dataclass(frozen=True)
class Line:
    """One peer's result beside ours."""

    work: str
    peer: str
    theirs: Result
    ours: Result

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds

    def cells(self) -> list[str]:
        return [
            self.work,
            self.peer,
            self.theirs.time,
            self.ours.time,
            self.ours.speed_over(self.theirs),
        ]


def run(bench: Bench) -> str:
    lines = [
        *_from_parquet(bench, enum=False),
        *_from_parquet(bench, enum=True),
        *_in_memory(bench),
    ]
    _chart(lines, WORK / "performance.svg" if bench.quick else ROOT / "docs/images/performance.svg")
    header = ["Work", "Against", "Its time", "Ours", "Our speed"]
    return f"{table(header, [line.cells() for line in lines])}\n\n{machine(_PACKAGES)}"


def _from_parquet(bench: Bench, *, enum: bool) -> list[Line]:
    workload = Workload(enum=enum)
    files, attributes = workload.files(bench.rows(50_000_000)), workload.attributes
    given = {"files": files, "attributes": attributes}
    ours, duckdb, read = bench.race(
        Entry(
            "polars-fair", "ours:audit", {"files": files, "y_pred": "p", "sensitive": attributes}
        ),
        Entry("DuckDB", "with_duckdb:grouping_sets", given, "duckdb"),
        Entry("reading", "ours:read", given),
        rounds=5,
    )
    work = f"50M rows, 8 {'Enum' if enum else 'String'} attributes, Parquet"
    return [
        Line(work, "DuckDB", duckdb, ours),
        Line(work, _READING, read, ours),
    ]


def _in_memory(bench: Bench) -> list[Line]:
    workload = Workload()

    def given(rows: int, repeats: int | None = None) -> dict[str, object]:
        options = {"files": workload.files(bench.rows(rows)), "attributes": workload.attributes[:3]}
        return options | ({"repeats": 2 if bench.quick else repeats} if repeats else {})

    large, small = given(1_000_000, 15), given(39_090, 100)
    first = Entry("polars-fair", "ours:audit_in_memory", large)
    slowest = Entry("fairlearn", "with_pandas:metric_frame", given(1_000_000), "pandas")
    beside, fairlearn = bench.race(first, slowest, rounds=1)
    ours, pandas, faircare = bench.race(
        first,
        Entry("pandas", "with_pandas:group_by", large, "pandas"),
        Entry("faircare", "with_faircare:group_metrics", large, "faircare"),
    )
    ours_small, pandas_small = bench.race(
        Entry("polars-fair", "ours:audit_in_memory", small),
        Entry("pandas", "with_pandas:group_by", small, "pandas"),
        rounds=5,
    )
    work = "1M rows, 3 String attributes, in memory"
    return [
        Line(work, "fairlearn", fairlearn, beside),
        Line(work, "pandas", pandas, ours),
        Line(work, "faircare", faircare, ours),
        Line(work.replace("1M", "39,090"), "pandas", pandas_small, ours_small),
    ]


def _chart(lines: list[Line], path: Path) -> None:
    import altair as alt

    data = pl.DataFrame(
        {
            "peer": f"{line.peer}: {line.work}",
            "ratio": line.ratio,
            "text": times(line.ratio),
            "one": 1,
        }
        for line in lines
        if line.peer != _READING
    )
    scale = alt.Scale(type="log", domain=[0.3, max(data["ratio"]) * 4], nice=False)
    axis = alt.Axis(values=[1, 10, 100, 1_000], format=",")
    base = alt.Chart(data, width=360, height=190).encode(
        alt.X("ratio:Q", scale=scale, axis=axis, title="How many times as fast polars-fair is"),
        alt.Y("peer:N", sort=None, title=None, axis=alt.Axis(labelLimit=400)),
    )
    bars = base.mark_bar(color="#0072b2", size=16).encode(x2="one:Q")
    labels = base.transform_calculate(ratio="max(datum.ratio, 1)").mark_text(align="left", dx=4)
    (bars + labels.encode(text="text:N")).save(path)
