"""What is counted of each row, described once for every engine.

A row's *state* is one small number that holds its outcome and what some models said of it. Each
model's reading is one *digit* of that number. A few models share a state, as a *family*.
More models would multiply the number of distinct keys too far.

A row's *measures* are what is added up beside its count, such as its weight.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from polars_fair.options.values import Number
from polars_fair.request.binning import ScoreRequest
from polars_fair.request.resolve import Request

# The state of a row that lacks its outcome or any model's reading.
EXCLUDED = 0
_LEVELS_PER_FAMILY = 32


@dataclass(frozen=True)
class Digit:
    """Where one model's reading sits in a state.

    Attributes:
        model: The model's position in the request.
        unit: What one step of the reading is worth, like the 10 of a decimal digit.
        levels: How many values the reading can have.
    """

    model: int
    unit: int
    levels: int


@dataclass(frozen=True)
class Family:
    """The models that share a state, from its lowest digit to its highest."""

    digits: tuple[Digit, ...]

    @property
    def states(self) -> int:
        """How many states there are, including that of an excluded row."""
        return 2 * self.digits[-1].unit * self.digits[-1].levels + 1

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

    def or_excluded(self, state: Number, others: Sequence[str]) -> Number:
        """The state, or `EXCLUDED` where it or any of the inputs named in `others` is null."""


def families_of(request: Request) -> list[Family]:
    """Divide the models into families. For a score table, each model is alone in its family."""
    most = 0 if isinstance(request, ScoreRequest) else _LEVELS_PER_FAMILY
    families: list[list[Digit]] = []
    unit = 1
    for index, model in enumerate(request.models):
        levels = model.reading.levels
        if not families or unit * levels > most:
            families.append([])
            unit = 1
        families[-1].append(Digit(index, unit, levels))
        unit *= levels
    return [Family(tuple(digits)) for digits in families]


def state_of(family: Family, request: Request, engine: Engine[Number]) -> Number:
    """Each row's state. A row that lacks any model's reading is excluded for every model."""
    digits = {f"m{digit.model}": digit for digit in family.digits}
    readings = (
        (engine.reading(name, digit.levels, family.bits), digit.unit)
        for name, digit in digits.items()
    )
    state = encoded(engine.reading("y", 2, family.bits), readings)
    others = [name for name in request.readings() if name not in ("y", *digits)]
    return engine.or_excluded(state, others)


def measures_of(family: Family, request: Request, engine: Engine[Number]) -> dict[str, Number]:
    """What each row adds up beside its count, by name.

    With a frequency, there is `people`. With a weight, there are `w` and the squared weight `w2`.
    For a score table, `total` has the score and, if the request is `exact`, `squares` has the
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
    if isinstance(request, ScoreRequest):
        score = engine.column(f"score{family.digits[0].model}")
        measures["total"] = score * measures["w"] if sampling.weight else for_all_people(score)
        if request.exact:
            measures["squares"] = measures["total"] * score
    return measures


def encoded(outcome: Number, readings: Iterable[tuple[Number, int]]) -> Number:
    """The state of a complete row, from its outcome and each reading with its digit's unit."""
    state: Number = sum((reading * (2 * unit) for reading, unit in readings), outcome + 1)
    return state


def decoded(state: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Split a state into its outcome (null for an excluded row) and its digits as one number."""
    return pl.when(state != EXCLUDED).then((state - 1) % 2), (state - 1).clip(lower_bound=0) // 2
