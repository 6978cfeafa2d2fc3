"""The score table of some rows."""

from bisect import bisect_right
from collections.abc import Sequence

import polars as pl

from polars_fair.counting.states import families_of
from polars_fair.counting.tally import tally_packed
from polars_fair.formats.kinds import BUCKET_BIN
from polars_fair.formats.packed import PACKED, RecordLayout, added
from polars_fair.formats.scores import SCORE_SQUARES, SCORES, SQUARE_SOURCES
from polars_fair.formats.spreading import Spread
from polars_fair.formats.table import ScoreTable, in_order
from polars_fair.lazy.expressions import lookup
from polars_fair.request.binning import ScoreRequest


def count_scores(request: ScoreRequest) -> ScoreTable:
    """The score table, as the first steps of a plan."""
    return to_bins(request, by_model(request, tally_packed(request, families_of(request))))


def by_model(request: ScoreRequest, tallied: pl.LazyFrame, *more: str) -> pl.LazyFrame:
    """From `tally_packed`, one row for each group and `model`.

    It has lists of the `fine` totals and of any buckets in `packed`. The lists in some `more`
    columns are joined.
    """
    family, models = pl.col("family"), len(request.models)
    parts = tallied.with_columns(
        pl.when(family >= models).then(PACKED),
        fine=pl.when(family < models).then(PACKED),
        model=family % models,
    )
    keys = [*request.grouping.strata_keys, "model", "attribute", "group"]
    return parts.group_by(keys).agg(
        "fine", PACKED, *(pl.col(name).explode(empty_as_null=False) for name in more)
    )


def to_bins(
    request: ScoreRequest, groups: pl.LazyFrame, kept: Sequence[str] = (), *, buckets: bool = True
) -> ScoreTable:
    """Turn the result of `by_model` into a score table.

    Each group gets a row for each bin that is not empty, and a row with no bin for its excluded
    rows and its buckets.

    Args:
        request: The request that was counted.
        groups: Its totals.
        kept: Further columns to pass through.
        buckets: False if no buckets were counted, even with `cluster`.
    """
    grouping, names = request.grouping, [model.name for model in request.models]
    given = [name for name in request.given if buckets or name != "cluster"]
    values = (*SCORES.values(*given), *(SCORE_SQUARES if request.exact else ()))
    layout, known = RecordLayout.of(values), {**SCORES.sources, **SQUARE_SOURCES}
    attributes = [None if each.overall else each.name for each in grouping.attributes]
    plan = in_order(groups, [*grouping.strata_keys, "model", "attribute"]).select(
        *grouping.strata_keys,
        "group",
        *kept,
        added(pl.col("fine"), layout),
        *([added(pl.col(PACKED), layout)] if PACKED in values else []),
        attribute=lookup(attributes, pl.col("attribute"), pl.String),
        model=lookup(names, pl.col("model"), pl.String),
        order=pl.int_range(pl.len(), dtype=pl.UInt32),
    )
    sources = {name: known[name] for name in values if name in known}
    fine = Spread(RecordLayout(layout.measures, 1), sources, level="level", ends=PACKED in values)
    level, edges = pl.col("level"), request.edges
    plan = fine.of(plan, "fine").with_columns(
        range_low=pl.lit(request.limits[0], pl.Float64),
        range_high=pl.lit(request.limits[1], pl.Float64),
        bin_low=lookup(edges, level, pl.Float64),
        bin_high=lookup(edges, level + 1, pl.Float64),
    )
    if PACKED in values:
        starts = request.coarse_starts
        coarse = [bisect_right(starts, number) for number in range(len(edges))]
        plan = plan.with_columns(
            lookup(coarse, level, pl.Int64).alias(BUCKET_BIN), pl.when(level.is_null()).then(PACKED)
        )
    strata = tuple(column.name for column in grouping.strata)
    return ScoreTable(plan, strata, () if names[0] is None else ("model",), (*values, *kept))
