"""What reading costs: a large CSV file, tiny ones, a Delta table and large statistical files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from bench.encounters import ATTRIBUTES, encounters
from bench.harness import WORK, Bench, Entry, Result, answer_of, progress, table, times

# A million visits are 230 MB as CSV, and 240 MB as a statistical file.
_PIECE, _VISITS = 500_000, 8_000_000


def _made(name: str, write: Callable[[Path], object]) -> Path:
    path = WORK / name
    if not path.exists():
        progress(f"Writing {name}")
        write(partial := path.with_name(f"partial-{name}"))
        partial.rename(path)
    return path


def _csv(rows: int, encoding: str | None = None) -> Path:
    """One piece, repeated. With an `encoding`, a label has an accent."""

    def write(path: Path) -> None:
        piece = pl.read_parquet(encounters(min(rows, _PIECE)))
        if encoding:
            piece = piece.with_columns(pl.col("language").replace("Spanish", "Español"))
        header, body = piece.write_csv().encode(encoding or "ascii").split(b"\n", 1)
        with path.open("wb") as file:
            file.writelines([header + b"\n", *[body] * (rows // piece.height)])

    return _made(f"visits-{rows}-{encoding}.csv", write)


def _tiny_files(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for index, rows in enumerate(pl.read_parquet(encounters(20_000)).iter_slices(20)):
        rows.write_csv(folder / f"{index}.csv")


def _statistical(rows: int, suffix: str) -> Path:
    import pyreadstat

    def write(path: Path) -> None:
        visits = pl.read_parquet(encounters(min(rows, _PIECE))).drop("month")
        visits = visits.with_columns(pl.selectors.string().fill_null(""))
        writer = getattr(pyreadstat, "write_xport" if suffix == "xpt" else f"write_{suffix}")
        writer(pl.concat([visits] * (rows // visits.height)).to_pandas(), str(path))

    return _made(f"visits-{rows}.{suffix}", write)


def _ours(name: str, way: str, path: Path) -> Entry:
    return Entry(name, f"text_files:{way}", {"path": str(path)})


def _lines(source: str, entries: list[Entry], results: list[Result]) -> list[list[Any]]:
    return [
        [source, entry.name, own.time, times(results[0].seconds / own.seconds), own.memory]
        for entry, own in zip(entries, results, strict=True)
    ]


def _size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def run(bench: Bench) -> str:
    clean = _csv(rows := bench.rows(_VISITS))
    job = {"files": [str(clean)], "sensitive": ATTRIBUTES, "threshold": 0.2}
    queries = [
        Entry("DuckDB", "with_duckdb:encounters", job | {"staged": staged}, "duckdb")
        for staged in (False, True)
    ]
    trials = bench.race(*queries, rounds=1)
    entries = [
        queries[trials[1].seconds < trials[0].seconds],
        _ours("`pl.scan_csv`, which checks no row", "plain", clean),
        _ours("`scan`", "scanned", clean),
        _ours("The command", "command", clean),
    ]
    accented = [
        _ours(f"The command, {own}", "command", _csv(rows, own))
        for own in ("UTF-8", "Windows-1252")
    ]
    results = [*bench.race(*entries, rounds=5), *bench.race(*accented)]
    lines = _lines(f"{_size(clean)} of CSV", [*entries, *accented], results)
    tiny = _made("visits-tiny", _tiny_files)
    entries = [_ours("`pl.scan_csv`", "plain", tiny), _ours("`scan`", "scanned", tiny)]
    lines += _lines("1,000 CSV files of 20 rows", entries, bench.race(*entries, rounds=7))
    visits = pl.scan_parquet(encounters(many := bench.rows(20_000_000)))
    lake = _made(f"visits-{many}-delta", lambda path: visits.sink_delta(path, mode="overwrite"))
    entries = [
        _ours("`pl.scan_parquet` of its files", "parquet", lake / "**" / "*.parquet"),
        _ours("`scan`", "scanned", lake),
    ]
    lines += _lines(f"{many:,} rows in Delta", entries, bench.race(*entries, rounds=7))
    for suffix, size in (("dta", _PIECE * 2), ("dta", _VISITS), ("xpt", _VISITS)):
        path = _statistical(bench.rows(size), suffix)
        result = answer_of(_ours(suffix, "scanned", path))[0]
        lines.append([f"{_size(path)} of `.{suffix}`", "`scan`", result.time, "", result.memory])
    return table(["Source", "Read by", "Time", "Speed against the first", "Peak memory"], lines)
