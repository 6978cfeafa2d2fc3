"""Give the parts of an extract the same columns and types, and join them into one plan."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from polars_fair.errors import InputError, arg, bad_column, quoted, suggestion, unknown_column, warn
from polars_fair.extracts import values
from polars_fair.extracts.header import folded
from polars_fair.extracts.listing import listed, refuse_repeats
from polars_fair.extracts.partitions import folders_of
from polars_fair.extracts.paths import Paths, named, reading
from polars_fair.extracts.source_files import SourceFiles, open_files
from polars_fair.extracts.values import TEXT, ColumnFormat
from polars_fair.formats.labels import is_text, label
from polars_fair.formats.value_labels import both_name, both_of
from polars_fair.lazy.collecting import collect
from polars_fair.lazy.guards import or_refuse
from polars_fair.options import ReadOptions
from polars_fair.options.values import as_list
from polars_fair.request.columns import InputFrame
from polars_fair.request.outcomes import SPELLINGS

# Up to here, reading everything once more to choose the types takes a moment.
SMALL_EXTRACT = 64 * 2**20
# A small file that unpacks to more rows than this is read again, and not held in memory.
_MOST_ROWS_HELD = 2_000_000


@dataclass(frozen=True)
class ColumnRoles:
    """What columns are for.

    Attributes:
        text: Those that name groups, strata or patients.
        numbers: Scores, weights and frequencies.
        outcomes: Outcomes and predictions, each with the values that its coding names.
        banded: Numbers that go into bands, each with the words that stand for none.
        trimmed: Those whose text is trimmed even in a typed file, which doubles its time.
    """

    text: Collection[str] = ()
    numbers: Collection[str] = ()
    outcomes: Mapping[str, Collection[str]] = field(default_factory=dict)
    banded: Mapping[str, Sequence[str]] = field(default_factory=dict)
    trimmed: Collection[str] = ()


def open_extract(source: Paths, options: ReadOptions, uses: ColumnRoles) -> pl.LazyFrame:
    """The wanted columns under the caller's spellings, or all under those of the first file."""
    found = listed(source)
    refuse_repeats([path for path, _ in found])
    alone = len(found) == 1 and os.path.isfile(as_list(source)[0])
    files = folders_of(found, options.wanted, alone=alone)
    with reading(found[0][0]):
        size = sum(math.inf if path.is_dir() else path.stat().st_size for path in files)
    every_row = options.infer_all or size <= SMALL_EXTRACT
    parts = list(open_files(files, options, every_row))
    names = options.wanted or _shared_names(parts)
    for name in uses.text:
        if name not in names:
            raise unknown_column("text= column", name, names, "text")
    parts = _with_labels([_with_columns(part, names) for part in parts], options, uses)
    if options.wanted and size <= SMALL_EXTRACT:
        parts = [*map(_in_memory, parts)]
    try:
        forms = [_choose_forms(part, names, options, uses, every_row) for part in parts]
    except InputError:
        # Tiny files were judged together. Each alone shows which is at fault.
        for path in (p for part in parts if part.files[1:] and not part.typed for p in part.files):
            (single,) = open_files({path: files[path]}, options, every_row)
            _choose_forms(_with_columns(single, names), names, options, uses, every_row)
        raise
    for name in names:
        _agree(name, [own for own in forms if name in own], uses)
    plans = [
        _read(part, own, options, uses, every_row) for part, own in zip(parts, forms, strict=True)
    ]
    return plans[0] if len(plans) == 1 else _joined(parts, plans)


def _in_memory(part: SourceFiles) -> SourceFiles:
    """Hold the wanted columns of a text file, so that choosing their types is no second reading."""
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
    plan = part.plan.select(source.named(own).expr.alias(name) for name, own in found.items())
    labels = {name: part.labels[own] for name, own in found.items() if own in part.labels}
    return replace(part, plan=plan, labels=labels)


def _with_labels(
    parts: Sequence[SourceFiles], options: ReadOptions, uses: ColumnRoles
) -> list[SourceFiles]:
    """Show the labels that are wanted, and add the columns that hold codes and labels together.

    A column whose use is not known, or that goes into bands, shows its labels if most of its values
    have one.
    """
    labelled = dict.fromkeys(name for part in parts for name in part.labels)
    if not labelled:
        return [*parts]

    def codes_in(part: SourceFiles) -> dict[str, pl.Expr]:
        return {
            own.name: label(own.expr, own.dtype)
            for own in map(InputFrame(part.plan).named, labelled)
        }

    shown = {name for name in labelled if name not in uses.numbers or name in uses.banded}
    unsure = {*uses.banded} if options.wanted else shown - {*uses.text}
    for part in (own for own in parts if unsure & {*own.labels}):
        sample = values.first_rows(part.plan.select(**codes_in(part)))
        shown -= {n for n in unsure & {*part.labels} if not _mostly_in(sample[n], part.labels[n])}

    def with_labels(part: SourceFiles) -> SourceFiles:
        codes, labels = codes_in(part), {name: part.labels.get(name, {}) for name in labelled}
        both = {both_name(name): both_of(codes[name], labels[name]) for name in labelled}
        texts = (codes[name].replace(labels[name]).alias(name) for name in shown)
        return replace(part, plan=part.plan.with_columns(*texts, **both), labels=labels)

    return [*map(with_labels, parts)]


def _mostly_in(codes: pl.Series, labelled: Collection[str]) -> bool:
    seen = {*codes.drop_nulls()}
    return 2 * len(seen - {*labelled}) <= len(seen)


def _candidates(
    name: str, part: SourceFiles, options: ReadOptions, uses: ColumnRoles
) -> list[ColumnFormat]:
    if name in uses.numbers:
        # `bands` also reads text such as "> 89".
        others = [values.words(values.ABSENT)] if name in uses.banded else []
        return [*values.number_forms(options, part.separator), *others]
    if name in uses.outcomes:
        return values.outcome_forms(options, uses.outcomes[name])
    if name in uses.text or part.typed:
        return []
    return values.any_forms(options, part.separator)


def _choose_forms(
    part: SourceFiles,
    names: Sequence[str],
    options: ReadOptions,
    uses: ColumnRoles,
    every_row: bool,
) -> dict[str, ColumnFormat | None]:
    """The form of each column of text that is to be read, or None for one that has no values."""
    source = InputFrame(part.plan)
    candidates = {
        name: forms
        for name, dtype in source.schema.items()
        if is_text(dtype) and name in names and name not in part.labels
        if (forms := _candidates(name, part, options, uses))
    }
    if not candidates:
        return {}
    texts = part.plan.select(_text(part, source, name, uses) for name in candidates)
    every_row |= len(part.files) > 1 and not part.typed
    with reading(part.path):
        sample = values.first_rows(texts)
        remaining = values.choose(texts, sample, candidates, every_row=every_row)
        for index, (name, left) in enumerate(remaining.items()):
            if left == []:
                raise values.not_numbers(part.path, name, texts.select(pl.nth(index)))
            if left and left[0] in values.EITHER.values():
                doubt = values.in_doubt(part.path, name)
                if name in uses.numbers:
                    raise InputError(doubt, column=name, argument="decimal")
                warn(doubt)
    return {name: forms[0] if forms else None for name, forms in remaining.items()}


def _agree(name: str, parts: Sequence[dict[str, ColumnFormat | None]], uses: ColumnRoles) -> None:
    """Read a column as text in every file if it is text in any."""
    found = [form for own in parts if (form := own[name])]
    fallback = TEXT
    if name in uses.banded:
        fallback = values.words(values.ABSENT)
    elif name in uses.numbers:
        fallback = values.NUMBER
    elif name in uses.outcomes:
        fallback = values.words(values.ABSENT - {*uses.outcomes[name]})
    types = {form.dtype for form in found}
    numeric = all(dtype.is_numeric() for dtype in types)
    alike = numeric or (len(types) == 1 and TEXT not in found)
    for own in parts:
        own[name] = (own[name] or found[0]) if alike and found else fallback


def _text(part: SourceFiles, source: InputFrame, name: str, uses: ColumnRoles) -> pl.Expr:
    text = source.named(name).expr
    text = values.trimmed(text.cast(pl.String)) if part.typed else text
    if words := uses.banded.get(name):
        text = values.words(words).read(text)
    return text.alias(name)


def _read(
    part: SourceFiles,
    forms: Mapping[str, ColumnFormat | None],
    options: ReadOptions,
    uses: ColumnRoles,
    every_row: bool,
) -> pl.LazyFrame:
    source, columns, checks = InputFrame(part.plan), [], []
    for index, (name, dtype) in enumerate(source.schema.items()):
        if (form := forms.get(name)) and form is not TEXT:
            text = _text(part, source, name, uses)
            value = values.read_quickly(text, form)
            if every_row or form.dtype == pl.String:
                columns.append(value.alias(name))
                continue
            if name in uses.numbers or name in uses.outcomes:
                number = values.any_number(text, form, options, part.separator)
                columns.append(number.alias(parsed := f"\0{index}"))
                checks.append(_with_late_words(part, name, text, pl.col(parsed), uses).alias(name))
                continue
            # In a column of its own, a number is parsed once for both its value and its check.
            columns.append(value.alias(parsed := f"\0{index}"))
            checks.append(values.checked(part.path, name, text, pl.col(parsed), form).alias(name))
        elif name in uses.trimmed and is_text(dtype):
            columns.append(source.named(name).expr.cast(pl.String).str.strip_chars())
    plan = part.plan.with_columns(columns) if columns else part.plan
    return plan.with_columns(checks).select(pl.nth(range(len(source.schema)))) if checks else plan


def _with_late_words(
    part: SourceFiles, name: str, text: pl.Expr, number: pl.Expr, uses: ColumnRoles
) -> pl.Expr:
    """A column that began with numbers, and may hold words after its first rows.

    Such words mean what they would have meant in the first rows, so the file is never read again.
    """
    word = pl.when(number.is_null()).then(pl.when(~text.is_in(sorted(values.ABSENT))).then(text))
    if name in uses.banded:
        # `bands` reads text such as "> 89", and numbers with a decimal point.
        is_plain = text.str.contains(r"^\d+$")
        return pl.when(is_plain).then(text).otherwise(pl.coalesce(number.cast(pl.String), word))
    if name in uses.numbers:
        return or_refuse(number, word.is_not_null(), values.late_misfit(part.path, name))
    meanings = (
        {} if uses.outcomes[name] else {text: float(truth) for text, truth in SPELLINGS.items()}
    )
    # Counting refuses infinity, as it does any other value that is neither yes nor no.
    meant = word.replace_strict(meanings, default=math.inf, return_dtype=pl.Float64)
    return pl.when(word.is_null()).then(number).otherwise(meant)


def _joined(parts: Sequence[SourceFiles], plans: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Join parts whose types differ only in ways that change no value."""
    schemas = [plan.collect_schema() for plan in plans]
    as_text = []
    for index, name in enumerate(schemas[0]):
        holders = {s[name]: part for s, part in zip(schemas, parts, strict=True)}
        holders.pop(pl.Null(), None)
        if len(holders) < 2:
            continue
        if all(dtype.is_numeric() for dtype in holders):
            if any(dtype.is_float() for dtype in holders):
                plans = [
                    plan.with_columns(_widened(pl.nth(index), own[name], name, part.path))
                    for plan, own, part in zip(plans, schemas, parts, strict=True)
                ]
            continue
        if not all(is_text(d) or d.is_integer() or d in (pl.Boolean, pl.Date) for d in holders) or (
            not any(map(is_text, holders))
        ):
            one_kind = len({dtype.base_type() for dtype in holders}) == 1
            found = " but ".join(
                f"{d if one_kind and d.is_temporal() else d.base_type()} in {named(p.path)}"
                for d, p in holders.items()
            )
            raise bad_column(name, None, f"is {found}. Export every file the same way.")
        as_text.append(pl.nth(index).cast(pl.String))
    return pl.concat([plan.with_columns(as_text) for plan in plans], how="vertical_relaxed")


def _widened(value: pl.Expr, dtype: pl.DataType, name: str, path: Path) -> pl.Expr:
    """A narrow float keeps the digits that it shows: 0.7 in Float32 is below 0.7 in Float64."""
    if dtype.is_float():
        return value if dtype == pl.Float64 else value.cast(pl.String).cast(pl.Float64)
    fault = f"has whole numbers in {named(path)} that are too long for another file's floats."
    error = bad_column(name, None, f"{fault} Export them as text in every file.")
    wide = value.cast(pl.Float64)
    return or_refuse(wide, wide.abs() >= 2**53, error).alias(name)
