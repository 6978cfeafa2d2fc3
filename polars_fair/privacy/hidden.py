"""Which counts of each group are hidden, and how a result looks that up.

A group has two *classes*: its *cases*, who have the outcome, and its *others*, who do not. Each
class is hidden separately, so a group with few cases still shows its false alarms.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.formats.comparison import has_no_partner
from polars_fair.formats.counts import VARIANT_COLUMNS
from polars_fair.formats.spellings import group_likeness
from polars_fair.metrics import Cell, Rate

# Each class's cells, with the flagged one first.
CLASS_CELLS: dict[str, tuple[Cell, Cell]] = {"cases": ("tp", "fn"), "others": ("fp", "tn")}
# A mark says that a count is hidden. Each class has one for its size, and one for its split into
# flagged and unflagged patients. If the size is hidden, so is the split.
MARKS = (*CLASS_CELLS, *(f"{name}_split" for name in CLASS_CELLS), "excluded")
# A table of marks has a column for each mark of the group itself. With these prefixes, it also has
# the marks of four totals: the attribute's known groups, the stratum, the same group added up over
# strata, and the whole cohort.
KNOWN, TOTAL, POOLED, EVERYONE = "known_", "total_", "pooled_", "everyone_"


def size_is_hidden(marks: pl.DataFrame) -> pl.Series:
    """For each row, whether the number of patients is hidden."""
    return marks["cases"] | marks["others"]


def rate_is_hidden(marks: pl.DataFrame, *rates: Rate) -> pl.Series:
    """For each row, whether any of the rates needs a hidden count."""
    needed = {
        f"{name}_split" if (flagged in cells) != (unflagged in cells) else name
        for name, (flagged, unflagged) in CLASS_CELLS.items()
        for rate in rates
        for cells in (rate.numerator, rate.denominator)
        if flagged in cells or unflagged in cells
    }
    return marks.select(pl.any_horizontal(sorted(needed))).to_series()


def blank(table: pl.DataFrame, columns: Iterable[str], hidden: pl.Series) -> pl.DataFrame:
    """Set some columns to null in the hidden rows. Columns that the table lacks are skipped."""
    present = (name for name in columns if name in table.columns)
    return table.with_columns(pl.when(~hidden).then(name).alias(name) for name in present)


@dataclass(frozen=True)
class HiddenMarks:
    """The marks of every group of a counts table.

    Attributes:
        keys: The table's strata, variants, `attribute` and `group`.
        marks: For each of those rows, the `MARKS` of the group and of its totals.
        against_rest: Whether the second group of a pair is all the other known groups.
    """

    keys: pl.DataFrame
    marks: pl.DataFrame
    against_rest: bool

    def of_groups(
        self, table: pl.DataFrame, group: str = "group", prefix: str = ""
    ) -> pl.DataFrame:
        """The `MARKS` for each row of a result.

        If the result lacks a key, such as a stratum, a mark is set when it is set for any value of
        that key.

        Args:
            table: The result.
            group: Its column of group labels.
            prefix: The total to look up, such as `KNOWN`. By default it is the group itself.
        """
        shared = [name for name in self.keys.columns[:-1] if name in table.columns]
        table = table.with_columns(self._as_counted(table["attribute"], table[group]))
        return self._looked_up(table, [*shared, "group"], [*shared, group], prefix)

    def of_everyone(self, table: pl.DataFrame) -> pl.DataFrame:
        """The marks of the whole cohort, for each row of a table of models and thresholds."""
        shared = [name for name in VARIANT_COLUMNS if name in table and name in self.keys]
        return self._looked_up(table, shared, shared, EVERYONE)

    def of_sides(self, pairs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The marks of each pair's first and second group."""
        first = self.of_groups(pairs, "group_1")
        if self.against_rest:
            inside = pairs["group_1"].is_not_null()
            known = self.of_groups(pairs, "group_1", KNOWN)
            return first, pl.DataFrame([known[mark] | (first[mark] & inside) for mark in MARKS])
        partnered = pairs.select(~has_no_partner(pairs.columns)).to_series()
        return first, self.of_groups(pairs, "group_2").select(pl.all() & partnered)

    def of_pairs(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """The marks that either group of each pair has."""
        first, second = self.of_sides(pairs)
        return pl.DataFrame([first[mark] | second[mark] for mark in MARKS])

    def pooled(self) -> "HiddenMarks":
        """The marks of the groups when they are added up over all strata."""
        without_strata = [
            name for name in self.keys.columns if name in (*VARIANT_COLUMNS, "attribute", "group")
        ]
        marks = self.marks.with_columns(pl.col(POOLED + mark).alias(mark) for mark in MARKS)
        return replace(self, keys=self.keys.select(without_strata), marks=marks)

    def _as_counted(self, attributes: pl.Series, labels: pl.Series) -> pl.Series:
        """Respell labels as the counts table has them.

        A trend spells a group as in its first period, but the counts use its usual spelling.
        """
        counted = self.keys.select("attribute", "group").unique()
        asked = pl.DataFrame({"attribute": attributes, "group": labels})
        alike = group_likeness(pl.col("attribute"), pl.col("group")).alias("alike")
        usual = counted.select("attribute", alike, usual="group").unique(["attribute", "alike"])
        respelled = asked.unique().join(counted, on=counted.columns, how="anti").with_columns(alike)
        respelled = respelled.join(usual, on=["attribute", "alike"])
        found = asked.join(respelled, on=asked.columns, how="left", maintain_order="left")
        return found.select(pl.coalesce("usual", "group").alias(labels.name)).to_series()

    def _looked_up(
        self,
        table: pl.DataFrame,
        key_columns: Sequence[str],
        table_columns: Sequence[str],
        prefix: str,
    ) -> pl.DataFrame:
        def keyed(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
            # Strata may have any name, so the keys get names of their own.
            keys = [frame[name].alias(f"key{index}") for index, name in enumerate(names)]
            return pl.DataFrame([*keys, pl.zeros(frame.height, eager=True).alias("key")])

        keys = keyed(self.keys, key_columns)
        marks = self.marks.select(pl.col(prefix + mark).alias(mark) for mark in MARKS)
        found = keys.hstack(marks).group_by(keys.columns).agg(pl.col(MARKS).any())
        joined = keyed(table, table_columns).join(
            found, on=keys.columns, how="left", nulls_equal=True, maintain_order="left"
        )
        # A group that the counts lack has nobody in it.
        return joined.select(pl.col(MARKS).fill_null(False))
