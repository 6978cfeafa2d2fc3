"""Which blocks, models and groups a report has room to show in detail.

The findings always cover everything. The details keep what the findings lead with.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.display import tidy
from polars_fair.plots.style import COLOURS

MAX_BLOCKS = 24
MAX_GROUPS = 60
MAX_SERIES = len(COLOURS)


@dataclass(frozen=True)
class Selection:
    """The groups and series in detail, and a sentence for each kind of thing that is left out."""

    groups: pl.DataFrame
    series: list[str]
    models: list[str]
    notes: list[str]

    def blocks(self, table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        """A table's blocks, cut to the groups in detail if it has a row for each group."""
        keys = [name for name in self.groups.columns if name in table.columns]
        return tidy.blocks(
            table.join(self.groups, on=keys, how="semi", nulls_equal=True, maintain_order="left")
        )

    def curves(self, table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame, str]]:
        """`blocks`, cut to as many groups as there are colours, with a sentence about any cut."""
        few = self.groups.filter(pl.int_range(pl.len()).over(tidy.BLOCK) < len(COLOURS))
        sizes = {title: rows["group"].n_unique() for title, rows in tidy.blocks(table)}
        for title, rows in replace(self, groups=few).blocks(table):
            note = (
                f"Plotted: the {len(COLOURS)} groups with the clearest gaps, of {sizes[title]:,}."
            )
            yield title, rows, note if sizes[title] > len(COLOURS) else ""

    def within(self, table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        """`blocks`, for the series in detail."""
        return self.blocks(table.filter(pl.col("series").is_in(self.series)))


def select(groups: pl.DataFrame, pairs: pl.DataFrame) -> Selection:
    """Choose by the `rank` of the pairs."""
    sides = (pairs.select(*tidy.BLOCK, "series", "rank", group=f"group_{side}") for side in "12")
    keys = [*tidy.BLOCK, "series", "group"]
    ranks = pl.concat(sides).group_by(keys).agg(pl.col("rank").min())
    leading = groups.join(ranks, on=keys, how="left", nulls_equal=True, maintain_order="left").sort(
        "rank", nulls_last=True, maintain_order=True
    )

    def ordered(columns: Sequence[str]) -> pl.DataFrame:
        return leading.select(columns).unique(maintain_order=True)

    blocks, series = ordered(tidy.BLOCK), ordered(["series"])["series"]
    members = ordered([*tidy.BLOCK, "group"]).join(
        blocks.head(MAX_BLOCKS), on=tidy.BLOCK, how="semi", maintain_order="left"
    )
    kept = members.filter(pl.int_range(pl.len()).over(tidy.BLOCK) < MAX_GROUPS)
    cuts = {
        f"{MAX_BLOCKS} of {blocks.height:,} attributes and strata": blocks.height > MAX_BLOCKS,
        f"{MAX_SERIES} of {series.len():,} models and thresholds": series.len() > MAX_SERIES,
        f"at most {MAX_GROUPS} groups of each attribute": kept.height < members.height,
    }
    notes = [
        f"The plots and tables show {what}: those with the clearest gaps. The findings cover all."
        for what, cut in cuts.items()
        if cut
    ]
    chosen = groups.filter(pl.col("series").is_in(series.head(MAX_SERIES).to_list()))
    models = tidy.distinct(chosen["model"]) if "model" in chosen.columns else []
    return Selection(kept, tidy.distinct(chosen["series"]), models, notes)
