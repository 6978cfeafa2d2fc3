"""Exact AUROC, DeLong's variance and average precision, from every score."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import polars as pl

from polars_fair.counting.job import job_of
from polars_fair.counting.score_counts import by_model, to_bins
from polars_fair.counting.states import families_of
from polars_fair.counting.strategies.listing import BUCKET_LISTS, SCORE_LISTS, list_columns
from polars_fair.counting.tally import read, tally_packed
from polars_fair.formats.packed import BUCKETS, CHUNK_BYTES, from_binary, row_by_row
from polars_fair.formats.table import ScoreTable
from polars_fair.lazy.arrays import Numbers, chunks, np
from polars_fair.request.calibration import CalibrationRequest
from polars_fair.request.columns import InputFrame
from polars_fair.stats.score_design import AUROC_DESIGN, design_from, ratio

# With `cluster`, the struct in which `ranked_scores` puts what `auroc_design` would give.
EXACT_DESIGN = "exact_design"
# Each attribute has its own copy of the scores, so several models are ranked in turns.
_MOST_TURNS = 6
# A group with this many rows is ranked alone. Smaller ones are ranked together, which is slower for
# each row, but saves a call for each group.
_LARGE = 2_000


def exact_column(statistic: str) -> str:
    """The column in which `ranked_scores` puts a statistic."""
    return f"exact_{statistic}"


def ranked_scores(request: CalibrationRequest, statistics: Sequence[str]) -> ScoreTable:
    """The score table, in which each group also has the `exact_column` of some statistics.

    Those may be "auroc", "variance" and "average_precision".
    """
    clustered = request.sampling.cluster is not None
    fields: dict[str, pl.DataType] = {exact_column(name): pl.Float64() for name in statistics}
    if clustered and "variance" in statistics:
        fields[EXACT_DESIGN] = AUROC_DESIGN
    kernel, lists = partial(_statistics, wanted=[*fields]), list_columns(clustered=clustered)
    exact = row_by_row(pl.struct(lists), kernel, pl.Struct(fields))
    # The scores are dropped after each turn, which frees their memory.
    turns = (
        by_model(request, turn, *lists).with_columns(exact=exact).drop(lists).unnest("exact")
        for turn in _in_turns(request)
    )
    return to_bins(request, pl.concat(turns), [*fields], buckets=False)


def _in_turns(request: CalibrationRequest) -> Iterator[pl.LazyFrame]:
    """What `tally_packed` gives, for a few models at a time. They share one cached scan."""
    families, source = families_of(request)[: len(request.models)], request.source
    rows = read(source, request.inputs())
    rows = rows.cache() if len(families) > 1 else rows
    step = math.ceil(len(families) / _MOST_TURNS)
    for first in range(0, len(families), step):
        ranked = families[first : first + step]
        scores = [f"score{family.digits[0].model}" for family in ranked]
        job = replace(job_of(request, ranked), ranked_by=scores)
        if first:
            # The first turn has checked every model's rows.
            job, source = replace(job, checks=[]), InputFrame(rows)
        yield tally_packed(rows, job, source).with_columns(pl.col("family") + first)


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

    def __init__(self, scores: pl.Series, buckets: pl.Series | None) -> None:
        listed, lengths = from_binary(scores.explode(empty_as_null=False), "float64")
        owners = np.repeat(np.arange(len(scores)), scores.list.len().to_numpy())
        self.size = np.bincount(owners, lengths, len(scores)).astype(np.intp)
        self.start = np.cumsum(self.size) - self.size
        self.group: Numbers = 0
        key = listed.ravel()
        if len(scores) > 1:
            self.group = np.repeat(np.arange(len(scores)), self.size)
            key = self.group.astype(complex)
            key.imag = listed.ravel()
        self.bucket: Numbers = None
        if buckets is None:
            self.key = np.sort(key)
        else:
            order = np.argsort(key)
            self.key = key[order]
            self.bucket = from_binary(buckets.explode(empty_as_null=False), "uint8")[0][order, 0]

    def total(self, values: Numbers) -> Numbers:
        """The sum of some values in each group."""
        if len(self.size) == 1:
            return np.array([values.sum(dtype=float)])
        return np.bincount(self.group, values, len(self.size))

    def below(self, others: "_Class", side: Literal["left", "right"]) -> Numbers:
        """How many of each other row's group are below it. On the right, ties count too."""
        found = np.searchsorted(self.key, others.key, side)
        found -= self.start[others.group]
        return found

    def placed_among(self, others: "_Class") -> Numbers:
        """Each row's share of the others in its group that are below it, a tie counting half."""
        beaten = others.below(self, "left")
        beaten += others.below(self, "right")
        return beaten * ratio(0.5, others.size)[self.group]


def _statistics(rows: pl.Series, wanted: Sequence[str]) -> pl.Series:
    lists = rows.struct.unnest()
    sizes = pl.col(SCORE_LISTS).list.eval(pl.element().bin.size().cast(pl.Int64)).list.sum()
    counts = lists.select(pl.sum_horizontal(sizes) // 8).to_series().to_numpy()
    large, small = np.flatnonzero(counts >= _LARGE), np.flatnonzero(counts < _LARGE)
    together = [small[run] for run in chunks(counts[small] + BUCKETS, CHUNK_BYTES // 16)]
    parts = []
    for groups in (*large[:, None], *(together if len(small) else ())):
        chosen = lists[groups]
        controls, cases = (
            _Class(chosen[scores], chosen[buckets] if EXACT_DESIGN in wanted else None)
            for scores, buckets in zip(SCORE_LISTS, BUCKET_LISTS, strict=True)
        )
        parts.append(_of_groups(cases, controls, wanted).select(wanted))
    return pl.concat(parts).to_struct().gather(np.argsort(np.concatenate([large, small])))


def _of_groups(cases: _Class, controls: _Class, wanted: Sequence[str]) -> pl.DataFrame:
    """The statistics of some groups. One that is undefined is 0, and the bins show that it is."""
    placements = cases.placed_among(controls)
    area = ratio(cases.total(placements), cases.size)
    found = {exact_column("auroc"): area}
    if exact_column("average_precision") in wanted:
        hits, misses = (c.size[cases.group] - c.below(cases, "left") for c in (cases, controls))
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
