"""Turn flags into the library's arguments, and the library's advice into flags."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from polars_fair.counting.request import CountOptions
from polars_fair.errors import InputError, quoted
from polars_fair.tables.compare import PairOptions

COUNTING = tuple(CountOptions.__annotations__)
COMPARING = (*PairOptions.__annotations__, "metrics")
READING = ("separator", "decimal", "encoding", "header_line", "row_names", "sheet")

_MEANINGS = {
    **dict.fromkeys(("true", "yes", "1"), True),
    **dict.fromkeys(("false", "no", "0"), False),
    **dict.fromkeys(("missing", "none", "null"), None),
}
_NAMES = "|".join((*COUNTING, *COMPARING, *READING, "tolerance", "allow", "min_count", "title"))
_KEYWORD = re.compile(
    rf"""(?<![^\s(])({_NAMES})=(\{{[^}}]*\}}|"\w+"|'[.,]'|True|False|\d+(?:\.\d+)?)?(?![\w/])"""
)
_ADVICE = {
    r"\((y_true|y_pred|y_score|frequency|weight|cluster)\)": r"(\1=)",
    r"counts\(\.\.\.\)(, or call audit\(\.\.\.\) on them)?": "polars-fair counts",
    r",? or rename it with \.alias[^ ]*$": ".",
    r"Rename it, as in by=.*": "Rename it in the file.",
    r"pass a dict: \{'race': 'White'\}": "write race=White",
    r"Pass a dict of name to column": "Name each, as in NAME=COLUMN",
    r"a number, a list of numbers, or a dict of those": "numbers",
    r"a dict of metric to that": "METRIC=GAP",
    r"with a list or a dict": "as in NAME=COLUMN",
}


def flag(name: str) -> str:
    """An argument's name on the command line."""
    return "--" + name.replace("_", "-")


def in_flags(message: str) -> str:
    """A message of the library, with its advice as one would type it here."""

    def typed(found: re.Match[str]) -> str:
        name, value = found[1], found[2] or ""
        if value in ("True", "False"):
            return flag(name if value == "True" else f"no_{name}")
        value = re.sub(r'["{}]', "", value.replace(": ", "=").replace(", ", " "))
        value = value.replace("True", "true").replace("False", "false")
        return f"{flag(name)} {value}".rstrip()

    for pattern, advice in _ADVICE.items():
        message = re.sub(pattern, advice, message)
    return _KEYWORD.sub(typed, message)


def library_arguments(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were given, with each value in the form that the library takes."""
    return {
        name: _CONVERSIONS[name](name, value) if name in _CONVERSIONS else value
        for name, value in flags.items()
    }


def picked(arguments: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Those of `names` that were given."""
    return {name: arguments[name] for name in names if name in arguments}


def _pairs(name: str, words: Sequence[str], example: str, *, last: bool = False) -> list[list[str]]:
    if not all("=" in word for word in words):
        raise InputError(f"Write each value of {flag(name)} like {example}.")
    return [word.rsplit("=", 1) if last else word.split("=", 1) for word in words]


def _mapping(name: str, pairs: Sequence[Sequence[str]]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"{flag(name)} names {key!r} twice. Remove one.")
        mapping[key] = value
    return mapping


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag(name)} takes numbers such as 0.2, not {text!r}.") from None


def _models(name: str, words: Sequence[str]) -> str | dict[str, str]:
    pairs = [re.split(r"(?<![<>=!\\])=", word, maxsplit=1) for word in words]
    pairs = [[text.replace("\\=", "=") for text in pair] for pair in pairs]
    if len(pairs) == 1 and len(pairs[0]) == 1:
        return pairs[0][0]
    return _mapping(name, [(pair[0], pair[-1]) for pair in pairs])


def _thresholds(name: str, words: Sequence[str]) -> list[float] | dict[str, list[float]]:
    if not any("=" in word for word in words):
        return [_number(name, word) for word in words]
    own: dict[str, list[float]] = {}
    for model, text in _pairs(name, words, "MODEL=0.2", last=True):
        own.setdefault(model, []).append(_number(name, text))
    return own


def _sensitive(_: str, words: Sequence[str]) -> list[str | tuple[str, ...]]:
    split = ([p.replace("\\+", "+") for p in re.split(r"(?<=[^\\])\+(?=.)", w)] for w in words)
    return [parts[0] if len(parts) == 1 else tuple(parts) for parts in split]


def _labels(name: str, words: Sequence[str]) -> dict[str | None, bool | None]:
    coding = _mapping(name, _pairs(name, words, "Died=true", last=True))
    if unknown := [text for text in coding.values() if text.lower() not in _MEANINGS]:
        raise InputError(f"{flag(name)} takes true, false or missing, not {quoted(unknown)}.")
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


def _tolerance(name: str, words: Sequence[str]) -> float | dict[str, float]:
    if len(words) == 1 and "=" not in words[0]:
        return _number(name, words[0])
    limits = _mapping(name, _pairs(name, words, "equalized_odds=0.1"))
    return {metric: _number(name, text) for metric, text in limits.items()}


def _counts(name: str, words: Sequence[str]) -> list[str] | dict[str, list[str]]:
    """A path such as `site=A/counts.csv` is a path if its first folder exists."""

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


_CONVERSIONS: dict[str, Callable[[str, Any], object]] = {
    "y_pred": _models,
    "y_score": _models,
    "threshold": _thresholds,
    "sensitive": _sensitive,
    "labels": _labels,
    "pred_labels": _labels,
    "versus": _versus,
    "groups": _groups,
    "tolerance": _tolerance,
    "counts": _counts,
    "separator": _separator,
}
