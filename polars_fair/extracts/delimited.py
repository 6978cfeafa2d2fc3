"""CSV and its relatives, as a plan whose columns are trimmed text, with null for an empty cell."""

import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from polars_fair.errors import InputError, arg
from polars_fair.extracts import lines
from polars_fair.extracts.cells import FIELDS, Dialect, all_cells, split, with_standard_quotes
from polars_fair.extracts.decoding import BLOCK, LONGEST_LINE, blocks, too_long
from polars_fair.extracts.header import Layout, layout_of_file
from polars_fair.extracts.lines import Boundary, LineError, RowTally
from polars_fair.extracts.paths import named
from polars_fair.extracts.values import trimmed
from polars_fair.lazy.streaming import scan_batches
from polars_fair.options import ReadOptions

_MOST_THREADS = 8
# The line that a SQL client prints under a header.
_DASHES = re.compile(rb"\s*-[^\w\n]*-")


@dataclass(frozen=True)
class _Block:
    """A parsed block of text.

    Attributes:
        rows: The patients' rows.
        unfinished: The text of a last row whose quote is still open.
        boundaries: The repeated headers, and the footers that state a number of rows.
        empty: The number of rows that have nothing but separators.
    """

    rows: pl.DataFrame
    unfinished: bytes = b""
    boundaries: Sequence[Boundary] = ()
    empty: int = 0


def scan_delimited(
    files: Mapping[Path, Mapping[str, str | None]], layout: Layout, options: ReadOptions
) -> pl.LazyFrame:
    """Scan one file, or several small ones that start with the same header.

    Args:
        files: For each file, the values of the columns that its folders add.
        layout: The layout of the first file.
        options: The caller's options for reading.
    """
    added = [*next(iter(files.values()))]

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        stored = [name for name in names if name not in added] or [*layout.columns][:1]
        read = _small_files if len(files) > 1 else _each_file
        for rows, sizes in read([*files], layout, options, stored):
            source = pl.int_range(len(sizes), eager=True).repeat_by(pl.Series([*sizes.values()]))
            values = (pl.Series(n, [files[path][n] for path in sizes], pl.String) for n in added)
            index = source.explode(empty_as_null=False) if added else source
            yield rows.hstack([column.gather(index) for column in values])

    return scan_batches(batches, dict.fromkeys([*layout.columns, *added], pl.String()))


def read_exactly(path: Path, text: bytes, layout: Layout, dialect: Dialect) -> pl.DataFrame:
    """Parse the whole text of a small table, and keep its cells as they are written."""
    *_, body = text.split(b"\n", layout.skip)
    fields = [*map(str, layout.columns.values())]
    try:
        block = _read_carefully(with_standard_quotes(body, dialect), layout, dialect, fields, False)
    except LineError as error:
        raise error.in_file(named(path), layout.skip) from None
    if block.unfinished:
        raise _never_closed(path, text.count(b"\n"), block.unfinished)
    return block.rows.rename(dict(zip(fields, layout.columns, strict=True)))


_Batches = Iterator[tuple[pl.DataFrame, Mapping[Path, int]]]


def _each_file(
    paths: Sequence[Path], layout: Layout | None, options: ReadOptions, names: Sequence[str]
) -> _Batches:
    """Read the files one by one. Each batch comes with its file and its number of rows.

    If no layout is given, that of each file is detected.
    """
    for path in paths:
        file_layout = layout or layout_of_file(path, options)
        fields = {name: str(file_layout.columns[name]) for name in names}
        for rows in _file_rows(path, file_layout, options, [*fields.values()]):
            yield _with_names(rows, fields), {path: rows.height}


def _small_files(
    paths: Sequence[Path], layout: Layout, options: ReadOptions, names: Sequence[str]
) -> _Batches:
    """Parse many small files as one block.

    If any line of a block is not simply a patient's row, its files are read one by one instead.
    """
    fields = {name: str(layout.columns[name]) for name in names}
    bodies: dict[Path, bytes] = {}
    size = 0
    for path in paths:
        bodies[path] = b"".join(blocks(path, options.encoding)).partition(b"\n")[2]
        size += len(bodies[path])
        if size < BLOCK and path is not paths[-1]:
            continue
        sizes = {file: body.count(b"\n") for file, body in bodies.items()}
        dialect = layout.dialect(options)
        rows = _read_quickly(b"".join(bodies.values()), layout, dialect, [*fields.values()])
        has_dashes = any(map(_DASHES.match, bodies.values()))
        if rows is not None and rows.height == sum(sizes.values()) and not has_dashes:
            yield _with_names(rows, fields), sizes
        else:
            yield from _each_file([*bodies], None, options, names)
        bodies, size = {}, 0


def _with_names(rows: pl.DataFrame, fields: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame([rows[field].alias(name) for name, field in fields.items()])


def _file_rows(
    path: Path, layout: Layout, options: ReadOptions, fields: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """The patients' rows of a file, block by block.

    Blocks are parsed in parallel, on the assumption that each starts with a new row. One that turns
    out to start inside a quoted cell is parsed again, together with the start of its row.
    """
    parse = partial(_read_block, layout=layout, options=options, fields=fields)
    threads, tally, unfinished = min(pl.thread_pool_size(), _MOST_THREADS), RowTally(), b""

    def lines_in(block_count: int) -> int:
        """The number of lines in the file's first blocks.

        Only errors need it, so the file is read again. Counting during every read would take a
        fifth of the time.
        """
        return sum(
            piece.count(b"\n") for piece in islice(blocks(path, options.encoding), block_count)
        )

    with ThreadPoolExecutor(threads) as pool:
        # `pool.map` would read the whole file ahead.
        started = ((text, pool.submit(parse, text)) for text in _body(path, layout, options))
        waiting, done = deque(islice(started, 1)), 0
        while waiting:
            text, task = waiting.popleft()
            text, done = unfinished + text, done + 1
            try:
                block = parse(text) if unfinished else task.result()
                tally.add(block.rows.height, block.boundaries, block.empty)
            except LineError as error:
                raise error.in_file(named(path), lines_in(done) - text.count(b"\n")) from None
            if len(unfinished := block.unfinished) > LONGEST_LINE:
                raise too_long(path)
            yield block.rows
            waiting.extend(islice(started, threads + 1 - len(waiting)))
    if unfinished:
        raise _never_closed(path, lines_in(done), unfinished)


def _never_closed(path: Path, lines_in_all: int, unfinished: bytes) -> InputError:
    line = lines_in_all - unfinished.count(b"\n") + 1
    return InputError(
        f"{named(path)} has a quote in line {line} that is never closed. If the file is truncated, "
        f"export it again. If the quote is stray, pass {arg('quotes', False)}.",
        argument="quotes",
    )


def _body(path: Path, layout: Layout, options: ReadOptions) -> Iterator[bytes]:
    skip = layout.skip
    for block in blocks(path, options.encoding):
        if skip:
            *skipped, block = block.split(b"\n", skip)
            skip -= len(skipped)
        yield block


def _read_block(text: bytes, layout: Layout, options: ReadOptions, fields: Sequence[str]) -> _Block:
    dialect = layout.dialect(options)
    rows = _read_quickly(text, layout, dialect, fields)
    if rows is None and (standard := with_standard_quotes(text, dialect)) != text:
        text, rows = standard, _read_quickly(standard, layout, dialect, fields)
    if rows is not None:
        return _Block(rows)
    return _read_carefully(text, layout, dialect, fields, check_stray_quotes=options.quotes is None)


def _read_quickly(
    text: bytes, layout: Layout, dialect: Dialect, fields: Sequence[str]
) -> pl.DataFrame | None:
    """Parse only the fields needed, or give None if some line may not be a patient's row."""
    quoted = dialect.quoted and b'"' in text
    if _DASHES.match(text) or (quoted and b"\\" in text and b'\\"' in text):
        return None
    unnamed = [*map(str, range(len(layout.names), layout.width))]
    # A footer has text in the first field only, so it takes a second field to recognise one.
    second = ["1"] if fields == ["0"] and layout.width > 1 else []
    wanted = [*dict.fromkeys([*fields, *second, *unnamed])]
    parsed = split(text, dialect, layout.width, wanted, assume_closed=True)
    if parsed.ragged or (quoted and not _one_row_to_a_line(text, dialect, len(parsed.table))):
        return None
    if any(parsed.table[field].null_count < len(parsed.table) for field in unnamed):
        return None
    ends = {name: _end_bytes(parsed.table[name]) for name in wanted}
    rows = pl.DataFrame(parsed.table)
    # Trimming every cell would add half to the time, so only columns that may be padded are
    # trimmed. The bytes are signed, so those beyond ASCII also compare as less than a space.
    if padded := [name for name, edges in ends.items() if edges.min(initial=127) <= ord(" ")]:
        # Arrow takes a quote that follows a space for a part of the cell.
        misread = pl.any_horizontal(pl.col(padded).str.contains('^ +"').any())
        if quoted and rows.select(misread).item():
            return None
        rows = rows.with_columns(trimmed(pl.col(padded)))
    initials = {
        ord(name[0]) for spelling in layout.spellings for name in (spelling, spelling.upper())
    }
    without_nulls = (
        name for name in wanted if name not in ("0", *padded) and not rows[name].has_nulls()
    )
    if any(not _may_start_a_name(ends[name][0], initials) for name in without_nulls):
        return rows
    return None if lines.may_have_non_patients(rows, layout) else rows


def _one_row_to_a_line(text: bytes, dialect: Dialect, rows: int) -> bool:
    """Whether no quote stays open at the end of a line.

    An open quote joins lines, which leaves fewer rows than lines. In the last line it has nothing
    to join, so that line is checked separately.
    """
    import numpy as np

    last = text[text.rfind(b"\n", 0, -1) + 1 :]
    # Pieces that fit in the processor's cache are counted several times as fast.
    pieces = np.array_split(np.frombuffer(text, np.uint8), len(text) // 2**18 + 1)
    lines_in_text = sum(np.count_nonzero(piece == ord("\n")) for piece in pieces)
    return rows == lines_in_text and not split(last, dialect, 1).unfinished


def _end_bytes(column: Any) -> Any:
    """The first and the last byte of each cell, as signed integers.

    An empty cell gets the bytes of its neighbours.
    """
    import numpy as np

    cells = column.combine_chunks() if column.num_chunks != 1 else column.chunk(0)
    _, offsets, buffer = cells.buffers()
    if not buffer:
        return np.zeros((2, 0), np.int8)
    data, starts = np.frombuffer(buffer, np.int8), np.frombuffer(offsets, np.int32, len(cells) + 1)
    return data.take([starts[:-1], starts[1:] - 1], mode="clip")


def _may_start_a_name(first_bytes: Any, initials: Collection[int]) -> bool:
    """Whether a cell may be a name from the header. Digits, for one, seldom start a name."""
    if not first_bytes.size:
        return False
    lowest, highest = first_bytes.min(), first_bytes.max()
    return any(lowest <= initial <= highest for initial in initials if initial < 128)


def _read_carefully(
    text: bytes, layout: Layout, dialect: Dialect, fields: Sequence[str], check_stray_quotes: bool
) -> _Block:
    """Parse every cell, leave out the lines that are not patients, and refuse malformed ones."""
    written, unfinished = all_cells(text, dialect, layout.width)
    if not dialect.exact:
        lines.refuse_long_lines(written)
    if check_stray_quotes:
        lines.refuse_stray_quotes(written, layout)
    lines.refuse_open_quotes(written, text, layout)
    rows = lines.with_kinds(written.with_columns(trimmed(FIELDS.as_expr())), layout)
    is_patient = rows["kind"].is_null()
    lines.refuse_ragged(rows.filter(is_patient), layout)
    kept = (written if dialect.exact else rows).select(fields).filter(is_patient)
    return _Block(kept, unfinished, *lines.boundaries_in(rows))
