"""CSV and its relatives, as a plan whose columns are trimmed text, with null for an empty cell.

A regular UTF-8 file is one native scan. Any other is decoded a block at a time, and a block that is
not regular is first rewritten, or refused with the line at fault.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, fixed_by
from polars_fair.extracts.decoding import LIKE_ZLIB, LONGEST_LINE, blocks, is_plain, too_long
from polars_fair.extracts.header import Layout, is_filler, reader
from polars_fair.extracts.paths import named, reading
from polars_fair.extracts.streaming import scan_batches
from polars_fair.extracts.structure import regular, survey
from polars_fair.extracts.values import trimmed
from polars_fair.options import ReadOptions

_LINE_END = re.compile("\r+\n")


def scan_delimited(path: Path, layout: Layout, options: ReadOptions) -> pl.LazyFrame:
    """The file's named columns."""
    fields = {f"field{index}": pl.String() for index in range(layout.width)}
    columns = {name: f"field{index}" for name, index in layout.columns.items()}
    padded = survey(path, layout) if is_plain(path, options.encoding) else None
    if padded is not None:
        plan = pl.scan_csv(
            path.absolute(),
            has_header=False,
            separator=layout.separator,
            skip_lines=layout.skip,
            schema=fields,
            null_values=[""],
            glob=False,
        )
        return plan.select(_cell(field, padded).alias(name) for name, field in columns.items())

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for text, padded in _regular_blocks(path, layout, options):
            rows = pl.scan_csv(
                text, has_header=False, separator=layout.separator, schema=fields, null_values=[""]
            )
            with reading(path):
                yield rows.select(_cell(columns[n], padded).alias(n) for n in names).collect()

    return scan_batches(batches, dict.fromkeys(columns, pl.String()))


def _cell(field: str, padded: bool) -> pl.Expr:
    return trimmed(pl.col(field)) if padded else pl.col(field)


def _regular_blocks(
    path: Path, layout: Layout, options: ReadOptions
) -> Iterator[tuple[bytes, bool]]:
    """Whole rows that Polars will read correctly, and whether their cells are padded."""
    rest, line = b"", 0
    for block in blocks(path, options.encoding):
        if line < layout.skip:
            *skipped, block = block.split(b"\n", layout.skip - line)
            line += len(skipped)
        block = rest + block
        if not block.startswith(LIKE_ZLIB) and (found := regular(block, layout)):
            text, rest, padded = block[: found.end], block[found.end :], found.padded
            line += found.lines
        else:
            (text, rest), padded = _rewritten(path, block, layout, line), True
            line += block.count(b"\n") - rest.count(b"\n")
        if len(rest) > LONGEST_LINE:
            raise too_long(path)
        if text:
            yield text, padded
    if rest:
        raise InputError(
            f"{named(path)} has a quote in line {line + 1} that is never closed. "
            "The file may be truncated: copy or export it again."
        )


def _rewritten(path: Path, block: bytes, layout: Layout, before: int) -> tuple[bytes, bytes]:
    """The block's whole rows in regular form, and the lines of a last row that is unfinished."""
    mark = re.escape(layout.separator)
    text = _LINE_END.sub("\n", block.decode())
    if layout.separator != " ":
        text = re.sub(f'" +(?={mark}|\n)', '"', text)
    if max(map(len, text.split("\n"))) > LONGEST_LINE:
        raise too_long(path)
    rows, done, output = reader(text, layout.separator, strict=True), 0, io.StringIO()
    writer = csv.writer(output, delimiter=layout.separator, quoting=csv.QUOTE_ALL)
    used, spare = len(layout.names), [""] * (layout.width - len(layout.names))
    try:
        for cells in rows:
            if not is_filler(cells):
                if not _fits(cells, layout):
                    raise _ragged(path, before + done + 1, cells, layout)
                writer.writerow(cells[:used] + spare)
            done = rows.line_num
    except csv.Error as error:
        if "unexpected end of data" not in str(error):
            raise InputError(
                f"{named(path)} has a misplaced quote or carriage return in line "
                f"{before + done + 1}. Correct it, or export the file again."
            ) from None
    return output.getvalue().encode(), block.split(b"\n", done)[-1]


def _fits(cells: Sequence[str], layout: Layout) -> bool:
    """A row may differ from the others in its trailing separators, if no cell can have moved."""
    used = len(layout.names)
    if len(cells) < used or "".join(cells[used:]).strip():
        return False
    if len(cells) == layout.width:
        return True
    return bool(cells[used - 1].strip()) and (len(cells) < layout.width or layout.last_filled)


def _ragged(path: Path, line: int, cells: Sequence[str], layout: Layout) -> InputError:
    where = f"Line {line} of {named(path)}"
    if len(cells) == layout.width:
        return InputError(
            f"{where} has a value after the last named column. Name that column in the header, "
            "or quote the cell that holds the separator."
        )
    count = f"{where} has {len(cells)} field{'s' * (len(cells) != 1)}, not {layout.width}."
    if len(cells) < layout.width:
        return InputError(
            f"{count} The file may be truncated, or the line may be a note. "
            "Correct or remove it, or export the file again."
        )
    advice = f"Put quotes round any cell that holds {layout.separator!r}"
    return fixed_by("separator", f"{count} {advice}, or name another separator with")
