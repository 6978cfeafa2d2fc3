"""The counts table of some rows."""

from itertools import accumulate

import polars as pl

from polars_fair.counting.cells import add_cluster_moments, digits_of, families_of, to_cells
from polars_fair.counting.columns import IntoValues
from polars_fair.counting.grouping import DEFAULT_MAX_GROUPS, Missing, Sensitive, Strata
from polars_fair.counting.models import Models, Thresholds
from polars_fair.counting.readings import Labels
from polars_fair.counting.request import Incomplete, Request, resolve_request
from polars_fair.counting.table import Table, in_order
from polars_fair.counting.tally import Job, read, tally
from polars_fair.definitions import CELLS, CLUSTER_MOMENTS, COUNT_COLUMNS, WEIGHT_COLUMNS
from polars_fair.plans import Frame, like, lookup


def counts(
    frame: Frame,
    *,
    y_true: IntoValues,
    y_pred: Models | None = None,
    y_score: Models | None = None,
    threshold: Thresholds | None = None,
    sensitive: Sensitive,
    intersect: int | None = None,
    by: Strata = None,
    labels: Labels | None = None,
    pred_labels: Labels | None = None,
    missing: Missing = None,
    incomplete: Incomplete = "raise",
    frequency: IntoValues | None = None,
    weight: IntoValues | None = None,
    cluster: IntoValues | None = None,
    max_groups: int = DEFAULT_MAX_GROUPS,
) -> Frame:
    """Count each group's true and false positives and negatives, in one scan.

    The result is an ordinary frame, and it is additive: `pl.concat` of two such tables gives
    `rates` and `compare` the same answers as their rows together.

    Args:
        y_true: The outcome: Boolean, 0/1, or yes/no, y/n, true/false, t/f, 1/0 in any case.
        y_pred: The prediction, in the same forms. A list of columns, or a dict of name to column,
            audits several models. With an eager frame it may be an array.
        y_score: A score, instead of `y_pred`. Positive means `score >= threshold`.
        threshold: A number, a list of numbers to sweep, or a dict of those by model name.
        sensitive: Names, expressions or selectors. A tuple in the list is an intersection.
        intersect: 2 adds the intersection of every pair of attributes; 3, the triples too.
        by: Strata, such as site or year. Groups are compared within a stratum.
        labels: Another coding of the outcome, such as `{"Died": True, "Alive": False}`. A value
            mapped to None is incomplete.
        pred_labels: The same for the prediction.
        missing: Attribute values that mean "not recorded". They join the missing group, whose
            label is null.
        incomplete: For a null or NaN outcome, prediction or score: "raise", or "drop" to count
            the row under `excluded`, for every model.
        frequency: How many people each row stands for.
        weight: Sampling weights. Rates use them; `n` and the four cells still count rows.
        cluster: The patient id, when a patient has several rows. It widens the intervals.
        max_groups: More groups than this in one column is an error. At most 60,000.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", None]})
        >>> df.fair.counts(y_true="y", y_pred="p", sensitive="g")
        shape: (3, 8)
        ┌───────────┬───────┬─────┬─────┬─────┬─────┬─────┬──────────┐
        │ attribute ┆ group ┆ n   ┆ tp  ┆ fp  ┆ fn  ┆ tn  ┆ excluded │
        │ ---       ┆ ---   ┆ --- ┆ --- ┆ --- ┆ --- ┆ --- ┆ ---      │
        │ str       ┆ str   ┆ i64 ┆ i64 ┆ i64 ┆ i64 ┆ i64 ┆ i64      │
        ╞═══════════╪═══════╪═════╪═════╪═════╪═════╪═════╪══════════╡
        │ g         ┆ a     ┆ 2   ┆ 1   ┆ 1   ┆ 0   ┆ 0   ┆ 0        │
        │ g         ┆ b     ┆ 1   ┆ 0   ┆ 0   ┆ 1   ┆ 0   ┆ 0        │
        │ g         ┆ null  ┆ 1   ┆ 0   ┆ 0   ┆ 0   ┆ 1   ┆ 0        │
        └───────────┴───────┴─────┴─────┴─────┴─────┴─────┴──────────┘
    """
    request = resolve_request(
        frame,
        y_true=y_true,
        y_pred=y_pred,
        y_score=y_score,
        threshold=threshold,
        sensitive=sensitive,
        intersect=intersect,
        by=by,
        labels=labels,
        pred_labels=pred_labels,
        missing=missing,
        incomplete=incomplete,
        frequency=frequency,
        weight=weight,
        cluster=cluster,
        max_groups=max_groups,
    )
    table: Table = count(request)
    return like(frame, table.publish(table.plan, ["group", *table.values]))


def count(request: Request) -> Table:
    """The counts table, as the first steps of a plan."""
    cohort, sampling = request.cohort, request.sampling
    job = Job(
        cohort.grouping,
        families_of(digits_of(request.models), drop_incomplete=cohort.drop_incomplete),
        request.checks(),
        sampling.measures(),
        ["cluster"] if sampling.cluster else [],
    )
    tallied = tally(read(cohort.source, request.inputs()), job, cohort.source.height)
    return finish(request, _cells(request, tallied))


def _cells(request: Request, tallied: pl.LazyFrame) -> pl.LazyFrame:
    sampling = request.sampling
    keys = [*request.cohort.grouping.strata_keys, "attribute", "group"]
    digits, measures = digits_of(request.models), sampling.prefixes()
    if not sampling.cluster:
        return to_cells(tallied, digits, keys, measures)
    patients = to_cells(tallied, digits, [*keys, "cluster"], measures)
    return add_cluster_moments(patients, [*keys, "model", "step"], "w_" if sampling.weight else "")


def finish(request: Request, cells: pl.LazyFrame) -> Table:
    """Order the cells, and turn the numbers of attributes, models and thresholds into values."""
    grouping, models, sampling = request.cohort.grouping, request.models, request.sampling
    model = pl.col("model")
    variants = {}
    if models[0].name is not None:
        variants["model"] = lookup([m.name for m in models], model, pl.String)
    if models[0].thresholds:
        starts = [0, *accumulate(len(m.thresholds) for m in models)]
        position = lookup(starts, model, pl.Int64) + pl.col("step")
        thresholds = [value for m in models for value in m.thresholds]
        variants["threshold"] = lookup(thresholds, position, pl.Float64)
    plan = in_order(cells, [*grouping.strata_keys, "model", "step", "attribute"]).with_columns(
        attribute=lookup(grouping.attribute_names, pl.col("attribute"), pl.String),
        n=pl.sum_horizontal(CELLS),
        **variants,
    )
    if sampling.frequency:
        somebody = pl.col("n") + pl.col("excluded") > 0
        plan = plan.filter(somebody).with_columns(pl.col(COUNT_COLUMNS).cast(pl.Int64))
    values = (
        *COUNT_COLUMNS,
        *(WEIGHT_COLUMNS if sampling.weight else ()),
        *(CLUSTER_MOMENTS if sampling.cluster else ()),
    )
    return Table(plan, tuple(column.name for column in grouping.strata), tuple(variants), values)
