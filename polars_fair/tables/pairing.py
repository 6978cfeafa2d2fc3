"""Which groups are compared: the `versus` and `groups` arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from polars_fair.counting.columns import as_list
from polars_fair.counting.labels import label_of
from polars_fair.errors import InputError, unknown_name

Versus: TypeAlias = Literal["pairs", "rest", "largest"] | Mapping[str, Any]
Groups: TypeAlias = Mapping[str, Any]

_MODES = ("pairs", "rest", "largest")


@dataclass(frozen=True)
class Pairing:
    """The resolved arguments. A dict in `versus` is "largest" with some references named."""

    mode: str
    references: Mapping[str, str]
    chosen: Mapping[str, Sequence[str | None]]

    def check_attributes(self, names: Sequence[str]) -> None:
        """Refuse an attribute that the audit will not have, before any row is read."""
        for name in (*self.references, *self.chosen):
            if name not in names:
                raise unknown_name("attribute", name, names)


def resolve_pairing(versus: Versus, groups: Groups | None) -> Pairing:
    """Check the arguments."""
    references = {}
    if isinstance(versus, Mapping):
        for attribute, value in _by_attribute(versus, "versus").items():
            reference = label_of(value, "versus")
            if reference is None:
                raise InputError("The missing group cannot be the reference in versus=.")
            references[attribute] = reference
    elif not isinstance(versus, str) or versus not in _MODES:
        error = unknown_name("versus= choice", versus, _MODES)
        raise InputError(f"{error} To name a reference, pass a dict: {{'race': 'White'}}.")
    chosen = {
        attribute: [label_of(v, "groups") for v in ([None] if value is None else as_list(value))]
        for attribute, value in _by_attribute({} if groups is None else groups, "groups").items()
    }
    if not all(chosen.values()):
        raise InputError("groups= has an empty list. Name a group, or leave the attribute out.")
    return Pairing(versus if isinstance(versus, str) else "largest", references, chosen)


def _by_attribute(given: object, argument: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise InputError(f"{argument}= takes a dict of attribute to group: {{'race': 'White'}}.")
    return given
