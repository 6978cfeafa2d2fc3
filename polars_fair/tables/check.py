"""Hold a comparison to a tolerance."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, get_args

import polars as pl

from polars_fair.arguments import Allowed, Tolerance, as_list
from polars_fair.counting.table import Table
from polars_fair.definitions import GAPS, metric_named
from polars_fair.errors import FairnessError, arg, bad_argument, either, quoted, unknown_name
from polars_fair.options import documented
from polars_fair.plans import Frame, collect, collect_if_eager
from polars_fair.tables.results import ROUNDING, gaps_in, open_comparison

_ROWS_LISTED = 10


@documented
def check(frame: Frame, *, tolerance: Tolerance) -> Frame:
    """From a comparison, one row per pair and metric with a `verdict`.

    With intervals, it is "pass" if the whole interval is within the tolerance, "fail" if it is
    wholly beyond, and otherwise "inconclusive". Without them the value decides. A null value is
    "undefined".

    Args:
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "b"]})
        >>> result = df.fair.audit(y_true="y", y_pred="p", sensitive="g")
        >>> result.fair.check(tolerance=0.1).select("metric", "value", "verdict")
        shape: (4, 3)
        ┌───────────────────────────┬───────┬───────────┐
        │ metric                    ┆ value ┆ verdict   │
        │ ---                       ┆ ---   ┆ ---       │
        │ str                       ┆ f64   ┆ str       │
        ╞═══════════════════════════╪═══════╪═══════════╡
        │ independence              ┆ 1.0   ┆ fail      │
        │ equalized_odds            ┆ 2.0   ┆ fail      │
        │ overall_accuracy_equality ┆ 0.0   ┆ pass      │
        │ sufficiency               ┆ null  ┆ undefined │
        └───────────────────────────┴───────┴───────────┘
    """
    limits = tolerances(tolerance, gaps_in(frame))
    table: Table = open_comparison(frame, list(limits))
    low = high = value = pl.col("value")
    if "low" in table.values:
        # A row with no interval is decided by its value. One with no upper limit cannot pass.
        low = pl.coalesce("low", value)
        high = pl.coalesce("high", pl.when(pl.col("low").is_null()).then(value))
    limit = pl.col("tolerance") + ROUNDING
    verdict = (
        pl.when(value.is_null())
        .then(pl.lit("undefined"))
        .when(high <= limit)
        .then(pl.lit("pass"))
        .when(low > limit)
        .then(pl.lit("fail"))
        .otherwise(pl.lit("inconclusive"))
    )
    plan = table.plan.with_columns(
        tolerance=pl.col("metric").replace_strict(limits, return_dtype=pl.Float64)
    ).with_columns(verdict=verdict)
    columns = sorted([*table.values, "tolerance", "verdict"], key=lambda name: name == "note")
    return collect_if_eager(frame, table.publish(plan, columns))


@documented
def enforce(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    tolerance: Tolerance,
    allow: Allowed | Sequence[Allowed] = (),
) -> pl.DataFrame:
    """Run `check`, and raise `FairnessError` unless every row passes. Returns the check's table.

    An empty table never passes, nor does an attribute whose rows for a model are all undefined.

    Args:
        ...

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "g": ["a", "a", "b", "b"]})
        >>> df.fair.independence(y_true="y", y_pred="p", sensitive="g").fair.enforce(tolerance=0.1)
        Traceback (most recent call last):
        polars_fair.errors.FairnessError: 1 of 1 checks did not pass (1 fail):
          row 0, fail: g, 'a' against 'b': independence 1 is 0.9 over the tolerance of 0.1
    """
    allowed = as_list(allow)
    for verdict in allowed:
        if verdict not in get_args(Allowed):
            raise unknown_name("allow= verdict", verdict, get_args(Allowed), "allow")
    checked = check(frame, tolerance=tolerance)  # type: ignore[type-var]
    table = collect(checked) if isinstance(checked, pl.LazyFrame) else checked
    if objections := [*_stopped(table, allowed), *unchecked(table)]:
        raise FairnessError("\n".join(objections), table)
    return table


def tolerances(tolerance: Tolerance, present: Sequence[str]) -> dict[str, float]:
    """Each checked metric's tolerance, in the table's order."""
    given = tolerance if isinstance(tolerance, Mapping) else dict.fromkeys(present, tolerance)
    limits: dict[str, float] = {}
    for spelling, limit in given.items():
        name = spelling if spelling in GAPS else metric_named(spelling, "tolerance").name
        if name not in present:
            lacking = f"names {name!r}, but the comparison has only {quoted(present)}."
            raise bad_argument("tolerance", f"{lacking} Add it to {arg('metrics')}.")
        if (
            isinstance(limit, bool)
            or not isinstance(limit, Real)
            or not 0 <= float(limit) < math.inf
        ):
            named = either("a dict of metric to that", "METRIC=GAP")
            raise bad_argument("tolerance", f"takes a number of 0 or more, or {named}.")
        if name in limits:
            raise bad_argument("tolerance", f"names {name!r} twice.")
        limits[name] = float(limit)
    if not limits:
        raise bad_argument("tolerance", "needs at least one metric.")
    return {name: limits[name] for name in present if name in limits}


def _stopped(table: pl.DataFrame, allowed: Sequence[str]) -> list[str]:
    """The lines on rows that do not pass, the clearest failures first."""
    verdict = pl.col("verdict")
    stopped = (
        table.with_columns(pl.struct(row=pl.int_range(pl.len()), verdict=verdict).alias("verdict"))
        .filter(~verdict.struct.field("verdict").is_in(["pass", *allowed]))
        .sort(
            verdict.struct.field("verdict") == "fail",
            pl.col("value") - pl.col("tolerance"),
            descending=True,
            nulls_last=True,
            maintain_order=True,
        )
    )
    lines = []
    if stopped.height:
        kinds = stopped["verdict"].struct.field("verdict").value_counts().sort("verdict")
        tally = ", ".join(f"{count} {kind}" for kind, count in kinds.iter_rows())
        lines = [f"{stopped.height} of {table.height} checks did not pass ({tally}):"]
        lines += [_line(row) for row in stopped.head(_ROWS_LISTED).iter_rows(named=True)]
        if stopped.height > _ROWS_LISTED:
            lines.append(f"  and {stopped.height - _ROWS_LISTED} more in the table.")
    return lines


def unchecked(table: pl.DataFrame) -> list[str]:
    """A sentence for each part of a check in which nothing was measured. It cannot be allowed."""
    lines = ["Nothing was checked: the comparison has no rows."] * table.is_empty()
    keys = [name for name in ("model", "attribute") if name in table.columns]
    blind = table.filter((pl.col("verdict") == "undefined").all().over(keys)).select(keys)
    for *model, attribute in blind.unique(maintain_order=True).iter_rows():
        whose = f" for model {model[0]!r}" if model else ""
        lines.append(f"Nothing was checked in {attribute!r}{whose}: every value is undefined.")
    return lines


def _line(row: Mapping[str, Any]) -> str:
    """One row of the check. Its stratum is a patient's cell, so its row number stands for that."""
    where = [f"{name} {row[name]}" for name in ("model", "threshold") if name in row]
    first, second = (
        "the missing group" if row[name] is None else repr(row[name])
        for name in ("group_1", "group_2")
    )
    if row["group_2"] is None and row.get("n_2") == 0:
        second = "nobody"
    head = (
        f"  row {row['verdict']['row']}, {row['verdict']['verdict']}: "
        f"{', '.join([*where, str(row['attribute'])])}, {first} against {second}: {row['metric']}"
    )
    if row["value"] is None:
        return f"{head} ({row['note']})" if row.get("note") else head
    limited = row.get("low") is not None and row.get("high") is not None
    interval = f" ({row['low']:.3g} to {row['high']:.3g})" if limited else ""
    excess = row["value"] - row["tolerance"]
    return (
        f"{head} {row['value']:.3g}{interval} is {abs(excess):.3g} "
        f"{'over' if excess > 0 else 'under'} the tolerance of {row['tolerance']:g}"
    )
