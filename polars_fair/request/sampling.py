"""What a row stands for: the `frequency`, `weight` and `cluster` arguments."""

from dataclasses import dataclass

import polars as pl

from polars_fair.errors import arg
from polars_fair.options import Counting
from polars_fair.options.values import IntoValues
from polars_fair.request.columns import Column, InputCheck, InputFrame
from polars_fair.request.patient_ids import bucket_of

# Above this a float does not hold every whole number.
LARGEST_FREQUENCY = 2**53
# A weight's square, summed over any number of rows, must stay finite.
LARGEST_WEIGHT = 1e100


@dataclass(frozen=True)
class Sampling:
    """The column given for each of these arguments, or None."""

    frequency: Column | None = None
    weight: Column | None = None
    cluster: Column | None = None

    @property
    def given(self) -> list[str]:
        """The names of the arguments that were given."""
        return [name for name, column in vars(self).items() if column]

    def inputs(self) -> dict[str, pl.Expr]:
        """Every column to read, under its name inside a plan. An id becomes its bucket."""
        inputs: dict[str, pl.Expr] = {}
        if self.frequency:
            value = self.frequency.expr
            whole = value.cast(pl.Int64, strict=False)
            exact = whole.cast(self.frequency.dtype, strict=False) == value
            valid = exact & whole.is_between(0, LARGEST_FREQUENCY)
            inputs["frequency"] = pl.when(valid).then(whole)
        if self.weight:
            value = self.weight.expr.cast(pl.Float64)
            inputs["weight"] = pl.when(value.is_between(0, LARGEST_WEIGHT)).then(value)
        if self.cluster:
            inputs["cluster"] = bucket_of(self.cluster.expr, self.cluster.dtype)
        return inputs

    def checks(self) -> list[InputCheck]:
        """What to refuse. `inputs` has turned each bad value into a null."""
        people = f"{arg('frequency')} counts people; for sampling weights, pass {arg('weight')}."
        weights = f"Give every row a weight of 0 or more in {arg('weight')}."
        faults = (
            (self.frequency, "is null, negative, fractional or too large", people),
            (self.weight, "is null, negative or not finite", weights),
            (self.cluster, "is null", f"Give every row its patient's id in {arg('cluster')}."),
        )
        return [
            column.input_check(str(column.argument), fault, remedy)
            for column, fault, remedy in faults
            if column
        ]

    def prefixes(self) -> dict[str, str]:
        """For each total that is split into cells, the prefix of those cells' columns."""
        people = {"people" if self.frequency else "rows": ""}
        return people | ({"w": "w_", "w2": "w2_"} if self.weight else {})


def resolve_sampling(source: InputFrame, options: Counting) -> Sampling:
    """Check the arguments against the schema."""
    patient = None if options.cluster is None else source.one(options.cluster, "cluster")
    if patient and patient.dtype == pl.Object:
        raise patient.error("is Object. Cast it to text or a number.")
    frequency = _numeric(source, options.frequency, "frequency")
    return Sampling(frequency, _numeric(source, options.weight, "weight"), patient)


def _numeric(source: InputFrame, given: IntoValues | None, argument: str) -> Column | None:
    if given is None:
        return None
    column = source.one(given, argument)
    if column.dtype == pl.Null:
        return Column(column.name, column.expr.cast(pl.Int64), pl.Int64(), argument)
    if not column.dtype.is_numeric():
        raise column.error(f"is {column.dtype.base_type()}, not a number. Cast it.")
    return column
