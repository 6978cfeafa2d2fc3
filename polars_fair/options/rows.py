"""The options on patient rows, and on the files that hold them."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Required, TypedDict, get_args

from polars_fair.errors import bad_argument, fixed_by, type_name
from polars_fair.options import command_line
from polars_fair.options.command_line import COLUMN, choice, many, one
from polars_fair.options.declaring import Section, option
from polars_fair.options.values import (
    Incomplete,
    IntoValues,
    Labels,
    Missing,
    Models,
    ScoreRange,
    Sensitive,
    Strata,
    Thresholds,
    is_whole,
)

# Sets of back ends, for `Option.on`. "scores" is calibration and `score_metrics` on rows.
ENGINES = ("spark", "sql")
TABLES = (*ENGINES, "a score table")
EVERYWHERE = (*TABLES, "scores")
# The options on rows that also apply to a table that is already counted.
ON_TABLES_TOO = ("by", "exact_labels")


@dataclass(frozen=True, eq=False)
class Counting(Section):
    """The options on patient rows."""

    heading = "what to count"

    y_true: IntoValues | None = option(
        None,
        "The outcome: Boolean, 0/1, or yes/no, y/n, true/false, t/f, 1/0 in any case.",
        COLUMN, "A name or an expression.", role="outcome", coded_by="labels", on=EVERYWHERE,
    )  # fmt: skip
    y_pred: Models | None = option(
        None,
        "Each model's prediction, in the same forms as an outcome.",
        command_line.MODELS,
        "Several models are a list, or a dict of name to column, and add a `model` column. An "
        "eager frame takes an array.",
        role="outcome", coded_by="pred_labels", on=ENGINES,
    )  # fmt: skip
    y_score: Models | None = option(
        None,
        "Each model's score.",
        command_line.MODELS,
        "Several models are a list, or a dict of name to column.",
        role="number", on=EVERYWHERE,
    )  # fmt: skip
    threshold: Thresholds | None = option(
        None,
        "A score at or above it, in the score's own float type, is positive. Several numbers make "
        "a sweep.",
        command_line.THRESHOLDS, "A dict by name gives each model its own.", on=ENGINES,
    )  # fmt: skip
    score_range: ScoreRange | None = option(
        None,
        "The lowest and the highest real score. Any other, such as a placeholder of -1, makes its "
        "row incomplete. Without it, a placeholder or a score on another scale is an error.",
        command_line.RANGE, "Such as `(0, 1)`. Either end may be infinite.", on=EVERYWHERE,
    )  # fmt: skip
    sensitive: Sensitive | None = option(
        None,
        "The attributes whose groups are compared.",
        command_line.ATTRIBUTES,
        "Names, expressions or selectors of text, numbers, Booleans, dates or times. A tuple in "
        "the list is an intersection.",
        role="label", on=EVERYWHERE,
    )  # fmt: skip
    intersect: int | None = option(
        None,
        "2 adds the intersection of every pair of attributes; 3, the triples too.",
        one("N", int), on=EVERYWHERE,
    )  # fmt: skip
    by: Strata = option(
        None,
        "Strata, such as site or year. Groups are compared within a stratum.",
        command_line.STRATA, "They keep their types, and may not have a result column's name.",
        role="label", on=EVERYWHERE,
    )  # fmt: skip
    labels: Labels | None = option(
        None,
        "Another coding of the outcome, in place of the usual ones.",
        command_line.CODING,
        'Such as `{"Died": True, "Alive": False, "?": None}`. None marks a value as incomplete, '
        "and as a key says what null means.",
        on=EVERYWHERE,
    )  # fmt: skip
    pred_labels: Labels | None = option(
        None, "The prediction's coding.", command_line.CODING, on=ENGINES
    )
    missing: Missing = option(
        None,
        'Values of any attribute that mean "not recorded". They join the missing group.',
        many("VALUE"), "Its label is null.", on=EVERYWHERE,
    )  # fmt: skip
    exact_labels: bool = option(
        False,
        "Keeps apart the groups whose labels differ only in case, spacing, Unicode form or a "
        "closing full stop. By default they are one group, under its commonest spelling.",
        command_line.SWITCH, on=EVERYWHERE,
    )  # fmt: skip
    incomplete: Incomplete = option(
        "raise",
        "For a row with no outcome, prediction or score: raise an error, or drop it, which counts "
        "it under excluded for every model.",
        choice(get_args(Incomplete)), on=EVERYWHERE,
    )  # fmt: skip
    frequency: IntoValues | None = option(
        None,
        "How many people each row stands for: a whole number, 0 or more.",
        COLUMN,
        role="number",
        on=TABLES,
    )
    weight: IntoValues | None = option(
        None,
        "Sampling weights. Rates use them; n and the four cells still count rows.",
        COLUMN, role="number", on=TABLES,
    )  # fmt: skip
    cluster: IntoValues | None = option(
        None,
        "The patient id, when a patient has several rows. The intervals allow for that, also after "
        "months or sites are added up.",
        COLUMN, role="label", on=EVERYWHERE,
    )  # fmt: skip
    max_groups: int = option(
        1_000,
        "More groups than this in one column, the missing one included, is an error. At most "
        "60,000. An intersection's combinations are not held to it.",
        one("N", int), on=EVERYWHERE,
    )  # fmt: skip
    max_strata: int = option(
        100_000, "More strata than this, as from an id, is an error.", one("N", int), on=EVERYWHERE
    )


class OptionsWithoutOutcome(TypedDict, total=False):
    """The types of `Counting`'s options except `y_true`, for functions that take `**options`."""

    y_pred: Models | None
    y_score: Models | None
    threshold: Thresholds | None
    score_range: ScoreRange | None
    sensitive: Required[Sensitive]
    intersect: int | None
    by: Strata
    labels: Labels | None
    pred_labels: Labels | None
    missing: Missing
    exact_labels: bool
    incomplete: Incomplete
    frequency: IntoValues | None
    weight: IntoValues | None
    cluster: IntoValues | None
    max_groups: int
    max_strata: int


class CountOptions(OptionsWithoutOutcome):
    """The types of all of `Counting`'s options, with `y_true` required."""

    y_true: IntoValues


@dataclass(frozen=True, eq=False)
class Preparing(Section):
    """The command's options that make columns. In Python, these are expressions."""

    heading = "columns to make"

    bands: Mapping[str, Sequence[float]] | None = option(
        None, "Puts a number in bands that each hold their lower edge.", command_line.BANDS
    )
    one_of: Mapping[str, Mapping[str, str]] | None = option(
        None, "Makes one attribute from boxes to tick, or from a list column.", command_line.BOXES
    )
    several: str = option("Two or more", "The group of those who ticked several.", one("LABEL"))
    period: Mapping[str, str] | None = option(
        None,
        "Makes a stratum from a date: day, week, month, quarter or year. It is named after that "
        "unit, unless --by names the column.",
        command_line.PERIOD,
    )
    date_format: str | None = option(
        None, "How dates are written, unless in ISO form, such as %d/%m/%Y.", one("FORMAT")
    )


@dataclass(frozen=True, eq=False)
class ReadOptions(Section):
    """The options on how a file was saved.

    `wanted` is not an option. It lists the columns that will be used, which helps to find the
    header.
    """

    heading = "how the file was saved (found by default)"

    separator: str | None = option(None, "The character between cells.", command_line.SEPARATOR)
    decimal: str | None = option(None, 'The mark, "." or ",", in a number like 1,234.', one("MARK"))
    encoding: str | None = option(None, "Unless it is UTF-8, UTF-16 or Windows-1252.", one("NAME"))
    header_line: int | None = option(
        None, "The header's line, from 1. With 0, the columns are column_1 and on.", one("N", int)
    )
    row_names: bool | None = option(
        None, "For a header one field short: whether rows start with a name.", command_line.SWITCH
    )
    quotes: bool | None = option(
        None,
        "Whether quotes enclose cells. By default they do, unless they seem stray.",
        command_line.SWITCH,
    )
    sheet: str | None = option(None, "The sheet of a workbook that has several.", one("NAME"))
    infer_all: bool = option(
        False,
        "Choose types from every row, even in files of more than 64 MB. Otherwise their first rows "
        "decide, and a later value of another type is an error.",
        None,
    )
    storage_options: Mapping[str, str] | None = option(
        None,
        "For s3://, gs:// and az:// URLs, settings such as aws_region, as Polars takes them.",
        command_line.SETTINGS,
    )
    wanted: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.storage_options, Mapping | None):
            raise bad_argument(
                "storage_options", "takes a dict, such as {'aws_region': 'eu-west-2'}."
            )
        mark, line = self.separator, self.header_line
        if mark is not None and not (
            isinstance(mark, str) and len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
        ):
            raise bad_argument("separator", "takes one ASCII character, such as ';'.")
        if self.decimal not in (None, ".", ","):
            raise bad_argument("decimal", "takes '.' or ','.")
        if line is not None and not is_whole(line, 0):
            raise bad_argument("header_line", "takes a line number, counted from 1, or 0 for none.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
                codecs.getincrementaldecoder(self.encoding)
            except (LookupError, TypeError, ValueError):
                fault = f"There is no encoding {self.encoding!r}. Give a name such as 'utf-8' in"
                raise fixed_by("encoding", fault) from None


def columns_named(options: Counting, remedy: str) -> Iterator[tuple[str, str]]:
    """Each column's name with its argument, for an engine that takes only names."""

    def names_in(given: object, argument: str) -> Iterator[str]:
        if isinstance(given, str):
            yield given
        elif isinstance(given, Mapping | list | tuple | set | frozenset):
            for item in given.values() if isinstance(given, Mapping) else given:
                yield from names_in(item, argument)
        elif given is not None:
            raise bad_argument(argument, f"takes column names, not {type_name(given)}. {remedy}")

    for argument in (each.name for each in options.options() if each.role):
        yield from ((name, argument) for name in names_in(getattr(options, argument), argument))
