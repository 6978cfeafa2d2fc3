"""Give the parts of an extract the same columns and types, and join them into one plan."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, arg, bad_column, quoted, suggestion, unknown_column, warn
from polars_fair.extracts import values
from polars_fair.extracts.cloud import CloudPath
from polars_fair.extracts.header import folded
from polars_fair.extracts.listing import listed, refuse_repeats
from polars_fair.extracts.partitions import folders_of
from polars_fair.extracts.paths import Paths, named, reading
from polars_fair.extracts.source_files import SourceFiles, open_files
from polars_fair.extracts.values import TEXT, ColumnFormat
from polars_fair.formats.labels import is_text, label
from polars_fair.formats.value_labels import value_label_column, value_label_text
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.guards import or_refuse
from polars_fair.options import ReadOptions
from polars_fair.options.values import as_list
from polars_fair.request.columns import InputFrame
from polars_fair.request.outcomes import SPELLINGS

# Up to this many bytes, an extra pass over every row to choose the types is quick.
SMALL_EXTRACT = 64 * 2**20
# A small file that unpacks to more rows than this is read again, and not held in memory.
_MOST_ROWS_HELD = 2_000_000


@dataclass(frozen=True)
class ColumnRoles:
    """What the caller uses each column for, which decides how its text is read.

    Attributes:
        text: Columns that name groups, strata or patients.
        numbers: Scores, weights and frequencies.
        outcomes: Outcomes and predictions, each with the values that its coding names.
        banded: Numbers that go into bands, each with the words that mean a missing value.
    """

    text: Collection[str] = ()
    numbers: Collection[str] = ()
    outcomes: Mapping[str, Collection[str]] = field(default_factory=dict)
    banded: Mapping[str, Sequence[str]] = field(default_factory=dict)


def open_extract(source: Paths, options: ReadOptions, roles: ColumnRoles) -> pl.LazyFrame:
    """One plan for all the files of an extract.

    It has the wanted columns, spelled as the caller spelled them. If none are named, it has every
    column, spelled as in the first file.
    """
    found = listed(source, options.storage_options)
    refuse_repeats([path for path, _ in found])
    single_file = len(found) == 1 and _names_one_file(as_list(source)[0], found[0][0])
    files = folders_of(found, options.wanted, single_file=single_file)
    with reading(found[0][0]):
        size = sum(math.inf if path.is_dir() else path.stat().st_size for path in files)
    every_row = options.infer_all or size <= SMALL_EXTRACT
    parts = list(open_files(files, options, every_row))
    names = options.wanted or _shared_names(parts)
    for name in roles.text:
        if name not in names:
            raise unknown_column("text= column", name, names, "text")
    parts = _with_labels([_with_columns(part, names) for part in parts], options, roles)
    if options.wanted and size <= SMALL_EXTRACT:
        parts = [*map(_in_memory, parts)]
    try:
        formats = [_choose_formats(part, names, options, roles, every_row) for part in parts]
    except InputError:
        # Tiny files were read as one part. Try each alone, so that the error names the right one.
        for path in (p for part in parts if part.files[1:] and not part.typed for p in part.files):
            (single,) = open_files({path: files[path]}, options, every_row)
            _choose_formats(_with_columns(single, names), names, options, roles, every_row)
        raise
    for name in names:
        _reconcile_formats(name, [chosen for chosen in formats if name in chosen], roles)
    plans = [
        _read(part, chosen, options, roles, every_row)
        for part, chosen in zip(parts, formats, strict=True)
    ]
    return plans[0] if len(plans) == 1 else _joined(parts, plans)


def _names_one_file(given: str | os.PathLike[str], found: Path) -> bool:
    is_remote_file = isinstance(found, CloudPath) and found.url == given and found.is_file()
    return is_remote_file or os.path.isfile(given)


def _in_memory(part: SourceFiles) -> SourceFiles:
    """Hold a text file's wanted columns in memory, so that it is not read again for their types."""
    if part.typed:
        return part
    with reading(part.path):
        rows = collect(part.plan.head(_MOST_ROWS_HELD + 1))
    return part if rows.height > _MOST_ROWS_HELD else replace(part, plan=rows.lazy())


def _shared_names(parts: Sequence[SourceFiles]) -> list[str]:
    names = parts[0].plan.collect_schema().names()
    known = {*map(folded, names)}
    for part in parts[1:]:
        if {*map(folded, part.plan.collect_schema())} != known:
            raise InputError(
                f"{named(part.path)} and {named(parts[0].path)} have different columns. "
                "Scan them separately, and select the columns that they share."
            )
    return names


def _with_columns(part: SourceFiles, names: Sequence[str]) -> SourceFiles:
    source = InputFrame(part.plan)
    if source.schema.names() == list(names):
        return part
    spellings: dict[str, list[str]] = {}
    for present in source.schema:
        spellings.setdefault(folded(present), []).append(present)

    def spelling(name: str) -> str:
        matches = [name] if name in source.schema else spellings.get(folded(name), [])
        repeats = [c for c in source.schema if folded(c).startswith(f"{folded(name)} (column ")]
        if len(matches or repeats) > 1:
            fault = f"{named(part.path)} has more than one column {name!r}."
            raise InputError(f"{fault} Name one of {quoted(matches or repeats)}.", column=name)
        if not matches:
            # If no wanted name is there, the supposed header may be a patient's row.
            is_header = part.typed or any(folded(other) in spellings for other in names)
            near = suggestion(name, source.schema if is_header else ())
            hint = (
                near or f" Check the name, or pass {arg('header_line', 0)} if there is no header."
            )
            message = f"In {named(part.path)}: There is no column {name!r}.{hint}"
            raise InputError(message, column=name)
        return matches[0]

    found = {name: spelling(name) for name in names}
    plan = part.plan.select(
        source.named(in_file).expr.alias(name) for name, in_file in found.items()
    )
    labels = {
        name: part.labels[in_file] for name, in_file in found.items() if in_file in part.labels
    }
    return replace(part, plan=plan, labels=labels)


def _with_labels(
    parts: Sequence[SourceFiles], options: ReadOptions, roles: ColumnRoles
) -> list[SourceFiles]:
    """Replace codes by their value labels where suitable, and add columns that hold both.

    A column whose use is not known, or that goes into bands, shows its labels if at least half of
    the distinct values in its first rows have one.
    """
    labelled = dict.fromkeys(name for part in parts for name in part.labels)
    if not labelled:
        return [*parts]

    def codes_in(part: SourceFiles) -> dict[str, pl.Expr]:
        return {
            column.name: label(column.expr, column.dtype)
            for column in map(InputFrame(part.plan).named, labelled)
        }

    shown = {name for name in labelled if name not in roles.numbers or name in roles.banded}
    unsure = {*roles.banded} if options.wanted else shown - {*roles.text}
    for part in (part for part in parts if unsure & {*part.labels}):
        sample = values.first_rows(part.plan.select(**codes_in(part)))
        shown -= {
            n for n in unsure & {*part.labels} if not _mostly_labelled(sample[n], part.labels[n])
        }

    def with_labels(part: SourceFiles) -> SourceFiles:
        codes, labels = codes_in(part), {name: part.labels.get(name, {}) for name in labelled}
        both = {
            value_label_column(name): value_label_text(codes[name], labels[name])
            for name in labelled
        }
        texts = (codes[name].replace(labels[name]).alias(name) for name in shown)
        return replace(part, plan=part.plan.with_columns(*texts, **both), labels=labels)

    return [*map(with_labels, parts)]


def _mostly_labelled(codes: pl.Series, labelled: Collection[str]) -> bool:
    seen = {*codes.drop_nulls()}
    return 2 * len(seen - {*labelled}) <= len(seen)


def _candidates(
    name: str, part: SourceFiles, options: ReadOptions, roles: ColumnRoles
) -> list[ColumnFormat]:
    if name in roles.numbers:
        # `bands` also reads text such as "> 89".
        others = [values.words(values.ABSENT)] if name in roles.banded else []
        return [*values.number_formats(options, part.separator), *others]
    if name in roles.outcomes:
        return values.outcome_formats(options, roles.outcomes[name])
    if name in roles.text or part.typed:
        return []
    return values.general_formats(options, part.separator)


def _choose_formats(
    part: SourceFiles,
    names: Sequence[str],
    options: ReadOptions,
    roles: ColumnRoles,
    every_row: bool,
) -> dict[str, ColumnFormat | None]:
    """The format of each text column that needs parsing, or None for one that has no values."""
    source = InputFrame(part.plan)
    candidates = {
        name: formats
        for name, dtype in source.schema.items()
        if is_text(dtype) and name in names and name not in part.labels
        if (formats := _candidates(name, part, options, roles))
    }
    if not candidates:
        return {}
    texts = part.plan.select(_text(part, source, name, roles) for name in candidates)
    every_row |= len(part.files) > 1 and not part.typed
    with reading(part.path):
        sample = values.first_rows(texts)
        remaining = values.choose(texts, sample, candidates, every_row=every_row)
        for index, (name, fitting) in enumerate(remaining.items()):
            if fitting == []:
                raise values.not_numbers(part.path, name, texts.select(pl.nth(index)))
            if fitting and fitting[0] in values.AMBIGUOUS.values():
                message = values.ambiguity_message(part.path, name)
                if name in roles.numbers:
                    raise InputError(message, column=name, argument="decimal")
                warn(message)
    return {name: formats[0] if formats else None for name, formats in remaining.items()}


def _reconcile_formats(
    name: str, parts: Sequence[dict[str, ColumnFormat | None]], roles: ColumnRoles
) -> None:
    """Make a column's formats agree between parts, in place. Text in any is text in all."""
    found = [column_format for part_formats in parts if (column_format := part_formats[name])]
    fallback = TEXT
    if name in roles.banded:
        fallback = values.words(values.ABSENT)
    elif name in roles.numbers:
        fallback = values.NUMBER
    elif name in roles.outcomes:
        fallback = values.words(values.ABSENT - {*roles.outcomes[name]})
    types = {column_format.dtype for column_format in found}
    numeric = all(dtype.is_numeric() for dtype in types)
    compatible = numeric or (len(types) == 1 and TEXT not in found)
    for part_formats in parts:
        part_formats[name] = (part_formats[name] or found[0]) if compatible and found else fallback


def _text(part: SourceFiles, source: InputFrame, name: str, roles: ColumnRoles) -> pl.Expr:
    text = source.named(name).expr
    text = values.trimmed(text.cast(pl.String)) if part.typed else text
    if words := roles.banded.get(name):
        text = values.words(words).read(text)
    return text.alias(name)


def _read(
    part: SourceFiles,
    formats: Mapping[str, ColumnFormat | None],
    options: ReadOptions,
    roles: ColumnRoles,
    every_row: bool,
) -> pl.LazyFrame:
    source, columns, checks = InputFrame(part.plan), [], []
    for index, name in enumerate(source.schema):
        if (column_format := formats.get(name)) and column_format is not TEXT:
            text = _text(part, source, name, roles)
            value = values.read_quickly(text, column_format)
            if every_row or column_format.dtype == pl.String:
                columns.append(value.alias(name))
                continue
            if name in roles.numbers or name in roles.outcomes:
                number = values.any_number(text, column_format, options, part.separator)
                columns.append(number.alias(parsed := f"\0{index}"))
                checks.append(_with_late_words(part, name, text, pl.col(parsed), roles).alias(name))
                continue
            # In a column of its own, a number is parsed once for both its value and its check.
            columns.append(value.alias(parsed := f"\0{index}"))
            checks.append(
                values.checked(part.path, name, text, pl.col(parsed), column_format).alias(name)
            )
    plan = part.plan.with_columns(columns) if columns else part.plan
    return plan.with_columns(checks).select(pl.nth(range(len(source.schema)))) if checks else plan


def _with_late_words(
    part: SourceFiles, name: str, text: pl.Expr, number: pl.Expr, roles: ColumnRoles
) -> pl.Expr:
    """Handle words that appear late in a column whose first rows were numbers.

    Such words mean what they would have meant in the first rows, so the file is never read again.
    """
    word = pl.when(number.is_null()).then(pl.when(~text.is_in(sorted(values.ABSENT))).then(text))
    if name in roles.banded:
        # `bands` reads text such as "> 89", and numbers with a decimal point.
        is_plain = text.str.contains(r"^\d+$")
        return pl.when(is_plain).then(text).otherwise(pl.coalesce(number.cast(pl.String), word))
    if name in roles.numbers:
        return or_refuse(number, word.is_not_null(), values.late_value_error(part.path, name))
    meanings = (
        {} if roles.outcomes[name] else {text: float(truth) for text, truth in SPELLINGS.items()}
    )
    # Counting refuses infinity, as it does any other value that is neither yes nor no.
    meant = word.replace_strict(meanings, default=math.inf, return_dtype=pl.Float64)
    return pl.when(word.is_null()).then(number).otherwise(meant)


def _joined(parts: Sequence[SourceFiles], plans: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Join parts whose types differ only in ways that change no value."""
    schemas = [plan.collect_schema() for plan in plans]
    as_text = []
    for index, name in enumerate(schemas[0]):
        part_by_dtype = {s[name]: part for s, part in zip(schemas, parts, strict=True)}
        part_by_dtype.pop(pl.Null(), None)
        if len(part_by_dtype) < 2:
            continue
        if all(dtype.is_numeric() for dtype in part_by_dtype):
            if any(dtype.is_float() for dtype in part_by_dtype):
                plans = [
                    plan.with_columns(_widened(pl.nth(index), schema[name], name, part.path))
                    for plan, schema, part in zip(plans, schemas, parts, strict=True)
                ]
            continue
        if not all(
            is_text(d) or d.is_integer() or d in (pl.Boolean, pl.Date) for d in part_by_dtype
        ) or (not any(map(is_text, part_by_dtype))):
            one_kind = len({dtype.base_type() for dtype in part_by_dtype}) == 1
            found = " but ".join(
                f"{d if one_kind and d.is_temporal() else d.base_type()} in {named(p.path)}"
                for d, p in part_by_dtype.items()
            )
            raise bad_column(name, None, f"is {found}. Export every file the same way.")
        as_text.append(pl.nth(index).cast(pl.String))
    return pl.concat([plan.with_columns(as_text) for plan in plans], how="vertical_relaxed")


def _widened(value: pl.Expr, dtype: pl.DataType, name: str, path: Path) -> pl.Expr:
    """Cast a number to Float64, and refuse a whole number that would lose digits.

    A narrower float is cast through text, to keep the digits that it shows. Cast directly, 0.7 in
    Float32 is below 0.7 in Float64.
    """
    if dtype.is_float():
        return value if dtype == pl.Float64 else value.cast(pl.String).cast(pl.Float64)
    fault = f"has whole numbers in {named(path)} that are too long for another file's floats."
    error = bad_column(name, None, f"{fault} Export them as text in every file.")
    wide = value.cast(pl.Float64)
    return or_refuse(wide, wide.abs() >= 2**53, error).alias(name)
