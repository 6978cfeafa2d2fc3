"""The states and measures of `states.py` as Polars expressions, and the job of counting them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.counting.codes import unsigned
from polars_fair.counting.states import EXCLUDED, Engine, Family, measures_of, state_of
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
        return value.cast(unsigned(bits))

    def people(self) -> pl.Expr:
        return pl.col("frequency").cast(pl.Int128)

    def or_excluded(self, state: pl.Expr, others: Sequence[str]) -> pl.Expr:
        if others:
            state = pl.when(pl.all_horizontal(pl.col(others).is_not_null())).then(state)
        return state.fill_null(EXCLUDED)


POLARS: Engine[pl.Expr] = _Polars()


@dataclass(frozen=True, eq=False)
class States:
    """One family's states.

    Attributes:
        expr: Each row's state.
        values: The states that can occur.
        bits: How many bits they take in a key.
    """

    expr: pl.Expr
    values: range
    bits: int


@dataclass(frozen=True)
class Job:
    """What one scan counts. The expressions refer to the columns of `Request.inputs`.

    Attributes:
        grouping: The strata and attributes.
        families: The states of each family of models.
        checks: The rows to refuse.
        measures: For each family, what to add up. Every family has the same names.
        ranked_by: For each family, the score whose ranks are listed in `ranks`. Usually empty.
        sparse: Whether most of the states are known to be empty.
    """

    grouping: Grouping
    families: Sequence[States]
    checks: Sequence[Check]
    measures: Sequence[Mapping[str, pl.Expr]]
    ranked_by: Sequence[str] = ()
    sparse: bool = False

    @property
    def sums(self) -> list[str]:
        return list(self.measures[0])


def job_of(request: Request, families: Sequence[Family]) -> Job:
    """The job of counting some families of a request's models."""
    # Unless incomplete rows are dropped they are refused, so the excluded state need not be
    # counted.
    first = EXCLUDED if request.drop_incomplete else EXCLUDED + 1
    states = [
        States(state_of(family, request, POLARS), range(first, family.states), family.bits)
        for family in families
    ]
    measures = [measures_of(family, request, POLARS) for family in families]
    return Job(request.grouping, states, request.checks(), measures)
