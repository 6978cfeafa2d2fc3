"""What `check` prints."""

import polars as pl

from polars_fair.cli.views.fields import (
    MOST_ROWS,
    estimate,
    footnotes,
    left_out,
    pair_field,
    sections,
)
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.formats.verdicts import FAIL, PASS, VERDICTS
from polars_fair.metrics import GAP_TITLES

_UNSPLIT_WIDTH = 72


def check_view(checked: pl.DataFrame, width: int) -> list[str]:
    """Each pair's verdicts. If there are too many to list, only those that do not pass."""
    lines = []
    if checked.height > MOST_ROWS:
        checked = checked.filter(pl.col("verdict") != PASS)
        lines += wrapped("The checks that pass are too many to list.", width)
    for heading, rows in sections(checked):
        verdicts = [row["verdict"].replace(FAIL, FAIL.upper()) for row in rows]
        keys = [pair_field(rows), Field("Metric", [GAP_TITLES[row["metric"]] for row in rows])]
        # A table that is split to fit repeats only its first column, so that must hold both keys.
        if width < _UNSPLIT_WIDTH:
            both = zip(keys[0].cells, keys[1].cells, strict=True)
            keys = [Field("Groups: metric", [": ".join(cells) for cells in both])]
        columns = [
            *keys,
            Field("Verdict", verdicts),
            Field("Gap", [estimate(row, "value", "") for row in rows], right=True),
            Field("Tolerance", [f"{row['tolerance']:g}" for row in rows], right=True),
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    return lines + left_out(checked, width)


def verdicts_line(checked: pl.DataFrame) -> str:
    """How many checks had each verdict."""
    found = dict(checked["verdict"].value_counts().iter_rows())
    return ", ".join(f"{found[kind]:,} {kind}" for kind in VERDICTS if kind in found) or "no checks"
