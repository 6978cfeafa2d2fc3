"""The states and measures of `states.py` as Polars expressions, and the job of counting them."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_fair.counting.codes import unsigned
from polars_fair.counting.shelf import Shelf
from polars_fair.counting.states import Engine, Family, measures_of, state_of
from polars_fair.formats.packed import EXCLUDED, FIRST_COMPLETE, RecordLayout
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import lookup
from polars_fair.lazy.guards import Check
from polars_fair.request.attributes import Grouping
from polars_fair.request.resolve import Request


class _Polars:
    def column(self, name: str) -> pl.Expr:
        return pl.col(name)

    def reading(self, name: str, levels: int, bits: int) -> pl.Expr:
        # An unreadable yes or no is refused later. Until then, keep only its lowest bit, so that it
        # cannot change the other digits of the state.
        value = pl.col(name) & 1 if levels == 2 else pl.col(name)
        return value.cast(unsigned(bits), wrap_numerical=True)

    def people(self) -> pl.Expr:
        return pl.col("frequency").cast(pl.Int128)

    def reached(self, reading: pl.Expr, starts: Sequence[int]) -> pl.Expr:
        table = [bisect_right(starts, level) for level in range(starts[-1] + 1)]
        return lookup(table, reading.cast(pl.UInt32).clip(upper_bound=starts[-1]), pl.UInt16)

    def if_anybody(self, value: pl.Expr) -> pl.Expr:
        return value * (pl.col("frequency") > 0)

    def or_excluded(self, state: pl.Expr, outcome: pl.Expr, others: Sequence[str]) -> pl.Expr:
        if others:
            state = pl.when(pl.all_horizontal(pl.col(others).is_not_null())).then(state)
        return state.fill_null(outcome).fill_null(EXCLUDED)


POLARS: Engine[pl.Expr] = _Polars()


@dataclass(frozen=True, eq=False)
class States:
    """One family's states.

    Attributes:
        expr: Each row's state.
        values: The states that can occur.
        bits: How many bits they take in a key.
        bucketed: Whether each bucket of patients is counted apart.
    """

    expr: pl.Expr
    values: range
    bits: int
    bucketed: bool = False


@dataclass(frozen=True)
class Job:
    """What one scan counts. The expressions refer to the columns of `Request.inputs`.

    Attributes:
        grouping: The strata and attributes.
        families: The states of each family of models.
        checks: The rows to refuse.
        measures: For each family, what to add up. Every family has the same names.
        ranked_by: For each of the first families, the score to put on the `shelf`. Usually empty.
        shelf: Where those scores wait.
        clustered: Whether the rows have a bucket, in `cluster`.
    """

    grouping: Grouping
    families: Sequence[States]
    checks: Sequence[Check]
    measures: Sequence[Mapping[str, pl.Expr]]
    ranked_by: Sequence[str] = ()
    shelf: Shelf = field(default_factory=Shelf)
    clustered: bool = False

    @property
    def sums(self) -> list[str]:
        return list(self.measures[0])

    @property
    def layout(self) -> RecordLayout:
        """The layout of its totals, if they are packed with buckets."""
        return RecordLayout(tuple(dict.fromkeys(("people", *self.sums))))


def job_of(request: Request, families: Sequence[Family]) -> Job:
    """The job of counting some families of a request's models."""
    # Unless incomplete rows are dropped they are refused, so the excluded states need not be
    # counted.
    first = EXCLUDED if request.drop_incomplete else FIRST_COMPLETE
    states = [
        States(
            state_of(family, request, POLARS),
            range(first, family.states),
            family.bits,
            family.bucketed,
        )
        for family in families
    ]
    measures = [measures_of(family, request, POLARS) for family in families]
    return Job(
        request.grouping,
        states,
        request.checks(),
        measures,
        clustered=request.sampling.cluster is not None,
    )


def total_of(measure: str, values: pl.Expr) -> pl.Expr:
    """How the values of a measure are merged."""
    return values.max() if measure == MAXIMUM else values.sum()
