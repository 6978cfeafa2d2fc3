"""What `audit` prints."""

from collections.abc import Sequence

import polars as pl

from polars_fair.cli.views.fields import (
    estimate,
    footnotes,
    keys_of,
    left_out,
    pair_field,
    pair_name,
    sections,
    where,
    whole_numbers,
    with_alone,
)
from polars_fair.cli.views.terminal import Field, grid, wrapped
from polars_fair.comparing.worst import largest
from polars_fair.formats.comparison import gaps_in
from polars_fair.formats.text import Row
from polars_fair.metrics import GAP_TITLES, RATES

_TITLES = GAP_TITLES | {
    f"{rate.name}_{kind}": f"{rate.title} {word}"
    for rate in RATES
    for kind, word in (("diff", "difference"), ("ratio", "ratio"))
}
_TITLES |= {"auroc_1": "AUROC 1", "auroc_2": "AUROC 2"}
_TITLES |= {"coverage_1": "Coverage 1", "coverage_2": "Coverage 2"}


def audit_view(comparison: pl.DataFrame, width: int) -> list[str]:
    """Each pair's gaps, and then the largest."""
    return pairs_view(comparison, width) + left_out(comparison, width) + _largest(comparison, width)


def pairs_view(comparison: pl.DataFrame, width: int) -> list[str]:
    """A table for each attribute, with its notes and its excluded rows."""
    lines = []
    for heading, rows in sections(comparison):
        columns = [
            pair_field(rows),
            whole_numbers("n1", "n_1", rows),
            whole_numbers("n2", "n_2", rows),
        ]
        columns += [
            Field(_TITLES[name], [estimate(row, name, f"{name}_") for row in rows], right=True)
            for name in comparison.columns
            if name in _TITLES
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *footnotes(rows, width)]
    return lines


def _largest(comparison: pl.DataFrame, width: int) -> list[str]:
    """The worst pair of each attribute and metric, over all strata, the largest first."""
    if comparison.height < 2:
        return []
    keys = [key for key in keys_of(comparison) if len({*comparison[key]}) > 1]
    group_by = [key for key in ("model", "attribute") if key in comparison]
    found = with_alone(largest(comparison, group_by).collect())
    found = found.sort("value", descending=True, nulls_last=True, maintain_order=True)
    rows = [row for name in gaps_in(comparison) for row in found.filter(metric=name).to_dicts()]
    columns = [
        Field("Metric", [_TITLES[row["metric"]] for row in rows]),
        Field("Gap", [estimate(row, "value", "") for row in rows], right=True),
        Field("Between", [_between(row, keys) for row in rows]),
    ]
    if any(row["undefined"] for row in rows):
        columns.append(whole_numbers("Undefined pairs", "undefined", rows))
    return ["", "Largest gaps", *grid(columns, width)]


def _between(row: Row, keys: Sequence[str]) -> str:
    pair = "no pair" if row["value"] is None else pair_name(row)
    place = f" ({where(row, keys)})" if keys else ""
    return f"{row['attribute']}: {pair}{place}"
