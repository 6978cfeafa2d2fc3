"""The columns that folders such as `site=A` give to the files in them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from polars_fair.errors import InputError
from polars_fair.extracts.header import folded
from polars_fair.extracts.paths import named, reading
from polars_fair.formats.dates import without_midnight
from polars_fair.formats.labels import as_if_typed, label
from polars_fair.lazy.collecting import collect

_PLAIN = re.compile(r"\w[\w -]*=[\w .-]+")


@dataclass(frozen=True)
class Folders:
    """The folders such as `site=A` in one file's path, as mappings from column to value.

    Attributes:
        all_values: Every such folder in the path.
        below_root: Those below the folder that the caller named. If the file has the same column,
            the two must agree.
        as_columns: Those that become columns, if the file lacks them.
        are_plain: Whether the names are so simple that Polars reads all of them as we do.
    """

    all_values: Mapping[str, str | None]
    below_root: Mapping[str, str | None]
    as_columns: Mapping[str, str | None]
    are_plain: bool


def folders_of(
    files: Sequence[tuple[Path, Path]], wanted: Sequence[str], *, single_file: bool
) -> dict[Path, Folders]:
    """The partition folders of each file.

    A folder such as `site=A` becomes a column if it is below the folder that the caller named, if
    the caller named `lake/site=A` itself or files in several such folders, or if the column is
    wanted.

    Args:
        files: Each file, with the folder that was named for it.
        wanted: The columns that the caller asked for.
        single_file: Whether the caller named just one file. Then only wanted columns are added.
    """
    levels = zip(*(root.parts for _, root in files), strict=False)
    shared = [names[0] for names in takewhile(lambda names: len({*names}) == 1, levels)]
    while shared and "=" in shared[-1] and not single_file:
        shared.pop()
    asked, found = {*map(folded, wanted)}, {}
    for path, root in files:
        all_values, below_root, below_shared = (
            _pairs(path.parts[n:-1]) for n in (0, len(root.parts), len(shared))
        )
        as_columns = {
            key: value
            for key, value in all_values.items()
            if key in below_shared or folded(key) in asked
        }
        plain = all(_PLAIN.fullmatch(name) for name in path.parts[:-1] if "=" in name)
        found[path] = Folders(all_values, below_root, as_columns, plain)
    return found


def _pairs(folders: Sequence[str]) -> dict[str, str | None]:
    return {
        unquote(key): None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for key, equals, value in (folder.partition("=") for folder in folders)
        if key and equals
    }


def check_agreement(path: Path, plan: pl.LazyFrame, folders: Folders) -> None:
    """Refuse a file in which a column disagrees with the folder of the same name."""
    for index, (name, dtype) in enumerate(plan.collect_schema().items()):
        if name in folders.below_root:
            with reading(path):
                found = collect(plan.select(label(pl.nth(index).unique(), dtype))).to_series()
            texts = pl.concat([found, pl.Series([folders.below_root[name]], dtype=pl.String)])
            # Writers spell numbers, times and Booleans in their own ways.
            text = without_midnight(pl.lit(texts).fill_null("").str.strip_chars())
            meant = as_if_typed(text).str.to_lowercase().str.replace(r"(\+00:00|z)$", "")
            if pl.select(meant.n_unique()).item() > 1:
                raise InputError(
                    f"Column {name!r} of {named(path)} disagrees with the folder that the file is "
                    "in. Move the file, or rename the folder or the column.",
                    column=name,
                )
