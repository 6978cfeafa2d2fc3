"""An audit of some files: through Polars' own reader, through `scan`, and through the command."""

import tempfile
from pathlib import Path
from typing import Any

import polars as pl

import polars_fair
from bench.worker import Task
from polars_fair.cli.main import main


def _gaps(comparison: pl.DataFrame) -> list[list[Any]]:
    pairs = comparison.select("attribute", "group_1", "group_2", "n_1", "n_2", "equalized_odds")
    return [list(row) for row in pairs.rows()]


def _audit(rows: pl.LazyFrame, attributes: list[str]) -> pl.DataFrame:
    return polars_fair.audit(rows, y_true="y", y_pred="p", sensitive=attributes).collect()


def plain(path: str, attributes: list[str]) -> Task:
    return Task(lambda: _audit(pl.scan_csv(path), attributes), _gaps)


def parquet(path: str, attributes: list[str]) -> Task:
    return Task(lambda: _audit(pl.scan_parquet(path), attributes), _gaps)


def scanned(path: str, attributes: list[str]) -> Task:
    return Task(lambda: _audit(polars_fair.scan(path), attributes), _gaps)


def command(path: str, attributes: list[str]) -> Task:
    """In this process, so that no contender is charged for starting Python."""

    def run() -> pl.DataFrame:
        with tempfile.TemporaryDirectory() as folder:
            output = str(Path(folder) / "audit.parquet")
            flags = ["--y-true", "y", "--y-pred", "p", "--sensitive", *attributes]
            if code := main(["audit", path, *flags, "--output", output]):
                raise SystemExit(code)
            return pl.read_parquet(output)

    return Task(run, _gaps)
