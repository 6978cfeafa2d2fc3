"""Count into arrays, for tables with thousands of cells for each group: bins, sweeps and buckets.

Hashing is the cost of such a table, so a NumPy kernel adds each batch to an array, by position. The
result has one row for each group, with the occupied cells in `packed` (see `formats/packed.py`).

A plan can run many times, even at once, so each run draws a number and has arrays of its own. The
kernel passes on a *receipt* for each batch, with that number. The last step collects the arrays
that its receipts name, and checks that they hold just those rows. A group that the arrays have no
room for is passed on with each batch, and added up a few batches at a time.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import prod

import polars as pl

from polars_fair.counting.groups import without_ids
from polars_fair.counting.job import Job
from polars_fair.counting.packing import Packing
from polars_fair.counting.shelf import PIECE, PIECES
from polars_fair.counting.strategies.batches import numbered_batches
from polars_fair.counting.strategies.grid import Grid, Measures, Totals
from polars_fair.counting.strategies.numbering import Numbering, combined, null_first
from polars_fair.formats.packed import BUCKETS, PACKED, add_lists, added
from polars_fair.lazy.arrays import Numbers, keep_freed_memory, np

_MOST_BYTES = 2**28
# A batch is cut to this length, so that its temporary arrays stay in the processor's cache.
_MOST_ROWS = 2**17
# What is passed on is added up in rounds, this many rows at a time.
_ROUNDS = (2**16, 2**18, 2**20)
# The attributes of a block are counted together if a batch has at most this many combinations.
_MOST_TOGETHER = 2_048


def in_arrays(rows: pl.LazyFrame, packing: Packing, job: Job) -> pl.LazyFrame:
    """Give each key, with a state of 0, its `rows` and its `packed` totals.

    If the job is `ranked_by` scores, each key also gets a list of its `pieces` on the job's shelf.
    """
    kernel = _Kernel(packing, job)
    run = pl.lit(0, pl.Int64).map_batches(kernel.new_run, pl.Int64, returns_scalar=True)
    batches = rows.select(**kernel.inputs, run=run)
    totals = batches.map_batches(kernel.count, schema=kernel.schema, streamable=True)
    totals = without_ids(packing.split(totals), packing, job.grouping).select(*kernel.schema)
    for length in () if job.ranked_by else _ROUNDS:
        lists = numbered_batches(totals, length).agg(pl.all()).drop("batch")
        totals = lists.map_batches(kernel.add_up, schema=kernel.schema, streamable=True)
    totals = totals.map_batches(kernel.finish, schema=kernel.schema)
    totals = packing.attribute_totals(without_ids(packing.split(totals), packing, job.grouping))
    pieces = [pl.col(PIECES).drop_nulls()] if job.ranked_by else []
    merged = totals.group_by(packing.words).agg(pl.col("rows").sum(), PACKED, *pieces)
    return merged.with_columns(added(pl.col(PACKED), job.layout))


@dataclass
class _Run:
    """One run of a plan.

    Attributes:
        grids: One for each family.
        batches: The length of each batch that it has had.
        found: For each batch, how many rows each check found.
    """

    grids: Sequence[Grid]
    batches: list[int] = field(default_factory=list)
    found: list[list[int]] = field(default_factory=list)


class _Kernel:
    """The steps of the plan that are in Python.

    Attributes:
        inputs: The columns that `count` takes. A bad value, which a check refuses later, is 0.
        schema: The columns that each step gives. Only a receipt has a `run`.
    """

    def __init__(self, packing: Packing, job: Job) -> None:
        self._packing, self._job = packing, job
        self._numbers, self._runs = count(), dict[int, _Run]()
        self.inputs = {name: null_first(code) for name, code in packing.codes.items()}
        self._measures: list[dict[str, str]] = []
        for index, family in enumerate(job.families):
            self.inputs[f"state{index}"] = family.expr
            self._measures.append({n: self._input(e) for n, e in job.measures[index].items()})
        self._scores = [self._input(pl.col(name)) for name in job.ranked_by]
        if job.clustered:
            self.inputs["cluster"] = pl.col("cluster").fill_null(0)
        self._checks = {f"check{index}": check.rows for index, check in enumerate(job.checks)}
        self.inputs |= self._checks
        key = pl.LazyFrame().select(packing.check_key(0)).collect_schema().dtypes()[0]
        columns = {"run": pl.Int64(), "key": key, "rows": pl.Int64()}
        self.schema = pl.Schema(
            columns | {PACKED: pl.Binary()} | ({PIECES: PIECE} if job.ranked_by else {})
        )
        self._nothing = self.schema.to_frame()

    def _input(self, value: pl.Expr) -> str:
        """The name of a column of floats. Equal expressions share one."""
        value = value.cast(pl.Float64).fill_null(0)
        same = (name for name, other in self.inputs.items() if other.meta.eq(value))
        name = next(same, f"measure{len(self.inputs)}")
        self.inputs[name] = value
        return name

    def new_run(self, _: pl.Series) -> int:
        """Set up the arrays of a run, and give its number."""
        keep_freed_memory()
        number, families = next(self._numbers), self._job.families
        widths = [f.values.stop * (BUCKETS if f.bucketed else 1) for f in families]
        measures = len(self._job.layout.measures)
        # One large array takes up memory only where it is used. Small ones would be filled at once.
        room = np.zeros(_MOST_BYTES // 8)
        rooms = np.split(room, np.cumsum(widths)[:-1] * len(room) // sum(widths))
        self._runs[number] = _Run(
            [Grid(width, measures, own) for width, own in zip(widths, rooms, strict=True)]
        )
        return number

    def count(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Add a batch to its run. It gives a receipt, and what had no room."""
        if batch.is_empty():
            return self._nothing
        number = batch["run"][0]
        run = self._runs[number]
        run.batches.append(batch.height)
        run.found.append([int(batch.get_column(name).sum()) for name in self._checks])
        parts = [pl.DataFrame({"run": [number], "rows": [batch.height]})]
        for rows in batch.iter_slices(_MOST_ROWS):
            parts += self._add(rows, run)
        return pl.concat([self._nothing, *parts], how="diagonal")

    def _add(self, rows: pl.DataFrame, run: _Run) -> Iterator[pl.DataFrame]:
        packing, job = self._packing, self._job
        numbered = {
            name: Numbering.of(name, rows[name], code) for name, code in packing.codes.items()
        }
        strata = [numbered[f"stratum{index}"] for index in range(len(packing.strata))]
        strata = [combined(strata)] if strata else []
        buckets: Numbers = rows["cluster"].to_numpy() if job.clustered else None
        for family, (states, grid) in enumerate(zip(job.families, run.grids, strict=True)):
            state = rows[f"state{family}"].to_numpy()
            position = state.astype(np.intp)
            if states.bucketed:
                position *= BUCKETS
                position += buckets
            columns = {name: rows[key].to_numpy() for name, key in self._measures[family].items()}
            measures = Measures({"people": None, **columns})
            for slot, keys, groups in self._groups(family, strata, numbered):
                if spilled := grid.add(slot, keys, groups.numbers, position, measures):
                    yield self._rows(spilled)
                if family < len(job.ranked_by):
                    scores = rows[self._scores[family]].to_numpy()
                    present, pieces = job.shelf.put(
                        groups.numbers, groups.size, state, scores, buckets
                    )
                    yield pl.DataFrame([packing.key_column([keys[at] for at in present]), pieces])

    def _groups(
        self, family: int, strata: Sequence[Numbering], numbered: Mapping[str, Numbering]
    ) -> Iterator[tuple[int, list[int], Numbering]]:
        """The slot, keys and numbering of each of a family's blocks, or of each attribute."""
        packing = self._packing
        for block in (block for block in packing.blocks if block.family == family):
            slots = {block.slot: [*block.places]}
            sizes = (
                part.size for part in (*strata, *(numbered[f"column{c}"] for c in block.places))
            )
            if prod(sizes) > _MOST_TOGETHER:
                members = enumerate(block.attributes, block.first_slot)
                slots = {slot: [*packing.attributes[member].parts] for slot, member in members}
            for slot, columns in slots.items():
                groups = combined([*strata, *(numbered[f"column{c}"] for c in columns)])
                yield slot, packing.stateless_keys(block, slot, groups.codes).tolist(), groups

    def _rows(self, totals: Totals) -> pl.DataFrame:
        keys, people, packed = totals
        counts = pl.Series("rows", people).cast(pl.Int64, strict=False)
        return pl.DataFrame([self._packing.key_column(keys), counts, packed])

    def add_up(self, batches: pl.DataFrame) -> pl.DataFrame:
        """Add up what was passed on. Each row of `batches` has lists of that."""
        rows = batches.explode(pl.selectors.all(), empty_as_null=False)
        merged = rows.group_by("run", "key").agg(pl.col("rows").sum(), PACKED)
        return merged.with_columns(add_lists(merged[PACKED], self._job.layout))

    def finish(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Replace the receipts by the totals in their runs' arrays."""
        receipts = rows.drop_nulls("run").group_by("run").agg(pl.col("rows").sum())
        parts = [rows.filter(pl.col("run").is_null())]
        for number, received in receipts.iter_rows():
            run = self._runs.pop(number, None)
            if run is None or sum(run.batches) != received:
                raise RuntimeError("This plan must run within one process. Use a local engine.")
            parts += (self._rows(totals) for grid in run.grids for totals in grid.totals())
            for index, found in enumerate(map(sum, zip(*run.found, strict=True))):
                if found:
                    key = self._packing.check_key(index)
                    parts.append(pl.select(key=key, rows=pl.lit(found, pl.Int64)))
        return pl.concat(parts, how="diagonal")
