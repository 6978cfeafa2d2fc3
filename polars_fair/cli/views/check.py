"""What `check` prints."""

from collections.abc import Sequence

import polars as pl

from polars_fair.cli.views.fields import (
    MOST_ROWS,
    cell,
    estimate,
    footnotes,
    keys_of,
    left_out,
    noted,
    pair_field,
    sections,
    varying_keys,
    where,
)
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.formats.text import Row
from polars_fair.formats.verdicts import BOUND, FAIL, PASS, SAMPLE_MULTIPLE, VERDICTS
from polars_fair.metrics import GAP_TITLES, rate_named

_UNSPLIT_WIDTH = 72
_MOST_PLACES = 6
_NEEDED = (
    "Patients needed: about that many times as many would settle an inconclusive check, four times "
    "in five."
)


def check_view(checked: pl.DataFrame, width: int) -> list[str]:
    """The verdicts on pairs, then on single groups. Of too many, only the most pressing."""
    lines = []
    if checked.height > MOST_ROWS:
        checked = checked.filter(pl.col("verdict") != PASS)
        lines += wrapped("The checks that pass are too many to list.", width)
    place = pl.col("verdict").cast(pl.Enum(VERDICTS)).to_physical().rank("ordinal")
    listed = checked.filter(place <= MOST_ROWS)
    has_bounds = BOUND in {*checked.columns} - {*keys_of(checked)}
    is_bound = pl.col(BOUND).is_not_null() if has_bounds else pl.lit(False)
    for heading, rows in sections(listed.filter(~is_bound)):
        lines += _table(heading, _pair_fields(rows), rows, width)
    for heading, rows in sections(listed.filter(is_bound)):
        lines += _table(f"{heading}: each group's own rates", _group_fields(rows), rows, width)
    lines += left_out(checked, width)
    if listed[SAMPLE_MULTIPLE].count():
        lines += ["", *wrapped(_NEEDED, width)]
    return lines


def _pair_fields(rows: Sequence[Row]) -> list[Field]:
    return [
        pair_field(rows),
        Field("Metric", [GAP_TITLES[row["metric"]] for row in rows]),
        Field("Gap", [estimate(row, "value", "") for row in rows], right=True),
        Field("Tolerance", [f"{row['tolerance']:g}" for row in rows], right=True),
    ]


def _group_fields(rows: Sequence[Row]) -> list[Field]:
    limits = [f"{row[BOUND].replace('_', ' ')} {row['tolerance']:g}" for row in rows]
    return [
        noted("Group", [cell(row["group_1"]) for row in rows], rows),
        Field("Rate", [rate_named(row["metric"], "metric").plain_title for row in rows]),
        Field("Value", [estimate(row, "value", "") for row in rows], right=True),
        Field("Must be", limits),
    ]


def _table(heading: str, fields: Sequence[Field], rows: Sequence[Row], width: int) -> list[str]:
    """Lay out who and what was checked, the verdict, the other fields and the patients needed."""
    who, what, *numbers = fields
    keys = [who, what]
    # A table that is split to fit repeats only its first column, so that must hold both keys.
    if width < _UNSPLIT_WIDTH:
        both = [": ".join(cells) for cells in zip(who.cells, what.cells, strict=True)]
        keys = [Field(f"{who.heading}: {what.heading.lower()}", both)]
    verdicts = [row["verdict"].replace(FAIL, FAIL.upper()) for row in rows]
    columns = [*keys, Field("Verdict", verdicts), *numbers]
    if any(multiples := [row[SAMPLE_MULTIPLE] for row in rows]):
        needed = [f"{multiple:g}x" if multiple else "" for multiple in multiples]
        columns.append(Field("Patients needed", needed, right=True))
    return ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]


def failing_places(checked: pl.DataFrame) -> list[str]:
    """A line that names the strata, models or thresholds that fail, if several were checked."""
    keys = varying_keys(checked)
    failed = checked.filter(pl.col("verdict") == FAIL)
    if not keys or failed.is_empty():
        return []
    places = pl.DataFrame([failed[key] for key in keys]).unique(maintain_order=True)
    # The last are named, since those are the latest of any periods.
    named = [where(row, keys) for row in places.tail(_MOST_PLACES).iter_rows(named=True)]
    others = f"; and {places.height - len(named):,} more" if places.height > len(named) else ""
    return [f"It fails in: {'; '.join(named)}{others}."]


def verdicts_line(checked: pl.DataFrame) -> str:
    """How many checks had each verdict."""
    found = dict(checked["verdict"].value_counts().iter_rows())
    return ", ".join(f"{found[kind]:,} {kind}" for kind in VERDICTS if kind in found) or "no checks"
