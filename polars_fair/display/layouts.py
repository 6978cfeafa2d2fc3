"""The columns that some kinds of result show in a way of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_fair.display.cells import between, estimate, has_results, number
from polars_fair.formats.labels import label
from polars_fair.formats.numbers import with_interval
from polars_fair.formats.results import LEVEL
from polars_fair.formats.verdicts import BOUND, SAMPLE_MULTIPLE

_SECOND_GROUP = ("group_2", "n_2", "excluded_2", "absent_2", "incomplete_2")
_ONE_GROUP = {
    "group_1": "Group",
    "n_1": "n",
    "excluded_1": "Excluded",
    "absent_1": "Absent",
    "incomplete_1": "Incomplete",
}


@dataclass(frozen=True)
class Layout:
    """How a kind of result departs from one plain column for each of its own.

    Attributes:
        titles: The headings of some columns.
        cells: The finished text of some columns.
        hidden: The columns that are left out.
        without_partner: Which rows are about one group, so that a second group's cells are blank.
        notes: What a reader needs to know, to go under the table.
    """

    titles: Mapping[str, str] = field(default_factory=dict)
    cells: Mapping[str, list[str]] = field(default_factory=dict)
    hidden: Sequence[str] = ()
    without_partner: pl.Series | None = None
    notes: Sequence[str] = ()

    def blanked(self, name: str, texts: list[str]) -> list[str]:
        """A column's cells, without those of a partner that a row does not have."""
        if self.without_partner is None or name not in _SECOND_GROUP:
            return texts
        rows = zip(texts, self.without_partner, strict=True)
        return ["" if is_alone else text for text, is_alone in rows]


def layout_of(table: pl.DataFrame, decimals: int) -> Layout:
    """The layout for a result, judged by its columns."""
    if has_results(table, "rest", "excess"):
        return _subgroups(table, decimals)
    if has_results(table, "predicted_low", "predicted_high"):
        return _sites(table, decimals)
    if has_results(table, "alarm", "diff", LEVEL):
        return Layout(_ONE_GROUP | {"diff": "Value"}, hidden=(*_SECOND_GROUP, LEVEL))
    return _verdicts(table) if has_results(table, "verdict") else Layout()


def _subgroups(table: pl.DataFrame, decimals: int) -> Layout:
    titles = {
        "group": "Subgroup",
        "value": "In the subgroup",
        "rest": "In everyone else",
        "diff": "Worse by",
        "excess": "Excess patients",
    }
    cells, hidden = {"excess": [estimate(0, excess) for excess in table["excess"]]}, []
    if has_results(table, "diff", "diff_low"):
        hidden.append("diff_low")
        cells["diff"] = [
            with_interval(
                estimate(decimals, diff), "" if low is None else f"at least {number(decimals, low)}"
            )
            for diff, low in table.select("diff", "diff_low").iter_rows()
        ]
    note = "The lower limits and p-values allow for the whole search."
    if table.is_empty():
        note = (
            "No subgroup is clearly worse served. A small harm or a small subgroup can go unseen."
        )
    return Layout(titles, cells, hidden, notes=[note])


def _sites(table: pl.DataFrame, decimals: int) -> Layout:
    titles = {
        "diff": "Mean difference",
        "tau": "Spread between sites (tau)",
        "p": "p for heterogeneity",
        "predicted_low": "At a new site",
    }
    limits = table.select("predicted_low", "predicted_high").iter_rows()
    predicted = [between(decimals, *ends) or "undefined" for ends in limits]
    note = "A difference is group 1's rate minus group 2's."
    return Layout(titles, {"predicted_low": predicted}, ["predicted_high"], notes=[note])


def _verdicts(table: pl.DataFrame) -> Layout:
    titles, cells, hidden, notes, is_limit = {}, {}, [], [], None
    if has_results(table, SAMPLE_MULTIPLE):
        multiples = table[SAMPLE_MULTIPLE]
        titles[SAMPLE_MULTIPLE] = "Patients needed"
        cells[SAMPLE_MULTIPLE] = ["" if k is None else f"{k:.1f} times" for k in multiples]
        if multiples.count():
            notes.append("Patients needed: what would settle the row four times in five.")
        else:
            hidden.append(SAMPLE_MULTIPLE)
    if has_results(table, BOUND, "tolerance"):
        is_limit = table[BOUND].is_not_null()
        way = pl.col(BOUND).cast(pl.String).fill_null("at_most").str.replace("_", " ")
        limit = way + " " + label(pl.col("tolerance"), table.schema["tolerance"])
        cells["tolerance"] = table.select(limit.fill_null("")).to_series().to_list()
        titles |= {"tolerance": "Limit", "metric": "Gap or rate"}
        hidden.append(BOUND)
        if is_limit.all():
            titles |= _ONE_GROUP | {"metric": "Rate"}
            hidden += _SECOND_GROUP
    return Layout(titles, cells, hidden, is_limit, notes)
