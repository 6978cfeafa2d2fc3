"""Account for each line that is not plainly a patient's row: keep it, leave it out or refuse it."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from polars_fair.errors import InputError, fixed_by, warn
from polars_fair.extracts.decoding import LONGEST_LINE, blocks, too_long
from polars_fair.extracts.header import FOOTER, Layout, bare, is_filler, is_rule, reader
from polars_fair.extracts.paths import named
from polars_fair.options import ReadOptions

# A real note of several lines can look like a few short rows, but not like so many cells.
_MOST_SWALLOWED = 15


@dataclass
class Ledger:
    """One pass through a table, which has `kept` so many rows, up to byte `at` of its text.

    `start` is the number that were kept before the last header or footer. `empty` rows have nothing
    but separators, and `line` counts from `at`.
    """

    path: Path
    layout: Layout
    options: ReadOptions
    at: int = 0
    line: int = 1
    kept: int = 0
    start: int | None = None
    empty: int = 0

    def read(self, block: bytes, fields: Sequence[str]) -> tuple[list[Sequence[str | None]], bytes]:
        """Some columns of the block's whole rows, and the lines of an unfinished last row."""
        if not block:
            return [], b""
        mark, text = self.layout.separator, block.decode()
        if mark != " " and '" ' in text:
            # The parser allows padding before a quoted cell, but not after it.
            edge = re.escape(mark) + "\r\n"
            text = re.sub(rf'(?<![^{edge}]) *("(?:[^"]|"")*+")(?: +(?=[{edge}]))?', r"\1", text)
        lines, parsed, rows = text.split("\n"), reader(text, mark, strict=True), []
        if max(map(len, lines)) > LONGEST_LINE:
            raise too_long(self.path)
        try:
            for cells in parsed:
                self._check_quotes(lines[self.line - 1 : parsed.line_num])
                if not self.leaves_out(cells):
                    self._check_width(cells)
                    rows.append([cells[int(field)].strip() or None for field in fields])
                    self.kept += 1
                self.line = parsed.line_num + 1
        except csv.Error:
            # An error in the last line may only be that the block ends inside a cell.
            if parsed.line_num < len(lines) - 1:
                raise self._error("has a misplaced quote or carriage return") from None
        if len(rest := block.split(b"\n", self.line - 1)[-1]) > LONGEST_LINE:
            raise too_long(self.path)
        self.at, self.line = self.at + len(block) - len(rest), 1
        return [*zip(*rows, strict=True)], rest

    def close(self, rest: bytes = b"") -> None:
        """End the pass. Only the command, which names its columns, tells of empty rows."""
        if rest:
            fault = f"has a misplaced quote, or one in line {self._line()} that is never closed"
            raise InputError(f"{named(self.path)} {fault}. It may be truncated: export it again.")
        if self.empty and self.options.wanted:
            rows = "1 row" if self.empty == 1 else f"{self.empty:,} rows"
            warn(f"Left out {rows} of {named(self.path)} with nothing but separators.")

    def leaves_out(self, cells: Sequence[str]) -> bool:
        """Whether a row is empty, a footer, or the header of another file that was appended."""
        if is_filler(cells):
            text, rows = "".join(cells).strip(), self.kept - (self.start or 0)
            self.empty += not text and len(cells) > 1
            stated = (footer := FOOTER.match(text)) and (footer[1] or footer[2])
            if stated and (rows or self.start is None):
                if not rows <= int(stated) <= rows + self.empty:
                    raise self._error(
                        f"states {int(stated):,} rows, but {rows:,} were read. Stray quotes may "
                        "have joined rows. If rows were removed on purpose, remove this line too"
                    )
                self.start = self.kept
            return True
        if bare(cells[-1]) in ("", *self.layout.spellings):
            names = [*filter(None, map(bare, cells))]
            if sorted(names) == sorted(self.layout.spellings):
                if names != self.layout.spellings:
                    raise self._error("repeats the header in another order. Split the file there")
                self.start = self.kept
                return True
        return self.start == self.kept and is_rule(cells)

    def _check_quotes(self, lines: Sequence[str]) -> None:
        marks = self.layout.width - 1
        if lines[1:] and all(line.count(self.layout.separator) == marks for line in lines):
            doubt = self._error(
                f"opens a quote that joins {len(lines):,} lines into one row, though each looks "
                "like a row. If the quote is stray, remove it, or export with every cell quoted"
            )
            if marks * len(lines[1:]) > _MOST_SWALLOWED:
                raise doubt
            warn(str(doubt))

    def _check_width(self, cells: Sequence[str]) -> None:
        """A row may differ from the others in its trailing separators, if no cell has moved."""
        size, used, width = len(cells), len(self.layout.names), self.layout.width
        anchored = size >= used and cells[used - 1].strip() and (size < width or self.layout.filled)
        if (size == width or anchored) and not "".join(cells[used:]).strip():
            return
        if size == width:
            raise self._error(
                "has a value after the last named column. Name that column in the header, or "
                "quote the cell that holds the separator"
            )
        count = f"has {size} field{'s' * (size != 1)}, not {width}."
        if size < width:
            cause = "The file may be truncated, or the line may be a note"
            raise self._error(f"{count} {cause}. Correct or remove it, or export the file again")
        advice = f"Put quotes round any cell that holds {self.layout.separator!r}, or name another"
        where = f"Line {self._line()} of {named(self.path)}"
        raise fixed_by("separator", f"{where} {count} {advice} separator with")

    def _error(self, fault: str) -> InputError:
        return InputError(f"Line {self._line()} of {named(self.path)} {fault}.")

    def _line(self) -> int:
        """Counting lines all along would take a fifth of the time."""
        line, left = self.line, self.at
        for block in blocks(self.path, self.options.encoding) if left else ():
            line, left = line + block.count(b"\n", 0, left), left - len(block)
            if left <= 0:
                break
        return line
