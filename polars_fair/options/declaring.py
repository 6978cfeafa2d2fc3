"""What it means to declare an option, and a section of them. `options/` has the declarations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar

from polars_fair.errors import bad_argument
from polars_fair.options.command_line import Syntax

Role: TypeAlias = Literal["outcome", "number", "label"]
Value = TypeVar("Value")


@dataclass(frozen=True)
class Option:
    """`python` adds to the help there. An option that names columns gives them a `role`.

    `coded_by` is the option that says what an outcome's values mean. A back end that is not among
    those that it works `on` refuses the option.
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
    """Options that belong together, under one `heading` in the command's help."""

    heading: ClassVar[str]

    @classmethod
    def options(cls) -> list[Option]:
        return [
            replace(own.metadata["option"], name=own.name, default=own.default, heading=cls.heading)
            for own in fields(cls)
            if own.metadata
        ]

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """This section's share of a call's arguments."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def given(self) -> dict[str, Any]:
        """The arguments that differ from their defaults."""
        values = ((own, getattr(self, own.name)) for own in fields(self))
        return {f.name: v for f, v in values if type(v) is not type(f.default) or v != f.default}

    def unsupported(self, back_end: str) -> list[str]:
        """The arguments given that a back end would ignore."""
        return [o.name for o in self.options() if back_end not in o.on and o.name in self.given()]

    def require(self, back_end: str) -> None:
        """Refuse them."""
        for name in self.unsupported(back_end):
            raise bad_argument(name, f"is not supported on {back_end}. Leave it out.")
