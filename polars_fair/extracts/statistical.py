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
from polars_fair.extracts.values import trimmed
from polars_fair.formats.labels import label
from polars_fair.lazy.streaming import scan_batches

# For each column, the label of each code. A code is written as it would be in a group's label.
ValueLabels: TypeAlias = Mapping[str, Mapping[str, str]]

# The numbers of cells in the first batch and in later ones. Large batches take memory, since each
# value is a Python object until its batch is whole. Small ones take time, since some formats cannot
# seek to a batch.
FIRST_CELLS, CELLS = 100_000, 3_000_000
_TYPES = {"string": pl.String(), "float": pl.Float32(), "double": pl.Float64()}
_XPT_RECORD = 80
# This encoding maps every byte to a character, so the original bytes can be recovered.
_BYTES = "ISO-8859-1"


def scan_statistical(
    path: Path, kind: str, encoding: str | None
) -> tuple[pl.LazyFrame, ValueLabels]:
    """The file's codes, and their labels."""
    try:
        import_module("pyreadstat")
    except ImportError:
        raise missing_extra(f"Reading {named(path)}", "stats") from None
    decode_ourselves = encoding is not None or not _declares_encoding(path, kind)
    decoder = Decoder(path, encoding) if decode_ourselves else None
    read_as = _BYTES if decode_ourselves else None
    read = partial(_read, path, kind, read_as)
    first_rows, metadata = read(row_limit=2)
    if kind == "xpt":
        _refuse_broken_transport(path, sum(metadata.variable_storage_width.values()))
    if kind == "sas7bdat":
        _refuse_shifted(path, first_rows)
    stored_names = dict(
        zip(_recoded(metadata.column_names, decoder), metadata.column_names, strict=True)
    )
    types = {
        n: _TYPES.get(metadata.readstat_variable_types[variable], pl.Int64())
        for n, variable in stored_names.items()
    }
    by_variable = metadata.variable_value_labels
    if kind in ("sas7bdat", "xpt"):
        by_variable = _from_catalog(path, metadata.original_variable_types, read_as)
    dates = {
        name: reader
        for name, variable in stored_names.items()
        if types[name].is_numeric()
        and (reader := date_reader(kind, metadata.original_variable_types[variable]))
    }
    labels = {
        name: _by_code(by_variable[variable], types[name], decoder)
        for name, variable in stored_names.items()
        if by_variable.get(variable) and name not in dates
    }

    def batches(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for values in _batches(path, read, [stored_names[name] for name in names]):
            yield pl.DataFrame(
                [_column(n, values.pop(stored_names[n]), types[n], decoder) for n in names]
            )

    date_columns = (
        reader(pl.selectors.by_name(n).as_expr().cast(pl.Float64)).alias(n)
        for n, reader in dates.items()
    )
    return scan_batches(batches, types).with_columns(date_columns), labels


def _from_catalog(
    path: Path, formats: Mapping[str, str | None], encoding: str | None
) -> dict[str, Any]:
    """SAS keeps value labels in a file of their own, under the name of each variable's format."""
    import pyreadstat

    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalog = next(filter(Path.exists, candidates), None)
    if catalog is None:
        return {}
    with reading(catalog, Exception):
        metadata = pyreadstat.read_sas7bcat(str(catalog), encoding=encoding, output_format="dict")[
            1
        ]
    labels = {_format_name(name): by_code for name, by_code in metadata.value_labels.items()}
    return {
        variable: labels.get(_format_name(sas_format or ""))
        for variable, sas_format in formats.items()
    }


def _format_name(text: str) -> str:
    """A SAS format's name without its width and full stop: `RACEF8.` gives `RACEF`."""
    return text.upper().rstrip("0123456789.")


def _declares_encoding(path: Path, kind: str) -> bool:
    """Stata's files are in UTF-8 from format 118 on. Transport files never say."""
    with reading(path), path.open("rb") as file:
        release = re.search(rb"<release>(\d+)", file.read(64))
    return bool(release and int(release[1]) >= 118) if kind == "dta" else kind != "xpt"


def _read(
    path: Path, kind: str, encoding: str | None, **options: Any
) -> tuple[dict[str, list[Any]], Any]:
    """Some rows as a list for each column, and the file's metadata. Dates stay numbers."""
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
    rows_read, declared_rows = 0, read(metadataonly=True)[1].number_rows
    for index in count():
        batch_rows = max((CELLS if index else FIRST_CELLS) // len(columns), 1)
        values = read(usecols=[*columns], row_offset=rows_read, row_limit=batch_rows)[0]
        size = len(values[columns[0]])
        rows_read += size
        yield values
        if size < batch_rows or rows_read == declared_rows:
            break
    if declared_rows is not None and declared_rows > rows_read:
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
    """Refuse a SAS transport file that has several data sets, or is truncated.

    ReadStat would read a second data set as rows of the first, and silently drop half a row.
    """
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
    """Refuse a SAS file whose first rows ReadStat has read from the wrong offset.

    ReadStat expects the rows of the first page to start on a multiple of eight bytes. Some writers
    start them four bytes earlier. Each number is then made of halves of two others, and is absurdly
    large or small.
    """
    rows = [*zip(*first_rows.values(), strict=True)]
    if rows and all(any(map(_is_absurd, row)) for row in rows):
        raise InputError(
            f"{named(path)} has no padding before its first rows, so their numbers cannot be "
            "read. Save it again in SAS, or export it as CSV."
        )


def _is_absurd(value: object) -> bool:
    return isinstance(value, float) and (0 < abs(value) < 1e-100 or abs(value) > 1e100)
