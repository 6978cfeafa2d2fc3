"""Table formats, whose folders keep replaced files beside the live ones."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, missing_extra, quoted
from polars_fair.extracts.cloud import for_polars
from polars_fair.extracts.paths import named, reading

_DELTA, _ICEBERG = "_delta_log", "metadata/[!.]*.metadata.json*"
# Most formats are recognised by a file or folder in the table's root. Those in `_NAMES` are
# recognised by how their files and folders are named.
_MARKERS = {
    "Delta": _DELTA,
    "Iceberg": _ICEBERG,
    "Hudi": ".hoodie",
    "Paimon": "snapshot/snapshot-*",
    "Lance": "_versions/*.manifest",
}
_NAMES = {"Hive ACID": r"(base|(delete_)?delta_\d{7,})_\d{7,}", "DuckLake": "ducklake-"}
_ASK_CATALOG = (
    "so only its catalog knows the live rows. Name the metadata file that the catalog points to, "
    "or pass the pyiceberg Table to scan."
)


def is_table(folder: Path) -> bool:
    """Whether a folder is a table that can be read."""
    return any(folder.glob(_DELTA)) or any(folder.glob(_ICEBERG))


def refuse_inside_tables(files: Sequence[Path]) -> None:
    """Refuse files inside a table's folder. Only its log tells which of them are still live."""
    data = [p.resolve() for p in files if p.suffix in (".parquet", ".orc", ".avro", ".lance", "")]
    folders = dict.fromkeys(folder for path in data for folder in path.parents)
    found = [
        (kind, folder)
        for folder in folders
        for kind, marker in _MARKERS.items()
        if any(folder.glob(marker))
    ]
    for kind, pattern in _NAMES.items():
        found += ((kind, p.parent) for p in (*folders, *data) if re.match(pattern, p.name))
    for kind, root in found:
        advice = "Name that folder itself" if is_table(root) else "Export its live rows as Parquet"
        raise InputError(
            f"The files are inside the {kind} table {named(root)}, which keeps replaced and "
            f"deleted rows beside the live ones. {advice}."
        )


def scan_table(path: Path) -> pl.LazyFrame:
    """The live rows of a Delta or Iceberg table, from its folder or an Iceberg metadata file."""
    delta = any(path.glob(_DELTA))
    if not find_spec("deltalake" if delta else "pyiceberg"):
        raise missing_extra(f"The {'Delta' if delta else 'Iceberg'} table {named(path)}", "lake")
    with reading(path, Exception):
        return _scan_delta(path) if delta else _scan_iceberg(path)


def _scan_delta(folder: Path) -> pl.LazyFrame:
    from deltalake.exceptions import DeltaError, DeltaProtocolError

    try:
        source, options = for_polars(folder.resolve())
        plan = pl.scan_delta(source, storage_options=options)
        plan.collect_schema()
    except DeltaError as error:
        # A feature that is unknown to the library gets the same error as a damaged log.
        logs = (log.read_text("latin-1") for log in sorted(folder.glob(f"{_DELTA}/*.json")))
        feature_lists = [
            match for log in logs for match in re.findall(r'"readerFeatures": ?\[(.+?)]', log)
        ]
        features = re.findall(r"[\w-]+", feature_lists[-1]) if feature_lists else []
        if not features and not isinstance(error, DeltaProtocolError):
            raise
        raise InputError(
            f"The Delta table {named(folder)} needs a feature that the reader lacks, among "
            f"{quoted(features or ['columnMapping'])}. Count it with polars_fair.spark, or export "
            "its live rows as Parquet."
        ) from None
    return plan


def _scan_iceberg(path: Path) -> pl.LazyFrame:
    from pyiceberg.table import StaticTable

    metadata = _current_metadata(path) if path.is_dir() else path
    table = StaticTable.from_metadata(str(metadata.resolve()))
    if (
        path.is_dir()
        and Path(re.sub("^file:(//)?", "", table.location())).resolve() != path.resolve()
    ):
        raise InputError(f"The Iceberg table {named(path)} was moved, {_ASK_CATALOG}")
    return pl.scan_iceberg(table)


def _current_metadata(folder: Path) -> Path:
    """The metadata file that the version hint names.

    The highest number cannot be trusted, since a write that failed can leave such a file.
    """
    hint = folder / "metadata" / "version-hint.text"
    if not hint.exists():
        raise InputError(f"The Iceberg table {named(folder)} has no {hint.name}, {_ASK_CATALOG}")
    version = hint.read_text("utf-8").strip().partition(".")[0]
    found = [
        p for p in folder.glob(_ICEBERG) if p.name.partition(".")[0] in (version, f"v{version}")
    ]
    if len(found) != 1:
        raise InputError(f"{named(hint)} names no one metadata file, {_ASK_CATALOG}")
    return found[0]
