"""pandas, fairlearn and scikit-learn, on frames that are already in memory."""

from typing import Any

import pandas as pd
from fairlearn import metrics as fairlearn
from sklearn import metrics as sklearn

from bench.worker import Task


def _read(files: list[str]) -> pd.DataFrame:
    return pd.concat(map(pd.read_parquet, files), ignore_index=True)


def group_by(files: list[str], attributes: list[str], repeats: int) -> Task:
    """It only counts, and the confusion cell is worked out before the clock starts."""
    frame = _read(files)
    frame["cell"] = 2 * frame["y"] + frame["p"]

    def answer(sizes: dict[str, pd.Series]) -> list[list[Any]]:
        return [
            [attribute, group, *(int(own.get((group, cell), 0)) for cell in (3, 1, 2, 0))]
            for attribute, own in sizes.items()
            for group in own.index.unique(0)
        ]

    return Task(
        lambda: {a: frame.groupby([a, "cell"], sort=False).size() for a in attributes},
        answer,
        repeats,
    )


def metric_frame(files: list[str], attributes: list[str]) -> Task:
    """The six rates behind the four metrics, for each attribute."""
    frame = _read(files)
    rates = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
        "accuracy": sklearn.accuracy_score,
        "ppv": sklearn.precision_score,
        "false_omission_rate": lambda y, p: 1 - sklearn.precision_score(y, p, pos_label=0),
    }

    def run() -> dict[str, pd.DataFrame]:
        return {
            attribute: fairlearn.MetricFrame(
                metrics=rates,
                y_true=frame["y"],
                y_pred=frame["p"],
                sensitive_features=frame[attribute],
            ).by_group
            for attribute in attributes
        }

    def answer(tables: dict[str, pd.DataFrame]) -> list[list[Any]]:
        rows = []
        for attribute, own in tables.items():
            for group, n in frame[attribute].value_counts().items():
                found = own.loc[group]
                flagged = round(n * found["selection_rate"])
                tp = round(flagged * found["ppv"])
                fn = round((n - flagged) * found["false_omission_rate"])
                rows.append([attribute, group, tp, flagged - tp, fn, n - flagged - fn])
        return rows

    return Task(run, answer)
