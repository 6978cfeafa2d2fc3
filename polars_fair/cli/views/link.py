"""What `link` prints."""

import polars as pl

from polars_fair.cli.views.fields import MOST_ROWS, cell, whole_numbers
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.linking.flow import COUNTED, FATES

_KEPT = {"positive": "Cases in time", "unscored": "Unscored cases", "negative": "No event"}


def flow_view(flow: pl.DataFrame, width: int) -> list[str]:
    """Everyone's flow, and then what became of each group's units."""
    by_group = "attribute" in flow
    everyone = flow.filter(pl.col("attribute").is_null()) if by_group else flow
    rows = [*everyone.to_dicts(), everyone.select(COUNTED).sum().row(0, named=True)]
    fates = Field("What became of them", [*(FATES[fate] for fate in everyone["fate"]), "in all"])
    lines = grid([fates, *(whole_numbers(name.title(), name, rows) for name in COUNTED)], width)
    for part in flow.drop_nulls("attribute").partition_by("attribute") if by_group else ():
        lines += ["", *wrapped(f"Units by {part['attribute'][0]}", width), *_of_groups(part, width)]
    return lines


def _of_groups(flow: pl.DataFrame, width: int) -> list[str]:
    fate, units = pl.col("fate"), pl.col("units")
    groups = flow.group_by("group", maintain_order=True).agg(
        *(units.filter(fate == name).sum().alias(name) for name in _KEPT),
        left_out=units.filter(~fate.is_in([*_KEPT])).sum(),
        too_far=pl.col("events").filter(fate == "event_too_far").sum(),
    )
    rows = groups.head(MOST_ROWS).to_dicts()
    shares = [
        f"{row['unscored'] / cases:.1%}" if (cases := row["positive"] + row["unscored"]) else "n/a"
        for row in rows
    ]
    fields = [
        Field("Group", [cell(row["group"]) for row in rows]),
        *(whole_numbers(title, name, rows) for name, title in _KEPT.items()),
        whole_numbers("Left out", "left_out", rows),
        Field("Share of cases unscored", shares, right=True),
    ]
    if groups["too_far"].sum():
        fields.append(whole_numbers("Events after scoring ended", "too_far", rows))
    more = groups.height - len(rows)
    return [*grid(fields, width), *([f"And {more:,} more, in --format csv."] if more else [])]
