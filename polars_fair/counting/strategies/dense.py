"""Count into arrays, for tables with thousands of cells for each group: bins, sweeps and buckets.

Hashing is the cost of such a table, so a NumPy kernel counts each batch by position instead. It
gives one row for each group, with the occupied cells in `packed` (see `formats/packed.py`). The
kernel keeps nothing between calls, so the batches' rows are added up afterwards, a few at a time.
"""

from collections.abc import Callable, Iterator

import polars as pl

from polars_fair.counting.groups import without_ids
from polars_fair.counting.job import Job
from polars_fair.counting.packing import Block, Packing
from polars_fair.counting.strategies.batches import numbered_batches
from polars_fair.counting.strategies.listing import list_columns, listed
from polars_fair.counting.strategies.numbering import Numbering, combined, null_first, numberings
from polars_fair.formats.packed import BUCKETS, PACKED, add_lists, added, pack
from polars_fair.lazy.arrays import Numbers, add_up_grid, np

# A batch's totals take less room than its rows only if it has several rows for each cell.
_ROWS, _ROWS_WITH_STRATA = 2**19, 2**20
# The totals of this many batches are added up at a time, and then those of as many such sums.
_AT_A_TIME, _ROUNDS = 8, 2


def in_arrays(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Give each key, with a state of 0, its `rows` and its `packed` totals.

    If the job is `ranked_by` scores, each key also gets lists of the `list_columns`.
    """
    kernel = _Kernel(packing, job)
    length = _ROWS_WITH_STRATA if packing.strata else _ROWS
    batches = numbered_batches(rows.select(**kernel.inputs), length).agg(pl.all())
    totals = _each_batch(batches, kernel.count, kernel.schema)
    totals = without_ids(packing.split(totals), packing, job.grouping)

    def add(batch: pl.DataFrame) -> pl.DataFrame:
        merged = batch.group_by("key").agg(pl.col("rows").sum(), PACKED)
        return merged.with_columns(add_lists(merged[PACKED], job.layout))

    for _ in range(0 if job.ranked_by else _ROUNDS):
        runs = totals.select(pl.col("batch") // _AT_A_TIME, *kernel.schema).set_sorted("batch")
        totals = _each_batch(runs.group_by("batch").agg(pl.all()), add, kernel.schema)
    merged = totals.group_by("key").agg(pl.col("rows").sum(), PACKED, *kernel.lists)
    return packing.split(merged.with_columns(added(pl.col(PACKED), job.layout)))


def _each_batch(
    batches: pl.LazyFrame, function: Callable[[pl.DataFrame], pl.DataFrame], columns: pl.Schema
) -> pl.LazyFrame:
    """Stream a function over batches, each of which is one row of lists."""
    schema = pl.Schema({**columns, "batch": pl.UInt32()})

    def apply(frame: pl.DataFrame) -> pl.DataFrame:
        results = [schema.to_frame()]
        for index, number in enumerate(frame["batch"]):
            batch = pl.DataFrame({name: frame[name][index] for name in frame.columns[1:]})
            result = function(batch)
            results.append(
                result.hstack([pl.Series("batch", np.full(result.height, number, np.uint32))])
            )
        return pl.concat(results)

    return batches.map_batches(apply, schema=schema, streamable=True)


class _Kernel:
    """Counts one batch. Its expressions are built once, since that takes longer than running them.

    Attributes:
        inputs: The columns that `count` takes. A bad value, which a check refuses later, is 0.
        schema: The columns that it gives.
        lists: Those of them that list scores.
    """

    def __init__(self, packing: Packing, job: Job) -> None:
        self._packing, self._job = packing, job
        self.inputs = {name: null_first(code) for name, code in packing.codes.items()}
        self._measures: list[dict[str, str]] = []
        for index, family in enumerate(job.families):
            self.inputs[f"state{index}"] = family.expr
            self._measures.append({n: self._input(e) for n, e in job.measures[index].items()})
        self._scores = [self._input(pl.col(name)) for name in job.ranked_by]
        if job.clustered:
            self.inputs["cluster"] = pl.col("cluster").fill_null(0)
        self.inputs |= {f"check{index}": check.rows for index, check in enumerate(job.checks)}
        self._keys = [packing.stateless_key(block).alias("key") for block in packing.blocks]
        self.lists = list_columns(clustered=job.clustered) if job.ranked_by else ()
        key = pl.LazyFrame().select(packing.check_key(0)).collect_schema().dtypes()[0]
        binary = dict.fromkeys((PACKED, *self.lists), pl.Binary())
        self.schema = pl.Schema({"key": key, "rows": pl.Int64()} | binary)

    def _input(self, value: pl.Expr) -> str:
        """The name of a column of floats. Equal expressions share one."""
        value = value.cast(pl.Float64).fill_null(0)
        same = (name for name, other in self.inputs.items() if other.meta.eq(value))
        name = next(same, f"measure{len(self.inputs)}")
        self.inputs[name] = value
        return name

    def count(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Each group's `key`, `rows` and `packed`, and the `rows` of each check that finds any."""
        parts = [self.schema.to_frame(), *self._groups(batch)]
        for index in range(len(self._job.checks)):
            if found := batch[f"check{index}"].sum():
                key = self._packing.check_key(index)
                parts.append(pl.select(key=key, rows=pl.lit(found, pl.Int64)))
        return pl.concat(parts, how="diagonal")

    def _groups(self, batch: pl.DataFrame) -> Iterator[pl.DataFrame]:
        packing, job = self._packing, self._job
        numbered = numberings(batch, packing.codes)
        strata = [numbered[f"stratum{index}"] for index in range(len(packing.strata))]
        shared = [combined(strata)] if strata else []
        states = [batch[f"state{family}"].to_numpy() for family in range(len(job.families))]
        buckets = batch["cluster"].to_numpy() if job.clustered else None
        positions = [
            state.astype(np.uint32) * BUCKETS + buckets if family.bucketed else state
            for state, family in zip(states, job.families, strict=True)
        ]
        for block, key in zip(packing.blocks, self._keys, strict=True):
            groups = combined([*shared, *(numbered[f"column{c}"] for c in block.places)])
            present, rows = self._block(batch, block, groups, positions[block.family])
            rows.insert_column(0, groups.codes[present].select(key).to_series())
            if job.ranked_by:
                scores = batch[self._scores[block.family]].to_numpy()
                count, state = groups.codes.height, states[block.family]
                rows = rows.hstack(listed(groups.numbers, count, state, scores, buckets)[present])
            yield rows

    def _block(
        self, batch: pl.DataFrame, block: Block, groups: Numbering, position: Numbers
    ) -> tuple[Numbers, pl.DataFrame]:
        """The numbers of the groups that have anybody, and their `rows` and `packed`."""
        measures: dict[str, Numbers | None] = {"people": None}
        measures |= {
            name: batch[key].to_numpy() for name, key in self._measures[block.family].items()
        }
        number, position, totals = add_up_grid(
            groups.numbers, groups.codes.height, position, measures
        )
        starts = np.searchsorted(number, np.arange(groups.codes.height + 1))
        present = np.flatnonzero(np.diff(starts))
        people = pl.Series("rows", np.add.reduceat(totals[0], starts[present]))
        packed = pack(position, totals, np.append(starts[present], len(number)))
        return present, pl.DataFrame([people.cast(pl.Int64, strict=False), packed])
