"""Read a TOML file of options.

Each value is turned into the words that would follow its option on the command line, so that both
are read by the same code.
"""

import glob
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polars_fair.cli.command import DEFINITION, Arguments, Command
from polars_fair.cli.commands import COMMANDS
from polars_fair.cli.usage import names_database_rows
from polars_fair.comparing.tolerances import gaps_named
from polars_fair.errors import InputError, quoted, suggestion
from polars_fair.extracts.cloud import URL
from polars_fair.extracts.decoding import blocks
from polars_fair.extracts.paths import named, reading
from polars_fair.metrics import SCORE_GAPS
from polars_fair.options import Counting, Preparing, ReadOptions
from polars_fair.options.declaring import Option

_PATH_OPTIONS = ("files", "events", "counts", "output", "report")
_ROWS = ("files", "table", "select")
_MAX_BYTES = 2**20


def with_config(command: Command, given: Arguments) -> Arguments:
    """Add the configuration file's options to those of the command line, which take precedence."""
    path = Path(given["config"]).expanduser()
    shared, tables = _split_by_command(_read(path), path)
    command_keys = tables.get(command.name, {})
    _check_honoured(command, shared, path)
    from_file = _arguments(command, shared | command_keys, path)
    for name in _PATH_OPTIONS:
        if name in from_file:
            from_file[name] = _relative_to(path.parent, from_file[name])

    # The file may name both patient rows and stored counts. Unless the command line chooses,
    # `counts` and `scores` read the rows, and the other commands read the counts.
    rows_given, rows_in_file = ([n for n in _ROWS if keys.get(n)] for keys in (given, from_file))
    prefers_counts = command.name not in ("counts", "scores") or not rows_in_file
    reads_counts = "counts" in given or (
        not rows_given and "counts" in from_file and prefers_counts
    )
    for name in (
        *(_ROWS if reads_counts or rows_given else ()),
        *(() if reads_counts else ["counts"]),
    ):
        from_file.pop(name, None)
    if not names_database_rows({**from_file, **given}):
        from_file = {n: v for n, v in from_file.items() if n not in ("database", "dialect")}
    given = {name: value for name, value in given.items() if name != "files" or value}

    # A gap between scores refuses a threshold, which the file may hold for other metrics.
    combined = {**from_file, **given}
    metrics = combined.get("metrics") or gaps_named(combined.get("tolerance"))
    if not SCORE_GAPS.keys().isdisjoint(metrics):
        from_file.pop("threshold", None)

    # A trend of levels pairs no groups, and the file may hold a reference for other commands.
    if combined.get("levels") and "versus" not in command_keys:
        from_file.pop("versus", None)

    if reads_counts:
        for_rows = [o.name for s in (Counting, Preparing, ReadOptions) for o in s.options()]
        for_rows.remove("storage_options")
        definition = {name: from_file[name] for name in for_rows if name in from_file}
        if "by" in command_keys or definition.get("by") == []:
            # Here `by` means what `--by` means with `--counts`: the strata to keep. It does not
            # say how the rows were counted.
            definition.pop("by", None)
        not_applied = definition.keys() - {"exact_labels"}
        from_file = {name: from_file[name] for name in from_file.keys() - not_applied}
        # The job that wrote the counts also used the keys under [counts] or [scores].
        writer_keys = {
            name: value
            for name, value in (tables.get("counts") or tables.get("scores") or {}).items()
            if name in for_rows and name not in (*command_keys, "by")
        }
        from_file[DEFINITION] = definition | _arguments(command, writer_keys, path)
    return {**from_file, **given}


def _check_honoured(command: Command, keys: Mapping[str, Any], path: Path) -> None:
    """Refuse a key that the command cannot honour, and must not pass over."""
    for name in (key.replace("-", "_") for key in keys):
        if name in command.refuses:
            raise InputError(f"In {named(path)}: {name} {command.refuses[name]}", argument=name)


def _arguments(command: Command, keys: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Read the keys that are options of this command, as if they had been typed."""
    try:
        words = {o.name: _words(o, keys[o.name]) for o in command.options if o.name in keys}
        return dict(command.arguments(words))
    except InputError as error:
        raise error.after(f"In {named(path)}: ") from None


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no configuration file {named(path)}. Check the path.")
    with reading(path):
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{named(path)} is over 1 MB, so it is no configuration file.")
        text = b"".join(blocks(path, None)).decode()
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " Put a Windows path in single quotes." if "\\" in text else ""
        raise InputError(f"{named(path)} is not valid TOML: {error}.{hint}") from None


def _split_by_command(
    table: Mapping[str, Any], path: Path
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Split the file into its top-level keys and, by command, the keys of tables like [check]."""
    known = {
        name: {option.name for option in command.options if option.syntax}
        for name, command in COMMANDS.items()
    }
    tables = {
        key: value
        for key, value in table.items()
        if isinstance(value, dict) and key.replace("_", "-") in known
    }
    top = {key: value for key, value in table.items() if key not in tables}
    keys = _checked_keys(top, set().union(*known.values()), path, "No command has")
    by_command = {}
    for key, command_keys in tables.items():
        name = key.replace("_", "-")
        _check_honoured(COMMANDS[name], command_keys, path)
        fault = f"The command {name} does not have"
        by_command[name] = _checked_keys(command_keys, known[name], path, fault)
    return keys, by_command


def _checked_keys(
    table: Mapping[str, Any], known: set[str], path: Path, fault: str
) -> dict[str, Any]:
    """The table with `_` for `-` in its keys. An unknown or repeated key is an error."""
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
    """Check a TOML value, and give it the form in which argparse would have returned it."""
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
    """A TOML value as command-line words.

    A table gives KEY=VALUE words. A list inside a list is an intersection, such as race+sex.
    """
    if isinstance(value, dict):
        return [f"{key}={text}" for key, item in value.items() for text in _texts(item)]
    if isinstance(value, list):
        words = []
        for item in value:
            parts = _texts(item)
            if not isinstance(item, list):
                words += parts
            elif parts:
                words.append("+".join(part.replace("+", "\\+") for part in parts))
        return words
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def _relative_to(folder: Path, paths: Any) -> Any:
    """Make a path, or each in a list or dict, start from the configuration file's folder."""
    if isinstance(paths, dict):
        return {name: _relative_to(folder, item) for name, item in paths.items()}
    if isinstance(paths, list):
        return [_relative_to(folder, item) for item in paths]
    if paths == "-" or folder == Path() or URL.match(paths):
        return paths
    path = os.path.join(folder, os.path.expanduser(paths))
    is_glob = glob.escape(paths) != paths and not os.path.exists(path)
    return os.path.join(glob.escape(str(folder)), os.path.expanduser(paths)) if is_glob else path
