"""When no thresholds will do: which constraint is in the way, and how near it can be met."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_fair.errors import NO_CONFIDENCE, arg
from polars_fair.formats.model_states import advice, in_words
from polars_fair.remedies.constraints import Constraint, Goal
from polars_fair.remedies.problem import Problem
from polars_fair.remedies.search import TooHardError

_STEPS = 1_000
_GROUPS_LISTED = 5


@dataclass(frozen=True)
class Obstacle:
    """Why a problem has no solution.

    Attributes:
        constraint: The constraint in the way. It is None if nobody is counted, or if no threshold
            makes the model of use.
        nearest: The nearest value of that constraint that can be met, if there is one.
        text: The explanation for the user.
    """

    constraint: Constraint | None
    nearest: float | None
    text: str


def obstacle(problem: Problem, goal: Goal) -> Obstacle:
    """Find what is in the way.

    If loosening a single constraint would be enough, the last such constraint is blamed.
    """
    given = goal.constraints
    if not problem.total("mass").any():
        return Obstacle(None, None, "every row is excluded or weighs nothing. Leave those out.")
    if problem.broken:
        return Obstacle(None, None, f"{in_words(problem.broken)}. {advice(problem.broken)}")
    if not _possible(problem, ()):
        stuck = "" if problem.shared else _stuck(problem, ())
        hint = stuck or " Are the thresholds on the scale of the scores?"
        return Obstacle(None, None, f"every threshold flags nobody or everybody.{hint}")
    for index in reversed(range(len(given))):
        others = [*given[:index], *given[index + 1 :]]
        if (nearest := _nearest(problem, given[index], others)) is not None:
            return _loosened(problem, goal, given[index], nearest, "")
    index = next(i for i in range(len(given)) if not _possible(problem, given[: i + 1]))
    blocking = given[index]
    if (nearest := _nearest(problem, blocking, given[:index])) is not None:
        later = ", ".join(map(str, given[index + 1 :]))
        return _loosened(problem, goal, blocking, nearest, f", and that is without {later}")
    stuck = _stuck(problem, [*given[:index], replace(blocking, value=blocking.loosest)])
    return Obstacle(blocking, None, f"{blocking} needs a rate that is undefined.{stuck}")


def _possible(problem: Problem, constraints: Sequence[Constraint]) -> bool:
    try:
        return problem.solve(constraints, any_will_do=True) is not None
    except TooHardError:
        return False


def _nearest(
    problem: Problem, constraint: Constraint, others: Sequence[Constraint]
) -> float | None:
    """The nearest thousandth that can be met, by bisection."""
    rounded = math.ceil if constraint.argument == "at_least" else math.floor
    unmet, met = rounded(constraint.value * _STEPS), round(constraint.loosest * _STEPS)
    if not _possible(problem, [*others, replace(constraint, value=constraint.loosest)]):
        return None
    while abs(met - unmet) > 1:
        middle = (met + unmet) // 2
        if _possible(problem, [*others, replace(constraint, value=middle / _STEPS)]):
            met = middle
        else:
            unmet = middle
    return met / _STEPS


def _loosened(
    problem: Problem, goal: Goal, constraint: Constraint, nearest: float, caveat: str
) -> Obstacle:
    text = f"{constraint} is in the way. The nearest that can be had is {nearest:g}{caveat}."
    has_margin = (constraint.metrics or constraint.rates) and goal.alpha is not None
    if has_margin and _possible(replace(problem, margins=False), goal.constraints):
        text += f" It is met on these patients, but not with the margin. {too_few(problem)}"
    return Obstacle(constraint, nearest, text)


def too_few(problem: Problem) -> str:
    """What to do when the margin is in the way."""
    smallest = problem.members.filter(~pl.col("exempt")).sort("n", maintain_order=True).head(1)
    return (
        "There are too few patients to show that the constraints hold on new ones, and fewest in "
        f"{_named(smallest)}. Count more, list small groups in {arg('exempt')}, or drop the margin "
        f"with {NO_CONFIDENCE}."
    )


def _stuck(problem: Problem, constraints: Sequence[Constraint]) -> str:
    """A sentence on the groups that can have no threshold at all, unless that is all of them."""
    stuck = ~problem.allowed(constraints).any(axis=1) & problem.constrained
    if not stuck.any() or (stuck.all() and not constraints):
        return ""
    return f" That is so in {_named(problem.members.filter(stuck))}: see {arg('exempt')}."


def _named(members: pl.DataFrame) -> str:
    names = [
        f"{'the missing group' if group is None else repr(group)} of {attribute!r}"
        for attribute, group in members.select("attribute", "group").iter_rows()
    ]
    rest = len(names) - _GROUPS_LISTED
    more = f" and {rest} more" if rest > 0 else ""
    return ", ".join(names[:_GROUPS_LISTED]) + more
