"""The pieces of a view: its sections, the fields of their tables, and the notes under them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import polars as pl

from polars_fair.cli.views.terminal import Field, wrapped
from polars_fair.formats.comparison import GATE_CAUSE, has_no_partner
from polars_fair.formats.labels import MISSING
from polars_fair.formats.numbers import interval, p_value
from polars_fair.formats.text import NOBODY, Row
from polars_fair.formats.verdicts import BOUND
from polars_fair.privacy.results import NUMBERS_HIDDEN

MOST_ROWS = 1_000
_HIDDEN = "hidden"
# No stratum can have this name, since no argument of a command can hold a null character.
_ALONE = "\0alone"


def keys_of(table: pl.DataFrame) -> list[str]:
    """The columns before `attribute`: the strata, the model and the threshold."""
    return table.columns[: table.columns.index("attribute")]


def varying_keys(table: pl.DataFrame) -> list[str]:
    """The keys that have more than one value."""
    return [key for key in keys_of(table) if table[key].alias("key").n_unique() > 1]


def where(row: Row, keys: Sequence[str]) -> str:
    """A row's keys in words, such as "site A, year 2025"."""
    return ", ".join(f"{key} {cell(row[key])}" for key in keys)


def sections(table: pl.DataFrame, spanning: Sequence[str] = ()) -> Iterator[tuple[str, list[Row]]]:
    """The heading and the rows of each attribute in each stratum, up to `MOST_ROWS` rows in all.

    A section may have several values of the keys in `spanning`.
    """
    keys = [key for key in keys_of(table) if key not in spanning]

    def heading(row: Row) -> str:
        place = f" ({where(row, keys)})" if keys else ""
        return ("Whole cohort" if row["attribute"] is None else f"By {row['attribute']}") + place

    for text, rows in groupby(with_alone(table.head(MOST_ROWS)).iter_rows(named=True), heading):
        yield text, list(rows)


def left_out(table: pl.DataFrame, width: int) -> list[str]:
    """The lines that say how many rows were too many to show, if any were."""
    if table.height <= MOST_ROWS:
        return []
    more = f"{table.height - MOST_ROWS:,} more rows are not shown. --format and --output give all."
    return ["", *wrapped(more, width)]


def cell(value: object) -> str:
    """A label as text. It is quoted if it would be invisible, or could be taken for another."""
    if value is None:
        return MISSING
    text = str(value)
    return f'"{text}"' if text in ("", MISSING, NOBODY) or text != text.strip() else text


def with_alone(table: pl.DataFrame) -> pl.DataFrame:
    """In a table of pairs, mark each group that has no partner. `pair_name` needs the mark."""
    if "group_2" not in table:
        return table
    return table.with_columns(has_no_partner(table.columns).alias(_ALONE))


def pair_name(row: Row) -> str:
    return f"{cell(row['group_1'])} vs {NOBODY if row[_ALONE] else cell(row['group_2'])}"


def _row_notes(rows: Sequence[Row]) -> list[str | None]:
    """The note to show on each row.

    A check repeats a pair's note on each of its metrics. If one of those is undefined, the note is
    about that one, and is left off the others unless they have a cause of their own.
    """

    def pair(row: Row) -> tuple[object, object]:
        return row.get("group_1"), row.get("group_2")

    gaps = (row for row in rows if "metric" in row and not row.get(BOUND))
    undefined = {pair(row) for row in gaps if row.get("value") is None}
    return [
        row["note"]
        if row.get("value") is None or row.get(GATE_CAUSE) or pair(row) not in undefined
        else None
        for row in rows
    ]


def _notes(rows: Sequence[Row]) -> dict[str, int]:
    notes = dict.fromkeys(note for note in _row_notes(rows) if note)
    return {note: number for number, note in enumerate(notes, 1)}


def pair_field(rows: Sequence[Row]) -> Field:
    return noted("Groups", [*map(pair_name, rows)], rows)


def noted(heading: str, texts: Sequence[str], rows: Sequence[Row]) -> Field:
    """A field whose cells end with the number of their row's footnote, such as [1]."""
    notes = _notes(rows)
    marks = (f" [{notes[note]}]" if note else "" for note in _row_notes(rows))
    return Field(heading, [text + mark for text, mark in zip(texts, marks, strict=True)])


def footnotes(rows: Sequence[Row], width: int) -> list[str]:
    texts = [f"[{number}] {note}" for note, number in _notes(rows).items()]
    excluded = {
        cell(row[f"group_{side}"]): count
        for row in rows
        for side in (1, 2)
        if (count := row.get(f"excluded_{side}"))
    }
    if excluded:
        texts.append("Excluded: " + ", ".join(f"{n:,} in {g}" for g, n in excluded.items()))
    return [line for text in texts for line in wrapped(text, width, 4)]


def whole_numbers(heading: str, name: str, rows: Sequence[Row]) -> Field:
    """A field of whole numbers. A null is shown as hidden, since only `--min-count` makes one."""
    cells = (_HIDDEN if row[name] is None else f"{round(row[name]):,}" for row in rows)
    return Field(heading, [*cells], right=True)


def absent(row: Row) -> str:
    """What is shown in place of a null estimate."""
    return _HIDDEN if row.get(NUMBERS_HIDDEN) else "undefined"


def estimate(row: Row, name: str, prefix: str) -> str:
    """A value with its interval and p-value, parted by spaces so that a narrow column can wrap.

    Args:
        row: A row of a result.
        name: The value's column.
        prefix: What precedes `low`, `high` and `p` in the names of the value's other columns. A
            prefix that no column has gives the value alone.
    """
    if row[name] is None:
        return absent(row)
    form = "+.3f" if name.endswith(("diff", "change")) else ".3f"
    show = f"{{:{form}}}".format
    low, high, p = (row.get(prefix + suffix) for suffix in ("low", "high", "p"))
    words = [show(row[name]), interval(low, high, show, compact=True)]
    if p is not None:
        words.append(f"p={p_value(p)}".replace("=<", "<"))
    return " ".join(word for word in words if word)
