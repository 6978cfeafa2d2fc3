"""Find the separator and the header in the first lines of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import polars as pl

from polars_fair.errors import InputError, arg, fixed_by, quoted
from polars_fair.extracts.cells import (
    FIELDS,
    LAST_LINE,
    LINE,
    SIZE,
    Dialect,
    all_cells,
    with_standard_quotes,
)
from polars_fair.extracts.decoding import LONGEST_LINE, blocks, too_long
from polars_fair.extracts.paths import named
from polars_fair.extracts.values import ABSENT
from polars_fair.options import ReadOptions

SAMPLE_ROWS = 300
MOST_COLUMNS = 10_000
# What SQL clients print under a table.
FOOTER = re.compile(
    r"^(?:\((\d+) rows?(?:\(s\))?(?: affected)?\)|(\d+) rows? selected\.|\x1a"
    r"|(?:Completion time|Total execution time|Elapsed): [\d:.TZ+-]+)$"
)

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*\r?\n', re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?[\d.,]*\d")
RULE = re.compile(r"-{2,}[-+]*|-")
_IDENTIFIER = re.compile(r"(?:^|[\W_])(?:id|mrn|nbr)$", re.IGNORECASE)


class Row(NamedTuple):
    """A row's trimmed cells, and the numbers of its first and last lines."""

    cells: list[str]
    first: int
    last: int


@dataclass(frozen=True)
class Layout:
    """Where a table's cells are.

    Attributes:
        separator: The character between cells.
        skip: The number of lines above the first row.
        names: The header, up to the last column that has a name. Any later field must be empty.
        width: The number of fields in a row.
        last_always_filled: Whether the last named column has a value in each of the first rows.
    """

    separator: str
    skip: int
    names: tuple[str, ...]
    width: int
    last_always_filled: bool

    def dialect(self, options: ReadOptions) -> Dialect:
        return Dialect(self.separator, quoted=options.quotes is not False)

    @cached_property
    def spellings(self) -> list[str]:
        """The names in lower case and with single spaces, for recognising a repeated header."""
        return [" ".join(name.lower().split()) for name in self.names if name]

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each named column's position. A repeated name is told apart by that position."""
        times = Counter(self.names)
        return {
            name if times[name] == 1 else f"{name} (column {index + 1})": index
            for index, name in enumerate(self.names)
            if name
        }


def folded(name: str) -> str:
    """A column's name without differences of case or spacing, for matching."""
    return " ".join(name.casefold().split())


def _header_name(cell: str) -> str:
    """A cell folded for matching, without the byte-order mark and quotes of an appended file."""
    return folded(cell).strip('\ufeff"')


def is_filler(cells: Sequence[str]) -> bool:
    """Whether a row is blank, or is a footer."""
    text = "".join(cells).strip()
    return not text or (cells[0].strip() == text and bool(FOOTER.match(text)))


def layout_of_file(path: Path, options: ReadOptions) -> Layout:
    """The layout of a delimited file of patient rows."""
    return layout_of_text(path, next(blocks(path, options.encoding), b""), options)


def layout_of_text(
    path: Path, first_block: bytes, options: ReadOptions, *, limited: bool = True
) -> Layout:
    """The layout of a delimited file.

    Args:
        path: The file, for messages.
        first_block: The start of its text.
        options: The caller's options for reading.
        limited: Whether to refuse very long lines. It is false for a stored table, which is read in
            an exact dialect.
    """
    start = first_block.decode()
    separators = options.separator or _SEPARATORS
    if declared := _SEP_LINE.match(start):
        separators, start = options.separator or declared[1], "\n" + start[declared.end() :]
    lines = start.split("\n", (options.header_line or 0) + 10 * SAMPLE_ROWS)[:-1]
    if limited and any(len(line) > LONGEST_LINE for line in lines):
        raise too_long(path)
    skipped = (options.header_line or 1) - 1
    # Blank lines replace the skipped ones, so that line numbers stay right.
    text = "\n" * skipped + "\n".join(lines[skipped:]) + "\n"
    if len(separators) > 1 and re.match(r'\s*"[^"\n]*" "', text):
        separators += " "  # R's write.table
    present = [mark for mark in separators if mark in text] or separators
    quoting = options.quotes is not False
    rows_by_separator = {
        mark: _rows(path, text, Dialect(mark, quoting, exact=not limited)) for mark in present
    }
    separator = _best_separator(path, rows_by_separator, options)
    return layout_of_rows(path, rows_by_separator[separator], options, separator, lines)


def layout_of_rows(
    path: Path,
    rows: Sequence[Row],
    options: ReadOptions,
    separator: str = "",
    lines: Sequence[str] = (),
) -> Layout:
    """The layout of a table, from its first rows that are not blank."""
    if not rows and (line := options.header_line):
        raise fixed_by("header_line", f"{named(path)} has nothing from line {line} on. Correct")
    if not rows:
        raise InputError(f"{named(path)} is empty. Export it again.")
    if options.header_line == 0:
        size = max(_used_width(row.cells) for row in rows)
        rows = [Row([f"column_{n + 1}" for n in range(size)], 0, rows[0].first - 1), *rows]
    header_index = (
        _header_position(path, rows, options.wanted) if options.header_line is None else 0
    )
    header, body = rows[header_index], rows[header_index + 1 :]
    skip = header.last
    if body and is_rule(body[0].cells):
        skip, body = body[0].last, body[1:]
    names = header.cells[: _used_width(header.cells)]
    widths = Counter(len(row.cells) for row in body)
    width = max(widths, key=lambda w: (widths[w], w == len(header.cells)), default=len(names))
    _refuse_wide(path, max(width, len(names)))
    if width == len(header.cells) + 1 and _has_row_names(path, header, body, options, lines):
        names = ["", *names]
    last_always_filled = all(any(row.cells[len(names) - 1 : len(names)]) for row in body)
    return Layout(separator, skip, tuple(names), max(width, len(names)), last_always_filled)


def _refuse_wide(path: Path, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{named(path)} has more than {MOST_COLUMNS:,} columns. "
            "Export only those that the audit needs, or save it as Parquet."
        )


def _rows(path: Path, text: str, dialect: Dialect) -> list[Row]:
    """The first rows, other than blank ones and footers."""
    block = with_standard_quotes(text.replace("\r", "").encode(), dialect)
    widths = Counter(
        line.count(dialect.separator) + 1 for line in text.split("\n", SAMPLE_ROWS)[:-1]
    )
    _refuse_wide(path, usual := max(widths, key=widths.__getitem__))
    rows = all_cells(block, dialect, usual)[0].head(2 * SAMPLE_ROWS)
    cells = pl.concat_list(FIELDS.as_expr().str.strip_chars().fill_null("")).list.head(SIZE)
    found = map(Row._make, rows.select(cells, LINE, LAST_LINE).iter_rows())
    return [row for row in found if not is_filler(row.cells)][:SAMPLE_ROWS]


def _best_separator(
    path: Path, rows_by_separator: dict[str, list[Row]], options: ReadOptions
) -> str:
    """The separator that finds the most wanted columns.

    Ties go to one that leaves a plausible header, and then to the one that gives the most rows the
    same width.
    """

    def merit(rows: list[Row]) -> tuple[int, bool, float, int]:
        found = max((_wanted_count(row, options.wanted) for row in rows), default=0)
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        width = max(widths, key=lambda w: (widths[w], w), default=0)
        # Decimal commas split every row alike, but leave no header above them.
        first_cells = next((row.cells for row in rows if len(row.cells) >= max(width - 1, 2)), [])
        has_header = bool(first_cells) and (
            options.header_line == 0 or not re.search(r"^\d|\d$", first_cells[0])
        )
        # Tabs that only pad cells leave the real separator at their edges.
        has_header &= not any(cell != cell.strip(_SEPARATORS) for cell in first_cells)
        return (
            found,
            has_header and widths[width] * 2 >= len(rows),
            widths[width] / len(rows),
            width,
        )

    if options.separator or not all(rows_by_separator.values()):
        return min(rows_by_separator, key=lambda mark: len(rows_by_separator[mark]))
    merits = {mark: merit(rows) for mark, rows in rows_by_separator.items()}
    best = [mark for mark in merits if merits[mark] == max(merits.values())]
    if not merits[best[0]][-1]:
        fault = f"{named(path)} has no comma, semicolon, tab or pipe between its columns."
        raise fixed_by("separator", f"{fault} Name what is there with")
    if len(best) > 1:
        fault = f"{named(path)} could be separated by any of {quoted(best)}."
        raise fixed_by("separator", f"{fault} Say which with")
    return best[0]


def _wanted_count(row: Row, wanted: Sequence[str]) -> int:
    return len({*map(folded, wanted)} & {*map(folded, row.cells)}) if wanted else 0


def _header_position(path: Path, rows: Sequence[Row], wanted: Sequence[str]) -> int:
    """The first row that has every wanted column, or else the first that is no title."""
    for index, row in enumerate(rows):
        if wanted and _wanted_count(row, wanted) == len({*map(folded, wanted)}):
            return index
    filled_counts = [sum(map(bool, row.cells)) for row in rows]
    median = sorted(filled_counts)[len(filled_counts) // 2]
    best = next(index for index, count in enumerate(filled_counts) if count > median / 2)
    for index in islice(range(best + 1, len(rows)), 20):
        if filled_counts[index] > filled_counts[best] and _looks_like_header(
            rows[index], rows[index + 1 :]
        ):
            best = index
    like_a_patient = not wanted and _looks_like_data(rows[best], rows[best + 1 :])
    if like_a_patient or (
        2 * _number_count(rows[best]) >= filled_counts[best]
        and not _wanted_count(rows[best], wanted)
    ):
        raise InputError(
            f"{named(path)} seems to have no header: line {rows[best].first} looks like a "
            f"patient's row. Pass {arg('header_line', 0)} if so, or else the number of the "
            "header's line.",
            argument="header_line",
        )
    return best


def _looks_like_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether a supposed header looks like a patient's row.

    It does if some cell recurs in its column or stands above numbers, and no word stands above a
    column of numbers.
    """
    others = (other.cells for other in below if not any(map(FOOTER.match, other.cells[:1])))
    names, alike = {*map(_header_name, row.cells)}, False
    columns = zip_longest(*(c for c in others if {*map(_header_name, c)} != names), fillvalue="")
    for cell, column in zip(row.cells, columns, strict=False):
        numeric = all(map(_NUMBER.fullmatch, values := {*column} - {""} - ABSENT)) and values
        if numeric and cell and cell not in ABSENT and not _NUMBER.fullmatch(cell):
            return False
        alike |= bool(cell and (numeric or cell in column))
    return alike


def _looks_like_header(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row looks like column names.

    It must have no number, while one of the next two rows has. None of its cells may recur in its
    column.
    """
    repeats = (
        a and a == b for other in below for a, b in zip(row.cells, other.cells, strict=False)
    )
    return not _number_count(row) and any(map(_number_count, below[:2])) and not any(repeats)


def _number_count(row: Row) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row.cells)


def is_rule(cells: Sequence[str]) -> bool:
    """Whether a row is the dashes that a SQL client puts under the header."""
    return all(map(RULE.fullmatch, filter(None, cells))) and "--" in "".join(cells)


def _used_width(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is not empty."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _has_row_names(
    path: Path, header: Row, body: Sequence[Row], options: ReadOptions, lines: Sequence[str]
) -> bool:
    """For rows with one more field than the header: whether the first is a name, as R writes it."""
    if options.row_names is not None:
        return options.row_names
    rows = [row for row in body if len(row.cells) == len(header.cells) + 1]
    firsts, seconds = ([row.cells[index] for row in rows] for index in (0, 1))
    line = lines[rows[0].first - 1]
    in_quotes, numbered = line.startswith('"'), all(map(str.isdigit, firsts))
    like_r = len({*firsts}) == len(rows) and (in_quotes or numbered)
    if not any(row.cells[-1] for row in rows):
        # R quotes its row numbers but no other number. Other writers quote all or none.
        plain = (cell for cell in rows[0].cells if f'"{cell}"' not in line)
        if not (like_r and in_quotes and numbered and any(map(_NUMBER.fullmatch, plain))):
            return False
    elif like_r and (not _IDENTIFIER.search(header.cells[0]) or 2 * len({*seconds}) > len(rows)):
        return True
    raise InputError(
        f"The rows of {named(path)} have one field more than its header. If the first is a row "
        f"name, as R writes it, pass {arg('row_names', True)}. If the last is a trailing "
        f"separator, pass {arg('row_names', False)}. Otherwise add the missing name to the header.",
        argument="row_names",
    )
