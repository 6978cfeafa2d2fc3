"""`Option` and `Section`, with which the other modules of this folder declare the options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar

from polars_fair.errors import bad_argument
from polars_fair.options.command_line import Syntax

Role: TypeAlias = Literal["outcome", "number", "label"]
Value = TypeVar("Value")


@dataclass(frozen=True)
class Option:
    """The declaration of one option.

    Attributes:
        help: Its description, both in Python and in the command.
        syntax: How it is typed on the command line. None if it is only for Python.
        python: Text that is added to the help in Python only.
        role: If it names columns, the kind of values that they hold.
        coded_by: If it names outcomes or predictions, the option that says what their values mean.
        on: The back ends that support it, such as "spark". `Section.require` refuses it on any
            other.
        name: Its name in Python.
        default: Its value when it is not given.
        heading: The heading that it is under in the command's help.
    """

    help: str
    syntax: Syntax | None
    python: str = ""
    role: Role | None = None
    coded_by: str = ""
    on: tuple[str, ...] = ()
    name: str = ""
    default: object = None
    heading: str = ""


def option(default: Value, *declaration: Any, **more: Any) -> Value:
    """Declare a field of a section, with the arguments of `Option`."""
    return field(default=default, metadata={"option": Option(*declaration, **more)})


@dataclass(frozen=True, eq=False)
class Section:
    """Options that belong together, under one heading in the command's help."""

    heading: ClassVar[str]

    @classmethod
    def options(cls) -> list[Option]:
        return [
            replace(f.metadata["option"], name=f.name, default=f.default, heading=cls.heading)
            for f in fields(cls)
            if f.metadata
        ]

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """Build the section from a call's arguments, ignoring those that belong to others."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def given(self) -> dict[str, Any]:
        """The arguments that differ from their defaults."""
        values = ((f, getattr(self, f.name)) for f in fields(self))
        return {f.name: v for f, v in values if type(v) is not type(f.default) or v != f.default}

    def unsupported(self, back_end: str) -> list[str]:
        """The arguments given that a back end would ignore."""
        return [o.name for o in self.options() if back_end not in o.on and o.name in self.given()]

    def require(self, back_end: str) -> None:
        """Raise an error if an argument was given that the back end does not support."""
        if names := self.unsupported(back_end):
            raise bad_argument(names[0], f"is not supported on {back_end}. Leave it out.")
