"""How a command is declared, and the arguments that it is run with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from polars_fair.options.command_line import Syntax, one
from polars_fair.options.declaring import Option, Section

SUCCESS, FAILED, BAD_INPUT, UNDECIDED = 0, 1, 2, 3

# The options that were given, by name, with each value in the form that the library takes.
Arguments: TypeAlias = Mapping[str, Any]

# When a command reads stored counts, a configuration file's options on patient rows cannot be
# applied. They still say how the counts should have been made, so they are kept under this key.
DEFINITION = "definition"

_CONFIG = Option(
    "A TOML file with any options as its keys. The command line overrides it.",
    one("FILE"),
    name="config",
)


@dataclass(frozen=True)
class Command:
    """One command, such as `audit`.

    Attributes:
        name: What the user types.
        summary: Its line in the help.
        examples: Sample command lines for the help, without the program's or the command's name.
        options: The options that it takes, besides `--config`.
        run: Does the work, and gives the exit code.
        required: The names of the options that must be given.
        refuses: The keys of a configuration file that it cannot honour, each with the reason. It
            ignores any other key that is not among its options.
    """

    name: str
    summary: str
    examples: Sequence[str]
    options: Sequence[Option]
    run: Callable[[Arguments], int]
    required: Sequence[str] = ()
    refuses: Mapping[str, str] = field(default_factory=dict)

    @property
    def syntaxes(self) -> list[tuple[Option, Syntax]]:
        """Each option that is available on the command line, with its syntax."""
        return [(option, option.syntax) for option in (*self.options, _CONFIG) if option.syntax]

    def arguments(self, words: Mapping[str, Any]) -> Arguments:
        """Convert the values that argparse found to the forms that the library takes."""
        return {
            option.name: syntax.read(option.name, words[option.name])
            for option, syntax in self.syntaxes
            if option.name in words
        }


def arguments_in(arguments: Arguments, *sections: type[Section]) -> dict[str, Any]:
    """The arguments whose options are declared in any of the given sections."""
    names = (option.name for section in sections for option in section.options())
    return {name: arguments[name] for name in names if name in arguments}


def exact_labels(arguments: Arguments) -> bool:
    """Whether groups with nearly the same label stay apart."""
    return bool(arguments.get("exact_labels"))
