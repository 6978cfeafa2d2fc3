"""A TOML file of flags. Each value is turned into the words that would follow its flag."""

import glob
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polars_fair.cli.command import DEFINITION, Arguments, Command
from polars_fair.cli.commands import COMMANDS
from polars_fair.comparing.tolerances import gaps_named
from polars_fair.errors import InputError, quoted, suggestion
from polars_fair.extracts.decoding import blocks
from polars_fair.extracts.paths import named, reading
from polars_fair.metrics import SCORE_GAPS
from polars_fair.options import Counting, Preparing, ReadOptions
from polars_fair.options.declaring import Option

_PATHS = ("files", "counts", "output", "report")
_LARGEST = 2**20


def with_config(command: Command, given: Arguments) -> Arguments:
    """The flags that were `given`, and for the others whatever the file in `config` has."""
    path = Path(given["config"]).expanduser()
    shared, tables = _keys_in(_read(path), path)
    own = tables.get(command.name, {})
    for name in (name for name in command.refuses if name in shared):
        raise InputError(f"In {named(path)}: {name} {command.refuses[name]}", argument=name)
    stated = _arguments(command, shared | own, path)
    stated |= {name: _beside(path.parent, stated[name]) for name in _PATHS if name in stated}
    counts_first = command.name not in ("counts", "scores") or not stated.get("files")
    stored = "counts" in given or (not given.get("files") and "counts" in stated and counts_first)
    stated.pop("files" if stored else "counts", None)
    given = {name: value for name, value in given.items() if name != "files" or value}
    both = {**stated, **given}
    if not SCORE_GAPS.keys().isdisjoint(both.get("metrics") or gaps_named(both.get("tolerance"))):
        stated.pop("threshold", None)
    if stored:
        for_rows = [o.name for s in (Counting, Preparing, ReadOptions) for o in s.options()]
        definition = {name: stated[name] for name in for_rows if name in stated}
        if "by" in own or definition.get("by") == []:
            # Like the flag, it then names all the strata to keep, and not those to count by.
            definition.pop("by", None)
        passed_over = definition.keys() - {"exact_labels"}
        stated = {name: stated[name] for name in stated.keys() - passed_over}
        # The job that wrote the counts had its own table's keys too.
        writing = tables.get("counts") or tables.get("scores") or {}
        keys = {n: value for n, value in writing.items() if n in for_rows and n not in (*own, "by")}
        stated[DEFINITION] = definition | _arguments(command, keys, path)
    return {**stated, **given}


def _arguments(command: Command, keys: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Those of some keys that a command has, as its flags would give them."""
    try:
        words = {o.name: _words(o, keys[o.name]) for o in command.options if o.name in keys}
        return dict(command.arguments(words))
    except InputError as error:
        raise error.after(f"In {named(path)}: ") from None


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no configuration file {named(path)}. Check the path.")
    with reading(path):
        if path.stat().st_size > _LARGEST:
            raise InputError(f"{named(path)} is over 1 MB, so it is no configuration file.")
        text = b"".join(blocks(path, None)).decode()
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " Put a Windows path in single quotes." * ("\\" in text)
        raise InputError(f"{named(path)} is not valid TOML: {error}.{hint}") from None


def _keys_in(
    table: Mapping[str, Any], path: Path
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The top's keys, and those of each table that is named after a command."""
    known = {
        name: {option.name for option in own.options if option.syntax}
        for name, own in COMMANDS.items()
    }
    tables = {
        key: own
        for key, own in table.items()
        if isinstance(own, dict) and key.replace("_", "-") in known
    }
    top = {key: value for key, value in table.items() if key not in tables}
    keys = _spelled(top, set().union(*known.values()), path, "No command has")
    found = {
        name: _spelled(own, known[name], path, f"The command {name} does not have")
        for name, own in ((key.replace("_", "-"), own) for key, own in tables.items())
    }
    return keys, found


def _spelled(table: Mapping[str, Any], known: set[str], path: Path, fault: str) -> dict[str, Any]:
    keys = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) not in known:
            hint = suggestion(
                name, sorted([*known, *COMMANDS] if isinstance(value, dict) else known)
            )
            raise InputError(f"In {named(path)}: {fault} the key {key!r}.{hint}", argument="config")
        if name in keys:
            raise InputError(f"In {named(path)}: The key {name!r} is given twice.", argument=name)
        keys[name] = value
    return keys


def _words(option: Option, value: object) -> object:
    """What argparse would have found."""
    settings, name = option.syntax.settings if option.syntax else {}, option.name

    def wrong(expected: str) -> InputError:
        return InputError(f"The key {name!r} takes {expected}.", argument=name)

    if "nargs" not in settings and "action" in settings:
        if not isinstance(value, bool):
            raise wrong("true or false")
        return value
    texts, count, kind = _texts(value), settings.get("nargs"), settings.get("type", str)
    if count is None and (isinstance(value, list | dict)):
        raise wrong("one value")
    if (count == "+" and not texts) or (isinstance(count, int) and len(texts) != count):
        raise wrong("one value or more" if count == "+" else f"{count} values")
    if {*texts} - {*settings.get("choices", texts)}:
        raise wrong(f"one of {quoted(settings['choices'])}")
    try:
        values = [*map(kind, texts)]
    except ValueError:
        raise wrong("a whole number" if kind is int else "a number") from None
    return values[0] if count is None else values


def _texts(value: object) -> list[str]:
    """A table is KEY=VALUE words, and a list inside a list an intersection."""
    if isinstance(value, dict):
        return [f"{key}={text}" for key, own in value.items() for text in _texts(own)]
    if isinstance(value, list):
        return [
            "+".join(part.replace("+", "\\+") for part in parts) if isinstance(own, list) else part
            for own in value
            for parts in [_texts(own)]
            for part in (parts[:1] if isinstance(own, list) else parts)
        ]
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def _beside(folder: Path, paths: Any) -> Any:
    if isinstance(paths, dict):
        return {name: _beside(folder, own) for name, own in paths.items()}
    if isinstance(paths, list):
        return [_beside(folder, own) for own in paths]
    if paths == "-" or folder == Path():
        return paths
    path = os.path.join(folder, os.path.expanduser(paths))
    pattern = glob.escape(paths) != paths and not os.path.exists(path)
    return os.path.join(glob.escape(str(folder)), os.path.expanduser(paths)) if pattern else path
