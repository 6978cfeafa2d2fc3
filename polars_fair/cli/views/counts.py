"""What `counts` prints."""

import polars as pl

from polars_fair.cli.views.fields import cell, left_out, sections, whole_numbers
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.formats.counts import COUNT_COLUMNS
from polars_fair.formats.stored import Collected


def counts_view(table: Collected, width: int) -> list[str]:
    """Each group's counts, in a table for each attribute."""
    counts, names = table.frame, table.kind.stored_names(COUNT_COLUMNS).values()
    if table.bucketed:
        keys = pl.selectors.by_name(counts.columns[: counts.columns.index("group") + 1])
        counts = counts.group_by(keys, maintain_order=True).agg(pl.col(names).sum())
    lines = []
    for heading, rows in sections(counts):
        groups = Field("Group", [cell(row["group"]) for row in rows])
        cells = (whole_numbers(name, name, rows) for name in names)
        lines += ["", *wrapped(heading, width), *grid([groups, *cells], width)]
    if table.counted_with("weight") or table.counted_with("cluster"):
        lines += ["", *wrapped("Weights and buckets are kept by --format and --output.", width)]
    return lines + left_out(counts, width)
