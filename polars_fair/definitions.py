"""The rates and metrics, each declared once, and the column names that follow from them."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Literal

from polars_fair.errors import unknown_name

Cell = Literal["tp", "fp", "fn", "tn"]
CELLS: tuple[Cell, ...] = ("tp", "fp", "fn", "tn")


@dataclass(frozen=True)
class Rate:
    """A share of one group's confusion cells."""

    name: str
    title: str
    numerator: tuple[Cell, ...]
    denominator: tuple[Cell, ...] = CELLS
    undefined_when: str = "no rows counted"


@dataclass(frozen=True)
class Metric:
    """The sum of the absolute differences between two groups in one or more rates."""

    name: str
    title: str
    parts: tuple[Rate, ...]
    default: bool = True
    aliases: tuple[str, ...] = ()


PREVALENCE = Rate("prevalence", "Prevalence", ("tp", "fn"))
SELECTION_RATE = Rate("selection_rate", "Selection rate", ("tp", "fp"))
TPR = Rate("tpr", "Recall", ("tp",), ("tp", "fn"), "no positive outcomes")
FPR = Rate("fpr", "False positive rate", ("fp",), ("fp", "tn"), "no negative outcomes")
TNR = Rate("tnr", "Specificity", ("tn",), ("fp", "tn"), "no negative outcomes")
FNR = Rate("fnr", "False negative rate", ("fn",), ("tp", "fn"), "no positive outcomes")
PPV = Rate("ppv", "Precision", ("tp",), ("tp", "fp"), "no positive predictions")
NPV = Rate("npv", "Negative predictive value", ("tn",), ("fn", "tn"), "no negative predictions")
FALSE_OMISSION_RATE = Rate(
    "false_omission_rate", "False omission rate", ("fn",), ("fn", "tn"), "no negative predictions"
)
ACCURACY = Rate("accuracy", "Accuracy", ("tp", "tn"))

RATES = (PREVALENCE, SELECTION_RATE, TPR, FPR, TNR, FNR, PPV, NPV, FALSE_OMISSION_RATE, ACCURACY)

METRICS = (
    Metric("independence", "Independence", (SELECTION_RATE,), aliases=("demographic_parity",)),
    Metric("equalized_odds", "Equalized odds", (TPR, FPR)),
    Metric("overall_accuracy_equality", "Overall accuracy equality", (ACCURACY,)),
    Metric("sufficiency", "Sufficiency", (PPV, FALSE_OMISSION_RATE)),
    Metric("equal_opportunity", "Equal opportunity", (TPR,), default=False),
    Metric("predictive_equality", "Predictive equality", (FPR,), default=False),
    Metric("predictive_parity", "Predictive parity", (PPV,), default=False),
)


def metric_named(name: object) -> Metric:
    """Look a metric up by its name or an alias."""
    known = {spelling: m for m in METRICS for spelling in (m.name, *m.aliases)}
    if not isinstance(name, str) or name not in known:
        raise unknown_name("metric", name, known)
    return known[name]


# Stored format 1. Any other column of a counts table is a stratum, so a name added here would
# change the meaning of tables that are already stored.
VARIANT_COLUMNS = ("model", "threshold")
COUNT_COLUMNS = ("n", *CELLS, "excluded")
WEIGHT_COLUMNS = tuple(f"{prefix}_{cell}" for prefix in ("w", "w2") for cell in CELLS)
CLUSTER_MOMENTS = {f"c2_{a}_{b}": (a, b) for a, b in combinations_with_replacement(CELLS, 2)}
COUNTS_TABLE_COLUMNS = (
    *VARIANT_COLUMNS,
    "attribute",
    "group",
    *COUNT_COLUMNS,
    *WEIGHT_COLUMNS,
    *CLUSTER_MOMENTS,
)

# Sufficiency at the level of the score. It is not made of rates, but `worst` and `check` take it.
CALIBRATION_GAP = "calibration_gap"

GAPS = (*(metric.name for metric in METRICS), CALIBRATION_GAP)
PAIR_COLUMNS = ("group_1", "group_2", "n_1", "n_2")
CLOSING_COLUMNS = ("excluded_1", "excluded_2", "note")
COMPARISON_COLUMNS = (
    *VARIANT_COLUMNS,
    "attribute",
    *PAIR_COLUMNS,
    *(gap + suffix for gap in GAPS for suffix in ("", "_low", "_high", "_p")),
    *(
        f"{rate.name}_{kind}{suffix}"
        for rate in RATES
        for kind in ("diff", "ratio")
        for suffix in ("", "_low", "_high")
    ),
    "shared_bins",
    "coverage_1",
    "coverage_2",
    *CLOSING_COLUMNS,
)
