"""What `scores` prints."""

import polars as pl

from polars_fair.cli.views.fields import (
    cell,
    estimate,
    footnotes,
    left_out,
    noted,
    sections,
    whole_numbers,
)
from polars_fair.cli.views.terminal import Field, grid, wrapped

_SUMMARIES = {"auroc": "AUROC", "brier": "Brier", "observed_expected": "Observed/expected"}


def scores_view(summaries: pl.DataFrame, table: pl.DataFrame, width: int) -> list[str]:
    """Each group's AUROC, Brier score and ratio of observed to expected outcomes."""
    lines = []
    for heading, rows in sections(summaries):
        columns = [noted("Group", [cell(row["group"]) for row in rows], rows)]
        columns += [whole_numbers("n", "n", rows)]
        columns += [
            Field(title, [estimate(row, name, f"{name}_") for row in rows], right=True)
            for name, title in _SUMMARIES.items()
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    kept = f"Intervals are 95%. --format and --output give the table's {table.height:,} rows."
    return [*lines, *left_out(summaries, width), "", *wrapped(kept, width)]
