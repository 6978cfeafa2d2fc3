"""polars-fair through its public API, and Polars only reading the same columns."""

from typing import Any

import polars as pl

import polars_fair
from bench.worker import Task


def cells(counts: pl.DataFrame) -> list[list[Any]]:
    """The answer that counting contenders share: attribute, group, tp, fp, fn, tn."""
    return [list(row) for row in counts.select("attribute", "group", "tp", "fp", "fn", "tn").rows()]


def audit(files: list[str], **options: Any) -> Task:
    """The whole audit from Parquet, with a plain `collect`."""
    return Task(
        lambda: polars_fair.audit(pl.scan_parquet(files), y_true="y", **options).collect(),
        lambda _: cells(
            polars_fair.counts(pl.scan_parquet(files), y_true="y", **options).collect()
        ),
    )


def audit_in_memory(files: list[str], attributes: list[str], repeats: int) -> Task:
    frame = pl.read_parquet(files)
    options: dict[str, Any] = {"y_true": "y", "y_pred": "p", "sensitive": attributes}
    return Task(
        lambda: polars_fair.audit(frame, **options),
        lambda _: cells(polars_fair.counts(frame, **options)),
        repeats,
    )


def on_scores(files: list[str], method: str, **options: Any) -> Task:
    function = getattr(polars_fair, method)
    return Task(
        lambda: function(pl.scan_parquet(files), y_true="y", y_score="score", **options).collect(),
        lambda result: [list(row) for row in result.select("attribute", "group", "auroc").rows()],
    )


def read(files: list[str], attributes: list[str]) -> Task:
    """Decode every value and do next to nothing with it: the floor for any audit in Polars."""

    def run() -> pl.DataFrame:
        scan = pl.scan_parquet(files)
        values = pl.col(attributes)
        if scan.collect_schema()[attributes[0]] == pl.String:
            # Parquet's dictionaries make this the cheapest way to touch every string.
            values = values.cast(pl.Categorical)
        return scan.select(
            pl.col("y", "p").bitwise_or(), values.to_physical().bitwise_or()
        ).collect()

    return Task(run)
