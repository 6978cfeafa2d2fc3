"""The entry point.

No exception may escape: Python would exit with 1, which here means that a check failed.
"""

import re
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

from polars_fair.cli.command import BAD_INPUT
from polars_fair.cli.config import with_config
from polars_fair.cli.options import TABLE_OUTPUT
from polars_fair.cli.parser import build_parser, parse
from polars_fair.cli.prepared import with_strata
from polars_fair.cli.process import tell
from polars_fair.errors import InputError, InputWarning, bad_argument, for_command
from polars_fair.storage.export import suffix_of

# What a shell reports for a program that SIGINT or SIGPIPE ends.
INTERRUPTED, CLOSED_PIPE = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else BAD_INPUT
    except KeyboardInterrupt:
        tell("polars-fair: interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        return CLOSED_PIPE
    # A Rust panic is not an Exception.
    except BaseException as error:
        # A URL that was typed in the wrong place would be quoted, with its password.
        explained = re.sub(r"://\S*@", "://...@", _explained(error))
        tell(f"polars-fair: error: {explained}")
        return BAD_INPUT


def _run(argv: Sequence[str]) -> int:
    if not argv:
        build_parser().print_help(sys.stderr)
        return BAD_INPUT
    command, arguments = parse(argv)
    shown: set[str] = set()

    def show_once(message: Warning | str, *_: object) -> None:
        text = for_command(message.wording) if isinstance(message, InputWarning) else str(message)
        if text not in shown:
            shown.add(text)
            tell(f"polars-fair: warning: {text}")

    with warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show_once  # type: ignore[assignment]
        if "config" in arguments:
            arguments = with_config(command, arguments)
        if absent := [name for name in command.required if name not in arguments]:
            raise bad_argument(
                absent[0], "is needed, as an option or as a key of the configuration file."
            )
        if (
            TABLE_OUTPUT in command.options
            and "partition_by" not in arguments
            and "output" in arguments
        ):
            # Refuse an unknown file type before any work is done.
            suffix_of(arguments["output"])
        return command.run(with_strata(arguments))


def _explained(error: BaseException) -> str:
    if isinstance(error, InputError):
        return for_command(error.wording)
    if isinstance(error, ImportError | ConnectionError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename!r}' if error.filename else ''}."
    frames = traceback.extract_tb(error.__traceback__)
    last = [frame for frame in frames if "polars_fair" in Path(frame.filename).parts][-1]
    return (
        f"Unexpected {type(error).__name__} at {Path(last.filename).name}:{last.lineno}. Its text "
        "is withheld, since it may quote patient data. Please report this as a bug."
    )
