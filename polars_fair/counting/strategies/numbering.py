"""Number the combinations of codes that one batch really has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import polars as pl

from polars_fair.counting.codes import Code, unsigned
from polars_fair.lazy.arrays import Numbers, np, renumbered

# Codes below this are their own numbers, even if some of those do not occur.
_FEW = 32
# Codes below this are numbered through a table, and any others by hashing.
_NARROW = 2**20
# Up to this many combinations are all given numbers, whether or not they occur.
_MOST_UNSEEN = 2_048


@dataclass(frozen=True)
class Numbering:
    """Small numbers for the combinations of some columns.

    Attributes:
        numbers: Each row's number.
        codes: For each column, the code that each number stands for. These are Python's integers,
            since a code can need more than 64 bits.
    """

    numbers: Numbers
    codes: Mapping[str, Numbers]

    @property
    def size(self) -> int:
        return len(next(iter(self.codes.values())))

    @staticmethod
    def of(name: str, column: pl.Series, code: Code) -> "Numbering":
        """Number one column of `null_first`."""
        highest: int = column.max()  # type: ignore[assignment]
        present: Numbers
        if highest >= _NARROW:
            distinct = column.unique()
            places = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
            numbers, present = (
                column.replace_strict(distinct, places).to_numpy(),
                distinct.to_list(),
            )
        else:
            narrow = column if column.dtype in (pl.UInt8, pl.UInt16) else column.cast(pl.UInt32)
            numbers, present = narrow.to_numpy(), np.arange(highest + 1)
            if highest >= _FEW:
                present, numbers = renumbered(numbers, highest + 1)
        codes = np.array(present, object) - 1
        codes[codes < 0] = code.null
        return Numbering(numbers, {name: codes})

    def joined(self, other: "Numbering") -> "Numbering":
        """Number the combinations of both."""
        size = self.size * other.size
        # Arithmetic is the fastest in a narrow type.
        numbers = self.numbers.astype(np.uint16 if size < 2**16 else np.intp)
        numbers *= other.size
        np.add(numbers, other.numbers, out=numbers, casting="unsafe")
        present, numbers = (
            renumbered(numbers, size) if size > _MOST_UNSEEN else (np.arange(size), numbers)
        )
        sides = zip((self, other), np.divmod(present, other.size), strict=True)
        return Numbering(
            numbers, {n: c[chosen] for side, chosen in sides for n, c in side.codes.items()}
        )


def null_first(code: Code) -> pl.Expr:
    """Each row's code plus one, and 0 for null, so that a column of few values has small ones."""
    return (code.expr.cast(unsigned(code.bits), wrap_numerical=True) + 1).fill_null(0)


def combined(parts: Sequence[Numbering]) -> Numbering:
    """Number the combinations of one or more numberings."""
    return reduce(Numbering.joined, parts)
