"""Turn packed totals into ordinary columns, with a row for each group, bucket or level."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from polars_fair.formats.packed import (
    FIRST_COMPLETE,
    PACKED,
    RecordLayout,
    in_chunks,
    row_by_row,
    unpack,
)
from polars_fair.lazy.arrays import MAXIMUM, Numbers, np, renumbered, total_at

# For each column, the measure that it adds up and the states that it covers. Where there is a row
# for each level, the states are those of level 0.
Sources: TypeAlias = Mapping[str, tuple[str, tuple[int, ...]]]


@dataclass(frozen=True)
class Spread:
    """How packed totals become rows.

    Attributes:
        layout: What the records hold.
        sources: The columns to make.
        bucket: The name of a column of buckets, or None to add the buckets up.
        level: The name of a column of levels, which is null in the row of the excluded, the last.
            With None, each source names the states of every level that it covers.
        ends: Whether each group has the row of the excluded, even if it has none of those.
    """

    layout: RecordLayout
    sources: Sources
    bucket: str | None = None
    level: str | None = None
    ends: bool = False

    @property
    def schema(self) -> dict[str, type[pl.DataType]]:
        """The columns that it makes."""
        keys = [name for name in (self.level, self.bucket) if name]
        return dict.fromkeys(keys, pl.Int64) | {
            name: pl.Int64 if measure == "people" else pl.Float64
            for name, (measure, _) in self.sources.items()
        }

    def rows(self, column: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        """The new rows, and for each the number of the packed value that it came from."""
        owners, parts = [], []
        for run in in_chunks(column):
            owner, rows = self._rows(column[run])
            owners.append(pl.Series(owner + run.start, dtype=pl.UInt32))
            parts.append(rows)
        return pl.concat(owners), pl.concat(parts, rechunk=False)

    def of(self, plan: pl.LazyFrame, column: str = PACKED) -> pl.LazyFrame:
        """Replace each row of a small table by its new rows. A row of nobody gives none.

        A packed column that is not called `packed` is dropped.
        """
        dropped = [] if column == PACKED else [column]

        def kernel(frame: pl.DataFrame) -> pl.DataFrame:
            owners, rows = self.rows(frame[column])
            return frame.drop(dropped)[owners].hstack(rows)

        return plan.map_batches(
            kernel, schema={**plan.drop(dropped).collect_schema(), **self.schema}
        )

    def _rows(self, column: pl.Series) -> tuple[Numbers, pl.DataFrame]:
        records, buckets = unpack(column, self.layout), self.layout.buckets
        state, bucket = np.divmod(records.position, buckets)
        line, levels = records.owner, 1
        if self.level:
            levels = int(state.max(initial=0)) // 2 + 1
            is_excluded = state < FIRST_COMPLETE
            line = line * levels + np.where(is_excluded, levels - 1, state // 2 - 1)
            state = np.where(is_excluded, state, FIRST_COMPLETE + (state & 1))
        if self.bucket:
            line = line * buckets + bucket
        if self.ends:
            line = np.concatenate([line, np.unique(records.owner) * levels + levels - 1])
        lines, place = renumbered(line, len(column) * levels * (buckets if self.bucket else 1))
        keys = {}
        if self.bucket:
            lines, keys[self.bucket] = np.divmod(lines, buckets)
        if self.level:
            lines, keys[self.level] = np.divmod(lines, levels)
        states = 1 + max(max(covered) for _, covered in self.sources.values())
        index, size = state * len(lines) + place[: len(state)], states * len(lines)
        totals = {
            measure: total_at(index, size, measure, records.values[measure]).reshape(states, -1)
            for measure in {measure for measure, _ in self.sources.values()}
        }
        columns = {
            name: (np.max if measure == MAXIMUM else np.sum)(totals[measure][[*covered]], axis=0)
            for name, (measure, covered) in self.sources.items()
        }
        rows = pl.DataFrame(keys | columns).select(*self.schema).cast(pl.Schema(self.schema))
        if self.level:
            rows = rows.with_columns(pl.when(pl.col(self.level) < levels - 1).then(self.level))
        return lines, rows


def totals_of(packed: pl.Expr, layout: RecordLayout, sources: Sources) -> pl.Expr:
    """A struct of each packed value's totals over all its buckets. They are null if it has none."""
    spread = Spread(layout, sources)

    def kernel(column: pl.Series) -> pl.Series:
        owners, rows = spread.rows(column)
        places = pl.repeat(None, len(column), dtype=pl.Int64, eager=True)
        return rows.to_struct().gather(
            places.scatter(owners, pl.int_range(len(owners), eager=True))
        )

    return row_by_row(packed, kernel, pl.Struct(spread.schema))
