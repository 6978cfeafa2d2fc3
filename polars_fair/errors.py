"""The errors that polars-fair raises, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches

import polars as pl


class InputError(ValueError):
    """An argument, a schema or the data cannot be audited as given.

    The message names the column and the argument that fixes it. It quotes no cell other than a
    group label, so it is safe to log.
    """


class FairnessError(ValueError):
    """`enforce` found rows that do not pass. `table` holds every row of the check."""

    def __init__(self, message: str, table: pl.DataFrame) -> None:
        super().__init__(message)
        self.table = table

    def __reduce__(self) -> tuple[type["FairnessError"], tuple[str, pl.DataFrame]]:
        # Schedulers pickle errors between workers, and the default would lose the table.
        return type(self), (str(self), self.table)


def quoted(names: Iterable[object]) -> str:
    """List names for a message."""
    return ", ".join(repr(name) for name in names)


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    choices = list(known)
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    if nearest:
        hint = f" Did you mean {folded[nearest[0]]!r}?"
    else:
        # Column names are not listed: those of a file without a header are a patient's cells.
        hint = "" if "column" in kind else f" Choose from {quoted(choices)}."
    return InputError(f"There is no {kind} {name!r}.{hint}")


def missing_extra(feature: str, extra: str) -> ImportError:
    """The error for an optional dependency that is not installed."""
    return ImportError(f"{feature} needs the {extra} extra: pip install 'polars-fair[{extra}]'")
