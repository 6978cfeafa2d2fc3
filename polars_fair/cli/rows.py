"""Open the patient rows that the options name, so that a command can count them in one pass."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar, get_args

import polars as pl

from polars_fair.cli.command import Arguments
from polars_fair.cli.paths import input_paths
from polars_fair.cli.prepared import Prepared
from polars_fair.cli.process import progress
from polars_fair.cli.usage import check_usage, names_database_rows
from polars_fair.errors import InputError, bad_argument, dashed, warn
from polars_fair.extracts.cloud import CloudPath
from polars_fair.extracts.extract import ColumnRoles, open_extract
from polars_fair.extracts.listing import expand
from polars_fair.extracts.paths import corrupt, format_of, named, reading
from polars_fair.extracts.values import with_typed_strata
from polars_fair.formats.labels import is_text
from polars_fair.formats.spellings import likeness
from polars_fair.formats.stored import Collected
from polars_fair.lazy.collecting import collect
from polars_fair.options.database import DATABASE_VARIABLE, InDatabase
from polars_fair.options.declaring import Role
from polars_fair.options.rows import Counting, ReadOptions
from polars_fair.options.values import as_list
from polars_fair.request.attributes import Grouping
from polars_fair.request.resolve import Request
from polars_fair.sql.opening import rows_in

if TYPE_CHECKING:
    from polars_fair.sql.totals import DatabaseRows

Resolved = TypeVar("Resolved", bound=Request)


@dataclass(frozen=True)
class PatientRows(Generic[Resolved]):
    """Some files, ready to be counted.

    Attributes:
        request: What to count of them.
        no_rows: The error for an extract that turns out to be empty.
        untyped: Whether every value was read as text, as from a CSV file.
    """

    request: Resolved
    no_rows: InputError
    untyped: bool

    def tidied(self, table: Collected) -> Collected:
        """Apply `tidied_frame` to a counts or score table."""
        return replace(table, frame=self.tidied_frame(table.frame))

    def tidied_frame(self, table: pl.DataFrame) -> pl.DataFrame:
        """Refuse an empty table, and give strata that were read as text their types."""
        if table.is_empty():
            raise self.no_rows
        grouping = self.request.grouping
        _warn_of_strata(table, grouping)
        strata = [column.name for column in grouping.strata]
        return with_typed_strata(table, strata) if self.untyped else table


@contextmanager
def patient_rows(
    arguments: Arguments, resolve: Callable[..., Resolved], needed: Sequence[str]
) -> Iterator[PatientRows[Resolved]]:
    """Open the rows. Count them inside the block, which explains any failure to read them.

    Args:
        arguments: The command's arguments.
        resolve: Takes a frame, the `Counting` options and `now`, and gives the request.
        needed: The options that the count cannot do without.
    """
    check_usage(arguments)
    if absent := [dashed(name) for name in needed if name not in arguments]:
        raise InputError(
            f"Patient rows need {' and '.join(absent)}. For stored counts, pass --counts FILE."
        )
    wanted, roles, prepared = _columns(arguments)
    options, counting = ReadOptions.of({**arguments, "wanted": wanted}), Counting.of(arguments)
    if names_database_rows(arguments):
        with input_paths(arguments), progress("Counting"), _in_database(arguments, wanted) as found:
            counted = prepared.added_in(found)
            request = counted.counting(_trimming(resolve(counted.frame, counting, now=False)))
            empty = InputError("The table or the query has no patient rows.", argument="table")
            yield PatientRows(request, empty, untyped=False)
        return
    with input_paths(arguments) as copies, progress("Counting"):
        # The arguments are checked before a large file is read.
        resolve(
            prepared.added_to(pl.LazyFrame(schema=dict.fromkeys(wanted, pl.Null))),
            counting,
            now=False,
        )
        files = [copies[name] for name in arguments["files"]]
        paths, rows = (
            expand(files, options.storage_options),
            prepared.added_to(open_extract(files, options, roles)),
        )
        others = ", like the other files," if len(paths) > 1 else ""
        no_rows = InputError(f"{named(paths[0])}{others} has no patient rows. Check the export.")
        try:
            request = _trimming(resolve(rows, counting, now=True))
            yield PatientRows(request, no_rows, format_of(paths[0]) in ("text", "excel"))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            raise unreadable(paths) from None
        except InputError as error:
            if error.argument == "decimal":
                # Looking at every row gives an error that says how many are at fault, and where.
                open_extract(files, replace(options, infer_all=True), roles)
            raise


def _trimming(request: Resolved) -> Resolved:
    return replace(request, grouping=replace(request.grouping, trim=True))


def _in_database(
    arguments: Arguments, names: Sequence[str]
) -> AbstractContextManager["DatabaseRows"]:
    where = InDatabase.of(arguments)
    if not (url := where.database or os.environ.get(DATABASE_VARIABLE)):
        raise bad_argument("database", f"is needed, or its URL in {DATABASE_VARIABLE}.")
    return rows_in(url, where, names)


def _columns(arguments: Arguments) -> tuple[tuple[str, ...], ColumnRoles, Prepared]:
    """The names of the columns to load, their roles, and the columns to make from them."""
    by_role: dict[Role, dict[str, list[str]]] = {role: {} for role in get_args(Role)}
    for option in Counting.options():
        if option.role and (given := arguments.get(option.name)):
            coding = [key for key in arguments.get(option.coded_by, ()) if key is not None]
            for item in given.values() if isinstance(given, dict) else as_list(given):
                for column in as_list(item):
                    by_role[option.role].setdefault(column, coding)
    prepared = Prepared(arguments, [*by_role["label"]])
    sources = prepared.sources()
    other_uses = {*by_role["outcome"], *by_role["number"], arguments.get("cluster")}
    if clashes := sources.keys() & other_uses:
        name = next(iter(clashes))
        raise InputError(
            f"{name!r} would be replaced by the groups or periods that are made of it, but it is "
            "also a score, an outcome, a weight or an id. Copy it to another column for those.",
            column=name,
        )
    by_role["label"] = {
        name: coding for name, coding in by_role["label"].items() if name not in sources
    }
    for source_roles in sources.values():
        for column, role in source_roles.items():
            by_role[role].setdefault(column, [])
    wanted = tuple(dict.fromkeys(chain(*by_role.values())))
    banded = dict.fromkeys(arguments.get("bands", ()), as_list(arguments.get("missing")))
    return (
        wanted,
        ColumnRoles(by_role["label"], by_role["number"], by_role["outcome"], banded),
        prepared,
    )


def unreadable(paths: Sequence[Path]) -> InputError:
    """Polars does not say which file failed, so read each until one does."""
    if len(paths) == 1:
        return corrupt(paths[0])
    for path in (path for path in paths if not isinstance(path, CloudPath)):
        with reading(path):
            collect(open_extract(path, ReadOptions(), ColumnRoles()).select(pl.all().hash().max()))
    return corrupt(paths[0], "does not fit the other files, or changed while it was read")


def _warn_of_strata(table: pl.DataFrame, grouping: Grouping) -> None:
    """Warn of strata that look like spellings of one value.

    This is no error, since each one's results are still correct for the rows that it has.
    """
    for name in (column.name for column in grouping.strata if is_text(table[column.name].dtype)):
        distinct = table[name].alias("value").cast(pl.String).unique()
        if pl.select(likeness(pl.lit(distinct)).is_duplicated().any()).item():
            warn(
                f"Values of {name!r} differ only in case or typing, and stay separate strata. "
                "If they are one stratum, spell it one way in the file."
            )
