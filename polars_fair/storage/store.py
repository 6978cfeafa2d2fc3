"""A folder with one file for each period, in which a job can be run again.

Each file is replaced whole, and holds the settings that it was counted with. A lock is held only
while those are checked and the files are written, so jobs count at the same time. The version that
a file replaces is kept in a hidden folder, which readers pass over.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, arg, bad_argument, dashed
from polars_fair.extracts.listing import files_in
from polars_fair.extracts.paths import format_of, named, reading
from polars_fair.formats.dates import dated_only, first_day, without_midnight
from polars_fair.formats.labels import as_if_typed, label
from polars_fair.formats.spellings import likeness
from polars_fair.options import Counting, Preparing
from polars_fair.storage.deliveries import refuse_loss
from polars_fair.storage.export import SUFFIXES, write_table
from polars_fair.storage.output import replacing

Settings = Mapping[str, object]

MOST_FILES = 10_000
_METADATA_KEY, _LOCK, _REPLACED = "polars-fair settings", ".lock", ".replaced"
_FILE_PATTERN = "counts-*.parquet"
_DEFAULTS = {
    option.name: option.default for section in (Counting, Preparing) for option in section.options()
}
_SAFE_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Written:
    """What a job wrote to a store.

    Attributes:
        files: How many files it wrote.
        kept: The backup copies of the files whose counts it changed.
    """

    files: int
    kept: Sequence[Path]


def is_store(folder: Path) -> bool:
    """Whether `write_store` made a folder. A copy of one may lack the hidden lock."""
    first = next(folder.glob(_FILE_PATTERN), None)
    if first is None or settings_of(first) is None:
        return False
    return (folder / _LOCK).exists() or all(
        entry.match(_FILE_PATTERN) for entry in folder.glob("[!.]*")
    )


def refuse_inside_store(target: Path) -> None:
    """Refuse an output that every later reader of a store would take for more counts."""
    if folder := next(filter(is_store, target.parents), None):
        raise InputError(
            f"{named(target)} is inside the store {named(folder)}, and would be read as a part of "
            "it. Write it elsewhere.",
            argument="output",
        )


def refuse_strays(tables: Sequence[tuple[Path, pl.DataFrame]]) -> None:
    """Refuse a file that something else put in a store, such as the total of the store's files.

    Such a file may still be read alone.
    """
    for folder in filter(is_store, dict.fromkeys(path.parent for path, _ in tables)):
        inside = [(path, table) for path, table in tables if folder in path.parents]
        if len(inside) < 2:
            continue
        for path, table in inside:
            names = (settings_of(path) or {}).get("partition_by")
            if not isinstance(names, list) or path != folder / _file_name(_key_in(table, names)):
                raise InputError(
                    f"{named(path)} is not one of its store's own files, so its patients may count "
                    "twice. Move it out of that folder."
                )


def check_store(path: str, settings: Settings) -> Path:
    """Refuse a folder that is not a store, or that was counted with other values of `settings`."""
    folder = Path(path).expanduser()
    if folder.is_file() or (folder.suffix.lower() in SUFFIXES and not folder.is_dir()):
        raise InputError(f"{arg('partition_by')} writes a folder, not the file {path!r}.")
    if not folder.absolute().parent.is_dir():
        raise InputError(f"Cannot write {path!r}: the folder above it does not exist.")
    refuse_inside_store(folder.resolve())
    for file in files_in(folder) if folder.exists() else ():
        if (stored := settings_of(file)) is None or file.parent != folder:
            fault = f"{named(file)} was not written there by {arg('partition_by')}"
            raise InputError(f"{fault}, and would be added to the counts. Name another folder.")
        if differences := differing_options(settings, stored):
            raise InputError(
                f"The store {path!r} was counted with another {', '.join(differences)}, and these "
                "would not add up with it. Nothing was written. Use its settings, or a new folder.",
                argument="output",
            )
    return folder


def differing_options(requested: Settings, stored: Settings) -> list[str]:
    """The options whose values differ from the stored settings, each with its stored value."""

    def value(settings: Settings, name: str) -> object:
        """A setting that was not given, or that an older release did not record, is its default."""
        return _DEFAULTS.get(name) if settings.get(name) in (None, []) else settings[name]

    requested = json.loads(json.dumps(requested))
    # A job with no `score_range` refused any score that a range would have excluded, so a later job
    # may add a range to counts at a threshold. A score table's bins span the range, so there only
    # the default, 0 to 1, may be added.
    if stored.get("score_range") is None and (
        stored.get("threshold") or requested.get("score_range") == [0, 1]
    ):
        requested.pop("score_range", None)
    return [
        f"{dashed(name)} ({json.dumps(stored.get(name), ensure_ascii=False)})"
        for name in requested
        if value(requested, name) != value(stored, name)
    ]


def settings_of(file: Path) -> Settings | None:
    """What a file of a store was counted with; None for any other file."""
    if format_of(file) != "parquet":
        return None
    with reading(file, json.JSONDecodeError), file.open("rb") as opened:
        found: Settings | None = json.loads(
            pl.read_parquet_metadata(opened).get(_METADATA_KEY, "null")
        )
    return found


def keep_only(table: pl.DataFrame, names: Sequence[str], wanted: Sequence[str]) -> pl.DataFrame:
    """Keep the rows that have the wanted stratum values.

    Args:
        table: The counts.
        names: The stratum columns to look in.
        wanted: The values to keep. A year, quarter or month, such as 2025-03, matches every date in
            it.
    """
    kept: dict[str, pl.Series] = {}
    for value in wanted:
        matches = {name: _matches_value(_texts(table[name]), value) for name in names}
        if not any(rows.any() for rows in matches.values()):
            fault = f"names {value!r}, which no row has as its {' or '.join(map(repr, names))}."
            raise bad_argument("only", f"{fault} Nothing was written.")
        kept |= {name: rows | kept.get(name, False) for name, rows in matches.items() if rows.any()}
    return table.filter(*kept.values())


def _matches_value(texts: pl.Series, value: str) -> pl.Series:
    text = pl.lit(texts)
    day, first = (
        first_day(text),
        first_day(pl.lit(f"{value}-01" if re.fullmatch(r"\d{4}", value) else value)),
    )
    spans = {"1y": r"\d{4}", "1q": r"\d{4}.?Q\d", "1mo": r"\d{4}(\d\d|\D\d\d?)"}
    span = next((length for length, pattern in spans.items() if re.fullmatch(pattern, value)), "1d")
    within = day.dt.truncate(span) == first
    same = _meaning(text) == _meaning(pl.lit(value))
    return pl.select((same | within).fill_null(False)).to_series()


def write_store(
    table: pl.DataFrame, path: str, names: Sequence[str], settings: Settings, *, replace: bool
) -> Written:
    """Write a table to a store, with a file for each combination of the partition columns.

    Args:
        table: The counts.
        path: The store's folder.
        names: The stratum columns to partition by.
        settings: What the table was counted with. Each file records them.
        replace: Whether a stored file may lose patients. If not, and one would, nothing is written.
    """
    from filelock import FileLock

    keys = pl.DataFrame([_texts(table[name]).alias(str(i)) for i, name in enumerate(names)])
    if with_nulls := [name for name, column in zip(names, keys, strict=True) if column.has_nulls()]:
        raise InputError(
            f"Some rows have no {with_nulls[0]!r}, so the next job's would replace them. Nothing "
            "was written. Leave those rows out of the extract, or name the periods in "
            f"{arg('only')}.",
            column=with_nulls[0],
            argument="partition_by",
        )
    parts = keys.with_row_index().group_by(keys.columns, maintain_order=True).agg("index")
    if parts.height > MOST_FILES:
        fault = f"would write more than {MOST_FILES:,} files. Use a period, such as the month."
        raise InputError(f"{arg('partition_by')} {fault}", argument="partition_by")
    folder = check_store(path, settings)
    folder.mkdir(exist_ok=True)
    with FileLock(folder / _LOCK):
        check_store(path, settings)
        _refuse_respelled(folder, names, parts.drop("index"))
        delivered = {folder / _file_name(texts): table[rows] for *texts, rows in parts.iter_rows()}
        stored = {file: _read(file) for file in delivered if file.exists()}
        if not replace:
            for file, old in stored.items():
                refuse_loss(file, old, delivered[file], names)
        changed = [file for file, old in stored.items() if not _same_counts(old, delivered[file])]
        backups = _back_up(changed, folder)
        for file, part in delivered.items():
            write_table(part, file, {_METADATA_KEY: json.dumps(settings)})
    return Written(parts.height, backups)


def _read(file: Path, rows: int | None = None) -> pl.DataFrame:
    with reading(file):
        return pl.read_parquet(file, n_rows=rows, glob=False, hive_partitioning=False)


def _same_counts(old: pl.DataFrame, new: pl.DataFrame) -> bool:
    """Compare to 10 digits, since the last digits of a float sum vary from run to run."""
    one, other = (table.with_columns(pl.col(pl.Float64).round_sig_figs(10)) for table in (old, new))
    return one.equals(other)


def _back_up(files: Sequence[Path], folder: Path) -> list[Path]:
    """Copy some files, under their own names, so that copying one back undoes a job."""
    backup_folder = folder / _REPLACED / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
    for file in files:
        backup_folder.mkdir(parents=True, exist_ok=True)
        with replacing(backup_folder / file.name) as partial:
            shutil.copyfile(file, partial)
            shutil.copymode(file, partial)
    return [backup_folder / file.name for file in files]


def _texts(column: pl.Series) -> pl.Series:
    """A stratum column as text.

    A month gives the same text, and so the same file, whether an extract holds it as a date, a time
    at midnight or text.
    """
    return pl.select(
        without_midnight(label(pl.lit(column.alias("value")), column.dtype))
    ).to_series()


def _refuse_respelled(folder: Path, names: Sequence[str], keys: pl.DataFrame) -> None:
    """Refuse a new spelling of a value that already has a file.

    Site 001 delivered again as 1 would get a second file, and its patients would count twice.
    """
    delivered = {folder / _file_name(texts): texts for texts in keys.iter_rows()}
    new_meanings = {
        *_meanings([texts for file, texts in delivered.items() if not file.exists()], names)
    }
    other_files = sorted({*files_in(folder)} - delivered.keys()) if new_meanings else []
    stored_meanings = _meanings([_key_in(_read(file, 1), names) for file in other_files], names)
    for file, meaning in zip(other_files, stored_meanings, strict=True):
        if meaning in new_meanings:
            raise InputError(
                f"This extract spells the {' or '.join(map(repr, names))} of {named(file)} another "
                "way, so its patients would count twice. Nothing was written. Spell it as before, "
                "or delete that file.",
                argument="partition_by",
            )


def _key_in(part: pl.DataFrame, names: Sequence[str]) -> list[str]:
    return [_texts(part[name].head(1)).item() for name in names]


def _meaning(text: pl.Expr) -> pl.Expr:
    """A key that is equal for all spellings of one value."""
    return pl.coalesce(first_day(dated_only(text)).cast(pl.String), likeness(as_if_typed(text)))


def _meanings(keys: Sequence[Sequence[str]], names: Sequence[str]) -> list[tuple[str, ...]]:
    table = pl.DataFrame(keys, {str(i): pl.String for i in range(len(names))}, orient="row")
    return table.select(_meaning(pl.col(name)).alias(name) for name in table.columns).rows()


def _file_name(texts: Sequence[str]) -> str:
    """The name of the file for some partition values, safe and distinct on any disk.

    Values that are long, or hold anything but small letters, digits and dashes, are simplified and
    get a hash.
    """
    name = "_".join(texts)
    if len(name) > _LONGEST_NAME or not all(map(_SAFE_NAME.fullmatch, texts)):
        digest = hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:20]
        name = f"{re.sub('[^a-z0-9]+', '-', name.lower())[:_LONGEST_NAME]}--{digest}"
    return f"counts-{name}.parquet"
