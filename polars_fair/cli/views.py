"""Counts, comparisons and checks as people read them in a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import polars as pl

from polars_fair.cli.terminal import Field, grid, wrapped
from polars_fair.definitions import COUNT_COLUMNS, GAP_TITLES, RATES, VARIANT_COLUMNS
from polars_fair.display.text import NOBODY, Row
from polars_fair.labels import MISSING
from polars_fair.tables.results import gaps_in
from polars_fair.tables.worst import largest

MOST_ROWS = 1_000

_CHECK_WIDTH = 72
_TITLES = GAP_TITLES | {
    f"{rate.name}_{kind}": f"{rate.title} {word}"
    for rate in RATES
    for kind, word in (("diff", "difference"), ("ratio", "ratio"))
}
_TITLES |= {"auroc_1": "AUROC 1", "auroc_2": "AUROC 2"}
_SUMMARIES = {"auroc": "AUROC", "brier": "Brier", "observed_expected": "Observed/expected"}
_VERDICTS = ("fail", "inconclusive", "undefined", "pass")


def totals(counts: pl.DataFrame) -> tuple[int, int]:
    """The rows counted and excluded. Each attribute of each model covers them all once."""
    keys = [name for name in (*VARIANT_COLUMNS, "attribute") if name in counts]
    sums = counts.group_by(keys).agg(pl.col("n", "excluded").sum())
    counted, excluded = sums.select(pl.col("n", "excluded").max().fill_null(0)).row(0)
    return counted, excluded


def totals_line(counts: pl.DataFrame) -> str:
    """How many rows a result rests on."""
    counted, excluded = totals(counts)
    reason = " for a missing outcome, prediction or score" * bool(excluded)
    return f"Rows: {counted:,} counted, {excluded:,} excluded{reason}."


def counts_view(counts: pl.DataFrame, width: int) -> list[str]:
    """Each group's cells."""
    lines = wrapped(totals_line(counts), width)
    for heading, rows in _sections(counts):
        groups = Field("Group", [_label(row["group"]) for row in rows])
        cells = (_whole_numbers(name, name, rows) for name in COUNT_COLUMNS)
        lines += ["", *wrapped(heading, width), *grid([groups, *cells], width)]
    if "w_tp" in counts or "c2_tp_tp" in counts:
        lines += ["", *wrapped("Weights and moments are kept by --format and --output.", width)]
    return lines + _left_out(counts, width)


def scores_view(summaries: pl.DataFrame, table: pl.DataFrame, width: int) -> list[str]:
    """What a score table says of each group."""
    lines = wrapped(totals_line(table), width)
    for heading, rows in _sections(summaries):
        columns = [_noted("Group", [_label(row["group"]) for row in rows], rows)]
        columns += [_whole_numbers("n", "n", rows)]
        columns += [
            Field(title, [_estimate(row, name, f"{name}_") for row in rows], right=True)
            for name, title in _SUMMARIES.items()
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *_footnotes(rows, width)]
    kept = f"Intervals are 95%. --format and --output give the table's {table.height:,} rows."
    return [*lines, *_left_out(summaries, width), "", *wrapped(kept, width)]


def audit_view(comparison: pl.DataFrame, counts: pl.DataFrame, width: int) -> list[str]:
    """Each pair's gaps, and then the largest."""
    lines = [*wrapped(totals_line(counts), width), *pairs_view(comparison, width)]
    return lines + _left_out(comparison, width) + _largest(comparison, width)


def pairs_view(comparison: pl.DataFrame, width: int) -> list[str]:
    """A table for each attribute, with its notes and its excluded rows."""
    lines = []
    for heading, rows in _sections(comparison):
        columns = [
            _pairs(rows),
            _whole_numbers("n1", "n_1", rows),
            _whole_numbers("n2", "n_2", rows),
        ]
        columns += [
            Field(_TITLES[name], [_estimate(row, name, f"{name}_") for row in rows], right=True)
            for name in comparison.columns
            if name in _TITLES
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *_footnotes(rows, width)]
    return lines


def check_view(checked: pl.DataFrame, counts: pl.DataFrame, width: int) -> list[str]:
    """Each pair's verdicts. Of a long table, those that do not pass."""
    lines = wrapped(totals_line(counts), width)
    if checked.height > MOST_ROWS:
        checked = checked.filter(pl.col("verdict") != "pass")
        lines += wrapped("The checks that pass are too many to list.", width)
    for heading, rows in _sections(checked):
        verdicts = [row["verdict"].replace("fail", "FAIL") for row in rows]
        keys = [_pairs(rows), Field("Metric", [_TITLES[row["metric"]] for row in rows])]
        # A table that has to be split repeats only its first column.
        if width < _CHECK_WIDTH:
            both = zip(keys[0].cells, keys[1].cells, strict=True)
            keys = [Field("Groups: metric", [": ".join(cells) for cells in both])]
        columns = [
            *keys,
            Field("Verdict", verdicts),
            Field("Gap", [_estimate(row, "value", "") for row in rows], right=True),
            Field("Tolerance", [f"{row['tolerance']:g}" for row in rows], right=True),
        ]
        lines += ["", *wrapped(heading, width), *grid(columns, width), *_footnotes(rows, width)]
    return lines + _left_out(checked, width)


def verdicts_line(checked: pl.DataFrame) -> str:
    """How many checks had each verdict."""
    found = dict(checked["verdict"].value_counts().iter_rows())
    return (
        ", ".join(f"{found[kind]:,} {kind}" for kind in _VERDICTS if kind in found) or "no checks"
    )


def _keys(table: pl.DataFrame) -> list[str]:
    return table.columns[: table.columns.index("attribute")]


def _where(row: Row, keys: Sequence[str]) -> str:
    return ", ".join(f"{key} {_label(row[key])}" for key in keys)


def _sections(table: pl.DataFrame) -> Iterator[tuple[str, list[Row]]]:
    keys = _keys(table)

    def heading(row: Row) -> str:
        return f"By {row['attribute']}" + f" ({_where(row, keys)})" * bool(keys)

    for text, rows in groupby(table.head(MOST_ROWS).iter_rows(named=True), heading):
        yield text, list(rows)


def _left_out(table: pl.DataFrame, width: int) -> list[str]:
    if table.height <= MOST_ROWS:
        return []
    more = f"{table.height - MOST_ROWS:,} more rows are not shown. --format and --output give all."
    return ["", *wrapped(more, width)]


def _label(value: object) -> str:
    """Quotes mark a label that would be invisible, or would pass for another."""
    if value is None:
        return MISSING
    text = str(value)
    return f'"{text}"' if text in ("", MISSING, NOBODY) or text != text.strip() else text


def _pair(row: Row) -> str:
    alone = row["group_2"] is None and row["n_2"] == 0 and not row.get("excluded_2")
    return f"{_label(row['group_1'])} vs {NOBODY if alone else _label(row['group_2'])}"


def _row_notes(rows: Sequence[Row]) -> list[str | None]:
    """A check repeats a pair's note on each metric. If one is null, the note is shown there."""
    explained = {row["note"] for row in rows if row.get("value") is None}
    needed = (row.get("value") is None or row["verdict"] == "undefined" for row in rows)
    return [
        row["note"] if need or row["note"] not in explained else None
        for row, need in zip(rows, needed, strict=True)
    ]


def _notes(rows: Sequence[Row]) -> dict[str, int]:
    notes = dict.fromkeys(note for note in _row_notes(rows) if note)
    return {note: number for number, note in enumerate(notes, 1)}


def _pairs(rows: Sequence[Row]) -> Field:
    return _noted("Groups", [*map(_pair, rows)], rows)


def _noted(heading: str, texts: Sequence[str], rows: Sequence[Row]) -> Field:
    notes = _notes(rows)
    marks = (f" [{notes[note]}]" if note else "" for note in _row_notes(rows))
    return Field(heading, [text + mark for text, mark in zip(texts, marks, strict=True)])


def _footnotes(rows: Sequence[Row], width: int) -> list[str]:
    texts = [f"[{number}] {note}" for note, number in _notes(rows).items()]
    excluded = {
        _label(row[f"group_{side}"]): count
        for row in rows
        for side in (1, 2)
        if (count := row.get(f"excluded_{side}"))
    }
    if excluded:
        texts.append("Excluded: " + ", ".join(f"{n:,} in {g}" for g, n in excluded.items()))
    return [line for text in texts for line in wrapped(text, width, 4)]


def _whole_numbers(heading: str, name: str, rows: Sequence[Row]) -> Field:
    return Field(heading, [f"{row[name]:,}" for row in rows], right=True)


def _estimate(row: Row, name: str, prefix: str) -> str:
    """A value, with its interval and p-value as words that a narrow column can stack."""
    if row[name] is None:
        return "undefined"
    form = "+.3f" if name.endswith("_diff") else ".3f"
    words = [format(row[name], form)]
    low, high, p = (row.get(prefix + suffix) for suffix in ("low", "high", "p"))
    if low is not None and high is not None:
        words.append(f"[{low:{form}},{high:{form}}]")
    if p is not None:
        words.append("p<0.001" if p < 0.001 else f"p={p:.3f}")
    return " ".join(words)


def _largest(comparison: pl.DataFrame, width: int) -> list[str]:
    """The worst pair of each attribute and metric, over all strata, the largest first."""
    if comparison.height < 2:
        return []
    keys = [key for key in _keys(comparison) if len({*comparison[key]}) > 1]
    each = [key for key in ("model", "attribute") if key in comparison]
    found = largest(comparison, each).collect()
    found = found.sort("value", descending=True, nulls_last=True, maintain_order=True)
    rows = [row for name in gaps_in(comparison) for row in found.filter(metric=name).to_dicts()]
    columns = [
        Field("Metric", [_TITLES[row["metric"]] for row in rows]),
        Field("Gap", [_estimate(row, "value", "") for row in rows], right=True),
        Field("Between", [_between(row, keys) for row in rows]),
    ]
    if any(row["undefined"] for row in rows):
        columns.append(_whole_numbers("Undefined pairs", "undefined", rows))
    return ["", "Largest gaps", *grid(columns, width)]


def _between(row: Row, keys: Sequence[str]) -> str:
    pair = "no pair" if row["value"] is None else _pair(row)
    return f"{row['attribute']}: {pair}" + f" ({_where(row, keys)})" * bool(keys)
