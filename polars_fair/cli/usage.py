"""Refuse a combination of options before any file is read."""

from polars_fair.cli.command import Arguments, arguments_in
from polars_fair.errors import InputError, bad_argument, dashed
from polars_fair.options.rows import ON_TABLES_TOO, Counting, Preparing, ReadOptions
from polars_fair.privacy.pooling import check_min_count

ALREADY_COUNTED = "cannot apply to --counts, which are already counted."


def check_usage(arguments: Arguments) -> None:
    """The checks that apply to every command that reads files."""
    if bool(arguments.get("files")) == ("counts" in arguments):
        raise InputError(
            "Name either files of patient rows, right after the command, or --counts files."
        )
    if "counts" in arguments:
        for_rows = arguments_in(arguments, Counting, Preparing, ReadOptions)
        if stray := [name for name in for_rows if name not in (*ON_TABLES_TOO, "threshold")]:
            raise InputError(f"{', '.join(map(dashed, stray))} {ALREADY_COUNTED}")
    for name in ("only", "replace"):
        if name in arguments and "partition_by" not in arguments:
            raise bad_argument(name, "applies to a store, which needs --partition-by.")
    if "min_count" in arguments:
        check_min_count(arguments["min_count"])
