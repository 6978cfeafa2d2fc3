"""`Request.inputs` and `Request.checks` as Spark expressions, under the same names.

No expression can fail on a value, even in ANSI mode.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, cast

import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from polars_fair.formats.labels import label
from polars_fair.request import columns
from polars_fair.request.binning import ScoreRequest
from polars_fair.request.codings import coding_of
from polars_fair.request.columns import InputCheck
from polars_fair.request.outcomes import UNREADABLE, Reading
from polars_fair.request.sampling import LARGEST_FREQUENCY, LARGEST_WEIGHT
from polars_fair.request.scores import score_values, widened
from polars_fair.spark.call import Call
from polars_fair.spark.patient_ids import id_number


def inputs(call: Call) -> dict[str, Column]:
    """Every column to read from `rows_with_levels`. Values that share a label are already equal."""
    request, grouping = call.request, call.request.grouping
    read = dict(zip(grouping.strata_keys, map(call.value, grouping.strata), strict=True))
    for index, column in enumerate(grouping.columns):
        read[grouping.column_keys[index]] = _group(call, column, grouping.missing)
    read["y"] = _binary(call, request.outcome) if request.outcomes else sql.lit(0)
    for index, model in enumerate(request.models):
        if model.thresholds:
            read[f"m{index}"] = sql.when(_is_valid(call, model.reading), sql.col(f"level{index}"))
        else:
            read[f"m{index}"] = _binary(call, model.reading)
    for index, column in enumerate(request.columns if isinstance(request, ScoreRequest) else ()):
        read[f"score{index}"] = _score(call, column)
    return read | _sampling(call)


def watched(call: Call) -> dict[str, Column]:
    """Further rows to count during the scan, each as a column of 0 or 1.

    They are the rows with each of `Scale.kinds`, and those that match each `missing` value.
    """
    request = call.request
    found: dict[str, Column] = {}
    for scale in request.scales:
        score = _recorded(call, scale.column).cast("double")
        kinds = scale.kinds(score, score % 1 == 0, score.isin(scale.placeholders()))
        found |= {f"watch_{name}": rows for name, rows in kinds.items()}
    for index, text in enumerate(request.grouping.missing):
        matches = (match for c in request.grouping.columns for match in _matches(call, c, [text]))
        found[f"watch_missing{index}"] = reduce(or_, matches, sql.lit(False))
    return {name: sql.when(rows, 1).otherwise(0) for name, rows in found.items()}


def refused_rows(check: InputCheck) -> Column:
    """The rows that a check finds."""
    value = sql.col(check.input)
    return value.isNull() if check.least is None else value.isNotNull() & (value >= check.least)


def case(branches: Iterable[tuple[Column, Any]]) -> Column:
    """The value of the first true condition, or null."""
    (condition, value), *rest = branches
    chain = sql.when(condition, value)
    for condition, value in rest:
        chain = chain.when(condition, value)
    return chain


def _recorded(call: Call, column: columns.Column) -> Column:
    """A column with NaN as null. Spark puts NaN above every threshold."""
    value = call.value(column)
    return sql.when(~sql.isnan(value), value) if column.dtype.is_float() else value


def _group(call: Call, column: columns.Column, missing: Sequence[str]) -> Column:
    value, absent = _recorded(call, column), _matches(call, column, missing)
    return case((condition, None) for condition in absent).otherwise(value) if absent else value


def _matches(call: Call, column: columns.Column, labels: Sequence[str]) -> list[Column]:
    """Conditions, of which one is true wherever a column has one of the labels."""
    value, texts = _recorded(call, column), _labels_among(labels, column.dtype)
    if column.dtype == pl.String and texts:
        return [value.isin(texts)]
    return [value == sql.lit(text).try_cast(call.type_of(column)) for text in texts]


def _labels_among(texts: Sequence[str], dtype: pl.DataType) -> list[str]:
    """The texts that can be the label of a value of this type. No integer has the label `07`."""
    text = pl.col("text")
    if dtype == pl.Null:
        return []
    if dtype == pl.Boolean:
        value = text == "true"
    elif dtype == pl.Date:
        value = text.str.to_date("%Y-%m-%d", strict=False)
    elif isinstance(dtype, pl.Datetime):
        form = "%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else "")
        value = text.str.to_datetime(form, time_unit="us", strict=False)
    else:
        value = text.cast(dtype, strict=False)
    given = pl.DataFrame({"text": texts}, {"text": pl.String})
    return given.filter(label(value, dtype) == text)["text"].to_list()


def rows_with_levels(call: Call) -> DataFrame:
    """The call's rows, with the number of thresholds that each model's score reaches in `level<i>`.

    It is a binary search in which each step is a column, since one nested expression would double
    in size with every step.
    """
    steps: dict[int, dict[str, Column]] = {}
    rows, models = call.rows(), enumerate(call.request.models)
    for index, model in ((index, model) for index, model in models if model.thresholds):
        column, name = model.reading.column, f"level{index}"
        # A score is compared in its own float type.
        edges = pl.Series(model.thresholds, dtype=pl.Float64).cast(score_values(column)[1])
        # Spark parses one long text far sooner than thousands of literals.
        array = sql.split(sql.lit(",".join(map(repr, edges))), ",").cast("array<double>")
        score, level = call.value(column).cast("double"), sql.col(name)
        rows = rows.withColumn(name, sql.lit(0))
        for size in (2**power for power in range(len(edges).bit_length())):
            reached = score >= sql.get(array, level + size - 1)
            steps.setdefault(size, {})[name] = sql.when(reached, level + size).otherwise(level)
    for size in sorted(steps, reverse=True):
        rows = rows.withColumns(steps[size])
    return rows


def _is_valid(call: Call, reading: Reading) -> Column:
    """Whether a score was recorded, and is within any `score_range`."""
    score = _recorded(call, reading.column).cast("double")
    if reading.limits is None:
        return score.isNotNull()
    return score.between(*widened(reading.limits, score_values(reading.column)[1]))


def _score(call: Call, column: columns.Column) -> Column:
    """A score to add up, with 0 for none. It is null outside 0 to 1, if no range was given."""
    request, score = cast(ScoreRequest, call.request), _recorded(call, column).cast("double")
    _, dtype = score_values(column)
    inside = sql.when(score.between(*widened(request.limits, dtype)), score)
    return inside.when(score.isNull(), 0.0) if request.assumed else inside.otherwise(0.0)


def _binary(call: Call, reading: Reading) -> Column:
    """An outcome or a prediction as 0, 1, null or `UNREADABLE`."""
    coding, dtype = coding_of(reading, call.request.source), reading.column.dtype
    value = _recorded(call, reading.column)
    value = value.cast("double") if isinstance(dtype, pl.Decimal) else value
    branches: list[tuple[Column, int | None]] = [(value.isNull(), coding.unrecorded)]
    for code, items in coding.values.items():
        if dtype == pl.String:
            branches.append((value.isin([*items]), code))
        else:
            # A long `isin` becomes a set, in which -0.0 is not 0.0.
            branches += [(value == item, code) for item in items]
    return case(branches).otherwise(UNREADABLE).cast("int")


def _sampling(call: Call) -> dict[str, Column]:
    """Like `Sampling.inputs`, this turns each bad value into a null. An id is an `id_number`."""
    sampling, read = call.request.sampling, {}
    if sampling.frequency:
        value = call.value(sampling.frequency)
        whole = value.try_cast("long")
        exact = whole.try_cast(call.type_of(sampling.frequency)) == value
        read["frequency"] = sql.when(exact & whole.between(0, LARGEST_FREQUENCY), whole)
    if sampling.weight:
        value = call.value(sampling.weight).cast("double")
        read["weight"] = sql.when(value.between(0, LARGEST_WEIGHT), value)
    if sampling.cluster:
        read["cluster"] = id_number(_recorded(call, sampling.cluster), sampling.cluster.dtype)
    return read
