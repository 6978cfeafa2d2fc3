"""The interval of the change in a gap between two models that saw the same patients.

A rate is linear in each patient's cells, to first order, so a signed sum of both models' rates has
a sandwich variance. A gap is the largest of its signed sums, and the limits follow from those.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement, product

import polars as pl

from polars_fair.formats.packed import PACKED, RecordLayout
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.expressions import total
from polars_fair.metrics import Metric
from polars_fair.stats.design import per_cluster
from polars_fair.stats.influence import Term, covariances
from polars_fair.stats.margins import HEAVIEST, heaviest_ratio, unseen_share
from polars_fair.stats.normal import quantile
from polars_fair.stats.sandwich import CellTotals

_SIDES = ("_1", "_2")
_BETWEEN = "between"


@dataclass(frozen=True)
class Share:
    """One model's rate, in terms of the joint cells."""

    name: str
    numerator: tuple[str, ...]
    denominator: tuple[str, ...]


@dataclass(frozen=True)
class JointDesign:
    """How precise the rates of joint counts are.

    Attributes:
        values: The table's columns after `group`.
        states: The state of each joint cell.
    """

    values: Sequence[str]
    states: Mapping[str, int]

    @property
    def weighted(self) -> bool:
        return MAXIMUM in self.values

    def totals(self, column: Callable[[str], pl.Expr]) -> CellTotals:
        """One group's cells, with each row taken for a patient."""
        mass, squares = ("w_", "w2_") if self.weighted else ("", "")
        return CellTotals(
            lambda cell: column(mass + cell).cast(pl.Float64),
            lambda first, second: column(squares + first) if first == second else None,
        )

    def heaviest(self, keys: Sequence[str]) -> dict[str, pl.Expr]:
        """With weights, the column that `columns` needs of the whole table."""
        if not self.weighted:
            return {}
        return {HEAVIEST: heaviest_ratio(self.totals(pl.col).mass(self.states), pl.col("n"), keys)}

    def columns(
        self, column: Callable[[str], pl.Expr], shares: Sequence[Share]
    ) -> dict[str, pl.Expr]:
        """What `add_covariances` needs of each group.

        A rate's `size` is how many equal, independent rows its denominator is worth.
        """
        joint = self.totals(column)
        found = {name: column(name) for name in self.values if name != MAXIMUM}
        for share in shares:
            cells = share.denominator
            found[f"{share.name}_size"] = joint.mass(cells) ** 2 / total(
                joint.moments(cells, cells)
            )
            if self.weighted:
                typical, rows = joint.mass(self.states) / column("n"), total(map(column, cells))
                found[f"{share.name}_unseen"] = unseen_share(typical, joint.mass(cells), rows)
        return found

    def add_covariances(
        self, plan: pl.LazyFrame, shares: Mapping[Metric, Sequence[Share]]
    ) -> pl.LazyFrame:
        """Add the covariances of the pair's differences, and each rate's `clusters` on each side.

        In `shares`, each metric lists the baseline's rates and then the other model's. Each cell
        has half a typical patient added. Without that, two models that never disagree in a small
        sample would seem sure to agree.
        """
        pairs = [p for parts in shares.values() for p in combinations_with_replacement(parts, 2)]
        rates = list(dict.fromkeys(share for parts in shares.values() for share in parts))
        if PACKED in self.values:
            plan = self._with_buckets(plan, rates, pairs)
        else:
            sizes = (f"{share.name}_{{}}{side}" for share in rates for side in _SIDES)
            plan = plan.with_columns(
                pl.col(n.format("size")).alias(n.format("clusters")) for n in sizes
            )
        columns = {}
        for a, b in pairs:
            terms = []
            for side in _SIDES:
                values = [pl.col(share.name + side) for share in (a, b)]
                padding = 0.5 / (pl.col(f"{a.name}_size{side}") * pl.col(f"{b.name}_size{side}"))
                joint = self.totals(partial(_of_side, side))
                if PACKED in self.values:
                    joint = replace(
                        joint, moment=lambda one, other: pl.lit(0) if one == other else None
                    )
                terms.append(joint.covariance((a, b), values, padding))
            if PACKED in self.values:
                terms.append(_of_differences(a, b))
            columns[_covariance_name(a, b)] = total(terms)
        return plan.with_columns(**columns)

    def _with_buckets(
        self, plan: pl.LazyFrame, rates: Sequence[Share], pairs: Sequence[tuple[Share, Share]]
    ) -> pl.LazyFrame:
        """Add the struct `between`, and make each `size` and `clusters` allow for repeat visits."""
        terms, columns = {}, {}
        names = [(a.name + s, b.name + t) for a, b in pairs for s, t in product(_SIDES, _SIDES)]
        found = pl.col(_BETWEEN).struct
        for share, side in product(rates, _SIDES):
            above, below = (
                [self.states[c] for c in part] for part in (share.numerator, share.denominator)
            )
            name, size = share.name + side, f"{share.name}_size{side}"
            terms[name] = Term(PACKED + side, above, below)
            terms[size] = Term(PACKED + side, below, below, pl.lit(0))
            names.append((size, size))
            per_row, p = 1 / pl.col(size), pl.col(name)
            per_patient = pl.max_horizontal(found[f"{size} {size}"], per_row)
            measured = pl.when(p > 0, p < 1).then(found[f"{name} {name}"] / (p * (1 - p)))
            # A typical patient is never larger than a whole cluster. Few clusters cannot show that
            # it is much smaller.
            smallest = pl.max_horizontal(per_row, per_patient**2)
            columns[size] = 1 / measured.otherwise(per_patient).clip(
                smallest, per_patient.clip(smallest)
            )
            columns[f"{share.name}_clusters{side}"] = 1 / per_cluster(per_patient, pl.lit(True))
        wanted = {" ".join(pair): pair for pair in names}
        between = covariances(terms, wanted, RecordLayout.of(self.values))
        return plan.with_columns(between.alias(_BETWEEN)).with_columns(**columns)


def _of_side(side: str, name: str) -> pl.Expr:
    return pl.col(name + side)


def _of_differences(first: Share, second: Share) -> pl.Expr:
    """The covariance of the differences in two rates, from the buckets."""
    found = pl.col(_BETWEEN).struct
    terms = []
    for s, t in product(_SIDES, _SIDES):
        # The influences are taken from the estimates, which makes few clusters seem too alike.
        one, two = (
            (1 + 1 / (pl.col(f"{share.name}_clusters{side}") - 1).clip(1)).sqrt()
            for share, side in ((first, s), (second, t))
        )
        terms.append(found[f"{first.name}{s} {second.name}{t}"] * one * two * (1 if s == t else -1))
    return total(terms)


def add_change_limits(
    plan: pl.LazyFrame, shares: Mapping[Metric, Sequence[Share]], alpha: float, weighted: bool
) -> pl.LazyFrame:
    """Add `<metric>_change_low` and `_high`. Each step is a column, which keeps planning quick."""
    steps: list[dict[str, pl.Expr]] = [{}, {}, {}]
    for metric, parts in shares.items():
        count, name = len(metric.parts), metric.name
        z = quantile(alpha / 2 / count)
        fewest = pl.min_horizontal(f"{s.name}_clusters{side}" for s in parts for side in _SIDES)
        steps[0][f"{name}_reach"] = z * (1 + (z * z + 1) / (4 * fewest))
        steps[0] |= {s.name: pl.col(f"{s.name}_1") - pl.col(f"{s.name}_2") for s in parts}
        # A heavy row that was missed may be one on which the models disagree.
        unseen = (pl.max_horizontal(f"{s.name}_unseen{side}" for s in parts) for side in _SIDES)
        missed = total(share**2 for share in unseen) if weighted else 0
        choices = list(product((1, -1), repeat=count))
        low, high = {}, {}
        for new, old in product(choices, choices):
            # Flipping every sign only negates the sum, so the two choices share one column.
            flip = new[0]
            signs = [flip * sign for sign in (*(-sign for sign in old), *new)]
            value, margin = (pl.col(key := f"{name}_{signs}"), pl.col(f"{key}_margin"))
            signed = dict(zip(parts, signs, strict=True))
            steps[1][key] = total(pl.col(share.name) * sign for share, sign in signed.items())
            variance = total(
                pl.col(_covariance_name(a, b)) * (signed[a] * signed[b] * (1 if a is b else 2))
                for a, b in combinations_with_replacement(parts, 2)
            )
            steps[1][f"{key}_margin"] = pl.col(f"{name}_reach") * (variance.clip(0) + missed).sqrt()
            low[new, old], high[new, old] = value * flip - margin, value * flip + margin
        lowest = pl.max_horizontal(
            *(pl.min_horizontal(low[new, old] for old in choices) for new in choices),
            pl.min_horizontal(low[same, same] for same in choices),
        )
        highest = pl.min_horizontal(
            *(pl.max_horizontal(high[new, old] for new in choices) for old in choices),
            pl.max_horizontal(high[same, same] for same in choices),
        )
        steps[2][f"{name}_change_low"] = lowest.clip(-count, count)
        steps[2][f"{name}_change_high"] = highest.clip(-count, count)
    for step in steps:
        plan = plan.with_columns(**step)
    return plan


def _covariance_name(first: Share, second: Share) -> str:
    return f"{first.name}_with_{second.name}"
