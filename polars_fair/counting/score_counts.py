"""The score table of some rows."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_fair.counting.job import job_of
from polars_fair.counting.states import decoded, families_of
from polars_fair.counting.tally import read, tally
from polars_fair.formats.scores import (
    CLASSES,
    SCORE_COUNTS,
    SCORE_SQUARES,
    SCORES,
)
from polars_fair.formats.table import ScoreTable, Table, in_order
from polars_fair.lazy.expressions import lookup, sum_where
from polars_fair.request.binning import ScoreRequest


def count_scores(request: ScoreRequest) -> ScoreTable:
    """The score table, as the first steps of a plan."""
    job = replace(job_of(request, families_of(request)), sparse=request.sparse)
    return to_bins(request, tally(read(request.source, request.inputs()), job, request.source))


def to_bins(request: ScoreRequest, tallied: pl.LazyFrame, kept: Sequence[str] = ()) -> ScoreTable:
    """Turn counted states into a score table.

    Each group gets a row for each bin that is not empty, and a row with no bin for its excluded
    rows. `kept` names further columns to pass through, which must have one value for each group.
    """
    grouping, names = request.grouping, [model.name for model in request.models]
    (outcome, level), prefixes = decoded(pl.col("state")), request.sampling.prefixes()
    measures = prefixes | {"total": "score_"} | ({"squares": "squares_"} if request.exact else {})
    sums = {
        prefix + class_name: sum_where(name, pl.col("outcome") == y)
        for name, prefix in measures.items()
        for class_name, y in zip(CLASSES, (1, 0), strict=True)
    }
    excluded = sum_where(next(iter(prefixes)), pl.col("outcome").is_null())
    keys = [*grouping.strata_keys, "family", "attribute"]
    binned = (
        tallied.with_columns(outcome=outcome, level=pl.when(outcome.is_not_null()).then(level))
        .group_by(*keys, "group", "level")
        .agg(*(pl.col(name).first() for name in kept), **sums, excluded=excluded)
        .with_columns(n=pl.sum_horizontal(CLASSES))
        .filter(pl.col("n") + pl.col("excluded") > 0)
    )
    edges = request.edges
    attributes = [None if each.overall else each.name for each in grouping.attributes]
    plan = in_order(binned, keys, "level").with_columns(
        pl.col(SCORE_COUNTS).cast(pl.Int64),
        attribute=lookup(attributes, pl.col("attribute"), pl.String),
        model=lookup(names, pl.col("family"), pl.String),
        range_low=pl.lit(request.limits[0], pl.Float64),
        range_high=pl.lit(request.limits[1], pl.Float64),
        bin_low=lookup(edges, pl.col("level"), pl.Float64),
        bin_high=lookup(edges, pl.col("level") + 1, pl.Float64),
    )
    strata = tuple(column.name for column in grouping.strata)
    variants = () if names[0] is None else ("model",)
    squares = SCORE_SQUARES if request.exact else ()
    values = (*SCORES.values(*request.sampling.given), *squares, *kept)
    return ScoreTable.of(Table(plan, strata, variants, values))
