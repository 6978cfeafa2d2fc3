"""What `heterogeneity` prints."""

import polars as pl

from polars_fair.cli.views.fields import (
    absent,
    estimate,
    footnotes,
    left_out,
    pair_field,
    sections,
    whole_numbers,
)
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.formats.numbers import interval, p_value
from polars_fair.formats.text import Row
from polars_fair.metrics import rate_named

_MEANING = (
    "A difference is the first group's rate minus the second's, and the spread is its standard "
    "deviation between sites. A small p says that the sites differ. A large one does not show that "
    "they agree."
)


def heterogeneity_view(table: pl.DataFrame, width: int) -> list[str]:
    """Each pair's mean difference over the sites, and how far the sites disagree."""
    lines = []
    for heading, rows in sections(table):
        columns = [
            pair_field(rows),
            Field("Rate", [rate_named(row["rate"], "rate").title for row in rows]),
            whole_numbers("Sites", "sites", rows),
            Field("Mean difference", [estimate(row, "diff", "diff_") for row in rows], right=True),
            Field("Spread", [estimate(row, "tau", "none") for row in rows], right=True),
            Field("p", [*map(_p, rows)], right=True),
            Field("At a new site", [*map(_predicted, rows)], right=True),
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    return [*lines, *left_out(table, width), "", *wrapped(_MEANING, width)]


def _p(row: Row) -> str:
    return absent(row) if row["p"] is None else p_value(row["p"])


def _predicted(row: Row) -> str:
    low, high = row["predicted_low"], row["predicted_high"]
    return absent(row) if low is None else interval(low, high, "{:+.3f}".format, compact=True)
