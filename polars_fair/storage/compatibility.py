"""Find the mistakes that make counts from several places add up to a wrong audit."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from operator import methodcaller
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import polars as pl

from polars_fair.errors import InputError, arg, two_ways, warn
from polars_fair.extracts.paths import named
from polars_fair.formats.counts import EXCLUDED_CASES, VARIANT_COLUMNS
from polars_fair.formats.kinds import TableKind
from polars_fair.formats.labels import is_text
from polars_fair.formats.opening import differ_in_patients
from polars_fair.formats.pools import pools_in, with_members
from polars_fair.formats.scores import SCORES
from polars_fair.formats.spellings import likeness
from polars_fair.formats.stored import HOW_TO_GET_COUNTS, Collected
from polars_fair.formats.strata import stratum_keys

Tables: TypeAlias = Sequence[tuple[Path, Collected]]
Item = TypeVar("Item", bound=Hashable)

_MOST_SHOWN = 10
# Two files that were counted from fewer rows than this can have the same counts by chance.
_FEWEST_IN_COPY = 30
# The limit for one stratum is higher, since files with many strata have many chances to match.
_FEWEST_IN_COPIED_STRATUM = 1_000


def check_mergeable(tables: Tables) -> None:
    """Refuse tables that cannot be put together as one."""
    if len(tables) < 2:
        return
    scored = [path for path, table in tables if table.kind is SCORES]
    if others := scored and _other_files(tables, scored):
        kinds = f"There are score tables in {_files(scored)}, but counts tables in {others}."
        raise InputError(f"{kinds} {HOW_TO_GET_COUNTS}")
    no_outcomes = [path for path, table in tables if not table.kind.outcomes]
    if others := no_outcomes and _other_files(tables, no_outcomes):
        kinds = f"The counts in {_files(no_outcomes)} have no outcomes, but those in {others} do."
        raise InputError(f"{kinds} Count all with {arg('y_true')}, or none.")
    ranges = _different_ranges(tables) if scored else ()
    if faults := [*_repeated_files(tables), *_different_columns(tables), *ranges]:
        raise InputError(" ".join(faults))


def check_addable(tables: Tables, sources: Sequence[str | None]) -> None:
    """Refuse tables whose sum would count patients twice, or leave some out of an audit.

    Args:
        tables: The files and their tables. Each stratum column has the same type in all of them.
        sources: For each table, the name of its source, or None. Different sources stay separate
            strata, so a mistake that arises only from pooling them is refused later, when they are
            pooled.
    """
    if len(tables) < 2:
        return
    strata = tables[0][1].strata
    keys = dict(zip(strata, stratum_keys(len(strata)), strict=True))
    rows = pl.concat((table.frame for _, table in tables), how="diagonal").rename(keys)
    files = pl.Series(range(len(tables))).repeat_by(
        pl.Series([table.frame.height for _, table in tables])
    )
    file = files.explode(empty_as_null=False).alias("file")
    rows = rows.with_columns(file, source=pl.Series(sources, dtype=pl.String).gather(file))
    for find in (_copies, _different_audits):
        if fault := next(find(tables, rows, [*keys.values()]), None):
            raise InputError(fault, argument="paths")
    for doubt in (*_empty(tables), *_different_pooling(tables), *_different_spellings(tables)):
        warn(doubt)


def _repeated_files(tables: Tables) -> Iterator[str]:
    for paths in _files_by_item(tables, lambda path, _: [_identity(path)]).values():
        if len(paths) > 1:
            yield (
                f"The same file is given more than once, as {_files(paths)}, which would count "
                "its patients again. List it once."
            )


def _identity(path: Path) -> Hashable:
    """A key that is equal for two names of one file: links, or case on a disk that ignores it."""
    status = path.stat() if path.exists() else None
    # Some network drives give every file the inode number 0.
    return (status.st_dev, status.st_ino) if status and status.st_ino else path.resolve()


def _different_columns(tables: Tables) -> Iterator[str]:
    naming = two_ways("with a list or a dict", "as in NAME=COLUMN")
    scored = f"{arg('y_score')} and {arg('threshold')}, or from {arg('y_pred')}"
    differences: list[tuple[Callable[[Collected], bool], str, str]] = [
        (
            lambda table: "model" in table.variants,
            "with named models",
            f"Name the models everywhere, {naming}.",
        ),
        (lambda table: "threshold" in table.variants, "from a score", f"Count all from {scored}."),
        *(
            (
                methodcaller("counted_with", argument),
                f"with {argument}s",
                f"Count all with {arg(argument)}, or none.",
            )
            for argument in ("weight", "cluster")
        ),
    ]
    for applies_to, how, remedy in differences:
        having = [path for path, table in tables if applies_to(table)]
        if others := having and _other_files(tables, having):
            yield f"The counts in {_files(having)} were made {how}, but not those in {others}."
            yield remedy
    for name, having in _files_by_item(tables, lambda _, table: table.strata).items():
        if others := _other_files(tables, having):
            yield (
                f"The stratum column {name!r} is in {_files(having)} but not in {others}. "
                f"Count all with the same {arg('by')}."
            )


def _different_ranges(tables: Tables) -> Iterator[str]:
    """Describe the first model whose score range differs between files.

    Different models may have different ranges.
    """
    models = ["model"] if all(table.variants for _, table in tables) else []
    found: dict[tuple[Any, ...], list[str]] = {}
    ranges = _files_by_item(tables, _distinct([*models, "range_low", "range_high"]))
    for (*model, low, high), paths in ranges.items():
        found.setdefault(tuple(model), []).append(f"{low} to {high} in {_files(paths)}")
    if conflicting := next((texts for texts in found.values() if len(texts) > 1), None):
        yield f"The score tables are on different ranges: {_join_first(conflicting, '; ')}."
        yield f"Count all with the same {arg('score_range')}."


def _series_columns(table: pl.DataFrame) -> list[str]:
    return [name for name in ("attribute", *VARIANT_COLUMNS) if name in table]


def _copies(tables: Tables, rows: pl.DataFrame, strata: Sequence[str]) -> Iterator[str]:
    """Files that have the same counts, as a whole or in a large stratum."""
    content = pl.struct(_exact_columns(rows, tables[0][1].kind)).hash()
    for keys, fewest in (([], _FEWEST_IN_COPY), (strata, _FEWEST_IN_COPIED_STRATUM)):
        people = (
            (pl.col("n") + pl.col("excluded")).sum().over("file", *keys, *_series_columns(rows))
        )
        blocks = (
            rows.with_columns(people=people, content=content)
            .group_by("file", *keys)
            .agg(pl.col("people").max(), pl.col("content").sum())
            .filter(pl.col("people") >= fewest, pl.col("content").is_duplicated())
            .sort("file")
        )
        if blocks.height:
            alike = blocks.filter(content=blocks["content"][0])["file"]
            yield (
                f"The files {_files(tables[index][0] for index in alike)} hold the same counts, so "
                "one is a copy, and its patients would count twice. Leave it out."
            )


def _exact_columns(rows: pl.DataFrame, kind: TableKind) -> list[str]:
    """The columns that come out the same when the rows are counted again. Float sums may not."""
    floats = (
        name for totals in kind.totals if totals.dtype == pl.Float64 for name in totals.columns
    )
    sums = [*kind.stored_names(floats).values()]
    sums += [kind.bucket_prefix + name for name in sums]
    # A copy may have been counted again by a release that added a column.
    sums.append(EXCLUDED_CASES)
    return [name for name in rows.columns if name not in ("file", "source", *sums)]


def _different_audits(tables: Tables, rows: pl.DataFrame, strata: Sequence[str]) -> Iterator[str]:
    """Files with different attributes, models or thresholds, unless all cover the same patients."""
    within, series = ["source", *strata], _series_columns(rows)
    partial = pl.col("file").n_unique().over(*within, *series) < pl.col("file").n_unique().over(
        within
    )
    uneven = partial & differ_in_patients(rows.columns, [*within, *series], within)
    involved = rows.filter(uneven.any().over(within))["file"].unique().sort()
    for columns in (*([name] for name in series), series):
        if unshared := _unshared([tables[index] for index in involved], columns):
            kind = " and ".join(f"{name}s" for name in columns)
            yield (
                f"The files have different {kind}: {unshared}. Added up, an audit of these would "
                f"cover only a part of the patients. Count every file with the same {kind}."
            )


def _empty(tables: Tables) -> Iterator[str]:
    if empty := [path for path, table in tables if table.frame.is_empty()]:
        yield f"There are no counts in {_files(empty)}. Check that the right rows were counted."


def _different_pooling(tables: Tables) -> Iterator[str]:
    labels = pl.concat(table.frame.select("group") for _, table in tables).unique()
    if not (pools := pools_in(with_members(labels.lazy()))):
        return
    is_pooled = pl.col("group").is_in([*pools])
    pooled = [
        (path, replace(table, frame=table.frame.filter(is_pooled)))
        for path, table in tables
        if table.frame.height
    ]
    # Small groups are merged separately in each stratum. So two files can have the same pool
    # labels, and still have merged different groups in some strata.
    uneven = [path for path, table in tables if _pools_vary(table, is_pooled)]
    how = _unshared(pooled, ["attribute", "group"])
    if how or uneven:
        yield (
            f"Small groups were pooled differently: {how or 'by stratum in ' + _files(uneven)}. "
            "In a pooled audit, a group lacks its patients from wherever it was pooled. Merge the "
            "counts first, and pool small groups afterwards."
        )


def _pools_vary(table: Collected, is_pooled: pl.Expr) -> bool:
    strata = [table.frame[name].alias(f"s{index}") for index, name in enumerate(table.strata)]
    pools = table.frame.group_by("attribute", *strata).agg(
        pl.col("group").filter(is_pooled).unique().sort()
    )
    return pools.n_unique(["attribute", "group"]) > pools.n_unique("attribute")


def _different_spellings(tables: Tables) -> Iterator[str]:
    """Describe stratum values that differ only in spelling.

    This is only worth a warning: each spelling is audited separately, and that audit is right for
    the rows that it covers.
    """
    for name in (name for name in tables[0][1].strata if is_text(tables[0][1].schema[name])):
        files_by_value = _files_by_item(tables, _distinct([name]))
        texts = pl.Series([text for (text,) in files_by_value], dtype=pl.String)
        clashes = pl.select(likeness(pl.lit(texts)).is_duplicated()).to_series()
        paths = [
            path
            for files_with_value, clash in zip(files_by_value.values(), clashes, strict=True)
            if clash
            for path in files_with_value
        ]
        if paths:
            yield (
                f"Some values of {name!r} in {_files(dict.fromkeys(paths))} differ only in case or "
                "typing, and stay separate strata. Agree on one spelling, and count again."
            )


def _unshared(tables: Tables, columns: Sequence[str]) -> str:
    """Say which values of `columns` are in which files, for those that are not in all."""
    values_by_files: dict[tuple[Path, ...], list[str]] = {}
    for row, paths in _files_by_item(tables, _distinct(columns)).items():
        if len(paths) < len(tables):
            values_by_files.setdefault(tuple(paths), []).append(
                repr(row if len(row) > 1 else row[0])
            )
    descriptions = [
        f"{_join_first(values, ', ')} in {_files(paths)} but not in {_other_files(tables, paths)}"
        for paths, values in islice(values_by_files.items(), _MOST_SHOWN)
    ]
    # `_join_first` only counts the pieces past its limit, so those need no text.
    placeholders = [""] * (len(values_by_files) - len(descriptions))
    return _join_first(descriptions + placeholders, "; ")


def _distinct(columns: Sequence[str]) -> Callable[[Path, Collected], list[tuple[Any, ...]]]:
    def rows(_: Path, table: Collected) -> list[tuple[Any, ...]]:
        return [
            *dict.fromkeys(zip(*(table.frame[name].to_list() for name in columns), strict=True))
        ]

    return rows


def _files_by_item(
    tables: Tables, items: Callable[[Path, Collected], Iterable[Item]]
) -> dict[Item, list[Path]]:
    """The files that have each item."""
    found: dict[Item, list[Path]] = {}
    for path, table in tables:
        for item in items(path, table):
            found.setdefault(item, []).append(path)
    return found


def _other_files(tables: Tables, paths: Sequence[Path]) -> str:
    excepted = set(paths)
    return _files(path for path, _ in tables if path not in excepted)


def _files(paths: Iterable[Path]) -> str:
    return _join_first([named(path) for path in paths], ", ")


def _join_first(pieces: Sequence[str], separator: str) -> str:
    rest = len(pieces) - _MOST_SHOWN
    return separator.join(pieces[:_MOST_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
