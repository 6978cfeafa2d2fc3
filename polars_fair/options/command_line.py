"""How each kind of value is typed on the command line, and read back as the library takes it."""

import os
import re
from argparse import BooleanOptionalAction
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from polars_fair.errors import InputError, bad_argument, dashed, quoted

_MEANINGS = {
    **dict.fromkeys(("true", "yes", "1"), True),
    **dict.fromkeys(("false", "no", "0"), False),
    **dict.fromkeys(("missing", "none", "null"), None),
}


@dataclass(frozen=True)
class Syntax:
    """How an option's value is typed on the command line.

    Attributes:
        settings: Keyword arguments for argparse's `add_argument`.
        read: Takes the option's name and what argparse found, and returns the value in the form
            that the library takes.
        hint: Text that is added to the option's help in the command only.
        aliases: Other spellings of the option, such as `-o`.
    """

    settings: Mapping[str, Any]
    read: Callable[[str, Any], object] = lambda _, value: value
    hint: str = ""
    aliases: Sequence[str] = ()


def one(metavar: str, kind: type = str) -> Syntax:
    """An option with one value."""
    return Syntax({"metavar": metavar, "type": kind})


def many(metavar: str, read: Callable[[str, Any], object] = Syntax.read, hint: str = "") -> Syntax:
    """An option with one value or more, which may be repeated."""
    return Syntax({"metavar": metavar, "nargs": "+", "action": "extend"}, read, hint)


def choice(choices: Sequence[str], *, several: bool = False) -> Syntax:
    """An option whose values are from a list."""
    return Syntax({"choices": choices, **(many("WORD").settings if several else {})})


def _pairs(
    name: str, words: Sequence[str], example: str, *, split_at_last: bool = False
) -> list[list[str]]:
    """Split each KEY=VALUE word at its first `=`, or at its last if the key may hold one."""
    if not all("=" in word for word in words):
        raise InputError(f"Write each value of {dashed(name)} like {example}.", argument=name)
    return [word.rsplit("=", 1) if split_at_last else word.split("=", 1) for word in words]


def _mapping(name: str, pairs: Sequence[Sequence[str]]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for key, value in pairs:
        if key in mapping:
            raise bad_argument(name, f"names {key!r} twice. Remove one.")
        mapping[key] = value
    return mapping


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise bad_argument(name, f"takes numbers such as 0.2, not {text!r}.") from None


def _models(name: str, words: Sequence[str]) -> str | dict[str, str]:
    pairs = [re.split(r"(?<![<>=!\\])=", word, maxsplit=1) for word in words]
    pairs = [[text.replace("\\=", "=") for text in pair] for pair in pairs]
    if len(pairs) == 1 and len(pairs[0]) == 1:
        return pairs[0][0]
    return _mapping(name, [(pair[0], pair[-1]) for pair in pairs])


def _thresholds(name: str, words: Sequence[str]) -> list[float] | dict[str, list[float]]:
    if not any("=" in word for word in words):
        return [_number(name, word) for word in words]
    by_model: dict[str, list[float]] = {}
    for model, text in _pairs(name, words, "MODEL=0.2", split_at_last=True):
        by_model.setdefault(model, []).append(_number(name, text))
    return by_model


def _sensitive(_: str, words: Sequence[str]) -> list[str | tuple[str, ...]]:
    split = ([p.replace("\\+", "+") for p in re.split(r"(?<=[^\\])\+(?=.)", w)] for w in words)
    return [parts[0] if len(parts) == 1 else tuple(parts) for parts in split]


def _labels(name: str, words: Sequence[str]) -> dict[str | None, bool | None]:
    coding = _mapping(name, _pairs(name, words, "Died=true", split_at_last=True))
    if unknown := [text for text in coding.values() if text.lower() not in _MEANINGS]:
        raise bad_argument(name, f"takes true, false or missing, not {quoted(unknown)}.")
    return {value or None: _MEANINGS[text.lower()] for value, text in coding.items()}


def _versus(name: str, words: Sequence[str]) -> str | dict[str, str]:
    if len(words) == 1 and "=" not in words[0]:
        return words[0]
    return _mapping(name, _pairs(name, words, "race=White"))


def _groups(name: str, words: Sequence[str]) -> dict[str, list[str | None]]:
    chosen: dict[str, list[str | None]] = {}
    for attribute, group in _pairs(name, words, "race=White"):
        chosen.setdefault(attribute, []).append(group or None)
    return chosen


def _values_of_columns(name: str, words: Sequence[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for column, value in _pairs(name, words, "Type=Sepsis"):
        values.setdefault(column, []).append(value)
    return values


def _tolerance(name: str, words: Sequence[str]) -> float | dict[str, float]:
    if len(words) == 1 and "=" not in words[0]:
        return _number(name, words[0])
    limits = _mapping(name, _pairs(name, words, "equalized_odds=0.1"))
    return {metric: _number(name, text) for metric, text in limits.items()}


def _bounds(name: str, words: Sequence[str]) -> dict[str, float]:
    limits = _mapping(name, _pairs(name, words, "tpr=0.8"))
    return {rate: _number(name, text) for rate, text in limits.items()}


def _bands(name: str, words: Sequence[str]) -> dict[str, list[float]]:
    edges: dict[str, list[float]] = {}
    for column, text in _pairs(name, words, "age=18,40,65", split_at_last=True):
        edges.setdefault(column, []).extend(_number(name, part) for part in text.split(","))
    return edges


def _boxes(name: str, words: Sequence[str]) -> dict[str, dict[str, str]]:
    boxes: dict[str, list[list[str]]] = {}
    for attribute, text in _pairs(name, words, "race=race_w,race_b"):
        # A label may hold commas, as in race=White, not Hispanic=race_w.
        pieces = _split(text, "=")
        is_one_box = len(pieces) == 2 and len(_split(pieces[1], ",")) == 1
        for box in [text] if is_one_box else _split(text, ","):
            *label, column = _split(box, "=")
            boxes.setdefault(attribute, []).append(["=".join(label) or column, column])
    return {attribute: _mapping(name, pairs) for attribute, pairs in boxes.items()}


def _split(text: str, mark: str) -> list[str]:
    """Split at a mark, except inside brackets, as in Race (choice=White)."""
    return re.split(rf"{mark}(?![^()]*\))", text)


def _periods(name: str, words: Sequence[str]) -> dict[str, str]:
    return _mapping(name, _pairs(name, words, "visit_date=month", split_at_last=True))


def _about(name: str, words: Sequence[str]) -> dict[str, str]:
    return _mapping(name, _pairs(name, words, "'Period=January to June 2025'"))


def _level(name: str, text: str) -> float | None:
    return None if text.lower() == "none" else _number(name, text)


def _counts(name: str, words: Sequence[str]) -> list[str] | dict[str, list[str]]:
    """Read the values of `--counts`: paths, or NAME=FILE words.

    A word such as `site=A/counts.csv` could be both. It is a path if its first folder exists, or is
    a glob such as `site=*`.
    """

    def is_named(word: str) -> bool:
        first = re.split(r"[/\\]", word)[0]
        return "=" in first and not os.path.exists(first) and not first.endswith("=*")

    if not any(map(is_named, words)):
        return list(words)
    sources: dict[str, list[str]] = {}
    for source, path in _pairs(name, words, "NAME=FILE, or name none"):
        sources.setdefault(source, []).append(path)
    return sources


def _separator(_: str, text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


COLUMN = one("COLUMN")
SWITCH = Syntax({"action": BooleanOptionalAction})
MODELS = many("COLUMN", _models, "NAME=COLUMN names a model.")
THRESHOLDS = many("T", _thresholds, "MODEL=T is for one model.")
ATTRIBUTE = Syntax({"metavar": "ATTRIBUTE"}, lambda name, word: _sensitive(name, [word])[0])
ATTRIBUTES = many("COLUMN", _sensitive, "race+sex is an intersection.")
STRATA = Syntax(
    {**many("COLUMN").settings, "nargs": "*"},
    hint="With --counts, those to keep, so a bare --by pools all.",
)
CODING = many("VALUE=MEANING", _labels, "Such as 2=true 1=false 9=missing.")
VERSUS = many("HOW", _versus, "race=White names a reference.")
GROUPS = many("ATTRIBUTE=GROUP", _groups)
VALUES_OF_COLUMNS = many("COLUMN=VALUE", _values_of_columns)
TOLERANCE = many("GAP", _tolerance, "METRIC=GAP checks only the metrics named.")
BOUNDS = many("RATE=SHARE", _bounds)
BANDS = many("COLUMN=EDGES", _bands, "Such as age=18,40,65.")
BOXES = many(
    "NAME=COLUMNS", _boxes, "Such as race=race_w,race_b, or race=White=race_w,Black=race_b."
)
PERIOD = many("COLUMN=UNIT", _periods, "Such as visit_date=month.")
ABOUT = many("KEY=TEXT", _about)
SETTINGS = many(
    "KEY=VALUE", lambda name, words: _mapping(name, _pairs(name, words, "aws_region=eu-west-2"))
)
LEVEL = Syntax({"metavar": "LEVEL"}, _level)
FILES = Syntax({"metavar": "FILE", "nargs": "*"})
OUTPUT = Syntax({"metavar": "PATH"}, aliases=["-o"])
COUNTS_FILES = many("FILE", _counts, "NAME=FILE adds the stratum 'source'.")
SEPARATOR = Syntax({"metavar": "CHARACTER"}, _separator, "Such as ';' or tab.")
RANGE = Syntax({"metavar": ("LOW", "HIGH"), "nargs": 2, "type": float})
