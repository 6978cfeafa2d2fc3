"""SAS, Stata and SPSS files, read by ReadStat a batch at a time."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from polars_fair.errors import InputError, missing_extra
from polars_fair.extracts.decoding import Decoder
from polars_fair.extracts.paths import corrupt, named, reading
from polars_fair.extracts.statistical_dates import date_reader
from polars_fair.extracts.streaming import scan_batches
from polars_fair.extracts.values import trimmed
from polars_fair.formats.labels import label

# By column, the label of each code. A code is the text that it has as a group.
ValueLabels: TypeAlias = Mapping[str, Mapping[str, str]]

# Each value is a Python object until its batch is whole, and some formats cannot seek to a batch.
FIRST_CELLS, CELLS = 100_000, 3_000_000
_TYPES = {"string": pl.String(), "float": pl.Float32(), "double": pl.Float64()}
_XPT_RECORD = 80
# Every byte is a letter in this encoding, so the bytes can be had back.
_BYTES = "ISO-8859-1"


def scan_statistical(
    path: Path, kind: str, encoding: str | None
) -> tuple[pl.LazyFrame, ValueLabels]:
    """The file's codes, and their labels."""
    try:
        import_module("pyreadstat")
    except ImportError:
        raise missing_extra(f"Reading {named(path)}", "stats") from None
    undeclared = encoding is not None or not _declares_encoding(path, kind)
    decoder = Decoder(path, encoding) if undeclared else None
    asked = _BYTES if undeclared else None
    read = partial(_read, path, kind, asked)
    first_rows, facts = read(row_limit=2)
    if kind == "xpt":
        _refuse_broken_transport(path, sum(facts.variable_storage_width.values()))
    if kind == "sas7bdat":
        _refuse_shifted(path, first_rows)
    stored = dict(zip(_recoded(facts.column_names, decoder), facts.column_names, strict=True))
    types = {
        n: _TYPES.get(facts.readstat_variable_types[own], pl.Int64()) for n, own in stored.items()
    }
    by_variable = facts.variable_value_labels
    if kind in ("sas7bdat", "xpt"):
        by_variable = _from_catalog(path, facts.original_variable_types, asked)
    dates = {
        name: reader
        for name, own in stored.items()
        if types[name].is_numeric()
        and (reader := date_reader(kind, facts.original_variable_types[own]))
    }
    labels = {
        name: _by_code(by_variable[own], types[name], decoder)
        for name, own in stored.items()
        if by_variable.get(own) and name not in dates
    }

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for values in _batches(path, read, [stored[name] for name in names]):
            yield pl.DataFrame(
                [_column(n, values.pop(stored[n]), types[n], decoder) for n in names]
            )

    days = (
        reader(pl.selectors.by_name(n).as_expr().cast(pl.Float64)).alias(n)
        for n, reader in dates.items()
    )
    return scan_batches(batches, types).with_columns(days), labels


def _from_catalog(
    path: Path, formats: Mapping[str, str | None], encoding: str | None
) -> dict[str, Any]:
    """SAS keeps value labels in a file of their own, under the name of each variable's format."""
    import pyreadstat

    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalog = next(filter(Path.exists, beside), None)
    if catalog is None:
        return {}
    with reading(catalog, Exception):
        facts = pyreadstat.read_sas7bcat(str(catalog), encoding=encoding, output_format="dict")[1]
    labels = {_format_name(name): own for name, own in facts.value_labels.items()}
    return {variable: labels.get(_format_name(own or "")) for variable, own in formats.items()}


def _format_name(text: str) -> str:
    """Without the width and the full stop, as in RACEF8."""
    return text.upper().rstrip("0123456789.")


def _declares_encoding(path: Path, kind: str) -> bool:
    """Stata's files are in UTF-8 from format 118 on. Transport files never say."""
    with reading(path), path.open("rb") as file:
        release = re.search(rb"<release>(\d+)", file.read(64))
    return bool(release and int(release[1]) >= 118) if kind == "dta" else kind != "xpt"


def _read(
    path: Path, kind: str, encoding: str | None, **options: Any
) -> tuple[dict[str, list[Any]], Any]:
    """Some rows as lists, and what the file says of itself. Dates stay numbers."""
    import pyreadstat

    reader = getattr(pyreadstat, "read_xport" if kind == "xpt" else f"read_{kind}")
    with reading(path, Exception):
        try:
            found: tuple[dict[str, list[Any]], Any] = reader(
                str(path),
                encoding=encoding,
                disable_datetime_conversion=True,
                output_format="dict",
                **options,
            )
        except UnicodeError:
            raise Decoder(path, encoding).error() from None
    return found


def _batches(
    path: Path, read: Callable[..., tuple[dict[str, list[Any]], Any]], columns: Sequence[str]
) -> Iterator[dict[str, list[Any]]]:
    done, stated = 0, read(metadataonly=True)[1].number_rows
    for index in count():
        wanted = max((CELLS if index else FIRST_CELLS) // len(columns), 1)
        values = read(usecols=[*columns], row_offset=done, row_limit=wanted)[0]
        size = len(values[columns[0]])
        done += size
        yield values
        if size < wanted or done == stated:
            break
    if stated is not None and stated > done:
        raise corrupt(path)


def _column(name: str, values: list[Any], dtype: pl.DataType, decoder: Decoder | None) -> pl.Series:
    if dtype != pl.String:
        return pl.Series(name, values, pl.Float64, strict=False).fill_nan(None).cast(dtype)
    text = pl.Series("text", values, pl.String, strict=False)
    if decoder is not None:
        accented = text.filter(text.str.len_bytes() > text.str.len_chars()).unique().to_list()
        text = text.replace(accented, _recoded(accented, decoder)) if accented else text
    return pl.select(trimmed(pl.lit(text))).to_series().alias(name)


def _recoded(texts: Sequence[str], decoder: Decoder | None) -> list[str]:
    """Texts that were read as `_BYTES`, in their real encoding."""
    if decoder is None or not texts:
        return [*texts]
    together = "\n".join(texts).encode(_BYTES) + b"\n"
    lines = iter(decoder.to_utf8(together).decode().split("\n"))
    return ["\n".join(next(lines) for _ in text.split("\n")) for text in texts]


def _by_code(
    labels: Mapping[Any, str], dtype: pl.DataType, decoder: Decoder | None
) -> dict[str, str]:
    codes = pl.Series(_recoded([*map(str, labels)], decoder), dtype=pl.String).str.strip_chars()
    if dtype.is_numeric():
        codes = pl.select(
            label(pl.lit(codes).cast(pl.Float64, strict=False), pl.Float64())
        ).to_series()
    pairs = zip(codes, _recoded([*labels.values()], decoder), strict=True)
    return {code: text.strip() for code, text in pairs if code and text.strip()}


def _refuse_broken_transport(path: Path, row_length: int) -> None:
    """ReadStat would read a second data set as rows of the first, and pass over half a row."""
    members, rows_start = 0, None
    with reading(path), path.open("rb") as file:
        # Headers start on a record's edge, so none is cut in two.
        while piece := file.read(_XPT_RECORD * 50_000):
            members += piece.count(b"HEADER RECORD*******MEMB")
            if rows_start is None and (at := piece.find(b"HEADER RECORD*******OBS")) >= 0:
                rows_start = file.tell() - len(piece) + at + _XPT_RECORD
        size = file.tell()
        file.seek(size - (size - (rows_start or 0)) % max(row_length, 1))
        left_over = file.read().strip()
    if members > 1:
        raise InputError(f"{named(path)} holds {members} data sets. Export each to its own file.")
    if size % _XPT_RECORD or left_over:
        raise corrupt(path)


def _refuse_shifted(path: Path, first_rows: Mapping[str, list[Any]]) -> None:
    """ReadStat takes the rows of the first page to start on a multiple of eight bytes.

    Some writers start them four bytes earlier. Each number is then made of two halves.
    """
    rows = [*zip(*first_rows.values(), strict=True)]
    if rows and all(any(map(_is_absurd, row)) for row in rows):
        raise InputError(
            f"{named(path)} has no padding before its first rows, so their numbers cannot be "
            "read. Save it again in SAS, or export it as CSV."
        )


def _is_absurd(value: object) -> bool:
    return isinstance(value, float) and (0 < abs(value) < 1e-100 or abs(value) > 1e100)
