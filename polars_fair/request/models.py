"""The `y_pred`, `y_score` and `threshold` arguments: one model or several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument, fixed_by, quoted, two_ways
from polars_fair.options import Counting
from polars_fair.options.values import Models, numbers_in, repeated
from polars_fair.request.columns import Column, InputFrame
from polars_fair.request.outcomes import Reading, read_prediction
from polars_fair.request.scores import read_score, resolve_range


@dataclass(frozen=True)
class Model:
    """One model.

    Attributes:
        name: Its name in results, or None if the caller gave a single column.
        reading: Its prediction, or how many of the thresholds its score reaches.
        thresholds: In ascending order. Empty if the model gives predictions and not scores.
    """

    name: str | None
    reading: Reading
    thresholds: tuple[float, ...] = ()


def model_columns(
    source: InputFrame, given: Models | None, argument: str
) -> list[tuple[str | None, Column]]:
    """Each model's name and column."""
    if isinstance(given, Mapping):
        if not all(isinstance(name, str) for name in given):
            raise bad_argument(argument, "has model names as its keys, which must be text.")
        named = [(name, source.one(item, argument)) for name, item in given.items()]
    elif isinstance(given, list | tuple):
        if any(item is None or isinstance(item, Real) for item in given):
            remedy = "To pass the values themselves, wrap them in pl.Series(...)."
            raise bad_argument(argument, f"takes a list of columns, one for each model. {remedy}")
        named = [(c.name, c) for item in given for c in _listed(source, item, argument)]
    else:
        return [(None, source.one(given, argument))]
    if not named:
        raise bad_argument(argument, "needs at least one model.")
    if twice := repeated([name for name, _ in named]):
        remedy = two_ways("Pass a dict of name to column.", "Name each, as in NAME=COLUMN.")
        raise bad_argument(argument, f"has two models both named {quoted(twice)}. {remedy}")
    return [*named]


def resolve_models(source: InputFrame, options: Counting) -> tuple[Model, ...]:
    """Check the arguments against the schema."""
    y_pred, y_score, threshold = options.y_pred, options.y_score, options.threshold
    pred, score = arg("y_pred"), arg("y_score")
    if y_pred is not None and y_score is None:
        if threshold is not None or options.score_range is not None:
            stray = "score_range" if threshold is None else "threshold"
            raise bad_argument(stray, f"applies to a score. Pass {score} instead of {pred}.")
        columns = model_columns(source, y_pred, "y_pred")
        return tuple(Model(name, read_prediction(c, options.pred_labels)) for name, c in columns)
    if y_score is None or y_pred is not None:
        raise fixed_by("threshold", f"Pass either {pred}, or {score} and")
    if threshold is None:
        message = f"{score} needs {arg('threshold')}. There is no default: it decides every gap."
        raise InputError(message, argument="threshold")
    if options.pred_labels is not None:
        raise bad_argument("pred_labels", f"applies to {pred}, not to {score}.")
    columns = model_columns(source, y_score, "y_score")
    if isinstance(threshold, Mapping) and set(threshold) != {name for name, _ in columns}:
        names = quoted(name or column.name for name, column in columns)
        how = two_ways("A dict in threshold= needs one entry", "--threshold needs MODEL=T")
        where = two_ways("in a list or dict in y_score=", "named in --y-score")
        raise InputError(f"{how} for each model {where}: {names}.", argument="threshold")
    models, limits = [], resolve_range(options.score_range)
    for name, column in columns:
        thresholds = thresholds_in(
            threshold[name or ""] if isinstance(threshold, Mapping) else threshold
        )
        models.append(Model(name, read_score(column, thresholds, limits), thresholds))
    return tuple(models)


def same_scores(models: Sequence[Model]) -> dict[str, str]:
    """For each named model with a score, the name of the first model that has the same score.

    A counts table does not record that two models share a score.
    """
    scores = {m.name: m.reading.column.expr for m in models if m.name and m.thresholds}
    return {
        name: next(
            first for first, other in scores.items() if other is score or other.meta.eq(score)
        )
        for name, score in scores.items()
    }


def _listed(source: InputFrame, item: object, argument: str) -> list[Column]:
    if isinstance(item, pl.Expr):
        return source.expand(item, argument)
    return [source.one(item, argument)]


def thresholds_in(given: object) -> tuple[float, ...]:
    """One model's thresholds, in ascending order."""
    numbers = numbers_in(given)
    if not numbers:
        kinds = two_ways("a number, a list of numbers, or a dict of those", "numbers")
        raise bad_argument("threshold", f"takes {kinds}.")
    return tuple(sorted(set(numbers)))
