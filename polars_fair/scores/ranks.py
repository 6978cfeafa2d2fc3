"""Exact AUROC, DeLong's variance and average precision, from every score."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import polars as pl

from polars_fair.counting.job import job_of
from polars_fair.counting.score_counts import by_model, to_bins
from polars_fair.counting.shelf import PIECES, Shelf
from polars_fair.counting.states import families_of
from polars_fair.counting.tally import tally_ranked
from polars_fair.formats.packed import BUCKETS, CHUNK_BYTES
from polars_fair.formats.table import ScoreTable
from polars_fair.lazy.arrays import Numbers, chunks, np
from polars_fair.lazy.expressions import lookup
from polars_fair.request.calibration import CalibrationRequest
from polars_fair.request.columns import InputFrame
from polars_fair.stats.score_design import AUROC_DESIGN, design_from, ratio

# With `cluster`, the struct in which `ranked_scores` puts what `auroc_design` would give.
EXACT_DESIGN = "exact_design"
# Every few attributes have their own copy of the scores, so several models are ranked in turns.
_MOST_TURNS = 6
# A group with this many rows is ranked alone. Smaller ones are ranked together, which is slower for
# each row, but saves a call for each group.
_LARGE = 2_000
_MOST_THREADS = 4
_SEARCHED_AT_ONCE = 4_096


def exact_column(statistic: str) -> str:
    """The column in which `ranked_scores` puts a statistic."""
    return f"exact_{statistic}"


def ranked_scores(
    request: CalibrationRequest, statistics: Sequence[str], *, buckets: bool
) -> ScoreTable:
    """The score table, in which each group also has the `exact_column` of some statistics.

    Those may be "auroc", "variance" and "average_precision". With `cluster`, the table has
    its buckets only if they are asked for.
    """
    clustered = request.sampling.cluster is not None
    fields: dict[str, pl.DataType] = {exact_column(name): pl.Float64() for name in statistics}
    if clustered and "variance" in statistics:
        fields[EXACT_DESIGN] = AUROC_DESIGN
    shelf = Shelf()

    def with_statistics(turn: pl.LazyFrame) -> pl.LazyFrame:
        groups = by_model(request, turn, PIECES)
        schema = {**groups.drop(PIECES).collect_schema(), **fields}
        return groups.map_batches(partial(_statistics, shelf, fields), schema=schema)

    turns = map(with_statistics, _in_turns(request, shelf, buckets=buckets))
    return to_bins(request, pl.concat(turns), [*fields], buckets=buckets)


def _in_turns(
    request: CalibrationRequest, shelf: Shelf, *, buckets: bool
) -> Iterator[pl.LazyFrame]:
    """What `tally_packed` gives, for a few models at a time. They share one cached scan."""
    families, source, models = families_of(request), request.source, len(request.models)
    rows = source.read(request.inputs())
    rows = rows.cache() if models > 1 else rows
    step = math.ceil(models / _MOST_TURNS)
    for first in range(0, models, step):
        ranked = range(first, min(first + step, models))
        coarse = [models + model for model in ranked] if buckets and len(families) > models else []
        numbers, scores = [*ranked, *coarse], [f"score{model}" for model in ranked]
        job = replace(
            job_of(request, [families[n] for n in numbers]), ranked_by=scores, shelf=shelf
        )
        if first:
            # The first turn has checked every model's rows.
            job, source = replace(job, checks=[]), InputFrame(rows)
        family = lookup(numbers, pl.col("family"), pl.UInt32)
        yield tally_ranked(rows, job, source).with_columns(family=family)


class _Class:
    """The rows of one class in some groups, by group and then by score.

    Attributes:
        key: Each row's score or, with several groups, its group and score as one complex number.
            NumPy sorts those by the real part first.
        group: Each row's group.
        bucket: Each row's bucket, if they are given.
        size: The rows of each group.
        start: The place of each group's first row.
    """

    def __init__(
        self, shelf: Shelf, pieces: Sequence[Numbers], outcome: int, *, buckets: bool
    ) -> None:
        """`pieces` has an array of them for each group."""
        self.size = np.array(
            [(each[:, 2 + outcome] - each[:, 1 + outcome]).sum() for each in pieces]
        )
        self.start = np.cumsum(self.size) - self.size
        self.group: Numbers = 0
        every = np.concatenate(pieces)
        self.key = scores = shelf.scores(every, outcome)
        if len(pieces) > 1:
            self.group = np.repeat(np.arange(len(pieces)), self.size)
            self.key = self.group.astype(complex)
            self.key.imag = scores
        self.bucket: Numbers = None
        if buckets:
            order = np.argsort(self.key)
            self.key, self.bucket = self.key[order], shelf.buckets(every, outcome)[order]
        else:
            self.key.sort()

    def total(self, values: Numbers) -> Numbers:
        """The sum of some values in each group."""
        if len(self.size) == 1:
            return np.array([values.sum(dtype=float)])
        return np.bincount(self.group, values, len(self.size))

    def below(self, others: "_Class") -> Numbers:
        """How many of each other row's group are below it."""
        found = np.empty(len(others.key), np.intp)
        # The others ascend too, so each run of them is searched in a part that fits the cache.
        for first in range(0, len(found), _SEARCHED_AT_ONCE):
            some = others.key[first : first + _SEARCHED_AT_ONCE]
            low, high = np.searchsorted(self.key, some[[0, -1]])
            found[first : first + len(some)] = low + np.searchsorted(self.key[low:high], some)
        found -= self.start[others.group]
        return found

    def placed_among(self, others: "_Class") -> Numbers:
        """Each row's share of the others in its group that are below it, a tie counting half."""
        below = others.below(self)
        beaten = below.astype(float)
        if len(others.key):
            below += others.start[self.group]
            tied = np.flatnonzero(others.key.take(below, mode="clip") == self.key)
            beaten[tied] += (np.searchsorted(others.key, self.key[tied], "right") - below[tied]) / 2
        beaten *= ratio(1.0, others.size)[self.group]
        return beaten


def _statistics(
    shelf: Shelf, fields: Mapping[str, pl.DataType], groups: pl.DataFrame
) -> pl.DataFrame:
    """Replace each group's pieces by its statistics."""
    rest = groups.drop(PIECES)
    if groups.is_empty():
        return rest.hstack(pl.DataFrame(schema=fields))
    every = groups[PIECES].explode(empty_as_null=False).to_numpy().reshape(-1, 4)
    ends = np.cumsum(groups[PIECES].list.len().to_numpy(), dtype=np.intp)
    pieces = np.split(every, ends[:-1])
    counts = np.diff(np.append(0, np.cumsum(every[:, 3] - every[:, 1]))[ends], prepend=0)
    large, small = np.flatnonzero(counts >= _LARGE), np.flatnonzero(counts < _LARGE)
    together = [small[run] for run in chunks(counts[small] + BUCKETS, CHUNK_BYTES // 16)]

    def of(chosen: Numbers) -> pl.DataFrame:
        theirs, buckets = [pieces[place] for place in chosen], EXACT_DESIGN in fields
        controls, cases = (_Class(shelf, theirs, outcome, buckets=buckets) for outcome in (0, 1))
        return _of_groups(cases, controls, [*fields])[[*fields]]

    # NumPy sorts without Python's lock. Each thread holds a copy of one group's scores.
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS)) as pool:
        parts = [*pool.map(of, [*large[:, None], *(together if len(small) else ())])]
    shelf.release(every)
    return rest.hstack(pl.concat(parts)[np.argsort(np.concatenate([large, small]))])


def _of_groups(cases: _Class, controls: _Class, wanted: Sequence[str]) -> pl.DataFrame:
    """The statistics of some groups. One that is undefined is 0, and the bins show that it is."""
    placements = cases.placed_among(controls)
    area = ratio(cases.total(placements), cases.size)
    found = {exact_column("auroc"): area}
    if exact_column("average_precision") in wanted:
        hits, misses = (c.size[cases.group] - c.below(cases) for c in (cases, controls))
        found[exact_column("average_precision")] = ratio(
            cases.total(hits / (hits + misses)), cases.size
        )
    if exact_column("variance") not in wanted:
        return pl.DataFrame(found)
    classes = (controls, cases)
    pulls = [
        1 - controls.placed_among(cases) - area[controls.group],
        placements - area[cases.group],
    ]
    squares = [c.total(pull**2) for c, pull in zip(classes, pulls, strict=True)]
    found[exact_column("variance")] = sum(
        ratio(square, c.size * (c.size - 1.0)) for c, square in zip(classes, squares, strict=True)
    )
    if EXACT_DESIGN in wanted:
        influence, independent, sizes = 0, 0, []
        for each, pull, square in zip(classes, pulls, squares, strict=True):
            index, length = each.group * BUCKETS + each.bucket.astype(np.intp), len(area) * BUCKETS
            sizes.append(np.bincount(index, None, length).reshape(-1, BUCKETS))
            influence += ratio(
                np.bincount(index, pull, length).reshape(-1, BUCKETS), each.size[:, None]
            )
            independent += ratio(square, each.size**2.0)
        by_bucket = np.stack(sizes, 1).astype(float)
        design = design_from(influence, independent, by_bucket, by_bucket.sum(2))
        found[EXACT_DESIGN] = design.to_struct()
    return pl.DataFrame(found)
