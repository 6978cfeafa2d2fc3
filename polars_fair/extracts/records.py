"""JSON records, one to a line, as a plan whose columns are text."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError
from polars_fair.extracts.decoding import blocks
from polars_fair.extracts.header import MOST_COLUMNS, folded
from polars_fair.extracts.paths import corrupt, named, reading
from polars_fair.extracts.values import trimmed
from polars_fair.lazy.streaming import scan_batches
from polars_fair.options import ReadOptions

_TEXT = r'"(?:[^"\\]|\\.)*"'


def is_json(start: bytes) -> bool:
    """Whether text starts as JSON records do, rather than with a title in brackets."""
    return b"".join(start[:200].split()).startswith((b'{"', b"{}", b"[{", b"[]"))


def scan_json_lines(path: Path, options: ReadOptions, *, every_row: bool) -> pl.LazyFrame:
    """Read every value as text, since Polars would cut a late 0.5 to 0 in a column of integers.

    Keys that differ only in case are one column, unless a line has both.
    """
    keys: dict[str, list[str]] = {}
    for lines in _objects(path, options):
        for line_keys in _key_lists(path, lines):
            for key in line_keys:
                known = keys.setdefault(folded(key), [key])
                if key not in known and known[0] in line_keys:
                    known.append(key)
        if len(keys) > MOST_COLUMNS:
            raise InputError(
                f"{named(path)} has more than {MOST_COLUMNS:,} keys. Export only those needed."
            )
        # Writers such as Spark leave out a null, so a key may first appear anywhere.
        if not every_row and {*map(folded, options.wanted)} <= {*keys}:
            break
    if not keys:
        raise InputError(f"{named(path)} is empty. Export it again.")

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        merged = {folded(name): name for name in names if not keys[folded(name)][1:]}
        pattern = "|".join(pl.escape_regex(json.dumps(n, ensure_ascii=False)) for n in names)
        for lines in _objects(path, options):
            text = lines.str.join("\n")
            found = map(json.loads, text.str.extract_all(f"(?i){pattern}")[0].unique())
            others = [key for key in found if key not in names and folded(key) in merged]
            with reading(path):
                schema = dict.fromkeys([*names, *others], pl.String)
                rows = pl.read_ndjson(text[0].encode(), schema=schema).select(trimmed(pl.all()))
            for key in others:
                rows = rows.with_columns(rows[merged[folded(key)]].fill_null(rows[key]))
            yield rows

    return scan_batches(
        batches, {key: pl.String() for spellings in keys.values() for key in spellings}
    )


def _key_lists(path: Path, lines: pl.Series) -> list[list[str]]:
    """The lists of keys that the lines have.

    Without their values most lines are the same, so only one line of each kind is parsed.
    """
    bare = lines.str.replace_all(rf"({_TEXT}\s*:)|{_TEXT}|[-+.0-9a-zA-Z]+", "${1}")
    with reading(path, ValueError, RecursionError):
        return [[*json.loads(line)] for line in lines.gather(bare.arg_unique())]


def _objects(path: Path, options: ReadOptions) -> Iterator[pl.Series]:
    """Lines with an object on each. Polars would read any other value as a row of nulls."""
    for block in blocks(path, options.encoding):
        lines = pl.Series([block.decode()]).str.split("\n").explode(empty_as_null=False)
        lines = lines.str.strip_chars()
        lines = lines.filter(lines != "")
        if lines.head(1).str.starts_with("[").any():
            raise InputError(
                f"{named(path)} is one JSON array. Save it as NDJSON, with an object on each line."
            )
        if not (lines.str.starts_with("{") & lines.str.ends_with("}")).all():
            raise corrupt(path, "is truncated, or has a line that is not one JSON object")
        # Python's json module writes these, though JSON has no such values.
        if b"NaN" in block or b"Infinity" in block:
            lines = lines.str.replace_all(r'("\s*:\s*)(NaN|-?Inf)(?:inity)?(\s*[,}])', '$1"$2"$3')
            lines = lines.str.replace_all(r'("\s*:\s*)"NaN"', "${1}null")
        if lines.len():
            yield lines
