"""What `performance` prints."""

from collections.abc import Sequence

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
from polars_fair.formats.text import Row

# The other measures' titles are their names in words.
_TITLES = {
    "ppv": "PPV",
    "npv": "NPV",
    "auroc": "AUROC",
    "observed_expected": "Observed/expected",
}
_SIZES = {"n": "n", "events": "Events", "excluded": "Excluded"}


def performance_view(table: pl.DataFrame, confidence: float | None, width: int) -> list[str]:
    """A table for the cohort and for each attribute, with a column for each group."""
    sizes = ["n"]
    sizes += ["events"] if table["events"].count() else []
    sizes += ["excluded"] if table["excluded"].ne_missing(0).any() else []
    lines = []
    for heading, rows in sections(table, spanning=["threshold"]):
        columns = _columns(rows, sizes)
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    lines += left_out(table, width)
    if confidence is not None:
        lines += ["", *wrapped(f"Intervals are {confidence * 100:g}%.", width)]
    return lines


def _columns(rows: Sequence[Row], sizes: Sequence[str]) -> list[Field]:
    titles = [*map(_title, rows)]
    values = noted("", [estimate(row, "value", "") for row in rows], rows).cells
    measures, groups = [*dict.fromkeys(titles)], {row["group"]: row for row in rows}
    found = dict(zip(zip((row["group"] for row in rows), titles, strict=True), values, strict=True))
    columns = [Field("Measure", [*(_SIZES[name] for name in sizes), *measures])]
    for group, row in groups.items():
        cells = [whole_numbers("", name, [row]).cells[0] for name in sizes]
        cells += [found.get((group, measure), "") for measure in measures]
        heading = "Everyone" if row["attribute"] is None else cell(group)
        columns.append(Field(heading, cells, right=True))
    return columns


def _title(row: Row) -> str:
    title: str = _TITLES.get(row["measure"], row["measure"].replace("_", " ").capitalize())
    return title if row.get("threshold") is None else f"{title} at {row['threshold']:.15g}"
