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


def count_profiles(request: Request) -> tuple[Table, list[Profiles]]:
    """Read the rows once. It gives their table, and each set of its profiles."""
    columns = request.grouping.columns
    profile = Attribute("profile", tuple(range(len(columns))))
    request = replace(request, grouping=replace(request.grouping, attributes=(profile,)))
    clustered = request.sampling.cluster is not None
    parts = [f"part{position}" for position in range(len(columns))]
    tallied = collect(tally_by_parts(request, families_of(request), packed=clustered))
    # A label that joined the parts would be null if any were, so each profile gets a number.
    tallied = tallied.with_columns(number=pl.struct(parts).rank("dense") - 1)
    labels = tallied.unique("number").sort("number").select(parts)
    table = to_counts(request, tallied.lazy().with_columns(group=pl.col("number").cast(pl.String)))
    counts = collect(table.plan, "in-memory")
    sets = counts.partition_by(table.keys, maintain_order=True)
    profiles = [Profiles(each, labels[each["group"].cast(pl.UInt32)]) for each in sets]
    return replace(table, plan=counts.lazy()), profiles
