"""The subgroups that the search found, with any number blank that could give a small count away."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, product
from operator import and_

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.counts import VARIANT_COLUMNS
from polars_fair.formats.intersections import values_by_column
from polars_fair.formats.opening import open_counts
from polars_fair.formats.results import SUBGROUP_COLUMNS
from polars_fair.formats.stored import StoredTable
from polars_fair.formats.text import Row
from polars_fair.metrics import FNR, FPR, TPR, Rate
from polars_fair.privacy.hiding import with_patients
from polars_fair.report.tables import ReportTables
from polars_fair.subgroups.search import Listed, Searched

# The rate that the rest of the report shows for each rate of the search.
_SHOWN_AS = {FNR.name: TPR, FPR.name: FPR}


def found_subgroups(search: Searched, tables: ReportTables) -> list[Row]:
    """The rows of `find_subgroups` that are clear at the search's share of the report's alpha.

    Each also has `stratum`, `series`, its `labels` by column, and the `earlier` subgroups of its
    rate. Its `rate` is the one that the rest of the report shows.
    """
    variants = [name for name in VARIANT_COLUMNS if name in tables.groups]
    series = tables.groups.select(*variants, "series").unique()
    rows = tidy.tidy(search.found, SUBGROUP_COLUMNS)
    if variants:
        rows = rows.drop("series").join(series, on=variants, maintain_order="left")
    found: list[Row] = []
    earlier: list[Listed] = []
    for row, listed in zip(rows.iter_rows(named=True), search.listed, strict=True):
        earlier = earlier if row["rank"] > 1 else []
        if row["p"] <= tables.alpha and len(earlier) == row["rank"] - 1:
            labels = {search.columns[position]: text for position, text in listed.labels.items()}
            rate = _SHOWN_AS[row["rate"]].name
            found.append(
                {**row, "rate": rate, "labels": labels, "listed": listed, "earlier": earlier}
            )
            earlier = [*earlier, listed]
    return found


def protected(row: Row, search: Searched, tables: ReportTables) -> Row:
    """A subgroup's row, with `hidden`, and `few`: which of its own two counts is small, if either.

    Its counts could be subtracted from those of any group that holds it. So it is hidden if that
    would leave a small count, or if it overlaps a group that is itself hidden.
    """
    rate, least = (TPR if row["rate"] == TPR.name else FPR), tables.disclosure.min_count
    if least == 1:
        return {**row, "hidden": False, "few": None}
    harmed, spared = ("fn", "tp") if rate is TPR else ("fp", "tn")
    parts = _parts(row["listed"], row["earlier"], search)
    own, others = parts.row(0, named=True), parts[1:]

    def is_small(count: pl.Expr) -> bool:
        return bool(others.select(count.is_between(1, least - 1).any()).item())

    few = next(
        (name for name, cell in (("harmed", harmed), ("spared", spared)) if 0 < own[cell] < least),
        None,
    )
    hidden = max(own[harmed], own[spared]) < least or _overlaps_hidden(row, rate, tables)
    # With one of its own counts left vague, only its size can be subtracted.
    exact = [pl.max_horizontal(harmed, spared)] if few else [pl.col(harmed), pl.col(spared)]
    return {**row, "hidden": hidden or any(map(is_small, exact)), "few": few}


def _parts(listed: Listed, earlier: Sequence[Listed], search: Searched) -> pl.DataFrame:
    """The fewest patients in each cell of a subgroup, then of each part that subtraction gives."""

    def meets(labels: Mapping[int, str | None]) -> pl.Series:
        tests = (pl.nth(position).eq_missing(text) for position, text in labels.items())
        return listed.profiles.labels.with_columns(meets=pl.all_horizontal(True, *tests))["meets"]

    left = meets({})
    for other in earlier:
        left &= ~meets(other.labels)
    inside = meets(listed.labels) & left
    masks = [inside]
    for parent in _subsets(listed.labels):
        masks += [meets(parent) & ~inside, meets(parent) & ~inside & left]
    # With its parents' counts, it also gives those of the patients who differ in some labels.
    each = [meets({position: text}) for position, text in listed.labels.items()]
    for first, *others in product(*((mask, ~mask) for mask in each)):
        masks.append(reduce(and_, others, first) & ~inside)
    counts = listed.profiles.counts
    numbered = (
        counts.filter(mask).with_columns(group=pl.lit(str(k))) for k, mask in enumerate(masks)
    )
    table = replace(search.table, plan=pl.concat(numbered).lazy())
    added = with_patients(
        open_counts(StoredTable(table.as_stored(), table.kind), [], exact_labels=True)
    )
    prefix = "patients_" if "patients_tp" in added else ""
    return added.select(pl.col(prefix + cell).alias(cell) for cell in ("tp", "fp", "fn", "tn"))


def _subsets(labels: Mapping[int, str | None]) -> Iterator[dict[int, str | None]]:
    for size in range(len(labels) + 1):
        yield from map(dict, combinations(labels.items(), size))


def _overlaps_hidden(row: Row, rate: Rate, tables: ReportTables) -> bool:
    """Whether a group with a hidden rate shares a column with the subgroup, and agrees there."""
    hidden = tables.groups.filter(
        f"{rate.name}_hidden", stratum=row["stratum"], series=row["series"]
    )
    for attribute, group in hidden.select("attribute", "group").iter_rows():
        values = {attribute: None} if group is None else values_by_column(attribute, [group])[group]
        shared = values.keys() & row["labels"].keys()
        if shared and all(values[name] == row["labels"][name] for name in shared):
            return True
    return False
