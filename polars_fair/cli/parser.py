"""Build the argparse parser from the commands' declarations, and parse a command line."""

import argparse
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any, NoReturn

from polars_fair import __version__
from polars_fair.cli.command import Arguments, Command
from polars_fair.cli.commands import COMMANDS
from polars_fair.errors import InputError, dashed, quoted, suggestion, unknown_name
from polars_fair.options.command_line import SWITCH, Syntax
from polars_fair.options.declaring import Option

_EXIT_CODES = """exit codes:
  0  success, or the check passed
  1  the check failed, a trend has an alarm, or no threshold will do
  2  bad input or usage, or any other error
  3  the check or the trend was inconclusive or undefined"""
_STYLE: dict[str, Any] = {
    "formatter_class": argparse.RawDescriptionHelpFormatter,
    "allow_abbrev": False,
}


# argparse would mistake a value such as -1=false for an option. So such a word is prefixed with a
# null character, which no real argument can hold. `_converted` removes it again.
_NEGATIVE, _ESCAPE = re.compile(r"-\.?\d"), "\0"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = message.replace(_ESCAPE, "")
        stop = "" if message.endswith("?") else "."
        raise InputError(f"{message[0].upper()}{message[1:]}{stop} See {self.prog} --help.")


def parse(argv: Sequence[str]) -> tuple[Command, Arguments]:
    """The command that a command line names, and its arguments."""
    if not argv[0].startswith("-"):
        if argv[0] not in COMMANDS:
            raise unknown_name("command", argv[0], COMMANDS, None)
        _refuse_unknown_options(COMMANDS[argv[0]], argv[1:])
    has_config = any(word.partition("=")[0] == "--config" for word in argv)
    escaped = [_ESCAPE + word if _NEGATIVE.match(word) else word for word in argv]
    words = vars(build_parser(has_config=has_config).parse_args(escaped))
    command = COMMANDS[words["command"]]
    return command, command.arguments(words)


def _refuse_unknown_options(command: Command, words: Sequence[str]) -> None:
    """Name a mistyped option. argparse would only say that the one which was meant is missing."""
    known = ["--help"]
    for option, syntax in command.syntaxes:
        known += _spellings(option, syntax)
        if syntax is SWITCH:
            known.append(dashed(f"no_{option.name}"))
    for word in takewhile(lambda word: word != "--", words):
        name = word.partition("=")[0]
        if re.fullmatch(r"--?[A-Za-z][\w-]+", name) and name not in known:
            if reason := command.refuses.get(name.lstrip("-").replace("-", "_")):
                raise InputError(f"polars-fair {command.name} has no option {name}. It {reason}")
            options = [spelling for spelling in known if spelling.startswith("-")]
            hint = suggestion(name, options, 0.7) or f" See polars-fair {command.name} --help."
            raise InputError(f"polars-fair {command.name} has no option {name}.{hint}")


def build_parser(*, has_config: bool = False) -> argparse.ArgumentParser:
    """The parser of all the commands.

    An option that is not given is absent from the result, so that the library's default applies.

    Args:
        has_config: Whether there is a configuration file. If so, no option is required, since the
            file may give it.
    """
    parser = _Parser(
        prog="polars-fair",
        description="Does a classifier treat groups of patients alike?",
        epilog=_epilog(f"{name} {command.examples[0]}" for name, command in COMMANDS.items()),
        **_STYLE,
    )
    parser.add_argument("--version", action="version", version=f"polars-fair {__version__}")
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        names = {option.name for option in command.options}
        files = "(FILE ... | --counts FILE ...)" if "counts" in names else "FILE ..."
        command_parser = choices.add_parser(
            name,
            help=command.summary,
            usage=f"%(prog)s {files} [options]" if "files" in names else None,
            description=f"{command.summary[0].upper()}{command.summary[1:]}.",
            epilog=_epilog(f"{name} {example}" for example in command.examples),
            argument_default=argparse.SUPPRESS,
            **_STYLE,
        )
        _add_options(command_parser, replace(command, required=()) if has_config else command)
    return parser


def _add_options(parser: argparse.ArgumentParser, command: Command) -> None:
    headings = dict.fromkeys(option.heading for option in command.options if option.heading)
    groups = {heading: parser.add_argument_group(heading) for heading in headings}
    for option, syntax in command.syntaxes:
        default = f"By default {option.default}." if option.default else ""
        text = f"{option.help} {syntax.hint} {default}".replace("%", "%%")
        settings = dict(syntax.settings)
        if syntax is not SWITCH:
            settings["type"] = partial(_converted, syntax)
        add = groups.get(option.heading, parser).add_argument
        action = add(*_spellings(option, syntax), help=text, **settings)
        action.required = option.name in command.required


def _spellings(option: Option, syntax: Syntax) -> list[str]:
    """The names that argparse knows an option by. The files are a positional argument."""
    return ["files"] if option.name == "files" else [dashed(option.name), *syntax.aliases]


def _converted(syntax: Syntax, word: str) -> object:
    """Convert one word to its option's type, and check it against the option's choices."""
    word = word.removeprefix(_ESCAPE)
    kind, choices = syntax.settings.get("type", str), syntax.settings.get("choices")
    if choices and word not in choices:
        hint = suggestion(word, choices) or f" Choose from {quoted(choices)}."
        raise argparse.ArgumentTypeError(f"{word!r} is an invalid choice.{hint.removesuffix('.')}")
    try:
        return kind(word)
    except ValueError:
        raise argparse.ArgumentTypeError(f"invalid {kind.__name__} value: {word!r}") from None


def _epilog(examples: Iterable[str]) -> str:
    wrapped = (
        textwrap.wrap(f"polars-fair {example}", 72, break_on_hyphens=False) for example in examples
    )
    listed = "".join("  " + " \\\n      ".join(lines) + "\n" for lines in wrapped)
    return f"examples:\n{listed}\n{_EXIT_CODES}"
