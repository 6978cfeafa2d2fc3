"""faircare's per-group rates, on a frame that is already in memory."""

from typing import Any

import polars as pl
from faircareai.core.metrics import compute_group_metrics

from bench.worker import Task


def group_metrics(files: list[str], attributes: list[str], repeats: int) -> Task:
    frame = pl.read_parquet(files).select("y", "p", *attributes)
    rates = ["tpr", "fpr", "ppv", "npv", "accuracy"]

    def answer(tables: dict[str, pl.DataFrame]) -> list[list[Any]]:
        rows = []
        for attribute, own in tables.items():
            groups = own.filter(pl.col("group") != "_overall")
            for group, n, y, tpr, fpr in groups["group", "n", "n_positive", "tpr", "fpr"].rows():
                tp, fp = round(y * tpr), round((n - y) * fpr)
                rows.append([attribute, group, tp, fp, y - tp, n - y - fp])
        return rows

    return Task(
        lambda: {a: compute_group_metrics(frame, a, "y", "p", rates) for a in attributes},
        answer,
        repeats,
    )
