"""Stop a program unless a check passes, and say why."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import polars as pl

from polars_fair.arguments import Allowed, Tolerance, as_list
from polars_fair.errors import FairnessError, unknown_name
from polars_fair.options import Checking, documented
from polars_fair.plans import collect
from polars_fair.tables.check import checked
from polars_fair.tables.unanimous import unanimity

_ROWS_LISTED = 10


@documented
def enforce(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    tolerance: Tolerance,
    allow: Allowed | Sequence[Allowed] = (),
    max_excluded: float | None = None,
) -> pl.DataFrame:
    """Run `check`, and raise `FairnessError` unless every row passes. Returns the check's table.

    Whatever is allowed, these never pass: an empty table, an attribute whose rows for a model are
    all undefined, and a model that flags nobody or everybody.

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
    table = collect(checked(frame, Checking.of(locals()), now=True))
    if objections := [*_stopped(table, allowed), *unchecked(table)]:
        raise FairnessError("\n".join(objections), table)
    return table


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
    note = pl.col("note") if "note" in table.columns else pl.lit(None, pl.String)
    found = unanimity(note, sure=True)
    variants = [name for name in ("model", "threshold") if name in table.columns]
    unanimous = table.select(*variants, found=found).drop_nulls("found").unique(maintain_order=True)
    for *own, reason in unanimous.head(_ROWS_LISTED).iter_rows():
        whose = "".join(f", {name} {value!r}" for name, value in zip(variants, own, strict=True))
        advice = " Is the threshold on the scale of the scores?" * ("threshold" in variants)
        lines.append(f"Nothing was checked{whose and ' for' + whose[1:]}: {reason}.{advice}")
    untold = (pl.col("verdict") == "undefined").all() & found.is_null().any()
    blind = table.filter(untold.over(keys)).select(keys)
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
    note = f" ({row['note']})" if row.get("note") else ""
    if row["value"] is None or row["verdict"]["verdict"] == "undefined":
        return head + note
    limited = row.get("low") is not None and row.get("high") is not None
    interval = f" ({row['low']:.3g} to {row['high']:.3g})" if limited else ""
    excess = row["value"] - row["tolerance"]
    return (
        f"{head} {row['value']:.3g}{interval} is {abs(excess):.3g} "
        f"{'over' if excess > 0 else 'under'} the tolerance of {row['tolerance']:g}{note}"
    )
