"""Count patients by *profile*, their value of every attribute. A subgroup is a sum of those."""

from dataclasses import dataclass, replace

import polars as pl

from polars_fair.counting.counts import to_counts
from polars_fair.counting.states import families_of
from polars_fair.counting.tally import tally_by_parts
from polars_fair.formats.table import Table
from polars_fair.lazy.collecting import collect
from polars_fair.request.attributes import Attribute
from polars_fair.request.resolve import Request


@dataclass(frozen=True)
class Profiles:
    """The profiles of one stratum, model and threshold.

    Attributes:
        counts: A row of a counts table for each.
        labels: Their labels, in a column for each attribute.
    """

    counts: pl.DataFrame
    labels: pl.DataFrame


def tally_profiles(request: Request) -> pl.LazyFrame:
    """The plan that reads the rows."""
    clustered = request.sampling.cluster is not None
    return tally_by_parts(_by_profile(request), families_of(request), packed=clustered)


def profiles_of(request: Request, tallied: pl.DataFrame) -> tuple[Table, list[Profiles]]:
    """From the result of that plan, the counts table and each set of its profiles."""
    parts = [f"part{position}" for position in range(len(request.grouping.columns))]
    # A label that joined the parts would be null if any were, so each profile gets a number.
    tallied = tallied.with_columns(number=pl.struct(parts).rank("dense") - 1)
    labels = tallied.unique("number").sort("number").select(parts)
    numbered = tallied.lazy().with_columns(group=pl.col("number").cast(pl.String))
    table = to_counts(_by_profile(request), numbered)
    counts = collect(table.plan, "in-memory")
    sets = counts.partition_by(table.keys, maintain_order=True)
    profiles = [Profiles(each, labels[each["group"].cast(pl.UInt32)]) for each in sets]
    return replace(table, plan=counts.lazy()), profiles


def _by_profile(request: Request) -> Request:
    profile = Attribute("profile", tuple(range(len(request.grouping.columns))))
    return replace(request, grouping=replace(request.grouping, attributes=(profile,)))
