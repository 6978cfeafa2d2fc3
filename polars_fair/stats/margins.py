"""How far a group's rate may be from the truth, once its effective size is known.

When a few rows weigh far more than the rest, a denominator that missed them shows no sign of them.
So each limit imagines one more row, as heavy as the heaviest that may have been missed, on the side
that moves the rate towards that limit.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.metrics import Rate
from polars_fair.stats.normal import Tail, z_to_t
from polars_fair.stats.proportions import margin_below

# Takes a rate, its size and a side, and gives how far the truth may lie below the rate.
Margin: TypeAlias = Callable[[pl.Expr, pl.Expr, Tail], pl.Expr]

HEAVIEST = "heaviest"
# A row of up to this many times a denominator's mean weight is ordinary, and needs no allowance.
_ORDINARY = 3


@dataclass(frozen=True)
class RateColumns:
    """The names of one group's rate, and of the columns that say how precise it is.

    Attributes:
        rate: The rate.
        suffix: What each name ends in, such as `_1` for a side of a pair.
        clustered: Whether rows share patients.
        heavy: Whether it has the column `unseen`, the share that an imagined heavy row would have.
    """

    rate: Rate
    suffix: str = ""
    clustered: bool = False
    heavy: bool = False

    @property
    def value(self) -> pl.Expr:
        return pl.col(self.rate.name + self.suffix)

    def name(self, column: str) -> str:
        return f"{self.rate.name}_{column}{self.suffix}"

    def __getitem__(self, column: str) -> pl.Expr:
        return pl.col(self.name(column))

    def size(self, z: pl.Expr | None = None) -> pl.Expr:
        """The effective size, lowered where there are few patients with repeated rows.

        It is lowered so that a normal limit at `z` equals the limit from Student's t. It never
        falls below the column `fewest`, which is the size if all of each patient's rows agreed.
        """
        if not self.clustered:
            return self["size"]
        size = self["size"] if z is None else self["size"] * (z / z_to_t(z, self["freedom"])) ** 2
        return size.clip(self["fewest"], 1 / self["per_row"])


def heaviest_ratio(weight: pl.Expr, rows: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    """The largest ratio of maximum to mean weight, among the groups that share some keys."""
    return (pl.col(MAXIMUM) * rows / weight).fill_nan(None).max().over(keys).fill_null(0)


def unseen_share(typical: pl.Expr, mass: pl.Expr, rows: pl.Expr) -> pl.Expr:
    """The share of a denominator that an imagined heavy row would have.

    Args:
        typical: The mean weight of the whole group.
        mass: The weight of the denominator.
        rows: Its number of rows.
    """
    extra = (typical * pl.col(HEAVIEST) - _ORDINARY * mass / rows).clip(0)
    return (extra / (mass + extra)).fill_nan(0).clip(0, 1 - 1e-9)


def with_heavy_miss(p: pl.Expr, n: pl.Expr, unseen: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """A rate and its effective size, once a heavy row is added to its denominator alone."""
    lowered = p * (1 - unseen)
    by_weights = (1 - unseen) ** 2 / n + unseen**2
    by_sandwich = (1 - unseen) * ((1 - p) / n + unseen**2 * p) / (1 - lowered)
    return lowered, pl.when(unseen > 0).then(
        1 / pl.max_horizontal(by_weights, by_sandwich)
    ).otherwise(n)


def add_margins(
    plan: pl.LazyFrame,
    samples: Iterable[RateColumns],
    side: Tail | Callable[[RateColumns], Tail],
    margin: Margin = margin_below,
) -> pl.LazyFrame:
    """Add each rate's effective size `n` at this level, and its margins `below` and `above`.

    Each step is a column, because planning takes time for every repeat of an expression.
    """
    sizes, margins = {}, {}
    shifted: dict[str, pl.Expr] = {}
    for sample in samples:
        its_side = side if isinstance(side, Tail) else side(sample)
        sizes[sample.name("n")] = sample.size(its_side.z)
        for end, share in (("below", sample.value), ("above", 1 - sample.value)):
            if not sample.heavy:
                margins[sample.name(end)] = margin(share, sample["n"], its_side)
                continue
            names = sample.name(f"{end}_from"), sample.name(f"{end}_n")
            shifted |= zip(
                names, with_heavy_miss(share, sample["n"], sample["unseen"]), strict=True
            )
            lowered, size = map(pl.col, names)
            margins[sample.name(end)] = share - lowered + margin(lowered, size, its_side)
    return plan.with_columns(**sizes).with_columns(**shifted).with_columns(**margins)
