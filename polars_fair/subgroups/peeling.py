"""List the subgroup that is most clearly worse off, set its patients aside, and search again.

That gives one row for one harm, and not one for each of its parents and children too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from polars_fair.formats.counts import STATE_OF_CELL
from polars_fair.formats.packed import BUCKETS, PACKED, RecordLayout, unpack
from polars_fair.lazy.arrays import MAXIMUM, Numbers, np
from polars_fair.metrics import CELLS, Rate
from polars_fair.stats.subgroups import design_effect, with_lower_limit, with_test
from polars_fair.subgroups.conjunctions import Conjunctions

MOST_LISTED = 10
_SUMS = ("rows", "harmed", "others", "harmed_squares", "other_squares", "n", "excluded", "mass")


class Found(NamedTuple):
    """One subgroup.

    Attributes:
        conjunction: Its number.
        facts: One row, with its sums, those of the `rest_`, and what the test and the limit add.
    """

    conjunction: int
    facts: pl.DataFrame


class Peeling:
    """The search of one set of profiles, for one rate. The *harmed* are on its worse side."""

    def __init__(
        self, counts: pl.DataFrame, conjunctions: Conjunctions, rate: Rate, min_size: int
    ) -> None:
        self._conjunctions, self._min_size = conjunctions, min_size
        opposite = tuple(cell for cell in rate.denominator if cell not in rate.numerator)
        harmed, others = (rate.numerator, opposite)[:: 1 if rate.better == "lower" else -1]
        mass, squares = ("w_", "w2_") if MAXIMUM in counts else ("", "")

        def summed(prefix: str, cells: tuple[str, ...]) -> pl.Expr:
            return pl.sum_horizontal(prefix + cell for cell in cells)

        sums = [summed("", rate.denominator), summed(mass, harmed), summed(mass, others)]
        sums += [summed(squares, harmed), summed(squares, others)]
        sums += [pl.col("n"), pl.col("excluded"), summed(mass, CELLS)]
        named = (
            value.cast(pl.Float64).alias(name) for name, value in zip(_SUMS, sums, strict=True)
        )
        self._values = counts.select(named).to_numpy(order="fortran").T
        whole = counts.select(summed(mass, CELLS).sum() / pl.col("n").sum()).fill_nan(1).item()
        self._heaviest = counts[MAXIMUM].max() / whole if mass and whole else 0.0
        self._left = np.ones(counts.height, bool)
        self._buckets = _bucket_masses(counts, harmed, others) if PACKED in counts else None

    def subgroups(self, alpha: float) -> Iterator[Found]:
        """The subgroups in the order found. With no harm, the chance of any is at most `alpha`."""
        for _ in range(MOST_LISTED):
            if (found := self._worst(alpha)) is None:
                return
            yield found
            self._left &= ~self._conjunctions.members(found.conjunction)

    def _worst(self, alpha: float) -> Found | None:
        values, depth = self._values * self._left, self._conjunctions.depth
        inside = self._conjunctions.totals([*values])
        # Once most patients are set aside, those who are left are no norm to compare with.
        norm = values if values[0].sum() >= self._values[0].sum() / 2 else self._values
        rest = (norm.sum(1)[:, None] - inside).clip(0)
        tried = np.flatnonzero((inside[0] >= self._min_size) & (rest[0] > 0))
        if not len(tried):
            return None
        at_depth = np.bincount(depth[tried])
        candidates = pl.DataFrame(
            {
                "conjunction": tried,
                "chance": alpha / np.count_nonzero(at_depth) / at_depth[depth[tried]],
                **dict(zip(_SUMS, inside[:, tried], strict=True)),
                **{f"rest_{name}": sums for name, sums in zip(_SUMS, rest[:, tried], strict=True)},
            }
        ).with_columns(heaviest=self._heaviest)
        cohort = self._effect(self._left)
        clear = with_test(candidates.with_columns(effect=cohort, rest_effect=cohort))
        if self._buckets is not None:
            clear = self._with_own_effects(clear, cohort)
        if clear.is_empty():
            return None
        return Found(clear["conjunction"][0], with_lower_limit(clear.head(1)))

    def _with_own_effects(self, clear: pl.DataFrame, cohort: float) -> pl.DataFrame:
        """Test again where a subgroup's own design effect is larger than the cohort's.

        That can only weaken a candidate, so the search stops at one that is weaker than the best.
        """
        best = clear.clear()
        for candidate in clear.iter_slices(1):
            if best.height and candidate["strength"][0] <= best["strength"][0]:
                break
            members = self._conjunctions.members(candidate["conjunction"][0]) & self._left
            again = with_test(candidate.with_columns(effect=max(self._effect(members), cohort)))
            best = pl.concat([best, again]).sort("strength", descending=True, maintain_order=True)
        return best

    def _effect(self, members: Numbers) -> float:
        """The factor by which repeat visits raise the variance of some profiles' rate."""
        if self._buckets is None:
            return 1.0
        profile, cell, mass = self._buckets
        totals = np.bincount(cell, mass * members[profile], 2 * BUCKETS).reshape(2, BUCKETS)
        return design_effect(totals, self._values[3:5, members].sum(1))


def _bucket_masses(
    counts: pl.DataFrame, harmed: tuple[str, ...], others: tuple[str, ...]
) -> tuple[Numbers, Numbers, Numbers]:
    """The denominator's records: the profile, bucket (256 more if unharmed) and mass of each."""
    layout = RecordLayout.of(counts.columns)
    records = unpack(counts[PACKED], layout)
    state, bucket = np.divmod(records.position, BUCKETS)
    is_harmed, is_other = (
        np.isin(state, [STATE_OF_CELL[c] for c in cells]) for cells in (harmed, others)
    )
    kept = is_harmed | is_other
    return (
        records.owner[kept],
        (bucket + BUCKETS * is_other)[kept],
        records.values[layout.mass][kept],
    )
