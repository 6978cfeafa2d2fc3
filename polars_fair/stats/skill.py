"""A model's *skill*: its recall less its false positive rate, which is 0 for a coin toss."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.metrics import FPR, TPR
from polars_fair.stats.design import GroupTotals, RateColumns
from polars_fair.stats.normal import Tail
from polars_fair.stats.proportions import far_margin_below, margin_below


@dataclass(frozen=True)
class Skill:
    """The columns that `with_skill` adds for one set of patients.

    Attributes:
        scope: The name of that set, which the columns have as a suffix.
    """

    scope: str

    def __getitem__(self, name: str) -> pl.Expr:
        """`tpr` or `fpr`, or one of their margins, such as `tpr_below` and `fpr_above`."""
        return pl.col(f"{name}_{self.scope}")

    @property
    def value(self) -> pl.Expr:
        return self["tpr"] - self["fpr"]

    @property
    def below(self) -> pl.Expr:
        """How far the true skill may lie below its estimate."""
        return (self["tpr_below"] ** 2 + self["fpr_above"] ** 2).sqrt()

    @property
    def above(self) -> pl.Expr:
        return (self["tpr_above"] ** 2 + self["fpr_below"] ** 2).sqrt()

    def is_under_half_of(self, other: "Skill") -> pl.Expr:
        """Whether this skill is clearly under half of another, measured on other patients."""
        margin = (self.above**2 + (other.below / 2) ** 2).sqrt()
        return ((self.value + margin < other.value / 2) & (other.value > other.below)).fill_null(
            False
        )


def with_skill(
    plan: pl.LazyFrame,
    values: Sequence[str],
    scopes: Mapping[str, Callable[[pl.Expr], pl.Expr]],
    side: Tail,
    *,
    far: bool = False,
) -> pl.LazyFrame:
    """Add the columns of a `Skill` for each scope, and each of `values` with the scope as a suffix.

    Args:
        plan: A counts table.
        values: Its columns that add up.
        scopes: For each name, how to add one of those columns up over the patients in question.
        side: The chance that each margin leaves out.
        far: Whether that chance is very small, which needs exact limits.
    """
    totals: dict[str, pl.Expr] = {}
    rates: dict[str, pl.Expr] = {}
    samples = []
    for scope, add_up in scopes.items():
        totals |= {f"{name}_{scope}": add_up(pl.col(name)) for name in values}
        design = GroupTotals(Skill(scope).__getitem__, values)
        rates |= {
            f"{name}_{scope}": column
            for name, column in design.columns((TPR, FPR), precise=True).items()
        }
        samples += [RateColumns(rate, design.clustered, f"_{scope}") for rate in (TPR, FPR)]
    margin = far_margin_below if far else margin_below
    plan = design.add_sizes(plan.with_columns(**totals).with_columns(**rates), samples)
    return plan.with_columns(
        sample.size(side.z).alias(sample.name("n")) for sample in samples
    ).with_columns(
        margin(share, sample["n"], side).fill_nan(None).alias(sample.name(end))
        for sample in samples
        for end, share in (("below", sample.value), ("above", 1 - sample.value))
    )
