"""The errors and the warning that polars-fair gives, and the wording that they share.

An argument is `min_count=11` in Python and `--min-count 11` in the command. Code that raises an
error does not know who called it, so a message holds both spellings, side by side: see `two_ways`.
`str(error)` gives the Python one, and the command prints `for_command(error.wording)`.
"""

import json
import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any

import polars as pl

# Unicode keeps these three code points free for a program's internal use.
_START, _MIDDLE, _END = "\ufdd0", "\ufdd1", "\ufdd2"
# Matches the result of `two_ways`. Group 1 is the Python wording, and group 2 the command's.
TWO_WAYS_PATTERN = f"{_START}([^{_MIDDLE}]*){_MIDDLE}([^{_END}]*){_END}"


class InputError(ValueError):
    """An argument, a schema or the data cannot be audited as given.

    The message quotes no cell other than a group label, so it is safe to log. `column` and
    `argument` name what is at fault, and `rows` is how many rows are. Each is None where it does
    not apply. If the message reports several faults, they describe the first.
    """

    def __init__(
        self,
        wording: str = "",
        *,
        column: str | None = None,
        argument: str | None = None,
        rows: int | None = None,
    ) -> None:
        super().__init__(for_python(wording))
        self.wording, self.column, self.argument, self.rows = wording, column, argument, rows

    def after(self, place: str) -> "InputError":
        """The same error, with a message that starts by saying where the fault is."""
        facts: dict[str, Any] = {
            "column": self.column,
            "argument": self.argument,
            "rows": self.rows,
        }
        return InputError(place + self.wording, **facts)


class InputWarning(UserWarning):
    """A doubt about input that can still be audited. A lazy plan cannot warn of what it reads."""

    def __init__(self, wording: str = "") -> None:
        super().__init__(for_python(wording))
        self.wording = wording


class FairnessError(ValueError):
    """`enforce` found rows that do not pass, or `choose_thresholds` found no solution.

    `table` holds every row of the check, or what is in the way in each stratum and model.
    """

    def __init__(self, wording: str, table: pl.DataFrame) -> None:
        super().__init__(for_python(wording))
        self.wording, self.table = wording, table

    def __reduce__(self) -> tuple[type["FairnessError"], tuple[str, pl.DataFrame]]:
        # Schedulers pickle errors between workers, and the default would lose the table.
        return type(self), (self.wording, self.table)


def warn(message: str) -> None:
    """Give an `InputWarning` that points at the user's line, outside this package.

    Python shows a warning only once for each line that it points at.
    """
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    in_package = takewhile(lambda module: module.partition(".")[0] == __package__, modules)
    warnings.warn(InputWarning(message), stacklevel=len([*in_package]) + 1)


def quoted(names: Iterable[object]) -> str:
    """List names for a message."""
    return ", ".join(repr(name) for name in names)


def type_name(value: object) -> str:
    """A value's type with its library, since several have a DataFrame, a Series or a Column."""
    library, name = type(value).__module__.partition(".")[0], type(value).__name__
    return name if library == "builtins" else f"a {library} {name}"


def bad_argument(name: str, fault: str, column: str | None = None) -> InputError:
    """An error whose message is the argument's name, followed by the fault."""
    return InputError(f"{arg(name)} {fault}", argument=name, column=column)


def fixed_by(name: str, advice: str) -> InputError:
    """An error whose message is the advice, followed by the argument that fixes it."""
    return InputError(f"{advice} {arg(name)}.", argument=name)


def bad_column(name: str, argument: str | None, fault: str) -> InputError:
    """An error whose message is the column's name, followed by the fault."""
    return InputError(f"Column {name!r} {fault}", column=name, argument=argument)


def suggestion(name: object, known: Iterable[str], min_similarity: float = 0.5) -> str:
    """A "Did you mean" question with the closest known name, or "" if none is close enough."""
    folded = {choice.casefold(): choice for choice in known}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=min_similarity)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def unknown_name(
    kind: str, name: object, known: Iterable[str], argument: str | None, advice: str = ""
) -> InputError:
    """The error for a name that is not among `known`."""
    choices = list(known)
    hint = suggestion(name, choices) or f" Choose from {quoted(choices)}."
    return InputError(f"There is no {kind} {name!r}.{hint}{advice}", argument=argument)


def unknown_column(kind: str, name: str, known: Iterable[str], argument: str | None) -> InputError:
    """The error for a column that is not among `known`.

    It does not list the columns: in a file with no header, their names are one patient's values.
    """
    message = f"There is no {kind} {name!r}.{suggestion(name, known)}"
    return InputError(message, column=name, argument=argument)


def refuse_keywords(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raise `TypeError` for an unknown keyword, as Python would, and suggest a known one."""
    if unknown := [name for name in given if name not in known]:
        name = unknown[0]
        hint = suggestion(name, known)
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}.{hint}")


def missing_extra(feature: str, extra: str) -> ImportError:
    """The error for an optional dependency that is not installed."""
    return ImportError(f"{feature} needs the {extra} extra: pip install 'polars-fair[{extra}]'")


def two_ways(python: str, command: str) -> str:
    """A piece of a message that reads one way in Python, and another in the command."""
    return f"{_START}{python}{_MIDDLE}{command}{_END}"


def for_python(wording: str) -> str:
    """A message as a caller in Python reads it."""
    return re.sub(TWO_WAYS_PATTERN, r"\1", wording)


def for_command(wording: str) -> str:
    """A message as a user of the command reads it."""
    return re.sub(TWO_WAYS_PATTERN, r"\2", wording)


def dashed(name: str) -> str:
    """An argument's name on the command line."""
    return "--" + name.replace("_", "-")


def argument_name(name: str) -> str:
    """An argument's name for a message, with no `=` after it: `min_count` or `--min-count`."""
    return two_ways(name, dashed(name))


def arg(name: str, value: object = None) -> str:
    """An argument, and perhaps a value for it, as the caller would type them."""
    if value is None:
        return two_ways(f"{name}=", dashed(name))
    if isinstance(value, bool):
        return two_ways(f"{name}={value}", dashed(name if value else f"no_{name}"))
    return two_ways(f"{name}={_as_python(value)}", f"{dashed(name)} {_as_command_words(value)}")


def _as_python(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_as_python(k)}: {_as_python(v)}" for k, v in value.items()) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(f"{end:g}" for end in value) + ")"
    return json.dumps(value) if isinstance(value, str) and value.isalnum() else repr(value)


def _as_command_words(value: object) -> str:
    if isinstance(value, Mapping):
        return " ".join(f"{_as_command_words(k)}={_as_command_words(v)}" for k, v in value.items())
    if isinstance(value, tuple):
        return " ".join(f"{end:g}" for end in value)
    if isinstance(value, str):
        return value if value.isalnum() else repr(value)
    return str(value).lower()


# How a message tells the caller to do without intervals.
NO_CONFIDENCE = two_ways("confidence=None", "--confidence none")
