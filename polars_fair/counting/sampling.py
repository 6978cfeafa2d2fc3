"""What a row stands for: the `frequency`, `weight` and `cluster` arguments."""

from dataclasses import dataclass

import polars as pl

from polars_fair.counting.columns import Column, IntoValues, Source
from polars_fair.counting.readings import Check, subject
from polars_fair.errors import InputError

# Above this a float does not hold every whole number.
LARGEST_FREQUENCY = 2**53
# A weight's square, summed over any number of rows, must stay finite.
LARGEST_WEIGHT = 1e100


@dataclass(frozen=True)
class Sampling:
    """The resolved arguments."""

    frequency: Column | None = None
    weight: Column | None = None
    cluster: Column | None = None

    def inputs(self) -> dict[str, pl.Expr]:
        """Every column to read, under its name inside a plan."""
        inputs: dict[str, pl.Expr] = {}
        if self.frequency:
            value = self.frequency.expr
            whole = value.cast(pl.Int64, strict=False)
            exact = whole.cast(self.frequency.dtype, strict=False) == value
            inputs["frequency"] = pl.when(exact & whole.is_between(0, LARGEST_FREQUENCY)).then(
                whole
            )
        if self.weight:
            value = self.weight.expr.cast(pl.Float64)
            inputs["weight"] = pl.when(value.is_between(0, LARGEST_WEIGHT)).then(value)
        if self.cluster:
            value = self.cluster.expr
            inputs["cluster"] = value.fill_nan(None) if self.cluster.dtype.is_float() else value
        return inputs

    def checks(self) -> list[Check]:
        """What to refuse. `inputs` has turned each bad value into a null."""
        faults = {
            "frequency": (
                self.frequency,
                "null, negative, fractional or too large",
                "frequency= counts people; for sampling weights, pass weight=.",
            ),
            "weight": (
                self.weight,
                "null, negative or not finite",
                "Give every row a weight of 0 or more in weight=.",
            ),
            "cluster": (self.cluster, "null", "Give every row its patient's id in cluster=."),
        }
        return [
            Check(pl.col(key).is_null(), f"{subject(column, key)} is {fault} in ", f". {remedy}")
            for key, (column, fault, remedy) in faults.items()
            if column
        ]

    def measures(self) -> dict[str, pl.Expr]:
        """What to add up besides the rows: people, and their weights and squared weights."""
        measures = {}
        if self.frequency:
            measures["people"] = pl.col("frequency").cast(pl.Int128)
        if self.weight:
            total = pl.col("weight") * pl.col("frequency") if self.frequency else pl.col("weight")
            measures |= {"w": total, "w2": total * pl.col("weight")}
        return measures

    def prefixes(self) -> dict[str, str]:
        """Each total that fills cells, and the prefix of those cells."""
        people = {"people" if self.frequency else "rows": ""}
        return people | ({"w": "w_", "w2": "w2_"} if self.weight else {})


def resolve_sampling(
    source: Source,
    *,
    frequency: IntoValues | None,
    weight: IntoValues | None,
    cluster: IntoValues | None,
) -> Sampling:
    """Check the arguments against the schema."""
    patient = None if cluster is None else source.one(cluster, "cluster")
    if patient and patient.dtype == pl.Object:
        raise InputError(f"{subject(patient, 'cluster')} is Object. Cast it to text or a number.")
    return Sampling(
        _numeric(source, frequency, "frequency"), _numeric(source, weight, "weight"), patient
    )


def _numeric(source: Source, given: IntoValues | None, argument: str) -> Column | None:
    if given is None:
        return None
    column = source.one(given, argument)
    if column.dtype == pl.Null:
        return Column(column.name, column.expr.cast(pl.Int64), pl.Int64())
    if not column.dtype.is_numeric():
        raise InputError(
            f"{subject(column, argument)} is {column.dtype.base_type()}, not a number. Cast it."
        )
    return column
