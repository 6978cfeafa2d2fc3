"""Covariances of estimates, from how far each bucket of patients pulls them.

A bucket's *influence* on a rate is `(x - p * n) / N`, where it has x of the numerator and n of the
denominator N. A patient is in one bucket only, so the buckets are independent, and the covariance
of two rates is the sum of the products of their influences. That holds for two rates of one group,
for the rates of two groups, and for averages over strata or periods.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement

import polars as pl

from polars_fair.formats.packed import (
    BUCKETS,
    CHUNK_BYTES,
    RecordLayout,
    in_chunks,
    row_by_row,
    unpack,
)
from polars_fair.lazy.arrays import Numbers, chunks, np

_ROW_BYTES = 8 * BUCKETS


@dataclass(frozen=True, eq=False)
class Term:
    """One rate of one group.

    Attributes:
        packed: The column with the group's buckets.
        numerator: The states in the rate's numerator.
        denominator: The states in its denominator. With none, the numerator is not divided.
        value: The p that the influence is taken from. By default, the rate itself.
        share: This row's share of an average over several rows.
    """

    packed: str
    numerator: Sequence[int]
    denominator: Sequence[int] = ()
    value: pl.Expr = field(default_factory=lambda: pl.lit(None))
    share: pl.Expr = field(default_factory=lambda: pl.lit(1))


def covariances(
    terms: Mapping[str, Term],
    wanted: Mapping[str, tuple[str, str]],
    layout: RecordLayout,
    averaged_over: pl.Expr | None = None,
) -> pl.Expr:
    """A struct of covariances. It is null in a row where a group has no buckets.

    Args:
        terms: The rates, by name.
        wanted: For each field of the result, the two rates whose covariance it is.
        layout: What the buckets' records hold.
        averaged_over: Numbers the sets of rows whose terms are added up, each times its share.
            Every row of a set gets the set's result.
    """
    places = {name: index for index, name in enumerate(terms)}
    first, second = ([places[pair[side]] for pair in wanted.values()] for side in (0, 1))
    dtype = pl.Struct(dict.fromkeys(wanted, pl.Float64))

    def kernel(rows: pl.Series) -> pl.Series:
        frame, parts = rows.struct.unnest(), []
        if averaged_over is None:
            runs = in_chunks(frame.to_series(), len(terms) * _ROW_BYTES)
            pulls: Iterator[Numbers] = (
                influences(frame[run], [*terms.values()], layout) for run in runs
            )
        else:
            pulls = _added_by_set(frame.sort("set"), [*terms.values()], layout)
        for influence in pulls:
            parts.append(centred_products(influence)[:, first, second])
        result = pl.DataFrame(np.concatenate(parts), [*wanted], orient="row").to_struct()
        return result if averaged_over is None else result.gather(frame["set"])

    columns = term_columns([*terms.values()])
    known = pl.all_horizontal(pl.col(*{term.packed for term in terms.values()}).is_not_null())
    if averaged_over is None:
        return pl.when(known).then(row_by_row(pl.struct(columns), kernel, dtype))
    number = averaged_over.rank("dense") - 1
    found = pl.struct(*columns, set=number).map_batches(
        lambda rows: kernel(rows) if len(rows) else pl.Series(dtype=dtype), dtype
    )
    return pl.when(known.all().over(averaged_over)).then(found)


def term_columns(terms: Sequence[Term]) -> list[pl.Expr]:
    """The columns that `influences` takes."""
    columns = [pl.col(name) for name in dict.fromkeys(term.packed for term in terms)]
    for index, term in enumerate(terms):
        columns.append(term.value.cast(pl.Float64).alias(f"value{index}"))
        columns.append(term.share.cast(pl.Float64).fill_null(0).alias(f"share{index}"))
    return columns


def influences(rows: pl.DataFrame, terms: Sequence[Term], layout: RecordLayout) -> Numbers:
    """An array by row, term and bucket. An undefined rate has no influence."""
    states = 1 + max(state for term in terms for state in (*term.numerator, *term.denominator))
    result = np.empty((rows.height, len(terms), BUCKETS))
    for name in dict.fromkeys(term.packed for term in terms):
        records = unpack(rows[name], layout)
        held = max(states, int(records.position.max(initial=0)) // BUCKETS + 1)
        masses = records.dense(layout.mass, rows.height, held)
        places = [index for index, term in enumerate(terms) if term.packed == name]
        totals, factors = masses.sum(2), np.zeros((rows.height, len(places), held))
        for column, index in enumerate(places):
            above, below = [*terms[index].numerator], [*terms[index].denominator]
            factors[:, column, above] = 1
            if below:
                whole = totals[:, below].sum(1)
                inverse = np.divide(1, whole, out=np.zeros(rows.height), where=whole > 0)
                value = rows[f"value{index}"].to_numpy()
                value = np.where(np.isnan(value), totals[:, above].sum(1) * inverse, value)
                factors[:, column, below] -= value[:, None]
                factors[:, column] *= (inverse * rows[f"share{index}"].to_numpy())[:, None]
        result[:, places] = factors @ masses
    return result


def centred_products(influence: Numbers) -> Numbers:
    """For each row, the matrix of the covariances of its terms.

    Two patients share a bucket with a chance of 1 in 256. Taking away the mean over the buckets
    removes what their products add, which leaves an estimate of the sum over single patients.
    """
    centred = influence - influence.mean(2, keepdims=True)
    return centred @ centred.transpose(0, 2, 1) * (BUCKETS / (BUCKETS - 1))


def _added_by_set(
    rows: pl.DataFrame, terms: Sequence[Term], layout: RecordLayout
) -> Iterator[Numbers]:
    """The summed influences of each set, a few sets at a time. The rows are sorted by `set`."""
    numbers = rows["set"].to_numpy()
    starts = np.searchsorted(numbers, np.arange(int(numbers[-1]) + 2))
    step = max(CHUNK_BYTES // (len(terms) * _ROW_BYTES), 1)
    for run in chunks(np.diff(starts), step):
        sums = np.zeros((run.stop - run.start, len(terms), BUCKETS))
        for start in range(starts[run.start], starts[run.stop], step):
            piece = slice(start, min(start + step, starts[run.stop]))
            sets, firsts = np.unique(numbers[piece], return_index=True)
            sums[sets - run.start] += np.add.reduceat(
                influences(rows[piece], terms, layout), firsts
            )
        yield sums


def moments(packed: str, states: Mapping[str, int], layout: RecordLayout) -> pl.Expr:
    """A struct with the moment of each pair of some cells, in a field such as `tp_fn`."""
    terms = {cell: Term(packed, [state]) for cell, state in states.items()}
    pairs = combinations_with_replacement(states, 2)
    return covariances(terms, {f"{a}_{b}": (a, b) for a, b in pairs}, layout)
