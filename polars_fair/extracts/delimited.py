"""CSV and its relatives, as a plan whose columns are trimmed text, with null for an empty cell.

Polars fills a short row with nulls, so Arrow parses each block. Arrow forgives a broken quote, so
it gets only what is well quoted. Whatever it does not take goes to `irregular`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from polars_fair.extracts.decoding import blocks
from polars_fair.extracts.header import FOOTER, Layout
from polars_fair.extracts.irregular import Ledger
from polars_fair.extracts.streaming import scan_batches
from polars_fair.extracts.values import trimmed
from polars_fair.options import ReadOptions

Delimited = tuple[Path, Layout, Mapping[str, str | None]]

_SPACES = " \t\xa0\u2007\u2009\u202f\u3000"


def scan_delimited(files: Sequence[Delimited], options: ReadOptions) -> pl.LazyFrame:
    """Files that have the same named columns, each with any constants that its folders add."""
    columns = files[0][1].columns

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        own = {name: str(columns[name]) for name in names if name in columns}
        fields = [*own.values()] or ["0"]
        for path, layout, added in files:
            for rows in _rows(Ledger(path, layout, options), fields):
                constants = (pl.repeat(v, rows.height, dtype=pl.String, eager=True).alias(n)
                             for n, v in added.items() if n in names)  # fmt: skip
                yield pl.DataFrame([*(rows[f].alias(n) for n, f in own.items()), *constants])

    return scan_batches(batches, dict.fromkeys([*columns, *files[0][2]], pl.String()))


def _rows(ledger: Ledger, fields: list[str]) -> Iterator[pl.DataFrame]:
    layout, rest, skip = ledger.layout, b"", ledger.layout.skip
    for block in blocks(ledger.path, ledger.options.encoding):
        if skip:
            *skipped, block = block.split(b"\n", skip)
            skip, ledger.at = skip - len(skipped), ledger.at + sum(len(s) + 1 for s in skipped)
        block = rest + block
        text = pl.Series([block]).cast(pl.String)
        end = _well_quoted(text, layout) if b'"' in block else len(block)
        if end and (table := _parsed(block[:end], text, layout, fields)) is not None:
            ledger.at, ledger.kept = ledger.at + end, ledger.kept + table.num_rows
            rows, block = pl.DataFrame(table), block[end:]
            yield rows.select(trimmed(pl.all())) if _is_padded(text, layout) else rows
        rows, rest = ledger.read(block, fields)
        if rows.height:
            yield rows.select(trimmed(pl.all()))
    ledger.close(rest)


def _row(layout: Layout) -> str:
    """A row in which each cell that starts with a quote also ends with one."""
    mark = rf"\x{ord(layout.separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|{" *" * (layout.separator != " ")}(?:[^ "{mark}\n][^{mark}\n]*)?)'
    return rf"(?:{cell}{mark})*{cell}\r?"


def _well_quoted(text: pl.Series, layout: Layout) -> int:
    """The number of bytes up to the first row that is not."""
    rest = text.str.replace(rf"^(?:{_row(layout)}\n)*", "")
    return int(text.str.len_bytes()[0] - rest.str.len_bytes()[0])


def _is_padded(text: pl.Series, layout: Layout) -> bool:
    """Trimming every cell would double the time."""
    spaces = _SPACES.replace(layout.separator, "")
    pairs = [(space, edge) for space in spaces for edge in (layout.separator, '"', "\n", "\r")]
    edges = [f"(?:{re.escape(a)})" for s, e in pairs for a in (s + e, e + s)]
    return bool(text.str.contains("|".join(edges))[0] or text.str.head(1)[0].isspace())


def _parsed(block: bytes, text: pl.Series, layout: Layout, fields: list[str]) -> Any:
    """An Arrow table of some fields, or None unless each line is plainly a patient's row."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    every, quoted = [*map(str, range(layout.width))], b'"' in block
    spare = every[len(layout.names) :]

    def read(wanted: list[str]) -> Any:
        return csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=every),
            csv.ParseOptions(delimiter=layout.separator, newlines_in_values=quoted),
            csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(wanted, pa.string()), null_values=[""],
                strings_can_be_null=True, include_columns=wanted,
            ),
        )  # fmt: skip

    def has_filler(table: Any) -> bool:
        """Whether a row may be empty, a footer or the header again. Most fail at one column."""
        known = {"", *(own for n in layout.names for own in (n, n.upper(), n.lower()))}
        for field in sorted(table.column_names, key=lambda field: field == "0"):
            cells = pc.utf8_trim(table[field], _SPACES + '\ufeff"')
            found = pc.is_in(cells, pa.array([None, *known], pa.string()))
            if field == "0":
                found = pc.or_kleene(found, pc.match_substring_regex(cells, FOOTER.pattern))
            if not pc.any(found).as_py():
                return False
            table = table.filter(found)
        return True

    try:
        table = read([*dict.fromkeys(fields + spare)])
    except pa.ArrowInvalid:
        return None
    if any(table[field].null_count < table.num_rows for field in spare):
        return None
    if quoted and table.num_rows < block.count(b"\n") and _may_swallow(text, layout):
        return None
    return None if has_filler(table) and has_filler(read(every)) else table.select(fields)


def _may_swallow(text: pl.Series, layout: Layout) -> bool:
    """Whether a quote stays open across lines that each have the width of a row."""
    lines = text.str.split("\n").explode(empty_as_null=False)
    full = lines.str.count_matches(layout.separator, literal=True) == layout.width - 1
    return not lines.filter(full & full.shift(-1)).str.contains(f"^{_row(layout)}$").all()
