"""A model's *skill*: its recall less its false positive rate, which is 0 for a coin toss."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_fair.formats.packed import PACKED, RecordLayout, total_over
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.metrics import FPR, TPR
from polars_fair.stats.design import GroupTotals, with_moments
from polars_fair.stats.margins import add_margins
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
        return pl.col(self.name(name))

    def name(self, column: str) -> str:
        return f"{column}_{self.scope}"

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
    keys: Mapping[str, Sequence[str]] | None = None,
) -> pl.LazyFrame:
    """Add the columns of a `Skill` for each scope, and each of `values` with the scope as a suffix.

    Args:
        plan: A counts table that has been through `with_design`.
        values: Its values.
        scopes: For each name, how to add one of those columns up over the patients in question.
        side: The chance that each margin leaves out.
        far: Whether that chance is very small, which needs exact limits.
        keys: The keys of each scope that is a plain sum over them. Its buckets are added up too. In
            any other scope, a patient in two rows is taken for two.
    """
    sums = [name for name in values if name not in (PACKED, MAXIMUM)]
    plan = plan.with_columns(
        add_up(pl.col(name)).alias(f"{name}_{scope}")
        for scope, add_up in scopes.items()
        for name in sums
    )
    for scope, over in (keys or {}).items() if PACKED in values else ():
        buckets = total_over(pl.col(PACKED), over, RecordLayout.of(values))
        plan = plan.with_columns(buckets.alias(f"{PACKED}_{scope}"))
        plan = with_moments(plan, values, Skill(scope).name).drop(f"{PACKED}_{scope}")
    rates: dict[str, pl.Expr] = {}
    samples = []
    for scope in scopes:
        design = GroupTotals(Skill(scope).__getitem__, sums)
        columns = design.columns((TPR, FPR), precise=True)
        rates |= {f"{name}_{scope}": column for name, column in columns.items()}
        samples += [design.sample(rate, f"_{scope}") for rate in (TPR, FPR)]
    plan = design.add_sizes(plan.with_columns(**rates), samples)
    plan = add_margins(plan, samples, side, far_margin_below if far else margin_below)
    return plan.with_columns(s[end].fill_nan(None) for s in samples for end in ("below", "above"))
