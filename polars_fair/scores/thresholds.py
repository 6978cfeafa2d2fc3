"""From a score table, the counts table at any thresholds."""

from collections.abc import Mapping, Sequence
from itertools import accumulate as running

import polars as pl

from polars_fair.comparing.pairs import listing
from polars_fair.counting.cells import accumulate, sides, swept, whole_total, with_bucket_totals
from polars_fair.errors import arg, bad_argument, quoted
from polars_fair.formats.counts import COUNTS, EXCLUDED_CASES, WEIGHT_COLUMNS
from polars_fair.formats.cutting import cut_at
from polars_fair.formats.packed import PACKED, RecordLayout, keeping
from polars_fair.formats.scores import CLASSES
from polars_fair.formats.table import ScoreTable, Table
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import lookup
from polars_fair.lazy.guards import fault, guard
from polars_fair.metrics import CELLS
from polars_fair.options.values import Thresholds
from polars_fair.request.grid import first_flagged_bin, is_off_grid, off_grid_fault
from polars_fair.request.models import thresholds_in
from polars_fair.request.scores import edges_reached

_MODEL = pl.col("model")


def counts_at(
    table: ScoreTable,
    threshold: Thresholds,
    *,
    on_grid: bool = True,
    buckets: bool = True,
    coarse_edges: Sequence[float] | None = None,
) -> Table:
    """The counts table at some thresholds.

    Args:
        table: The score table.
        threshold: The thresholds, for all its models or for each by name.
        on_grid: Whether the table has the edges of the stored format. If so, a threshold that is
            not one of those is refused.
        buckets: With False, a table's buckets are left out. The result then takes any threshold,
            but is fit for no interval.
        coarse_edges: The edges of the buckets' bins, if they are not those of the stored format.
            They must include the thresholds.
    """
    plan, cuts = _numbered(table, threshold)
    values = [n for n in COUNTS.values("y_true", "weight") if _is_in_scores(n, table)]
    starts, flat = (
        [0, *running(map(len, cuts))],
        [value for model_cuts in cuts for value in model_cuts],
    )

    def cut(step: pl.Expr) -> pl.Expr:
        position = pl.when(step < lookup([*map(len, cuts)], _MODEL, pl.Int64)).then(step)
        return lookup(flat, lookup(starts, _MODEL, pl.Int64) + position, pl.Float64)

    variants = (*table.variants, "threshold")
    if PACKED in table.values and buckets:
        steps = lookup([*map(len, cuts)], _MODEL, pl.Int64)
        cells = _from_buckets(plan, table, steps, cut(pl.col("step")), values, coarse_edges)
        return Table(cells, table.strata, variants, (*values, PACKED))
    shared = [name for name in ("excluded", EXCLUDED_CASES, MAXIMUM) if name in values]
    level = pl.coalesce(
        pl.when(_MODEL == number).then(edges_reached(pl.col("bin_low"), pl.Float64(), model_cuts))
        for number, model_cuts in enumerate(cuts)
    )
    prefixes = ("", "w_", "w2_") if table.weighted else ("",)
    sums = {
        f"{prefix}y{y}": pl.col(prefix + name).sum()
        for prefix in prefixes
        for name, y in zip(CLASSES, (1, 0), strict=True)
    }
    keys = [*(key for key in table.keys if key != "model"), "name", "model", "group", "order"]
    keys += ["panel", "range_low", "range_high"]
    binned = (
        plan.with_columns(level=level.fill_null(0).cast(pl.Int64))
        .group_by(*keys, "level")
        .agg(*map(whole_total, shared), pl.col("bin_high").max(), **sums)
        .with_columns(next=cut(pl.col("level")))
    )
    # A threshold within rounding of an edge would still move the scores that are on it.
    binned = guard(
        binned, [off_grid_fault(pl.col("bin_high") > pl.col("next"), pl.col("next"), "threshold")]
    )
    cells = accumulate(binned, [*map(len, cuts)], keys, sides(prefixes), shared).with_columns(
        threshold=cut(pl.col("step")), n=pl.sum_horizontal(CELLS)
    )
    value = pl.col("threshold")
    off_grid = off_grid_fault(is_off_grid(value), value, "threshold")
    cells = guard(cells, [off_grid] if on_grid else [])
    return Table(
        cells.sort("panel", "step", "order").with_columns(model="name"),
        table.strata,
        variants,
        tuple(values),
    )


def _is_in_scores(name: str, table: ScoreTable) -> bool:
    """Whether a score table has what a column of counts is made from."""
    return table.weighted if name in WEIGHT_COLUMNS else name in (*CELLS, *table.values)


def _from_buckets(
    plan: pl.LazyFrame,
    table: ScoreTable,
    steps: pl.Expr,
    threshold: pl.Expr,
    values: Sequence[str],
    coarse_edges: Sequence[float] | None,
) -> pl.LazyFrame:
    """Each group's buckets at each of its thresholds, which must be edges of the coarse bins."""
    keys = [*(key for key in table.keys if key != "model"), "name", "model", "group", "order"]
    groups = plan.filter(pl.col(PACKED).is_not_null())
    groups = groups.select(*keys, "panel", "range_low", "range_high", PACKED)
    first_flagged, off_grid = first_flagged_bin(pl.col("threshold"))
    faults = [off_grid] if coarse_edges is None else []
    if coarse_edges is not None:
        first_flagged = edges_reached(pl.col("threshold"), pl.Float64(), coarse_edges)
    layout = RecordLayout.of(table.values)
    cells = cut_at(first_flagged, pl.col("group_number"), layout)
    rows = guard(swept(groups, steps).with_columns(threshold=threshold), faults)
    rows = rows.with_columns(cells.alias(PACKED))
    rows = rows.with_columns(keeping(pl.col(PACKED), layout, RecordLayout.of(values)))
    return (
        with_bucket_totals(rows, values).sort("panel", "step", "order").with_columns(model="name")
    )


def _numbered(
    table: ScoreTable, threshold: Thresholds
) -> tuple[pl.LazyFrame, list[tuple[float, ...]]]:
    """The table's plan, and the lists of thresholds: one for all models, or one for each.

    In the plan, `model` becomes the position of the row's list, and the model's name moves to
    `name`. `panel` numbers each combination of stratum and model.
    """
    name = _MODEL if table.variants else pl.lit(None, pl.String)
    outer = table.keys[:-1]
    plan = table.plan.with_columns(name=name, panel=pl.struct(outer).rle_id() if outer else 0)
    if not isinstance(threshold, Mapping):
        return plan.with_columns(model=pl.lit(0, pl.Int64)), [thresholds_in(threshold)]
    if not (table.variants and threshold and all(isinstance(key, str) for key in threshold)):
        raise bad_argument("threshold", "by name needs a table of named models, and their names.")
    names = [*threshold]
    unequal = ~_MODEL.is_in(names).all() | _MODEL.n_unique().is_between(1, len(names) - 1)
    text = f"{arg('threshold')} names {quoted(names)}, but the table's models are "
    plan = guard(plan, [fault(unequal, text, listing(_MODEL), argument="threshold")])
    number = _MODEL.replace_strict(names, range(len(names)), default=0, return_dtype=pl.Int64)
    return plan.with_columns(model=number), [*map(thresholds_in, threshold.values())]
