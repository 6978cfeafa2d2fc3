"""What the checks on a CSV file cost, and whether memory grows with its size."""

from pathlib import Path

import polars as pl

from bench.harness import WORK, Bench, Entry, progress, table, times
from bench.workload import Workload

PAGE = "input-files.md"

_WORKLOAD = Workload()
_PIECE_ROWS = 1_000_000
# A million rows are about 125 MB.
_SMALL, _LARGE = 4_000_000, 16_000_000


def _file(rows: int, encoding: str) -> Path:
    """One piece, repeated. A label has an accent, so that the encodings differ."""
    path = WORK / f"extract-{rows}-{encoding}.csv"
    if not path.exists():
        progress(f"Writing {rows:,} synthetic rows as {encoding}")
        piece = pl.read_parquet(_WORKLOAD.files(min(rows, _PIECE_ROWS)))
        piece = piece.with_columns(pl.col("language").replace("language level 5", "Français"))
        header, body = piece.write_csv().encode(encoding).split(b"\n", 1)
        with (partial := path.with_suffix(".partial")).open("wb") as file:
            file.write(header + b"\n")
            file.writelines([body] * (rows // piece.height))
        partial.rename(path)
    return path


def run(bench: Bench) -> str:
    lines, peaks = [], []
    for rows in (bench.rows(_SMALL), bench.rows(_LARGE)):
        clean, windows = _file(rows, "utf-8"), _file(rows, "windows-1252")
        entries = [
            Entry(
                name, f"text_files:{way}", {"path": str(path), "attributes": _WORKLOAD.attributes}
            )
            for name, way, path in (
                ("`pl.scan_csv`, UTF-8", "plain", clean),
                ("`polars_fair.scan`, UTF-8", "scanned", clean),
                ("`polars-fair audit`, UTF-8", "command", clean),
                ("`polars-fair audit`, Windows-1252", "command", windows),
            )
        ]
        results = bench.race(*entries)
        ratios = [result.seconds / results[0].seconds for result in results]
        size = f"{clean.stat().st_size / 1e6:,.0f} MB"
        lines += [
            [size, entry.name, result.time, times(ratio), result.memory]
            for entry, result, ratio in zip(entries, results, ratios, strict=True)
        ]
        peaks.append([result.megabytes for result in results])
    growth = max(large / small for small, large in list(zip(*peaks, strict=True))[2:])
    slowest = max(ratios[1:3])
    return "\n".join(
        [
            table(["File", "Read by", "Time", "Against Polars", "Peak memory"], lines),
            "",
            f"- The larger clean file takes up to {times(slowest)} Polars' own time.",
            f"- The command's memory grows {times(growth)} with the larger file.",
        ]
    )
