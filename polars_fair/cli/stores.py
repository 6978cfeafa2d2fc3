"""`--partition-by`: write to a store, and check that its files were all counted the same way."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from polars_fair.cli.command import DEFINITION, Arguments
from polars_fair.errors import InputError, arg, bad_argument
from polars_fair.extracts.listing import expand
from polars_fair.extracts.paths import named
from polars_fair.options import Counting, Preparing
from polars_fair.options.values import as_list
from polars_fair.storage.deliveries import rows_in
from polars_fair.storage.store import (
    Settings,
    check_store,
    differing_options,
    keep_only,
    settings_of,
    write_store,
)

# These options only refuse some extracts or say how to read them, so a store's files may differ
# in them.
_NO_EFFECT_ON_COUNTS = ("incomplete", "max_groups", "max_strata", "date_format")
_DEFINING_OPTIONS = (
    *(
        o.name
        for section in (Counting, Preparing)
        for o in section.options()
        if o.name not in _NO_EFFECT_ON_COUNTS
    ),
    *("partition_by", "min_count"),
)
# A job often gives these on the command line, so a configuration file need not have them.
_OFTEN_TYPED = ("period", "partition_by", "min_count")


def settings(arguments: Arguments, table: pl.DataFrame | None = None) -> Settings:
    """The values of the options that decide the counts, as a store records them.

    If the input is `--counts`, the options that made it are unknown. The table's columns, models,
    thresholds, attributes and score range are recorded to stand for them.
    """
    found = {name: _canonical(arguments.get(name)) for name in _DEFINING_OPTIONS}
    found["partition_by"] = arguments.get("partition_by")
    if table is None:
        return {
            n: value for n, value in found.items() if "counts" not in arguments or n in arguments
        }
    kinds = table.select(
        n for n in ("model", "threshold", "attribute", "range_low", "range_high") if n in table
    )
    stored = [sorted(table.columns), _canonical(kinds.unique().rows())]
    return found | {"counts": stored if "counts" in arguments else None}


def _canonical(value: object) -> object:
    """Sort any lists in a value, since the order of an option's values changes no count."""
    if isinstance(value, Mapping):
        return {str(key): _canonical(item) for key, item in value.items()}
    return sorted(value, key=str) if isinstance(value, list) else value


def check_output(arguments: Arguments, inputs: list[Path]) -> None:
    """Check that the store can be written to, before any row is read."""
    if "min_count" in arguments:
        raise InputError(
            f"{arg('min_count')} would merge groups in the store for good, and hide their gaps "
            "from check and trend. Give it to the commands that show results: in a configuration "
            "file, under [check], [trend] and [report].",
            argument="min_count",
        )
    if "output" not in arguments:
        raise bad_argument("partition_by", "needs the store's folder in --output.")
    folder = check_store(arguments["output"], settings(arguments)).resolve()
    if any(folder in path.resolve().parents for path in inputs):
        raise bad_argument("output", f"{arguments['output']!r} holds the inputs. Name another.")


def refuse_other_definition(arguments: Arguments, paths: list[str]) -> None:
    """Refuse a store that was not counted as the configuration file now says."""
    configured = {
        n: _canonical(v) for n, v in arguments.get(DEFINITION, {}).items() if n in _DEFINING_OPTIONS
    }
    if "sensitive" in configured:
        # A file with `sensitive` defines the whole audit. So a key that it lacks is compared too:
        # it may have been removed since the store was written.
        configured = (
            dict.fromkeys(name for name in _DEFINING_OPTIONS if name not in _OFTEN_TYPED)
            | configured
        )
    configured.pop("by", None)
    for file in expand(as_list(paths), arguments.get("storage_options")) if configured else ():
        if not (recorded := settings_of(file)) or recorded.get("counts"):
            continue
        # A score table is stored with no threshold, and can be cut at any.
        expected = {
            n: value
            for n, value in configured.items()
            if n != "threshold" or recorded.get("threshold")
        }
        if changed := differing_options(expected, recorded):
            raise InputError(
                f"{named(file)} was counted with another {', '.join(changed)} than --config has, "
                "so it is not the audit that the file defines. Count every period again into a new "
                "folder, or put the stored values in the file.",
                argument="config",
            )


def write(table: pl.DataFrame, arguments: Arguments) -> list[str]:
    """Write a table to the store in `--output`, and give the lines that say what was done."""
    folder, names, lines = arguments["output"], arguments["partition_by"], []
    wanted = keep_only(table, names, arguments["only"]) if "only" in arguments else table
    if left_out := rows_in(table) - rows_in(wanted):
        lines.append(
            f"Left out {left_out:,} row{'' if left_out == 1 else 's'} that --only does not name."
        )
    replace = bool(arguments.get("replace"))
    written = write_store(wanted, folder, names, settings(arguments, table), replace=replace)
    lines += [f"The version before is kept in {path}" for path in written.kept]
    return [*lines, f"Wrote {written.files:,} file{'' if written.files == 1 else 's'} in {folder}"]
