"""What `choose-thresholds` prints."""

import polars as pl

from polars_fair.cli.views.fields import (
    MOST_ROWS,
    cell,
    estimate,
    footnotes,
    left_out,
    noted,
    sections,
    whole_numbers,
)
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.metrics import FPR, PPV, SELECTION_RATE, TPR


def choice_view(chosen: pl.DataFrame, width: int) -> list[str]:
    """Each group's threshold, its rates there, and what the constraints cost."""
    lines = []
    for heading, rows in sections(chosen):
        columns = [
            noted("Group", [cell(row["group"]) for row in rows], rows),
            Field("Threshold", [f"{row['threshold']:.15g}" for row in rows], right=True),
            whole_numbers("n", "n", rows),
        ]
        columns += [
            Field(rate.title, [estimate(row, rate.name, "none") for row in rows], right=True)
            for rate in (SELECTION_RATE, TPR, FPR, PPV)
        ]
        columns += [
            whole_numbers(title, name, rows)
            for name, title in {"cost": "Cost", "cost_unconstrained": "Unconstrained"}.items()
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    meaning = (
        "A cost is in false alarms. Audit the chosen rule on other patients before it is used."
    )
    return [*lines, *left_out(chosen, width), "", *wrapped(meaning, width)]


def stopped_view(stopped: pl.DataFrame, width: int) -> list[str]:
    """A table of the strata that have no solution. The error names them only by row number."""
    keys = stopped.columns[: stopped.columns.index("constraint")]
    if keys in ([], ["model"]):
        return []
    rows = stopped.head(MOST_ROWS).to_dicts()
    columns = [
        Field("Row", [str(index) for index in range(len(rows))], right=True),
        *(Field(key, [cell(row[key]) for row in rows]) for key in keys),
        Field("In the way", [row["constraint"] or "" for row in rows]),
        Field("Nearest", [estimate(row, "nearest", "none") for row in rows], right=True),
    ]
    return ["", *grid(columns, width), *left_out(stopped, width)]
