"""The `y_pred`, `y_score` and `threshold` arguments: one model or several."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import polars as pl

from polars_fair.counting.columns import Column, IntoValues, Source, as_list, repeated
from polars_fair.counting.readings import Labels, Reading, read_prediction, read_score
from polars_fair.errors import InputError, quoted

Models: TypeAlias = IntoValues | Sequence[IntoValues] | Mapping[str, IntoValues]
Thresholds: TypeAlias = float | Sequence[float] | Mapping[str, float | Sequence[float]]


@dataclass(frozen=True)
class Model:
    """One model. `name` is None for a lone column, and `thresholds` is empty for predictions."""

    name: str | None
    reading: Reading
    thresholds: tuple[float, ...] = ()


def model_columns(source: Source, given: Models, argument: str) -> list[tuple[str | None, Column]]:
    """Each model's name and column."""
    if isinstance(given, Mapping):
        if not all(isinstance(name, str) for name in given):
            raise InputError(f"The keys of {argument}= are model names, and must be text.")
        named = [(name, source.one(item, argument)) for name, item in given.items()]
    elif isinstance(given, list | tuple):
        if any(item is None or isinstance(item, Real) for item in given):
            raise InputError(
                f"A list in {argument}= names one column for each model. "
                "To pass the values themselves, wrap them in pl.Series(...)."
            )
        named = [(c.name, c) for item in given for c in _listed(source, item, argument)]
    else:
        return [(None, source.one(given, argument))]
    if not named:
        raise InputError(f"{argument}= needs at least one model.")
    if twice := repeated([name for name, _ in named]):
        raise InputError(
            f"Two models in {argument}= are both named {quoted(twice)}. "
            "Pass a dict of name to column."
        )
    return [*named]


def resolve_models(
    source: Source,
    *,
    y_pred: Models | None,
    y_score: Models | None,
    threshold: Thresholds | None,
    pred_labels: Labels | None,
) -> tuple[Model, ...]:
    """Check the arguments against the schema."""
    if y_pred is not None and y_score is None:
        if threshold is not None:
            raise InputError("threshold= applies to a score. Pass y_score= instead of y_pred=.")
        columns = model_columns(source, y_pred, "y_pred")
        return tuple(Model(name, read_prediction(c, pred_labels)) for name, c in columns)
    if y_score is None or y_pred is not None:
        raise InputError("Pass either y_pred=, or y_score= and threshold=.")
    if threshold is None:
        raise InputError("y_score= needs threshold=. There is no default: it decides every gap.")
    if pred_labels is not None:
        raise InputError("pred_labels= applies to y_pred=, not to y_score=.")
    columns = model_columns(source, y_score, "y_score")
    if isinstance(threshold, Mapping) and set(threshold) != {name for name, _ in columns}:
        raise InputError(
            "A dict in threshold= needs one entry for each model in a list or dict in y_score=: "
            f"{quoted(name or column.name for name, column in columns)}."
        )
    models = []
    for name, column in columns:
        own = _thresholds(threshold[name or ""] if isinstance(threshold, Mapping) else threshold)
        models.append(Model(name, read_score(column, own), own))
    return tuple(models)


def numbers_in(given: Any) -> list[float] | None:
    """A number, or a list or array of numbers, as floats; None if it is anything else."""
    if isinstance(given, pl.Expr):
        return None
    values = as_list(given.__array__().tolist() if hasattr(given, "__array__") else given)
    if any(isinstance(v, bool) or not isinstance(v, Real) or math.isnan(v) for v in values):
        return None
    return [float(value) for value in values]


def _listed(source: Source, item: object, argument: str) -> list[Column]:
    if isinstance(item, pl.Expr):
        return source.expand(item, argument)
    return [source.one(item, argument)]


def _thresholds(given: object) -> tuple[float, ...]:
    numbers = numbers_in(given)
    if not numbers:
        raise InputError("threshold= takes a number, a list of numbers, or a dict of those.")
    return tuple(sorted(set(numbers)))
