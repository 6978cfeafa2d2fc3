"""Solve each stratum and model of a sweep, and tabulate the answers or what stands in the way."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from polars_fair.errors import FairnessError, InputError, arg, for_python, warn
from polars_fair.formats.results import CHOICE_COLUMNS
from polars_fair.formats.table import Table
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.expressions import note_of
from polars_fair.remedies.constraints import Goal
from polars_fair.remedies.obstacle import Obstacle, obstacle, too_few
from polars_fair.remedies.problem import Problem
from polars_fair.remedies.search import TooHardError
from polars_fair.remedies.sweep import open_sweep

_LISTED = 10
# A margin that leaves less than this share of the benefit is worth a warning.
_FAIR_SHARE = 0.75


def choose(table: Table, goal: Goal, *, exact_labels: bool) -> pl.DataFrame:
    """The result of `choose_thresholds`."""
    sweep = open_sweep(table, goal, exact_labels=exact_labels)
    table = replace(table, variants=table.variants[:-1])
    problems = [Problem(rows, goal.per_group is None) for rows in sweep.partition_by("problem")]
    answers = [_answer(problem, goal) for problem in problems]
    if unsolved := [p for p, answer in zip(problems, answers, strict=True) if answer is None]:
        raise _error(table, unsolved, [obstacle(problem, goal) for problem in unsolved])
    rows = pl.concat(answer for answer in answers if answer is not None).lazy()
    plan = rows.with_columns(shared=goal.per_group is None, note=_note(goal))
    return collect(table.publish(plan, CHOICE_COLUMNS), "in-memory")


def _answer(problem: Problem, goal: Goal) -> pl.DataFrame | None:
    if problem.broken:
        return None
    try:
        steps, unconstrained = problem.solve(goal.constraints), problem.solve(())
    except TooHardError:
        raise InputError(
            "The search for each group's threshold passed its limit. Sweep fewer thresholds, or "
            f"name fewer metrics in {arg('tolerance')}.",
            argument="per_group",
        ) from None
    if steps is None or unconstrained is None:
        return None
    cost = problem.grid("cost")
    groups, width = np.arange(len(cost)), cost.shape[1]
    benefit, best_benefit = problem.benefit(steps), problem.benefit(unconstrained)
    without_margin = (
        _without_margin(problem, goal) if benefit < best_benefit * _FAIR_SHARE else benefit
    )
    too_small, poor = (
        0 < without_margin and benefit < without_margin * _FAIR_SHARE,
        0 < best_benefit and benefit < best_benefit / 2,
    )
    if too_small:
        warn(f"The margin takes much of the model's benefit. {too_few(problem)}")
    elif poor:
        warn(
            "The chosen thresholds meet the constraints by serving everyone worse: they keep less "
            "than half of the model's benefit over flagging nobody or everybody. State what is "
            f"acceptable in {arg('at_least')} and {arg('at_most')}."
        )
    return problem.rows.gather(groups * width + steps).with_columns(
        cost_unconstrained=cost[groups, unconstrained],
        at_end=(steps == 0) | (steps == width - 1),
        poor=poor,
        too_small=too_small,
        useless=benefit <= 0,
    )


def _without_margin(problem: Problem, goal: Goal) -> float:
    """The benefit that could be had on these patients alone, or 0 if that is not known."""
    with suppress(TooHardError):
        if (steps := replace(problem, margins=False).solve(goal.constraints)) is not None:
            return problem.benefit(steps)
    return 0


def _note(goal: Goal) -> pl.Expr:
    constrained_groups = (~pl.col("exempt")).sum().over("problem", "attribute")
    has_capacity = any(constraint.argument == "capacity" for constraint in goal.constraints)
    uncounted = has_capacity & (pl.col("excluded").sum().over("problem") > 0)
    reasons = {
        "exempt from the constraints": pl.col("exempt"),
        "no other group to compare with": (constrained_groups == 1)
        & ~pl.col("exempt")
        & bool(goal.metrics),
        "at the end of the sweep: a better threshold may lie beyond it": pl.col("at_end"),
        "the groups are so small that the margin takes much of the benefit": pl.col("too_small"),
        "the constraints take more than half of the model's benefit": pl.col("poor"),
        "this rule costs no less than flagging nobody, or everybody": pl.col("useless"),
        "the capacity leaves out the excluded patients, who may be flagged too": uncounted,
    }
    return note_of(*(pl.when(found).then(pl.lit(text)) for text, found in reasons.items()))


def _error(
    table: Table, unsolved: Sequence[Problem], obstacles: Sequence[Obstacle]
) -> FairnessError:
    """The error for the problems that have no solution, with a table of their obstacles.

    A stratum's value is patient data, so the message gives its row number in that table instead.
    """
    facts = pl.DataFrame(
        [
            (
                *((c.argument, c.key, c.value) if (c := blocker.constraint) else [None] * 3),
                blocker.nearest,
                for_python(blocker.text),
            )
            for blocker in obstacles
        ],
        schema={
            "constraint": pl.String,
            "name": pl.String,
            "asked": pl.Float64,
            "nearest": pl.Float64,
            "note": pl.String,
        },
        orient="row",
    )
    keys = pl.concat(problem.members.head(1).select(table.keys) for problem in unsolved)
    published = table.publish(keys.hstack(facts).lazy(), facts.columns).drop("attribute")
    lines = []
    for row, (blocker, problem) in enumerate(zip(obstacles[:_LISTED], unsolved, strict=False)):
        where = [f"model {problem.members[name][0]!r}" for name in table.variants]
        if table.strata:
            where.append(f"the stratum in row {row} of the table")
        scope = f" for {' in '.join(where)}" if where else ""
        lines.append(f"No threshold will do{scope}: {blocker.text}")
    if len(obstacles) > _LISTED:
        lines.append(f"And {len(obstacles) - _LISTED} more in the table.")
    return FairnessError("\n".join(lines), collect(published, "in-memory"))
