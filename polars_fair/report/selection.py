"""Which blocks, models and groups a report has room to show in detail.

The findings always cover everything. The tables and charts keep those with the clearest gaps. A
block is one attribute in one stratum, and a series is one model at one threshold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.display import tidy
from polars_fair.plots.style import COLOURS
from polars_fair.report import wording

MAX_BLOCKS, MAX_DRAWN = 24, 2
MAX_GROUPS, MAX_PAIRS = 60, 30
MAX_SERIES = len(COLOURS)

ByModel = Iterator[tuple[str, str, pl.DataFrame]]


@dataclass(frozen=True)
class Selection:
    """What the report shows in detail.

    Attributes:
        groups: The stratum, attribute and label of each group shown, the clearest gaps first.
        series: The series shown.
        models: The models of those series.
        notes: A sentence for each limit that left something out.
    """

    groups: pl.DataFrame
    series: list[str]
    models: list[str]
    notes: list[str]

    def _kept(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of the selected groups. Where strata were pooled, the stratum is ignored."""
        pooled = table["stratum"].eq("").all()
        keys = [
            n for n in self.groups.columns if n in table.columns and (n != "stratum" or not pooled)
        ]
        return table.join(self.groups, on=keys, how="semi", nulls_equal=True, maintain_order="left")

    def within(self, table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        """The title and rows of each block, with only the selected series and groups."""
        return tidy.blocks(self._kept(table.filter(pl.col("series").is_in(self.series))))

    def by_model(self, table: pl.DataFrame | None) -> ByModel:
        """The title, model and rows of each selected block and model of a table on scores."""
        if table is None:
            return
        if "model" in table.columns:
            table = table.filter(pl.col("model").is_in(self.models))
        for title, rows in tidy.blocks(self._kept(table)):
            for (name,), model_rows in rows.group_by(name=tidy.model_of(rows), maintain_order=True):
                yield title, name, model_rows

    def _drawn(self) -> "Selection":
        blocks = self.groups.select(tidy.BLOCK).unique(maintain_order=True).head(MAX_DRAWN)
        groups = self.groups.join(blocks, on=tidy.BLOCK, how="semi", maintain_order="left")
        return replace(
            self, groups=groups.filter(pl.int_range(pl.len()).over(tidy.BLOCK) < len(COLOURS))
        )

    def in_drawn_blocks(self, table: pl.DataFrame) -> pl.Series:
        """Which rows belong to a block that has charts, even if their group is not drawn."""
        keys = ["attribute"] if table["stratum"].eq("").all() else [*tidy.BLOCK]
        drawn = self._drawn().groups.select(pl.struct(keys).unique()).to_series()
        return table.select(pl.struct(keys).is_in(drawn.implode())).to_series()

    def is_drawn(self, rows: pl.DataFrame) -> bool:
        """Whether a block has charts as well as tables."""
        return self._drawn()._kept(rows.select(tidy.BLOCK)).height > 0

    def curves(self, table: pl.DataFrame | None) -> ByModel:
        """Like `by_model`, for the blocks with charts, and no more groups than colours."""
        return self._drawn().by_model(table)


def select(groups: pl.DataFrame, pairs: pl.DataFrame) -> Selection:
    """Choose what to show in detail: whatever has the pairs with the lowest `rank`."""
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
    place = pl.int_range(pl.len()).over(tidy.BLOCK)
    kept, crowded = members.filter(place < MAX_GROUPS), members.filter(place >= len(COLOURS)).height
    cuts = {
        f"tables show {MAX_BLOCKS} of {blocks.height:,} attributes and strata": blocks.height
        > MAX_BLOCKS,
        f"charts show {MAX_DRAWN} of {blocks.height:,} attributes and strata": blocks.height
        > MAX_DRAWN,
        f"details show {MAX_SERIES} of {series.len():,} models and thresholds": series.len()
        > MAX_SERIES,
        f"tables show at most {MAX_GROUPS} groups of an attribute": kept.height < members.height,
        f"curves show at most {len(COLOURS)} groups of an attribute": crowded > 0,
    }
    notes = [f"The {what}: those with the clearest gaps." for what, cut in cuts.items() if cut]
    chosen = groups.filter(pl.col("series").is_in(series.head(MAX_SERIES).to_list()))
    models = tidy.distinct(chosen["model"]) if "model" in chosen.columns else []
    return Selection(kept, tidy.distinct(chosen["series"]), models, notes)


def by_series(table: pl.DataFrame, most: int) -> Iterator[tuple[str, pl.DataFrame]]:
    """Split a table by series, and name each part as a sentence would.

    If there are more series than `most`, the last part holds all the remaining ones.
    """
    parts = table.partition_by("series")
    named = parts if len(parts) <= most else parts[: most - 1]
    yield from ((wording.model(rows.row(0, named=True)), rows) for rows in named)
    if others := parts[len(named) :]:
        yield f"the {len(others):,} other models or thresholds", pl.concat(others)
