"""CSV and its relatives, as a plan whose columns are trimmed text, with null for an empty cell.

Polars fills a short row with nulls, so Arrow parses each block. Arrow forgives a broken quote, so
it gets only what is well quoted. Whatever it does not take goes to `irregular`.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from polars_fair.extracts.decoding import blocks
from polars_fair.extracts.header import FOOTER, Layout
from polars_fair.extracts.irregular import Ledger
from polars_fair.extracts.streaming import scan_batches
from polars_fair.options import ReadOptions

Delimited = tuple[Path, Layout, Mapping[str, str | None]]

_MOST_THREADS, _BATCH_ROWS = 8, 10_000


def scan_delimited(files: Sequence[Delimited], options: ReadOptions) -> pl.LazyFrame:
    """Files that have the same named columns, each with any constants that its folders add."""
    columns = files[0][1].columns

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        own = {name: str(columns[name]) for name in names if name in columns}
        tables, size = [], 0
        with ThreadPoolExecutor(_threads()) as pool:
            for path, layout, added in files:
                for rows in _rows(Ledger(path, layout, options), [*own.values()] or ["0"], pool):
                    found = (
                        rows[own[n]]
                        if n in own
                        else pa.repeat(pa.scalar(added[n], "str"), len(rows))
                        for n in names
                    )
                    tables.append(pa.table([*found], names))
                    if (size := size + len(rows)) >= _BATCH_ROWS:
                        yield pl.DataFrame(pa.concat_tables(tables))
                        tables, size = [], 0
        if tables:
            yield pl.DataFrame(pa.concat_tables(tables))

    return scan_batches(batches, dict.fromkeys([*columns, *files[0][2]], pl.String()))


def _threads() -> int:
    return min(pl.thread_pool_size(), _MOST_THREADS)


def _rows(ledger: Ledger, fields: list[str], pool: Executor) -> Iterator[pa.Table]:
    """Blocks are parsed side by side, as if each began a row. One that does not is parsed again."""
    parse, rest = partial(_parsed, layout=ledger.layout, fields=fields), b""
    # `pool.map` would read the whole file ahead.
    started = ((block, pool.submit(parse, block)) for block in _body(ledger))
    waiting = deque(islice(started, _threads() + 1))
    while waiting:
        block, task = waiting.popleft()
        waiting.extend(islice(started, 1))
        rows, end = parse(block := rest + block) if rest else task.result()
        ledger.at, ledger.kept = ledger.at + end, ledger.kept + len(rows or ())
        others, rest = ledger.read(block[end:], fields)
        if rows:
            yield rows
        if others:
            yield pa.table([pa.array(column, pa.string()) for column in others], fields)
    ledger.close(rest)


def _body(ledger: Ledger) -> Iterator[bytes]:
    skip = ledger.layout.skip
    for block in blocks(ledger.path, ledger.options.encoding):
        if skip:
            *skipped, block = block.split(b"\n", skip)
            skip, ledger.at = skip - len(skipped), ledger.at + sum(len(s) + 1 for s in skipped)
        yield block


def _row(layout: Layout) -> str:
    """A row in which each cell that starts with a quote also ends with one."""
    mark = rf"\x{ord(layout.separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|{" *" * (layout.separator != " ")}(?:[^ "{mark}\n][^{mark}\n]*)?)'
    return rf"(?:{cell}{mark})*{cell}\r?"


def _well_quoted(block: bytes, layout: Layout) -> int:
    """The number of bytes up to the first row that is not. Most blocks need no pattern for it."""
    data, edges = np.frombuffer(block, np.uint8), np.zeros(256, bool)
    edges[[*f'{layout.separator}"\r\n'.encode()]] = True
    at = np.flatnonzero(data == ord('"'))
    if not at.size % 2 and edges[data[at[::2] - 1]].all() and edges[data[at[1::2] + 1]].all():
        return len(block)
    rest = pl.Series([block.decode()]).str.replace(rf"^(?:{_row(layout)}\n)*", "")
    return len(block) - int(rest.str.len_bytes()[0])


def _trimmed(cells: pa.Array) -> pa.Array:
    """Trimming every cell would double the time, so look first at the bytes at their ends."""
    _, offsets, data = cells.buffers()
    # Read as signed, a byte beyond ASCII is below a space too.
    data, at = np.frombuffer(data, np.int8), np.frombuffer(offsets, np.int32, len(cells) + 1)
    if not data.size or min(data.take(own, mode="clip").min() for own in (at, at - 1)) > ord(" "):
        return cells
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _parsed(block: bytes, layout: Layout, fields: list[str]) -> tuple[pa.Table | None, int]:
    """Some fields of the well-quoted rows, and their size. None, unless each is a patient's."""
    every, quoted = [*map(str, range(layout.width))], b'"' in block
    spare, end = every[len(layout.names) :], _well_quoted(block, layout) if quoted else len(block)

    def read(wanted: list[str]) -> pa.Table:
        table = csv.read_csv(
            pa.BufferReader(memoryview(block)[:end]),
            csv.ReadOptions(column_names=every, use_threads=False, block_size=end + 1),
            csv.ParseOptions(delimiter=layout.separator),
            csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(wanted, pa.string()), null_values=[""],
                strings_can_be_null=True, include_columns=wanted,
            ),
        )  # fmt: skip
        return pa.table([_trimmed(column.chunk(0)) for column in table.columns], wanted)

    try:
        rows = read([*dict.fromkeys(fields + spare)])
    except (pa.ArrowInvalid, IndexError):
        return None, 0
    irregular = (
        any(rows[field].null_count < len(rows) for field in spare)
        or (quoted and len(rows) < block.count(b"\n", 0, end) and _may_swallow(block, layout))
        or (_has_filler(rows, layout) and _has_filler(read(every), layout))
    )
    return (None, 0) if irregular else (rows, end)


def _has_filler(rows: pa.Table, layout: Layout) -> bool:
    """Whether a row may be empty, a footer or the header again. Most fail at one column."""
    spellings = [None, "", *(own for n in layout.names for own in (n, n.upper(), n.lower()))]
    known = pc.ascii_lower(pa.array(spellings, pa.string()))
    for field in sorted(rows.column_names, key=lambda field: field == "0"):
        cells = rows[field]
        if field == "0":
            cells = pc.replace_substring_regex(pc.utf8_trim(cells, '\ufeff"'), FOOTER.pattern, "")
        if not pc.any(found := pc.is_in(pc.ascii_lower(cells), known)).as_py():
            return False
        rows = rows.filter(found)
    return True


def _may_swallow(block: bytes, layout: Layout) -> bool:
    """Whether a quote stays open across lines that each have the width of a row."""
    lines = pl.Series([block.decode()]).str.split("\n").explode(empty_as_null=False)
    full = lines.str.count_matches(layout.separator, literal=True) == layout.width - 1
    return not lines.filter(full & full.shift(-1)).str.contains(f"^{_row(layout)}$").all()
