"""`Request.inputs` as SQL, under the same names. No expression can fail on a value."""

from collections.abc import Sequence

import polars as pl
from sqlglot import exp

from polars_fair.errors import InputError, arg
from polars_fair.request.binning import ScoreRequest
from polars_fair.request.codings import coding_of
from polars_fair.request.columns import Column
from polars_fair.request.outcomes import UNREADABLE, Reading
from polars_fair.request.resolve import Request
from polars_fair.request.sampling import LARGEST_FREQUENCY, LARGEST_WEIGHT
from polars_fair.request.scores import score_values, widened
from polars_fair.sql.patient_ids import id_number
from polars_fair.sql.source import Source
from polars_fair.sql.writing import Sql, as_whole, case, column, is_null, is_present


class Inputs:
    """The first two steps of a query.

    Attributes:
        values: Each score as a float, and anything else that the next step uses several times.
        readings: The inputs, made from those.
        watched: The condition for each of `Scale.kinds`, and for each of the `refusals`.
        refusals: The error for each further kind of bad row, by the name of its condition.
    """

    def __init__(self, source: Source, request: Request) -> None:
        self._source, self._request, self._writer = source, request, source.writer
        self.values: dict[str, Sql] = {}
        self.watched: dict[str, Sql] = {}
        self.refusals: dict[str, InputError] = {}
        self._names: dict[tuple[str, bool, bool], str] = {}
        grouping = request.grouping
        # NaN is a missing group, but a stratum of its own.
        labels = [
            *(self._value(c, keep_nan=True) for c in grouping.strata),
            *map(self._value, grouping.columns),
        ]
        self.readings = dict(zip(grouping.inputs(), labels, strict=True))
        self.readings["y"] = self._binary(request.outcome) if request.outcomes else exp.convert(0)
        for index, model in enumerate(request.models):
            self.readings[f"m{index}"] = (
                self._level(model.reading, model.thresholds)
                if model.thresholds
                else self._binary(model.reading)
            )
            if isinstance(request, ScoreRequest):
                self.readings[f"score{index}"] = self._summed_score(model.reading, request)
        self.readings |= self._sampling()
        for scale in request.scales:
            score = self._value(scale.column, as_float=True)
            listed = score.isin(*map(self._writer.number, scale.placeholders()))
            for name, rows in scale.kinds(score, self._writer.is_whole(score), listed).items():
                self.watched[f"watch_{name}"] = self._writer.with_exact_floats(rows)

    def _value(self, own: Column, *, as_float: bool = False, keep_nan: bool = False) -> Sql:
        """A column of `values`, which is added if it is not there yet."""
        if (form := (own.name, as_float, keep_nan)) not in self._names:
            value = self._source.value(own.name, keep_nan=keep_nan)
            name = self._names[form] = f"v{len(self.values)}"
            self.values[name] = self._source.as_float(value) if as_float else value.sql
            for index, (rows, error) in enumerate(value.refusals):
                self.values[f"{name}_bad{index}"] = case([(rows, 1)])
                self._refuse(is_present(column(f"{name}_bad{index}")), error)
        return column(self._names[form])

    def _refuse(self, rows: Sql, error: InputError) -> None:
        name = f"refused{len(self.refusals)}"
        self.watched[name], self.refusals[name] = rows, error

    def _binary(self, reading: Reading) -> Sql:
        """An outcome or a prediction as 0, 1, null or `UNREADABLE`."""
        coding, dtype = coding_of(reading, self._request.source), reading.column.dtype
        value = self._value(reading.column, as_float=isinstance(dtype, pl.Decimal))
        write = self._writer.text if dtype == pl.String else self._writer.number
        branches = [(value.isin(*map(write, items)), code) for code, items in coding.values.items()]
        return case([*branches, (is_null(value), coding.unrecorded)], UNREADABLE)

    def _level(self, reading: Reading, thresholds: Sequence[float]) -> Sql:
        """How many thresholds a score reaches. They are first rounded to its own float type."""
        score, dtype = self._value(reading.column, as_float=True), score_values(reading.column)[1]
        edges = pl.Series(thresholds, dtype=pl.Float64).cast(dtype).to_list()
        level = self._writer.edges_reached(score, edges)
        if reading.limits is None:
            return level
        return case([(self._writer.between(score, *widened(reading.limits, dtype)), level)])

    def _summed_score(self, reading: Reading, request: ScoreRequest) -> Sql:
        """As `ScoreRequest.score`: 0 for no score, and null outside an assumed range."""
        score, dtype = self._value(reading.column, as_float=True), score_values(reading.column)[1]
        zero, low, high = map(self._writer.number, (0.0, request.edges[0], request.edges[-1]))
        clipped = case([(score < low, low.copy()), (score > high, high.copy())], score)
        limits = request.limits if request.assumed else reading.limits
        valid = (
            self._writer.between(score, *widened(limits, dtype)) if limits else is_present(score)
        )
        if request.assumed:
            return case([(valid, clipped), (is_null(score), zero)])
        return case([(valid, clipped)], zero)

    def _sampling(self) -> dict[str, Sql]:
        """As `Sampling.inputs`, with null for a bad value. An id becomes its `id_number`."""
        sampling, writer, read = self._request.sampling, self._writer, {}
        if sampling.frequency:
            value = self._value(sampling.frequency)
            valid = writer.between(value, 0, LARGEST_FREQUENCY)
            valid = (
                valid if sampling.frequency.dtype.is_integer() else valid & writer.is_whole(value)
            )
            read["frequency"] = case([(valid, as_whole(value))])
        if sampling.weight:
            value = self._value(sampling.weight, as_float=True)
            read["weight"] = case([(writer.between(value, 0.0, LARGEST_WEIGHT), value)])
        if patient := sampling.cluster:
            value = self._value(patient)
            read["patient"] = id_number(value, patient, writer)
            if patient.dtype.is_float() or isinstance(patient.dtype, pl.Decimal):
                fault = f"has an id that is no whole number. Make it text in {arg('select')}."
                self._refuse(is_present(value) & is_null(read["patient"]), patient.error(fault))
        return read
