"""Refuse a combination of options before any file is read."""

from polars_fair.cli.command import Arguments, arguments_in
from polars_fair.errors import InputError, bad_argument, dashed
from polars_fair.options.database import InDatabase
from polars_fair.options.rows import ON_TABLES_TOO, Counting, Preparing, ReadOptions
from polars_fair.privacy.pooling import check_min_count

ALREADY_COUNTED = "cannot apply to --counts, which are already counted."


def check_usage(arguments: Arguments) -> None:
    """The checks that apply to every command that reads files."""
    inputs = (bool(arguments.get("files")), "counts" in arguments, names_database_rows(arguments))
    if sum(inputs) != 1:
        raise InputError(
            "Name either files of patient rows, right after the command, or --counts files, or a "
            "database's --table or --select."
        )
    if not names_database_rows(arguments) and (unused := [*arguments_in(arguments, InDatabase)]):
        raise bad_argument(unused[0], "applies to rows in --table or --select.")
    if "counts" in arguments:
        for_rows = arguments_in(arguments, Counting, Preparing, ReadOptions)
        if stray := [
            name
            for name in for_rows
            if name not in (*ON_TABLES_TOO, "threshold", "storage_options")
        ]:
            raise InputError(f"{', '.join(map(dashed, stray))} {ALREADY_COUNTED}")
    for name in ("only", "replace"):
        if name in arguments and "partition_by" not in arguments:
            raise bad_argument(name, "applies to a store, which needs --partition-by.")
    if "min_count" in arguments:
        check_min_count(arguments["min_count"])


def names_database_rows(arguments: Arguments) -> bool:
    """Whether the rows are in a database."""
    return "table" in arguments or "select" in arguments
