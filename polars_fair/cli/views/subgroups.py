"""What `subgroups` prints."""

import polars as pl

from polars_fair.cli.views.fields import (
    MOST_ROWS,
    cell,
    footnotes,
    left_out,
    noted,
    where,
    whole_numbers,
)
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.formats.numbers import p_value
from polars_fair.metrics import rate_named

NOTHING_FOUND = (
    "No subgroup was found to be clearly worse served. This does not prove that nobody is harmed: "
    "a small harm, or one to a small subgroup, can go unseen."
)
_MEANING = (
    'Each rate is a share of the patients under "Of". "At least" and p allow for the whole search. '
    "The excess is how many more patients were wronged than at everyone else's rate."
)
_SHARES = {"value": "Rate", "rest": "Everyone else", "diff": "Worse by", "diff_low": "At least"}


def subgroups_view(found: pl.DataFrame, width: int) -> list[str]:
    """A table for each rate in each stratum, with the strongest subgroup first."""
    if found.is_empty():
        return ["", *wrapped(NOTHING_FOUND, width)]
    keys, lines = found.columns[: found.columns.index("rate")], []
    for part in found.head(MOST_ROWS).partition_by(pl.selectors.by_name(*keys, "rate")):
        rows = part.to_dicts()
        place = f" ({where(rows[0], keys)})" if keys else ""
        heading = rate_named(rows[0]["rate"], "rates").title + place
        columns = [
            noted("Subgroup", [f"{row['attribute']}: {cell(row['group'])}" for row in rows], rows),
            whole_numbers("n", "n", rows),
            whole_numbers("Of", "denominator", rows),
            *(
                Field(title, [f"{row[name]:.3f}" for row in rows], right=True)
                for name, title in _SHARES.items()
            ),
            Field("p", [p_value(row["p"]) for row in rows], right=True),
            whole_numbers("Excess", "excess", rows),
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    return [*lines, *left_out(found, width), "", *wrapped(_MEANING, width)]
