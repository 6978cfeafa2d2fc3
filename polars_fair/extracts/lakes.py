"""Table formats, whose folders keep replaced files beside the live ones."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, missing_extra
from polars_fair.extracts.paths import named, reading

_DELTA, _ICEBERG = "_delta_log", "metadata/*.metadata.json*"
# What a table's root holds, or else how what is in it is named.
_MARKERS = {
    "Delta": _DELTA,
    "Iceberg": _ICEBERG,
    "Hudi": ".hoodie",
    "Paimon": "snapshot/snapshot-*",
    "Lance": "_versions/*.manifest",
}
_NAMES = {"Hive ACID": r"(base|(delete_)?delta_\d{7,})_\d{7,}", "DuckLake": "ducklake-"}


def is_table(folder: Path) -> bool:
    """Whether a folder is a table that can be read."""
    return any(folder.glob(_DELTA)) or any(folder.glob(_ICEBERG))


def refuse_inside_tables(files: Sequence[Path]) -> None:
    """Refuse data files that only their table's log can tell from replaced ones."""
    data = [p.resolve() for p in files if p.suffix in (".parquet", ".orc", ".avro", ".lance", "")]
    folders = dict.fromkeys(folder for path in data for folder in path.parents)
    found = [(kind, f) for f in folders for kind, own in _MARKERS.items() if any(f.glob(own))]
    for kind, pattern in _NAMES.items():
        found += ((kind, p.parent) for p in (*folders, *data) if re.match(pattern, p.name))
    for kind, root in found:
        advice = "Name that folder itself" if is_table(root) else "Export its live rows as Parquet"
        raise InputError(
            f"The files are inside the {kind} table {named(root)}, which keeps replaced and "
            f"deleted rows beside the live ones. {advice}."
        )


def scan_table(folder: Path) -> pl.LazyFrame:
    """The live rows of a Delta or Iceberg table."""
    delta = any(folder.glob(_DELTA))
    if not find_spec("deltalake" if delta else "pyiceberg"):
        raise missing_extra(f"The {'Delta' if delta else 'Iceberg'} table {named(folder)}", "lake")
    with reading(folder, Exception):
        plan = pl.scan_delta(str(folder.resolve())) if delta else _scan_iceberg(folder.resolve())
        plan.collect_schema()
    return plan


def _scan_iceberg(folder: Path) -> pl.LazyFrame:
    """Without its catalog, a table's current state is the metadata with the highest number."""
    from pyiceberg.table import StaticTable

    versions = {p: int(re.findall(r"\d+", p.name + "0")[0]) for p in folder.glob(_ICEBERG)}
    last = max(versions.values())
    newest = [path for path, number in versions.items() if number == last]
    table = StaticTable.from_metadata(str(newest[0]))
    # Two tables can share a folder, when one was dropped and made again.
    first = [path for path, number in versions.items() if number == min(versions.values())]
    home = Path(re.sub("^file:(//)?", "", table.location()))
    if newest[1:] or first[1:] or home.resolve() != folder:
        fault = "was moved" if home.resolve() != folder else "has rival versions of its metadata"
        raise InputError(
            f"The Iceberg table {named(folder)} {fault}, so only its catalog knows the live rows. "
            "Load it there, and pass pl.scan_iceberg(table)."
        )
    return pl.scan_iceberg(table)
