"""Decide which numbers of a counts table must be hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from polars_fair.formats.counts import (
    COUNT_COLUMNS,
    STATE_OF_CELL,
    VARIANT_COLUMNS,
)
from polars_fair.formats.packed import PACKED, RecordLayout, buckets_with
from polars_fair.formats.table import Table
from polars_fair.lazy.collecting import collect
from polars_fair.metrics import CELLS
from polars_fair.privacy.hidden import (
    CLASS_CELLS,
    EVERYONE,
    KNOWN,
    MARKS,
    POOLED,
    TOTAL,
    HiddenMarks,
)
from polars_fair.privacy.sums import Group, Numbers, Sums
from polars_fair.privacy.suppression import Earlier, Mask, is_small, suppress
from polars_fair.stats.design import GroupTotals, with_design


@dataclass(frozen=True)
class Disclosure:
    """How a counts table will be shown.

    Attributes:
        min_count: The smallest count above 0 that may be worked out.
        strata: The table's strata.
        against_rest: Whether groups are compared with all other known groups.
        pooled_over: Those strata over which each group is also shown added up.
        same_score: Maps a model to an earlier model that has the same score at another threshold.
    """

    min_count: int
    strata: Sequence[str] = ()
    against_rest: bool = False
    pooled_over: Sequence[str] = ()
    same_score: Mapping[str, str] = field(default_factory=dict)


def hide(
    counts: pl.DataFrame,
    showing: Disclosure,
    *,
    already: pl.DataFrame | None = None,
    settled: pl.Series | None = None,
    turn: pl.Series | None = None,
) -> HiddenMarks:
    """Find the marks of each row of a counts table that has one row for each key.

    Args:
        counts: The table, with the four cells. If it has `patients_tp` and so on, those hold the
            fewest patients that each cell can have.
        showing: How it will be shown.
        already: Marks that each row has for another reason.
        settled: The rows whose split into flagged and unflagged is shown elsewhere, with exactly
            the marks in `already`.
        turn: A sort key for each row. Thresholds are decided in this order, and each shows only
            what is safe beside the earlier ones.
    """
    variants = [name for name in VARIANT_COLUMNS if name in counts]
    keys = pl.DataFrame(
        [counts[name] for name in (*showing.strata, *variants, "attribute", "group")]
    )
    prefixes = ("", KNOWN, TOTAL, POOLED, EVERYONE)
    if counts.is_empty() or showing.min_count == 1:
        none = pl.repeat(False, counts.height, eager=True)
        marks = pl.DataFrame({prefix + mark: none for prefix in prefixes for mark in MARKS})
        return HiddenMarks(keys, marks, showing.against_rest)
    grid = _Grid(counts, showing, variants, already)
    found = grid.marks(settled, turn)
    sums, groups = grid.sums, grid.group
    everyone = np.full_like(groups, sums.everyone)
    units = (groups, sums.known[groups], sums.total[groups], sums.pooled[groups], everyone)
    marks = pl.DataFrame(
        {
            prefix + mark: found[mark][unit, grid.variant]
            for prefix, unit in zip(prefixes, units, strict=True)
            for mark in MARKS
        }
    )
    return HiddenMarks(keys, marks, showing.against_rest)


def with_patients(table: Table) -> pl.DataFrame:
    """Collect an opened counts table, with one row for each group.

    If it is clustered, it gets `patients_tp` and so on: the fewest patients that each cell can
    hold.
    """
    table, bounds = with_design(table), {}
    design = GroupTotals(pl.col, table.values)
    for cell in CELLS if design.clustered else ():
        mass = design.mass([cell]).cast(pl.Float64)
        fewest = (mass * mass / pl.col(f"c2_{cell}_{cell}") + 1e-9).fill_nan(0).clip(0, 1e18)
        if design.bucketed:
            buckets = buckets_with(
                pl.col(PACKED), STATE_OF_CELL[cell], RecordLayout.of(table.values)
            )
            fewest = pl.when(pl.col(PACKED).is_not_null()).then(buckets).otherwise(fewest)
        bounds[f"patients_{cell}"] = fewest.cast(pl.Int64).clip(1) * (pl.col(cell) > 0)
    plan = table.publish(table.plan.with_columns(**bounds), ["group", *COUNT_COLUMNS, *bounds])
    return collect(plan, "in-memory")


def _numbered(table: pl.DataFrame, names: Sequence[str]) -> Numbers:
    """Number the distinct combinations of some columns from 0, in order of first appearance."""
    keys = pl.DataFrame([table[name].alias(f"key{index}") for index, name in enumerate(names)])
    if not names:
        return np.zeros(table.height, np.int64)
    first = pl.int_range(pl.len()).alias("row")
    numbers = keys.with_columns(first).select(pl.col("row").min().over(keys.columns).rank("dense"))
    return numbers.to_series().to_numpy().astype(np.int64) - 1


class _Grid:
    """A counts table as arrays, with a row for each unit and a column for each variant.

    A unit is a group or a total of groups: see `Sums`.
    """

    def __init__(
        self,
        counts: pl.DataFrame,
        showing: Disclosure,
        variants: Sequence[str],
        already: pl.DataFrame | None,
    ) -> None:
        self.counts, self.showing, self.already = counts, showing, already
        self.group = _numbered(counts, [*showing.strata, "attribute", "group"])
        self.variant = _numbered(counts, variants)
        self.shape = (self.group.max() + 1, self.variant.max() + 1)
        rows = np.unique(self.group, return_index=True)[1]
        unpooled_strata = [name for name in showing.strata if name not in showing.pooled_over]
        strata, pools = (
            _numbered(counts, columns)[rows].tolist()
            for columns in (showing.strata, unpooled_strata)
        )
        names = counts["attribute"].gather(rows), counts["group"].gather(rows)
        sizes = self._by_group(counts["n"] + counts["excluded"]).max(axis=1).tolist()
        self.sums = Sums(
            [Group(*fields) for fields in zip(strata, pools, *names, sizes, strict=True)],
            with_known=showing.against_rest,
            with_pooled=bool(showing.pooled_over),
        )

    def _by_group(self, column: pl.Series) -> Numbers:
        values = np.zeros(self.shape, np.int64)
        values[self.group, self.variant] = column.cast(pl.Int64).to_numpy()
        return values

    def _by_unit(self, name: str) -> Numbers:
        return np.column_stack([*map(self.sums.of_units, self._by_group(self.counts[name]).T)])

    def _marked(self, mark: str, *cells: str) -> Mask:
        """The groups that have a mark already, or whose cells together hold too few patients."""
        marked = np.zeros((len(self.sums), self.shape[1]), bool)
        if self.already is not None:
            marked[: self.shape[0]] = self._by_group(self.already[mark]) > 0
        if cells and f"patients_{cells[0]}" in self.counts:
            patients = [self._by_group(self.counts[f"patients_{cell}"]) for cell in cells]
            # The patients with the outcome, or without it, may be as few as those in the larger of
            # their two cells, since one patient may be in both.
            counts = patients if mark.endswith("_split") else [np.maximum(*patients)]
            marked[: self.shape[0]] |= is_small(np.array(counts), self.showing.min_count).any(
                axis=0
            )
        return marked

    def _for_all_variants(self, counts: Numbers, marked: Mask) -> Mask:
        cells, min_count = np.unique(counts, axis=1), self.showing.min_count
        hidden = suppress(self.sums, cells, min_count, marked.max(axis=1))
        return np.repeat(hidden[:, None], self.shape[1], axis=1)

    def marks(self, settled: pl.Series | None, turn: pl.Series | None) -> dict[str, Mask]:
        """Each of the `MARKS`, by unit and variant."""
        found = {
            "excluded": self._for_all_variants(self._by_unit("excluded"), self._marked("excluded"))
        }
        # In a tiny group even a 0 tells what happened to a patient.
        tiny = is_small(self._by_unit("n"), self.showing.min_count)
        rows = np.unique(self.variant, return_index=True)[1]
        models = self.counts["model"].gather(rows) if "model" in self.counts else [""] * len(rows)
        scores = [self.showing.same_score.get(model, model) for model in models]
        is_settled = np.zeros(len(rows), bool) if settled is None else settled.to_numpy()[rows]
        turns = np.zeros(len(rows)) if turn is None else turn.to_numpy()[rows]
        for name, cells in CLASS_CELLS.items():
            flagged, unflagged = map(self._by_unit, cells)
            found[name] = self._for_all_variants(
                flagged + unflagged, self._marked(name, *cells) | tiny
            )
            premarked = self._marked(f"{name}_split", *cells)
            split = found[f"{name}_split"] = np.where(
                is_settled, premarked, premarked | found[name]
            )
            variants_by_score: dict[str, list[int]] = {}
            for variant in np.lexsort((turns, ~is_settled)):
                earlier_variants = variants_by_score.setdefault(scores[variant], [])
                if not is_settled[variant]:
                    between = np.abs(flagged[:, earlier_variants] - flagged[:, [variant]])
                    split[:, variant] = suppress(
                        self.sums,
                        np.column_stack([flagged[:, variant], unflagged[:, variant]]),
                        self.showing.min_count,
                        split[:, variant],
                        Earlier(between, split[:, earlier_variants]) if earlier_variants else None,
                    )
                earlier_variants.append(variant)
        return found
