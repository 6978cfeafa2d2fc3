"""Account for each line that is not plainly a patient's row: keep it, leave it out or refuse it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.errors import InputError, arg
from polars_fair.extracts.cells import FIELDS, LAST_LINE, LINE, SIZE
from polars_fair.extracts.decoding import LONGEST_LINE
from polars_fair.extracts.header import FOOTER, RULE, Layout

_KIND = pl.col("kind")
# Quotes are taken to be stray if more than this share of the lines between them have the width of a
# row.
_STRAY_SHARE = 0.75


class LineError(Exception):
    """A fault in a line, whose number counts from the start of its block."""

    def __init__(self, line: int, fault: str, argument: str | None = None) -> None:
        self.line, self.fault, self.argument = line, fault, argument

    def in_file(self, name: str, lines_before: int = 0) -> InputError:
        message = f"Line {lines_before + self.line} of {name} {self.fault}."
        return InputError(message, argument=self.argument)


def may_have_non_patients(rows: pl.DataFrame, layout: Layout) -> bool:
    """Whether any row may be empty, a footer or a repeated header, judging by only some fields."""
    for field in (name for name in rows.columns if name != "0"):
        cell = _as_name(pl.col(field), spaced=any(" " in name for name in layout.spellings))
        rows = rows.filter(cell.is_in(layout.spellings).fill_null(True))
        if rows.is_empty():
            return False
    return True


def _as_name(cell: pl.Expr, *, spaced: bool = True) -> pl.Expr:
    lower = cell.str.to_lowercase()
    return lower.str.replace_all(r"\s+", " ") if spaced else lower


def with_kinds(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Add a `kind` column: empty, footer, header, rule, or null for a patient's row.

    The cells must already be trimmed. A rule is the line of dashes under a header.
    """
    first, others = pl.col("0"), (FIELDS - pl.selectors.by_name("0")).as_expr()
    only_first = pl.all_horizontal(True, others.is_null())
    # A file that was appended to another keeps its byte-order mark.
    cells = pl.concat_list(first.str.strip_chars('\ufeff"').replace("", None), others)
    names = pl.col("names")
    spellings = pl.lit(layout.spellings, pl.List(pl.String))
    is_named = _as_name(pl.coalesce(others, first)).is_in(layout.spellings)
    rows = rows.with_columns(
        names=pl.when(is_named).then(cells.list.drop_nulls()).list.eval(_as_name(pl.element()))
    )
    kind = (
        pl.when(only_first, first.is_null())
        .then(pl.lit("empty"))
        .when(only_first, first.str.contains(FOOTER.pattern))
        .then(pl.lit("footer"))
        .when(names == spellings)
        .then(pl.lit("header"))
        .when(names.list.sort() == spellings.list.sort())
        .then(pl.lit("reordered"))
    )
    # Dashes in a block's first row may be under a header that ended the block before.
    starts_block = (pl.int_range(pl.len()) == 0) & first.str.starts_with("--")
    below_header = (_KIND.shift() == "header") | starts_block
    dashes = pl.all_horizontal(
        FIELDS.as_expr().str.contains(f"^(?:{RULE.pattern})$").fill_null(True)
    )
    rule = pl.when(below_header, dashes).then(pl.lit("rule"))
    rows = rows.with_columns(kind=kind).with_columns(kind=pl.coalesce(_KIND, rule)).drop("names")
    _refuse(rows, _KIND == "reordered", "repeats the header in another order. Split the file there")
    return rows


def _refuse(
    rows: pl.DataFrame,
    bad: pl.Expr,
    fault: str | Callable[[dict[str, int]], str],
    argument: str | None = None,
) -> None:
    if bad_rows := rows.filter(bad).head(1).select(pl.selectors.integer()).to_dicts():
        row = bad_rows[0]
        raise LineError(row[LINE], fault if isinstance(fault, str) else fault(row), argument)


def refuse_long_lines(rows: pl.DataFrame) -> None:
    """Refuse a line beyond the limit."""
    size = pl.sum_horizontal(FIELDS.as_expr().str.len_bytes())
    fault = f"has more than {LONGEST_LINE:,} bytes. Export only the columns that the audit needs"
    _refuse(rows, size > LONGEST_LINE, fault)


def refuse_open_quotes(rows: pl.DataFrame, text: bytes, layout: Layout) -> None:
    """Refuse a row of several lines whose quotes do not pair up.

    Arrow does not notice, since it lets the quote that starts a later cell close one that was left
    open.
    """
    joined = rows.filter(pl.col(LAST_LINE) > pl.col(LINE))
    if joined.is_empty():
        return
    separator = rf"\x{ord(layout.separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{separator}\n][^{separator}\n]*)?'
    numbers = joined.select(LINE, index=pl.int_ranges(pl.col(LINE) - 1, LAST_LINE)).explode("index")
    written = (
        numbers.with_columns(text=pl.Series(text.decode().split("\n")).gather(numbers["index"]))
        .group_by(LINE, maintain_order=True)
        .agg(pl.col("text").str.join("\n"))
    )
    fault = (
        "opens a quote that is never closed, or has a misplaced one. Mend it or, if no cell is "
        f"really in quotes, pass {arg('quotes', False)}"
    )
    well_formed = pl.col("text").str.contains(rf"^(?:{cell}{separator})*{cell}\r*$")
    _refuse(written, ~well_formed, fault, "quotes")


def refuse_stray_quotes(rows: pl.DataFrame, layout: Layout) -> None:
    """Refuse a quoted cell that has swallowed rows: its lines have as many fields as a row has."""
    joined = rows.filter(pl.col(LAST_LINE) > pl.col(LINE))
    if joined.is_empty():
        return
    position, pieces = pl.col("variable").cast(pl.Int64), pl.element()
    widths = pl.col("widths")
    cells = (
        joined.unpivot(FIELDS, index=[LINE, LAST_LINE])
        .filter(pl.col("value").str.contains("\n", literal=True))
        .with_columns(lines=pl.col("value").str.split("\n"))
        .with_columns(
            widths=pl.col("lines").list.eval(
                pieces.str.count_matches(layout.separator, literal=True) + 1
            ),
            blank=pl.col("lines")
            .list.slice(1, pl.col("lines").list.len() - 2)
            .list.eval(pieces.str.strip_chars() == "")
            .list.sum(),
        )
    )
    full_middle_lines = widths.list.slice(1, widths.list.len() - 2).list.count_matches(layout.width)
    first_is_full = widths.list.first() == layout.width - position
    last_is_full = widths.list.last() == position + 1
    full_lines = full_middle_lines + (first_is_full * 1 + last_is_full * 1)

    def fault(row: dict[str, int]) -> str:
        return (
            f"opens a quote that joins {row[LAST_LINE] - row[LINE] + 1:,} lines into one row, "
            f"though each looks like a row. If the quote is stray, pass {arg('quotes', False)}. "
            f"If it encloses a real note, pass {arg('quotes', True)}"
        )

    stray = full_lines > _STRAY_SHARE * (widths.list.len() - pl.col("blank"))
    _refuse(cells.sort(LINE), stray, fault, "quotes")


def refuse_ragged(patients: pl.DataFrame, layout: Layout) -> None:
    """Refuse a row with the wrong number of fields, or with a value after the last named column.

    A row may have more or fewer trailing separators than the others, if no cell has moved.
    """
    size, named_width, width = pl.col(SIZE), len(layout.names), layout.width
    unnamed = [name for name in patients.select(FIELDS).columns if int(name) >= named_width]
    # If the last column may be empty, one more field could be that of a cell that was split.
    cells_in_place = pl.col(str(named_width - 1)).is_not_null() & (
        (size < width) | layout.last_always_filled
    )
    fits = ((size == width) | cells_in_place) & pl.all_horizontal(True, pl.col(unnamed).is_null())

    def fault(row: dict[str, int]) -> str:
        fields = "1 field" if row[SIZE] == 1 else f"{row[SIZE]} fields"
        if row[SIZE] == width:
            return (
                "has a value after the last named column. Name that column in the header, or "
                "quote the cell that holds the separator"
            )
        if row[LAST_LINE] > row[LINE]:
            advice = f"It opens a quote. If that is stray, pass {arg('quotes', False)}"
        elif row[SIZE] < width:
            cause = "The file may be truncated, or the line may be a note"
            advice = f"{cause}. Correct or remove it, or export the file again"
        else:
            quoting = f"Put quotes round any cell that holds {layout.separator!r}"
            advice = f"{quoting}, or name another separator with {arg('separator')}"
        return f"has {fields}, not {width}. {advice}"

    _refuse(patients, ~fits, fault)


@dataclass(frozen=True)
class Boundary:
    """A repeated header, or a footer that states a number of rows.

    Attributes:
        line: Its line number within its block.
        footer_count: The number of rows that a footer states. None for a header.
        patients: The number of patients' rows above it in its block.
        empty: The number of rows above it in its block that have nothing but separators.
    """

    line: int
    footer_count: int | None
    patients: int
    empty: int


def boundaries_in(rows: pl.DataFrame) -> tuple[list[Boundary], int]:
    """The boundaries in a block, and the number of its rows that have nothing but separators."""
    number = pl.coalesce(pl.col("0").str.extract(FOOTER.pattern, group) for group in (1, 2))
    empty = (_KIND == "empty").fill_null(False) & (pl.col(SIZE) > 1)
    boundaries = rows.select(
        "kind",
        LINE,
        footer_count=pl.when(_KIND == "footer").then(number).cast(pl.Int64, strict=False),
        patients=_KIND.is_null().cum_sum(),
        empty=empty.cum_sum(),
    ).filter((_KIND == "header") | pl.col("footer_count").is_not_null())
    found = [Boundary(*row) for row in boundaries.drop("kind").rows()]
    return found, rows.select(empty.sum()).item()


@dataclass
class RowTally:
    """Checks the number in each footer against the rows above it, across blocks.

    Attributes:
        patients: The number of patients' rows since the last boundary.
        empty: The number of rows since then that have nothing but separators. A footer may or may
            not count them.
        is_first: Whether there has been no boundary yet.
    """

    patients: int = 0
    empty: int = 0
    is_first: bool = True

    def add(self, patients: int, boundaries: Sequence[Boundary] = (), empty: int = 0) -> None:
        """Count a block's rows, and check its footers."""
        for boundary in boundaries:
            read, empty_rows = self.patients + boundary.patients, self.empty + boundary.empty
            # A later footer with no rows above it is that of a statement that printed none.
            checked = boundary.footer_count is not None and (read or self.is_first)
            if checked and not read <= (boundary.footer_count or 0) <= read + empty_rows:
                raise LineError(
                    boundary.line,
                    f"states {boundary.footer_count:,} rows, but {read:,} were read. "
                    "Stray quotes may have joined rows. If rows were removed on purpose, remove "
                    "this line too",
                )
            self.patients, self.empty, self.is_first = -boundary.patients, -boundary.empty, False
        self.patients += patients
        self.empty += empty
