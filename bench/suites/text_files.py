"""What reading costs beside Polars alone: large CSV files, tiny ones, and a Delta table."""

from pathlib import Path
from typing import Any

import polars as pl

from bench.harness import WORK, Bench, Entry, progress, table, times
from bench.workload import Workload

PAGE = "input-files.md"

_WORKLOAD = Workload()
_PIECE_ROWS = 1_000_000
# A million rows are about 125 MB.
_SMALL, _LARGE = 4_000_000, 16_000_000


def _file(rows: int, encoding: str, quotes: str = "necessary") -> Path:
    """One piece, repeated. A label has an accent, so that the encodings differ."""
    path = WORK / f"extract-{rows}-{encoding}-{quotes}.csv"
    if not path.exists():
        progress(f"Writing {rows:,} synthetic rows as {encoding}")
        piece = pl.read_parquet(_WORKLOAD.files(min(rows, _PIECE_ROWS)))
        piece = piece.with_columns(pl.col("language").replace("language level 5", "Français"))
        header, body = piece.write_csv(quote_style=quotes).encode(encoding).split(b"\n", 1)
        with (partial := path.with_suffix(".partial")).open("wb") as file:
            file.write(header + b"\n")
            file.writelines([body] * (rows // piece.height))
        partial.rename(path)
    return path


def _tiny_files(count: int) -> Path:
    folder = WORK / f"tiny-{count}"
    if not folder.exists():
        (partial := folder.with_suffix(".partial")).mkdir(exist_ok=True)
        for index, rows in enumerate(pl.read_parquet(_WORKLOAD.files(20 * count)).iter_slices(20)):
            rows.write_csv(partial / f"{index}.csv")
        partial.rename(folder)
    return folder


def _delta(rows: int) -> Path:
    folder = WORK / f"delta-{rows}"
    if not folder.exists():
        progress(f"Writing {rows:,} synthetic rows as a Delta table")
        partial = folder.with_suffix(".partial")
        pl.scan_parquet(_WORKLOAD.files(rows)).sink_delta(partial, mode="overwrite")
        partial.rename(folder)
    return folder


def _race(bench: Bench, source: str, *ways: tuple[str, str, Path], rounds: int = 3) -> list[Any]:
    entries = (
        Entry(name, f"text_files:{way}", {"path": str(path), "attributes": _WORKLOAD.attributes})
        for name, way, path in ways
    )
    results = bench.race(*entries, rounds=rounds)
    return [
        [source, way[0], own.time, times(own.seconds / results[0].seconds), own.memory]
        for way, own in zip(ways, results, strict=True)
    ]


def run(bench: Bench) -> str:
    lines = []
    for rows in (bench.rows(_SMALL), bench.rows(_LARGE)):
        clean = _file(rows, "utf-8")
        lines += _race(
            bench,
            f"{clean.stat().st_size / 1e6:,.0f} MB of CSV",
            ("`pl.scan_csv`", "plain", clean),
            ("`polars_fair.scan`", "scanned", clean),
            ("The command", "command", clean),
            ("The command, Windows-1252", "command", _file(rows, "windows-1252")),
            ("The command, text in quotes", "command", _file(rows, "utf-8", "non_numeric")),
        )
    tiny, lake = _tiny_files(1_000), _delta(rows := bench.rows(50_000_000))
    lines += _race(
        bench,
        "1,000 CSV files of 20 rows",
        ("`pl.scan_csv`", "plain", tiny),
        ("`polars_fair.scan`", "scanned", tiny),
    )
    lines += _race(
        bench,
        f"{rows:,} rows in Delta",
        ("`pl.scan_parquet` of its files", "parquet", lake / "**" / "*.parquet"),
        ("`polars_fair.scan`", "scanned", lake),
        rounds=7,
    )
    return table(["Source", "Read by", "Time", "Against Polars", "Peak memory"], lines)
