"""What is counted of each row, described once for every engine.

A row's *state* is one small number that holds its outcome and what some models said of it. Each
model's reading is one *digit* of that number. A few models share a state, as a *family*.
More models would multiply the number of distinct keys too far. A row that lacks its outcome or any
model's reading is excluded, and has one of two states. `formats/packed.py` has the numbering.

A row's *measures* are what is added up beside its count, such as its weight.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from polars_fair.formats.packed import FIRST_COMPLETE
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.options.values import Number
from polars_fair.request.binning import ScoreRequest
from polars_fair.request.resolve import Request

_LEVELS_PER_FAMILY = 32


@dataclass(frozen=True)
class Digit:
    """Where one model's reading sits in a state.

    Attributes:
        model: The model's position in the request.
        unit: What one step of the reading is worth, like the 10 of a decimal digit.
        levels: How many values the reading can have.
        starts: If given, the digit is coarser than the model's reading: it is how many of these
            numbers that reaches.
    """

    model: int
    unit: int
    levels: int
    starts: tuple[int, ...] = ()


@dataclass(frozen=True)
class Family:
    """The models that share a state.

    Attributes:
        digits: From the lowest to the highest.
        bucketed: Whether each bucket of patients is counted apart.
    """

    digits: tuple[Digit, ...]
    bucketed: bool = False

    @property
    def states(self) -> int:
        """How many states there are, including the two of excluded rows."""
        return 2 * self.digits[-1].unit * self.digits[-1].levels + FIRST_COMPLETE

    @property
    def bits(self) -> int:
        return (self.states - 1).bit_length()


class Engine(Protocol[Number]):
    """The few steps that each engine writes in its own way.

    Columns are named by the keys of `Request.inputs`.
    """

    def column(self, name: str) -> Number:
        """An input column."""

    def reading(self, name: str, levels: int, bits: int) -> Number:
        """A reading with `levels` possible values, in a type that is at least `bits` wide."""

    def people(self) -> Number:
        """The input `frequency`, in a type whose sum cannot overflow."""

    def reached(self, reading: Number, starts: Sequence[int]) -> Number:
        """How many of some ascending numbers a reading is at or above. Null stays null."""

    def if_anybody(self, value: Number) -> Number:
        """A value, or 0 in a row whose `frequency` is 0."""

    def or_excluded(self, state: Number, outcome: Number, others: Sequence[str]) -> Number:
        """The state, unless it or any of the inputs named in `others` is null.

        The state of such an excluded row is its outcome, or 0 if that is null too.
        """


def families_of(request: Request) -> list[Family]:
    """Divide the models into families.

    With `cluster`, and for a score table, each model is alone in its family. A score table with
    `cluster` then has a second family for each model, in coarse bins.
    """
    alone = [Digit(index, 1, model.reading.levels) for index, model in enumerate(request.models)]
    clustered = request.sampling.cluster is not None
    if isinstance(request, ScoreRequest):
        starts = request.coarse_starts
        coarse = [Digit(d.model, 1, len(starts) + 1, starts) for d in alone] if clustered else []
        return [*(Family((d,)) for d in alone), *(Family((d,), bucketed=True) for d in coarse)]
    if clustered:
        return [Family((digit,), bucketed=True) for digit in alone]
    families: list[list[Digit]] = []
    unit = 1
    for digit in alone:
        if not families or unit * digit.levels > _LEVELS_PER_FAMILY:
            families.append([])
            unit = 1
        families[-1].append(Digit(digit.model, unit, digit.levels))
        unit *= digit.levels
    return [Family(tuple(digits)) for digits in families]


def state_of(family: Family, request: Request, engine: Engine[Number]) -> Number:
    """Each row's state. A row that lacks any model's reading is excluded for every model."""
    digits = {f"m{digit.model}": digit for digit in family.digits}

    def value(name: str, digit: Digit) -> Number:
        if digit.starts:
            return engine.reached(engine.column(name), digit.starts)
        return engine.reading(name, digit.levels, family.bits)

    outcome = engine.reading("y", 2, family.bits)
    state = encoded(outcome, ((value(name, digit), digit.unit) for name, digit in digits.items()))
    others = [name for name in request.readings() if name not in ("y", *digits)]
    return engine.or_excluded(state, outcome, others)


def measures_of(family: Family, request: Request, engine: Engine[Number]) -> dict[str, Number]:
    """What each row adds up beside its count, by name.

    With a frequency, there is `people`. With a weight, there are `w`, the squared weight `w2` and
    `w_max`, of which the largest is taken in place of the sum. For a score table,
    `total` has the score and, if the request is `exact`, `squares` has the
    squared score.
    """
    sampling, measures = request.sampling, {}

    def for_all_people(value: Number) -> Number:
        total: Number = value * engine.column("frequency") if sampling.frequency else value
        return total

    if sampling.frequency:
        measures["people"] = engine.people()
    if sampling.weight:
        measures["w"] = for_all_people(engine.column("weight"))
        measures["w2"] = measures["w"] * engine.column("weight")
        weight = engine.column("weight")
        measures[MAXIMUM] = engine.if_anybody(weight) if sampling.frequency else weight
    if isinstance(request, ScoreRequest):
        score = engine.column(f"score{family.digits[0].model}")
        measures["total"] = score * measures["w"] if sampling.weight else for_all_people(score)
        if request.exact:
            measures["squares"] = measures["total"] * score
    return measures


def encoded(outcome: Number, readings: Iterable[tuple[Number, int]]) -> Number:
    """The state of a complete row, from its outcome and each reading with its digit's unit."""
    state: Number = sum(
        (reading * (2 * unit) for reading, unit in readings), outcome + FIRST_COMPLETE
    )
    return state


def decoded(state: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Split a state into its outcome (null for an excluded row) and its digits as one number."""
    return pl.when(state >= FIRST_COMPLETE).then(state % 2), (state // 2 - 1).clip(lower_bound=0)
