"""What `compare-models` prints."""

import polars as pl

from polars_fair.cli.views.fields import estimate, footnotes, left_out, pair_field, sections
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.metrics import GAP_TITLES

_GAPS = {"baseline_gap": "Baseline's gap", "gap": "Gap", "change": "Change"}


def changes_view(changes: pl.DataFrame, width: int) -> list[str]:
    """Each pair's gaps under the baseline and under each other model."""
    lines = []
    for heading, rows in sections(changes):
        columns = [pair_field(rows), Field("Metric", [GAP_TITLES[row["metric"]] for row in rows])]
        columns += [
            Field(title, [estimate(row, name, f"{name}_") for row in rows], right=True)
            for name, title in _GAPS.items()
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    meaning = "A negative change is a smaller gap than the baseline's."
    return [*lines, *left_out(changes, width), "", *wrapped(meaning, width)]
