"""Stop a program unless a check passes, and say why."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import polars as pl

from polars_fair.errors import arg, unknown_name
from polars_fair.formats import model_states as states
from polars_fair.formats.comparison import COMPARISON_COLUMNS, GATE_CAUSE, has_no_partner
from polars_fair.formats.counts import VARIANT_COLUMNS
from polars_fair.formats.numbers import interval, with_interval
from polars_fair.formats.verdicts import (
    BOUND,
    EXCLUDED,
    FAIL,
    NEVER_ALLOWED,
    PASS,
    SAMPLE_MULTIPLE,
    UNDEFINED,
    VERDICT_COLUMNS,
)
from polars_fair.options.values import Allowed, as_list

_ROWS_LISTED = 10
_CAUSE = pl.col(GATE_CAUSE)


def allowed_verdicts(allow: Allowed | Sequence[Allowed]) -> list[str]:
    """Check the `allow` argument."""
    if unknown := [verdict for verdict in as_list(allow) if verdict not in get_args(Allowed)]:
        raise unknown_name("allow= verdict", unknown[0], get_args(Allowed), "allow")
    return as_list(allow)


def objections(table: pl.DataFrame, allowed: Sequence[str]) -> list[str]:
    """The lines that say why a check does not pass, or none if it does."""
    return [*_lines_not_passed(table, allowed), *unchecked(table)]


def _lines_not_passed(table: pl.DataFrame, allowed: Sequence[str]) -> list[str]:
    """The lines on rows that do not pass, the clearest failures first."""
    verdict = pl.col("verdict")
    # The strata are left out. Their values come from patients' rows, and their names could clash
    # with the columns added here.
    own = table.columns[table.columns.index("attribute") :]
    known = [name for name in own if name in (*COMPARISON_COLUMNS, *VERDICT_COLUMNS, BOUND)]
    known += [name for name in VARIANT_COLUMNS if name in table and name not in known]
    is_floor = pl.col(BOUND) == "at_least" if BOUND in known else pl.lit(False)
    not_passed = (
        table.select(known)
        .with_columns(row=pl.int_range(pl.len()), alone=has_no_partner(known))
        .filter(~verdict.is_in([PASS, *allowed]) | _CAUSE.is_in(NEVER_ALLOWED))
        .sort(
            verdict == FAIL,
            (pl.col("value") - pl.col("tolerance")) * pl.when(is_floor).then(-1).otherwise(1),
            descending=True,
            nulls_last=True,
            maintain_order=True,
        )
    )
    if not_passed.is_empty():
        return []
    kinds = not_passed["verdict"].value_counts().sort("verdict")
    tally = ", ".join(f"{count} {kind}" for kind, count in kinds.iter_rows())
    lines = [f"{not_passed.height} of {table.height} checks did not pass ({tally}):"]
    lines += [_line(row) for row in not_passed.head(_ROWS_LISTED).iter_rows(named=True)]
    if not_passed.height > _ROWS_LISTED:
        lines.append(f"  and {not_passed.height - _ROWS_LISTED} more in the table.")
    return lines


def unchecked(table: pl.DataFrame) -> list[str]:
    """A sentence for each reason why a check means nothing. None of them can be allowed."""
    lines = ["Nothing was checked: the comparison has no rows."] if table.is_empty() else []
    variants = [name for name in VARIANT_COLUMNS if name in table.columns]
    broken = table.filter(_CAUSE.is_in(states.BROKEN)).select(*variants, _CAUSE)
    for *variant_values, state in broken.unique(maintain_order=True).head(_ROWS_LISTED).iter_rows():
        whose = ", ".join(
            f"{name} {value!r}" for name, value in zip(variants, variant_values, strict=True)
        )
        subject = "A stratum cannot" if state == states.WEAK_STRATUM else "Nothing can"
        subject += f" pass for {whose}" if whose else " pass"
        lines.append(f"{subject}: {states.in_words(state)}. {states.advice(state)}")
    if pairs := table.filter(_CAUSE == EXCLUDED, verdict=UNDEFINED).height:
        lines.append(
            f"In {pairs:,} of the checks, over a tenth of a group's rows or cases were excluded, "
            f"which can hide a gap. Find those rows' values, or set the share in "
            f"{arg('max_excluded')}."
        )
    keys = [name for name in ("model", "attribute") if name in table.columns]
    explained = _CAUSE.is_in(NEVER_ALLOWED).fill_null(False)
    unexplained = (pl.col("verdict") == UNDEFINED).all() & ~explained.any()
    all_undefined = table.filter(unexplained.over(keys)).select(keys)
    for *model, attribute in all_undefined.unique(maintain_order=True).iter_rows():
        whose = f" for model {model[0]!r}" if model else ""
        lines.append(f"Nothing was checked in {attribute!r}{whose}: every value is undefined.")
    return lines


def _line(row: Mapping[str, Any]) -> str:
    """Describe one row of the check.

    It gives the row's number instead of its stratum, whose values come from patients' rows.
    """
    where = [f"{name} {row[name]}" for name in ("model", "threshold") if name in row]
    first, second = (
        "the missing group" if row[name] is None else repr(row[name])
        for name in ("group_1", "group_2")
    )
    if row["alone"]:
        second = "nobody"
    who = first if row.get(BOUND) else f"{first} against {second}"
    limit = {"at_least": "floor", "at_most": "ceiling"}.get(row.get(BOUND) or "", "tolerance")
    head = (
        f"  row {row['row']}, {row['verdict']}: "
        f"{', '.join([*where, str(row['attribute'])])}, {who}: {row['metric']}"
    )
    note = f" ({row['note']})" if row.get("note") else ""
    if row["value"] is None or row["verdict"] == UNDEFINED:
        return head + note
    limits = interval(row.get("low"), row.get("high"), "{:.3g}".format)
    multiple = row.get(SAMPLE_MULTIPLE)
    needed = f". About {multiple:g} times as many patients would settle it" if multiple else ""
    excess = row["value"] - row["tolerance"]
    return (
        f"{head} {with_interval(format(row['value'], '.3g'), limits)} is {abs(excess):.3g} "
        f"{'over' if excess > 0 else 'under'} the {limit} of {row['tolerance']:g}{note}{needed}"
    )
