"""From packed totals by level, those of the four confusion cells at a threshold."""

import polars as pl

from polars_fair.formats.packed import (
    BUCKETS,
    CHUNK_BYTES,
    PACKED,
    RecordLayout,
    Records,
    unpack,
)
from polars_fair.lazy.arrays import MAXIMUM, Numbers, chunks, np

# What one group holds at one threshold: the two excluded states and the four cells, in each bucket.
_POSITIONS = 6 * BUCKETS


def cut_at(first_flagged: pl.Expr, group: pl.Expr, layout: RecordLayout) -> pl.Expr:
    """Each row's `packed`, with the levels from `first_flagged` up flagged, and the others not.

    Args:
        first_flagged: The lowest level that the row's threshold flags.
        group: Numbers the groups. A group has the same packed value in each of its rows, one for
            each threshold, so it is unpacked only once.
        layout: What the records hold.
    """

    def kernel(rows: pl.Series) -> pl.Series:
        if rows.is_empty():
            return pl.Series(dtype=pl.Binary)
        frame = rows.struct.unnest().with_row_index().sort("group", maintain_order=True)
        numbers = frame["group"].rle_id().to_numpy().astype(np.intp)
        starts = np.searchsorted(numbers, np.arange(numbers[-1] + 2))
        values, cuts = frame[PACKED].gather(starts[:-1]), frame["cut"].to_numpy()
        # Above the highest threshold, all levels are alike.
        levels = int(cuts.max()) + 1
        sizes = (np.diff(starts) * 3 + levels) * 2 * BUCKETS * 8
        parts = []
        for run in chunks(sizes, CHUNK_BYTES):
            its_rows = slice(starts[run.start], starts[run.stop])
            owners = numbers[its_rows] - run.start
            parts.append(_cut(unpack(values[run], layout), owners, cuts[its_rows], levels))
        return pl.concat(parts).gather(frame["index"].arg_sort())

    columns = pl.struct(PACKED, group=group, cut=first_flagged.cast(pl.Int64))
    return columns.map_batches(kernel, pl.Binary)


def _cut(records: Records, owners: Numbers, cuts: Numbers, levels: int) -> pl.Series:
    """One packed value for each pair of an owner and a cut."""
    # Each pair of states is a *line*: the excluded rows, and then each level.
    line, inside = np.divmod(records.position, 2 * BUCKETS)
    position = np.minimum(line, levels) * 2 * BUCKETS + inside
    records, height = Records(records.owner, position, records.values), int(owners[-1]) + 1
    cells = {}
    for measure in records.values:
        lines = records.dense(measure, height, 2 * levels + 2).reshape(height, levels + 1, -1)
        excluded = lines[owners, 0]
        lines[:, 0] = 0
        # Sums run from both ends, since a subtraction would leave a residue in an empty cell.
        running = np.maximum.accumulate if measure == MAXIMUM else np.add.accumulate
        below, above = running(lines, 1), running(lines[:, ::-1], 1)[:, ::-1]
        cells[measure] = np.hstack([excluded, below[owners, cuts], above[owners, cuts + 1]]).ravel()
    occupied = np.flatnonzero(next(iter(cells.values())))
    values = {measure: totals[occupied] for measure, totals in cells.items()}
    return Records(*np.divmod(occupied, _POSITIONS), values).packed(len(owners))
