"""Split delimited text into cells. All CSV parsing is done here, by Arrow.

Polars' own reader fills a short row with nulls, and overlooks a long one. Arrow's reports each row
that has the wrong number of fields.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

# `all_cells` gives a column for each field, named by its position. It also gives the numbers of
# each row's first and last lines, and its number of fields.
LINE, LAST_LINE, SIZE = "line", "last line", "size"
FIELDS = pl.selectors.digit()


@dataclass(frozen=True)
class Dialect:
    """How cells are written.

    Attributes:
        separator: The character between cells.
        quoted: Whether a quote that starts a cell encloses it, or is a character like any other.
        nulls: The texts that stand for null. In an exact dialect, they do so only outside quotes.
        exact: Whether every character must be kept as it is written, as in a stored table.
    """

    separator: str
    quoted: bool = True
    nulls: tuple[str, ...] = ("",)
    exact: bool = False


@dataclass(frozen=True)
class Split:
    """A block of text that has been split into cells.

    Attributes:
        table: An Arrow table of the rows that have the expected width.
        ragged: The other rows, as Arrow describes them.
        unfinished: The text of a last row whose quote is still open.
    """

    table: Any
    ragged: Sequence[Any]
    unfinished: bytes


def split(
    block: bytes,
    dialect: Dialect,
    width: int,
    fields: Sequence[str] = (),
    *,
    assume_closed: bool = False,
) -> Split:
    """Split a block of text into cells.

    Args:
        block: Text that starts at the beginning of a row.
        dialect: How its cells are written.
        width: The expected number of fields in a row.
        fields: The positions of the fields to keep, as text. By default all are kept.
        assume_closed: Whether to skip the check for an open quote at the end, which has to copy the
            block.
    """
    # Importing pyarrow would double the time of `import polars_fair`.
    import pyarrow as pa
    from pyarrow import csv

    names, ragged = [*map(str, range(width))], []

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "skip"

    # Arrow accepts a quote that is never closed. To detect one, we append a line that is too wide
    # for any row. It comes back as a ragged row of its own only if no quote is open.
    quoted = dialect.quoted and b'"' in block
    sentinel = f'x"{dialect.separator * width}' if quoted and not assume_closed else ""
    # Arrow refuses a block with no text.
    text = block + sentinel.encode() or b"\n"
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char='"' if quoted else False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(fields or names, pa.string()),
            include_columns=fields,
            null_values=dialect.nulls,
            strings_can_be_null=True,
            quoted_strings_can_be_null=not dialect.exact,
        ),
    )
    unfinished = ragged.pop().text.removesuffix(sentinel).encode() if sentinel else b""
    return Split(table, ragged, unfinished)


def all_cells(block: bytes, dialect: Dialect, width: int) -> tuple[pl.DataFrame, bytes]:
    """Every row that is not blank, whatever its width, and the text of an unfinished last one."""
    parsed = split(block, dialect, width)
    ragged = pl.DataFrame(
        [(row.number, row.actual_columns, row.text) for row in parsed.ragged],
        {"number": pl.Int64, SIZE: pl.Int64, "text": pl.String},
        orient="row",
    )
    numbers = pl.int_range(1, len(parsed.table) + ragged.height + 1, eager=True)
    regular = numbers.filter(~numbers.is_in(ragged["number"].implode()))
    frames = [pl.DataFrame(parsed.table).with_columns(number=regular, size=pl.lit(width, pl.Int64))]
    for (size,), same_width in ragged.group_by(SIZE):
        text = "\n".join(same_width["text"]) + "\n"
        frames.append(
            pl.DataFrame(split(text.encode(), dialect, size).table).hstack(same_width[:, :2])
        )
    widest_first = sorted(frames, key=lambda frame: -frame.width)
    rows = pl.concat(widest_first, how="diagonal").sort("number").drop("number")
    return _with_lines(rows, block), parsed.unfinished


def _with_lines(rows: pl.DataFrame, block: bytes) -> pl.DataFrame:
    """Number each row's first and last line. Arrow only counts rows, and skips blank lines."""
    text = pl.Series([block.decode()]).str.extract_all(r"[^\r\n]*(?:\r*\n|\r)").explode()
    ended = text.str.ends_with("\n").cast(pl.Int64)
    lines = (ended.cum_sum() - ended + 1).filter(text.str.strip_chars("\r\n") != "")
    breaks = pl.lit(0, pl.Int64)
    if len(lines) > rows.height:
        breaks = pl.sum_horizontal(FIELDS.as_expr().str.count_matches(r"[\r\n]+")).cast(pl.Int64)
    last = (pl.repeat(1, pl.len()) + breaks).cum_sum() - 1
    numbers = {LINE: pl.lit(lines).gather(last - breaks), LAST_LINE: pl.lit(lines).gather(last)}
    return rows.with_columns(**numbers)


def with_standard_quotes(block: bytes, dialect: Dialect) -> bytes:
    """Rewrite quoting that Arrow cannot read: spaces around quotes, and Spark's \\" inside them."""
    if not dialect.quoted or b'"' not in block:
        return block
    separator = dialect.separator.encode()
    edge = re.escape(separator) + rb"\r\n"
    start, end = rb"(?<![^%b])" % edge, rb"(?=[%b])" % edge
    standard = rb'"(?:[^"]|"")*+"'
    if not dialect.exact and b'\\"' in block:
        escaped = rb'"(?:[^"\\]|\\[\s\S])*+"'
        block = re.sub(start + rb"(?:(%b)|%b)" % (escaped, standard) + end, _unescaped, block)
    if separator != b" " and (b'" ' in block or separator + b' "' in block):
        block = re.sub(start + rb" *(%b)(?: +%b)?" % (standard, end), rb"\1", block)
    return block


def _unescaped(cell: re.Match[bytes]) -> bytes:
    if cell[1] is None:
        return cell[0]
    return re.sub(rb"\\.", lambda pair: b'""' if pair[0] == b'\\"' else pair[0], cell[1])
