"""Number the combinations of codes that one batch really has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.counting.codes import Code, unsigned
from polars_fair.lazy.arrays import Numbers, np, renumbered

# Codes below this are their own numbers, even if some of those do not occur.
_FEW = 64
# Codes that lie within this span are numbered through a table, and any others by hashing.
_NARROW = 2**20
# Up to this many combinations are all given numbers, whether or not they occur.
_MOST_UNSEEN = 4_096


@dataclass(frozen=True)
class Numbering:
    """Small numbers for the combinations of some columns.

    Attributes:
        numbers: Each row's number.
        codes: For each number, in order, the codes that it stands for.
    """

    numbers: Numbers
    codes: pl.DataFrame

    def joined(self, other: "Numbering") -> "Numbering":
        """Number the combinations of both."""
        width = other.codes.height
        numbers, size = self.numbers.astype(np.intp), self.codes.height * width
        numbers *= width
        numbers += other.numbers
        present = np.arange(size) if size <= _MOST_UNSEEN else None
        if present is None:
            present, numbers = renumbered(numbers, size)
        first, second = np.divmod(present, width)
        return Numbering(numbers, self.codes[first].hstack(other.codes[second]))


def null_first(code: Code) -> pl.Expr:
    """Each row's code plus one, and 0 for null, so that a column of few values has small ones."""
    return (code.expr.cast(unsigned(code.bits), wrap_numerical=True) + 1).fill_null(0)


def numberings(batch: pl.DataFrame, codes: Mapping[str, Code]) -> dict[str, Numbering]:
    """Number each of some columns, which hold their codes in the form of `null_first`."""
    found = {}
    for name, code in codes.items():
        numbers, present = _numbered(batch[name])
        null = pl.Series(name, [code.null], present.dtype)
        # A Series of UInt128 cannot subtract a plain int.
        one = pl.Series([1], dtype=present.dtype)
        # The values ascend, so only the first can stand for null.
        restored = null.append(present[1:] - one) if present[0] == 0 else present - one
        found[name] = Numbering(numbers, restored.alias(name).to_frame())
    return found


def combined(parts: Sequence[Numbering]) -> Numbering:
    """Number the combinations of one or more numberings."""
    whole = parts[0]
    for part in parts[1:]:
        whole = whole.joined(part)
    return whole


def _numbered(column: pl.Series) -> tuple[Numbers, pl.Series]:
    """Each row's number, and the value that each number stands for."""
    highest: int = column.max()  # type: ignore[assignment]
    if highest < _FEW and column.dtype in (pl.UInt8, pl.UInt16, pl.UInt32):
        return column.to_numpy(), pl.Series(np.arange(highest + 1)).cast(column.dtype)
    if highest < _NARROW:
        present, numbers = renumbered(column.cast(pl.UInt32).to_numpy(), highest + 1)
        return numbers, pl.Series(present).cast(column.dtype)
    distinct = column.unique().sort()
    places = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    return column.replace_strict(distinct, places).to_numpy(), distinct
