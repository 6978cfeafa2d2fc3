"""A group's many totals, packed into one binary value.

With `cluster`, a group has totals in each of 256 buckets, and in a score table it has them in
thousands of bins. A row for each would make every later sort, window and pairing that much slower.
So inside a plan a group keeps one row, and those totals are in its column `packed`. Polars moves a
binary value by reference, however long it is.

The value is a list of *records* of floats: a position, and then some *measures*, such as the number
of people and their weight. The position is `state * buckets + bucket`. A *state* is 0 for an
excluded row, 1 for an excluded row that is known to have the outcome, and otherwise
`2 + outcome + 2 * level`. The *level* is the prediction, or the number of edges that a score
reaches.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from polars_fair.lazy.arrays import MAXIMUM, Numbers, add_up_grid, chunks, np, total_at

PACKED = "packed"
BUCKETS = 256
EXCLUDED, EXCLUDED_CASE, FIRST_COMPLETE = 0, 1, 2
# So that a kernel's temporary arrays stay small, it unpacks about this many bytes at a time.
CHUNK_BYTES = 2**22


def state_number(outcome: int, level: int) -> int:
    """The state of a complete row."""
    return FIRST_COMPLETE + outcome + 2 * level


@dataclass(frozen=True)
class RecordLayout:
    """What the records of a packed column hold.

    Attributes:
        measures: The names of the measures. The first counts people.
        buckets: 256, or 1 where patients are not told apart.
    """

    measures: tuple[str, ...]
    buckets: int = BUCKETS

    @staticmethod
    def of(values: Collection[str]) -> "RecordLayout":
        """The layout of the buckets of a table that has these columns."""

        def has(prefix: str) -> bool:
            return any(name.startswith(prefix) for name in values)

        present = {
            "people": True,
            "w": has("w2_"),
            "w2": has("w2_"),
            MAXIMUM: MAXIMUM in values,
            "total": has("score_"),
            "squares": has("squares_"),
        }
        return RecordLayout(tuple(name for name, is_present in present.items() if is_present))

    @property
    def mass(self) -> str:
        """The measure that rates are made of."""
        return "w" if "w" in self.measures else "people"


@dataclass(frozen=True)
class Records:
    """The records of some packed values.

    Attributes:
        owner: For each record, the number of the packed value that holds it. It ascends.
        position: Each record's position.
        values: Each measure's values.
    """

    owner: Numbers
    position: Numbers
    values: Mapping[str, Numbers]

    def merged(self, height: int) -> "Records":
        """Add up the records that have one owner and one position, and drop those of nobody."""
        owner, position, totals = add_up_grid(self.owner, height, self.position, self.values)
        return Records(owner, position, dict(zip(self.values, totals, strict=True)))

    def dense(self, measure: str, height: int, states: int) -> Numbers:
        """One measure as an array, by owner, state and bucket."""
        size = states * BUCKETS
        totals = total_at(
            self.owner * size + self.position, height * size, measure, self.values[measure]
        )
        return totals.reshape(height, states, BUCKETS).astype(float, copy=False)

    def packed(self, height: int) -> pl.Series:
        """The packed value of each owner."""
        starts = np.searchsorted(self.owner, np.arange(height + 1))
        return pack(self.position, [*self.values.values()], starts)


def pack(position: Numbers, measures: Sequence[Numbers], starts: Numbers) -> pl.Series:
    """Pack records into values. `starts` has each value's first record, and then their number."""
    table = np.empty((len(position), 1 + len(measures)))
    for column, values in enumerate((position, *measures)):
        table[:, column] = values
    return to_binary(table, starts)


def to_binary(table: Numbers, starts: Numbers) -> pl.Series:
    """Cut an array into binary values. `starts` has each one's first row, and then the end."""
    import pyarrow as pa

    row_bytes = table.itemsize * (table.shape[1] if table.ndim > 1 else 1)
    buffers = [None, pa.py_buffer(starts.astype(np.int64) * row_bytes), pa.py_buffer(table.ravel())]
    return pl.Series(PACKED, pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers))


def from_binary(column: pl.Series, dtype: str, width: int = 1) -> tuple[Numbers, Numbers]:
    """The inverse of `to_binary`: the array, and how many rows of it each value has."""
    column = column.fill_null(b"")
    sizes = column.bin.size().to_numpy().astype(np.intp)
    arrow = column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, data = arrow.buffers()
    start = int(np.frombuffer(offsets, np.int64)[arrow.offset]) if sizes.any() else 0
    table = np.frombuffer(data or b"", np.uint8)[start : start + sizes.sum()].view(dtype)
    return table.reshape(-1, width), sizes // (table.itemsize * width)


def unpack(column: pl.Series, layout: RecordLayout) -> Records:
    """The records of a column. A null has none."""
    table, lengths = from_binary(column, "float64", 1 + len(layout.measures))
    values = {name: table[:, index] for index, name in enumerate(layout.measures, 1)}
    return Records(np.repeat(np.arange(len(column)), lengths), table[:, 0].astype(np.intp), values)


def in_chunks(column: pl.Series, extra_bytes: int = 0) -> Iterator[slice]:
    """Runs of a packed column's rows. `extra_bytes` is what else a kernel holds for each row."""
    sizes = column.bin.size().fill_null(0).to_numpy().astype(np.int64)
    return chunks(sizes + extra_bytes, CHUNK_BYTES)


def packed_from(records: Sequence[tuple[pl.Expr, Mapping[str, pl.Expr]]]) -> pl.Expr:
    """Pack a few records in each row. Each is a position and its measures."""
    names = list(records[0][1])
    fields = [value for position, measures in records for value in (position, *measures.values())]

    def kernel(rows: pl.Series) -> pl.Series:
        parts = []
        for run in chunks(np.full(len(rows), 8 * len(fields)), CHUNK_BYTES):
            table = rows[run].struct.unnest().to_numpy(order="c").reshape(-1, 1 + len(names))
            kept = np.flatnonzero(table[:, 1] > 0)
            starts = np.arange(run.stop - run.start + 1) * len(records)
            parts.append(to_binary(table[kept], np.searchsorted(kept, starts)))
        return pl.concat(parts)

    numbers = (value.cast(pl.Float64).fill_null(0).alias(str(i)) for i, value in enumerate(fields))
    return row_by_row(pl.struct(numbers), kernel)


def row_by_row(
    column: pl.Expr,
    kernel: Callable[[pl.Series], pl.Series],
    dtype: pl.DataType | type[pl.DataType] = pl.Binary,
) -> pl.Expr:
    """Apply a kernel whose result for a row depends on that row alone, to whole batches."""

    def on_batch(batch: pl.Series) -> pl.Series:
        return kernel(batch) if len(batch) else pl.Series(dtype=dtype)

    return column.map_batches(on_batch, dtype, is_elementwise=True)


def added(lists: pl.Expr, layout: RecordLayout) -> pl.Expr:
    """Add up each list of packed values. Nulls are left out, and a list of none gives null."""
    return row_by_row(lists, partial(add_lists, layout=layout))


def add_lists(lists: pl.Series, layout: RecordLayout) -> pl.Series:
    """`added`, on a column."""
    lists = lists.list.drop_nulls()
    counts = lists.list.len().to_numpy().astype(np.intp)
    several = np.flatnonzero(counts > 1)
    result = lists.list.first().alias(PACKED)
    if not len(several):
        return result
    lists, counts, parts = lists.gather(several), counts[several], []
    sizes = lists.list.eval(pl.element().bin.size().cast(pl.Int64)).list.sum().to_numpy()
    for run in chunks(sizes, CHUNK_BYTES):
        records, height = unpack(lists[run].explode(), layout), run.stop - run.start
        owner = np.repeat(np.arange(height), counts[run])[records.owner]
        parts.append(Records(owner, records.position, records.values).merged(height).packed(height))
    place = np.arange(len(result))
    place[several] = len(result) + np.arange(len(several))
    return pl.concat([result, *parts]).gather(place)


def total_over(column: pl.Expr, keys: Sequence[str], layout: RecordLayout) -> pl.Expr:
    """For each row, the sum of the values that share its keys. It is null if one of them is."""

    def kernel(rows: pl.Series) -> pl.Series:
        frame = rows.struct.unnest().with_columns(pl.col("set").rank("dense") - 1)
        lists = frame.group_by("set").agg(PACKED).sort("set")[PACKED]
        return add_lists(lists, layout).gather(frame["set"])

    total = pl.struct(column.alias(PACKED), set=pl.struct(keys).rank("dense")).map_batches(
        kernel, pl.Binary
    )
    return pl.when(column.is_not_null().all().over(keys)).then(total)


def without(whole: pl.Expr, part: pl.Expr, layout: RecordLayout) -> pl.Expr:
    """A packed total, less one of the values that it is the sum of. Its `w_max` stays as it is."""

    def kernel(rows: pl.Series) -> pl.Series:
        wholes, parts = rows.struct.unnest()
        results = []
        for run in in_chunks(wholes):
            plus, minus = unpack(wholes[run], layout), unpack(parts[run], layout)
            both = Records(
                np.concatenate([plus.owner, minus.owner]),
                np.concatenate([plus.position, minus.position]),
                {n: np.concatenate([plus.values[n], -minus.values[n]]) for n in layout.measures},
            )
            height = run.stop - run.start
            results.append(both.merged(height).packed(height))
        return pl.concat(results)

    return pl.when(whole.is_not_null()).then(row_by_row(pl.struct(whole=whole, part=part), kernel))


def rest_of(known: pl.Expr, keys: Sequence[str], layout: RecordLayout) -> pl.Expr:
    """For each group, the packed totals of the other known groups that share its keys."""
    counted = pl.when(known).then(PACKED).otherwise(pl.lit(b""))
    return without(total_over(counted, keys, layout), counted, layout)


def with_states(column: pl.Expr, new_states: Sequence[int], layout: RecordLayout) -> pl.Expr:
    """Give each state a new number, and add up those that get the same one."""

    def kernel(values: pl.Series) -> pl.Series:
        records = unpack(values, layout)
        state, bucket = np.divmod(records.position, BUCKETS)
        position = np.array(new_states)[state] * BUCKETS + bucket
        return (
            Records(records.owner, position, records.values).merged(len(values)).packed(len(values))
        )

    return row_by_row(column, kernel)


def keeping(column: pl.Expr, layout: RecordLayout, fewer: RecordLayout) -> pl.Expr:
    """Keep only some of the measures."""

    def kernel(values: pl.Series) -> pl.Series:
        records = unpack(values, layout)
        kept = {name: records.values[name] for name in fewer.measures}
        return Records(records.owner, records.position, kept).packed(len(values))

    return row_by_row(column, kernel)


def buckets_with(column: pl.Expr, state: int, layout: RecordLayout) -> pl.Expr:
    """How many buckets have somebody in a state. Each is another patient."""

    def kernel(values: pl.Series) -> pl.Series:
        counts = []
        for run in in_chunks(values):
            records = unpack(values[run], layout)
            owners = records.owner[records.position // BUCKETS == state]
            counts.append(np.bincount(owners, minlength=run.stop - run.start))
        return pl.Series(np.concatenate(counts), dtype=pl.Int64)

    return row_by_row(column, kernel, pl.Int64)
