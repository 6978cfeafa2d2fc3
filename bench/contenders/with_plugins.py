"""polars_ds, rapidstats and scikit-learn, called on each group, since none takes many at once."""

from typing import Any

import polars as pl

from bench.worker import Task


def polars_ds(files: list[str], sensitive: list[str], threshold: float) -> Task:
    """Inside a group-by, its confusion matrix makes Polars 2.2 panic."""
    from polars_ds import query_confusion_matrix

    matrix = query_confusion_matrix("outcome", "risk", threshold)
    return _per_group(files, sensitive, [], lambda rows: rows.select(matrix).item()["tp"])


def rapidstats(
    files: list[str], sensitive: list[str], threshold: Any, weight: str | None = None
) -> Task:
    from rapidstats.metrics import confusion_matrix, confusion_matrix_at_thresholds

    def one(rows: pl.DataFrame) -> float:
        weights = rows[weight] if weight else None
        return confusion_matrix(rows["outcome"], rows["risk"] >= threshold, 1.0, weights).tp

    def sweep(rows: pl.DataFrame) -> float:
        cells = ["tp", "fp", "fn", "tn"]
        found = confusion_matrix_at_thresholds(rows["outcome"], rows["risk"], threshold, cells)
        return found.filter(threshold=0.2, metric="tp")["value"].item()

    count = sweep if isinstance(threshold, list) else one
    return _per_group(files, sensitive, [weight] if weight else [], count)


def auroc(files: list[str], sensitive: list[str], library: str) -> Task:
    from polars_ds import query_roc_auc
    from rapidstats.metrics import roc_auc
    from sklearn.metrics import roc_auc_score

    ways = {
        "polars_ds": lambda rows: rows.select(query_roc_auc("outcome", "risk")).item(),
        "rapidstats": lambda rows: roc_auc(rows["outcome"], rows["risk"]),
        "scikit-learn": lambda rows: roc_auc_score(rows["outcome"], rows["risk"]),
    }
    return _per_group(files, sensitive, [], ways[library])


def _per_group(files: list[str], sensitive: list[str], more: list[str], count: Any) -> Task:
    def run() -> list[list[Any]]:
        values = ["outcome", "risk", *more]
        frame = pl.read_parquet(files, columns=[*sensitive, *values])
        return [
            [name, group, rows.height, float(count(rows))]
            for name in sensitive
            for (group,), rows in frame.select(name, *values).group_by(name)
        ]

    return Task(run, lambda rows: [row for row in rows if row[1] is not None])
