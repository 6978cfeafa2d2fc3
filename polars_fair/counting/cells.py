"""From counted states to confusion cells."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from polars_fair.counting.job import total_of
from polars_fair.counting.states import Family, decoded
from polars_fair.errors import arg
from polars_fair.formats.counts import COUNTS, EXCLUDED_CASES, EXCLUDED_SOURCES
from polars_fair.formats.cutting import cut_at
from polars_fair.formats.packed import BUCKETS, EXCLUDED_CASE, PACKED, RecordLayout, state_number
from polars_fair.formats.spreading import Spread
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import lookup, sum_where
from polars_fair.lazy.guards import fault, guard
from polars_fair.metrics import OUTCOME_AND_PREDICTION

MOST_SWEPT_ROWS = 10_000_000
# With `cluster`, each bucket of a group is a row.
MOST_SWEPT_BUCKETS = 30_000_000


def to_cells(
    tallied: pl.LazyFrame,
    families: Sequence[Family],
    keys: Sequence[str],
    measures: Mapping[str, str],
) -> pl.LazyFrame:
    """Add up the confusion cells of each group, model and threshold.

    The result numbers the models in `model`, and each model's thresholds in `step`.

    Args:
        tallied: The counted states, as `tally` gives them.
        families: The families of models that the states belong to.
        keys: The columns that identify a group.
        measures: For each column to add up, the prefix of its cells. The column with an empty
            prefix counts people.
    """
    people = next(name for name, prefix in measures.items() if not prefix)
    digits = [digit for family in families for digit in family.digits]
    plan = _by_model(tallied, families)
    outcome, level = pl.col("outcome"), pl.col("level")
    shared = {
        "excluded": sum_where(people, outcome.is_null()),
        EXCLUDED_CASES: sum_where(people, pl.col("state") == EXCLUDED_CASE),
    }
    if "w" in measures:
        shared[MAXIMUM] = (pl.col(MAXIMUM) * outcome.is_not_null()).max()
    if all(digit.levels == 2 for digit in digits):
        plan = plan.with_columns(cell=outcome * 2 + level)
        cells = {
            prefix + cell: sum_where(name, pl.col("cell") == y * 2 + p)
            for name, prefix in measures.items()
            for cell, (y, p) in OUTCOME_AND_PREDICTION.items()
        }
        return plan.group_by(*keys, "model").agg(**shared, **cells).with_columns(step=0)
    sums = {
        f"{prefix}y{y}": sum_where(name, outcome == y)
        for name, prefix in measures.items()
        for y in (0, 1)
    }
    binned = plan.group_by(*keys, "model", "level").agg(**shared, **sums)
    thresholds = [digit.levels - 1 for digit in digits]
    return accumulate(binned, thresholds, [*keys, "model"], sides(measures.values()), [*shared])


def sides(prefixes: Iterable[str]) -> dict[str, tuple[str, bool]]:
    """The `columns` argument of `accumulate`, for the four cells under each prefix."""
    return {
        prefix + cell: (f"{prefix}y{y}", bool(flagged))
        for prefix in prefixes
        for cell, (y, flagged) in OUTCOME_AND_PREDICTION.items()
    }


def _by_model(tallied: pl.LazyFrame, families: Sequence[Family]) -> pl.LazyFrame:
    """Repeat each row for each model in its family, with the `outcome` and the model's `level`."""
    model, (outcome, level) = pl.col("model"), decoded(pl.col("state"))
    digits = [digit for family in families for digit in family.digits]
    if len(digits) == 1:
        plan = tallied.with_columns(model=pl.lit(0, pl.Int64))
    else:
        starts = [*(family.digits[0].model for family in families), len(digits)]
        bounds = (lookup(starts, pl.col("family") + offset, pl.Int64) for offset in (0, 1))
        plan = tallied.with_columns(model=pl.int_ranges(*bounds)).explode("model")
        level //= lookup([digit.unit for digit in digits], model, pl.Int64)
        level %= lookup([digit.levels for digit in digits], model, pl.Int64)
    return plan.with_columns(outcome=outcome, level=level)


def accumulate(
    binned: pl.LazyFrame,
    thresholds: Sequence[int],
    keys: Sequence[str],
    columns: Mapping[str, tuple[str, bool]],
    shared: Sequence[str],
) -> pl.LazyFrame:
    """Turn counts by level into cells. A score at level k is flagged at the first k thresholds.

    Each row gives the cells for the thresholds from the previous level up to its own, and a group's
    last row also gives those for all that remain. Running sums are taken from both ends, because
    subtracting weights from their total would leave a rounding error in an empty cell.

    Args:
        binned: One row for each group, model and level.
        thresholds: How many thresholds each model has.
        keys: The columns that identify a group and a model.
        columns: For each cell, the column with its totals by level, and whether the cell is one of
            flagged rows.
        shared: The totals that are the same at every threshold, such as `excluded`.
    """
    level = pl.col("level")
    running = {
        **{name: whole_total(name) for name in shared},
        "first": level.shift(fill_value=0),
        "last": level == level.max(),
    }
    cells = {}
    reached = pl.col("step") < level
    for name, (source, flagged) in columns.items():
        at_level, total = pl.col(source), pl.col(f"{name}_so_far")
        so_far = (
            at_level.cum_sum(reverse=True) if flagged else at_level.cum_sum().shift(fill_value=0)
        )
        running[f"{name}_so_far"] = so_far
        cells[name] = pl.when(reached).then(total).otherwise(0 if flagged else total + at_level)
    end = pl.when("last").then(lookup(thresholds, pl.col("model"), pl.Int64)).otherwise(level)
    plan = binned.sort("level").with_columns(**{n: expr.over(keys) for n, expr in running.items()})
    if max(thresholds) > 1:
        plan = guard(plan, [_too_long((end - pl.col("first")).sum())])
    return (
        plan.with_columns(step=pl.int_ranges("first", end))
        .explode("step", empty_as_null=False)
        .select(*keys, "step", *shared, **cells)
    )


def cells_of_sweep(
    tallied: pl.LazyFrame, thresholds: Sequence[int], keys: Sequence[str], measures: tuple[str, ...]
) -> pl.LazyFrame:
    """What `to_cells` gives, from `tally_packed`, where each model is a family of its own."""
    prefixes = {
        name: "" if name == "people" else f"{name}_" for name in measures if name != MAXIMUM
    }
    shared = dict(EXCLUDED_SOURCES)
    if MAXIMUM in measures:
        shared[MAXIMUM] = (MAXIMUM, (state_number(0, 0), state_number(1, 0)))
    sources = shared | {
        f"{prefix}y{y}": (name, (state_number(y, 0),))
        for name, prefix in prefixes.items()
        for y in (0, 1)
    }
    groups = tallied.select(*keys, model="family", levels=PACKED)
    binned = (
        Spread(RecordLayout(measures, 1), sources, level="level")
        .of(groups, "levels")
        .group_by(*keys, "model", pl.col("level").fill_null(0))
        .agg(total_of(name, pl.col(name)) for name in sources)
    )
    return accumulate(binned, thresholds, [*keys, "model"], sides(prefixes.values()), [*shared])


def whole_total(name: str) -> pl.Expr:
    """The total of a column such as `excluded` or `w_max`. It is null if any of its values is."""
    return pl.when(pl.col(name).null_count() == 0).then(total_of(name, pl.col(name)))


def cells_by_bucket(
    groups: pl.LazyFrame, thresholds: Sequence[int], values: Sequence[str]
) -> pl.LazyFrame:
    """What `to_cells` gives, with `packed`, from each group's totals by level and bucket.

    Args:
        groups: One row for each group and `model`, with its `packed` totals.
        thresholds: How many thresholds each model has.
        values: The columns of the counts table.
    """
    plan = groups.with_columns(step=0)
    if max(thresholds) > 1:
        plan = swept(groups, lookup(thresholds, pl.col("model"), pl.Int64))
        cut = cut_at(pl.col("step") + 1, pl.col("group_number"), RecordLayout.of(values))
        plan = plan.with_columns(cut.alias(PACKED))
    return with_bucket_totals(plan, values)


def swept(groups: pl.LazyFrame, steps: pl.Expr) -> pl.LazyFrame:
    """Repeat each group's row of packed totals for each `step`, and add its `group_number`."""
    # A record takes at least 16 bytes, and each occupied bucket has one or more.
    buckets = (pl.col(PACKED).bin.size().cast(pl.Int64) // 16).clip(upper_bound=BUCKETS)
    plan = guard(groups, [_too_long((buckets * steps).sum(), MOST_SWEPT_BUCKETS)])
    plan = plan.with_row_index("group_number").with_columns(step=pl.int_ranges(steps))
    return plan.explode("step", empty_as_null=False)


def with_bucket_totals(plan: pl.LazyFrame, values: Sequence[str]) -> pl.LazyFrame:
    """Add the columns of a counts table, as the sums of the buckets in `packed`."""
    sources = {name: COUNTS.sources[name] for name in values if name != PACKED}
    return Spread(RecordLayout.of(values), sources).of(plan)


def _too_long(rows: pl.Expr, limit: int = MOST_SWEPT_ROWS) -> pl.Expr:
    advice = (
        f" rows, more than the limit of {limit:,}. Give fewer numbers in "
        f"{arg('threshold')}, or fewer strata in {arg('by')}."
    )
    return fault(rows > limit, "This sweep would have ", rows, advice, argument="threshold")
