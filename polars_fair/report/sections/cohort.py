"""The section on who was audited."""

import polars as pl

from polars_fair.definitions import PREVALENCE
from polars_fair.display import tidy
from polars_fair.labels import MISSING, members_of
from polars_fair.report.data import Data
from polars_fair.report.page import Entry, PageTable, Panel, Section
from polars_fair.report.selection import Selection
from polars_fair.report.tables import GROUP
from polars_fair.report.wording import counted, percent

_POSITIVE = pl.sum_horizontal(PREVALENCE.numerator)
_SET = (*tidy.BLOCK, "series")


def totals(groups: pl.DataFrame) -> tuple[int, int, int, bool]:
    """The rows counted, with the outcome, and excluded; and whether every attribute agrees."""
    sets = groups.group_by(_SET, maintain_order=True).agg(
        pl.col("n", "excluded").sum(), positive=_POSITIVE.sum()
    )
    sums = sets.select("stratum", "n", "positive", "excluded").unique(maintain_order=True)
    fullest = sums.sort("n", maintain_order=True).unique("stratum", keep="last")
    n, positive, excluded = fullest.drop("stratum").sum().row(0)
    return n, positive, excluded, sums.height == fullest.height


def cohort(data: Data, selection: Selection, outcome: str) -> Section:
    """Group sizes, prevalence, missing attributes and excluded rows."""
    n, positive, excluded, agreed = totals(data.groups)
    share = f" ({percent(positive / n)})" if n else ""
    paragraphs = [f"{counted(n, 'patient')} counted, of whom {positive:,}{share} {outcome}."]
    paragraphs.append(
        f"Another {excluded:,} had no outcome or no prediction, and are excluded from every rate. "
        "If they are not like the others, the rates are off."
        if excluded
        else "Nobody was excluded for lack of an outcome or a prediction."
    )
    if not agreed:
        paragraphs.append(
            "The attributes or models were not all counted on the same patients. These totals are "
            "those of the largest."
        )
    if data.design.weighted:
        paragraphs.append(
            "The figures above and the numbers of patients are unweighted. The rate of the outcome "
            "in each group, and every other rate in this report, uses the sampling weights."
        )
    groups = data.groups.with_columns(
        positive=_POSITIVE, whole=pl.col("n").sum().over(_SET), label=GROUP
    )
    missing = {title: _missing(rows) for title, rows in tidy.blocks(groups)}
    blocks = [
        Panel(title, tables=[_table(rows)], note=missing[title])
        for title, rows in selection.within(groups)
    ]
    return Section("cohort", "The patients", paragraphs, blocks)


def _missing(rows: pl.DataFrame) -> str:
    first = rows.filter(pl.col("series") == pl.col("series").first())
    for row in first.filter(pl.col("group").is_null()).iter_rows(named=True):
        share = f" ({percent(row['n'] / row['whole'])})" if row["whole"] else ""
        return f"Not recorded for {counted(row['n'], 'patient')}{share}, shown as {MISSING}."
    if any(None in members_of(label) for label in first["group"]):
        return f"Not recorded for some patients, shown as {MISSING} in a merged group."
    return "No patient's group is missing."


def _table(rows: pl.DataFrame) -> PageTable:
    alike = rows.unique(["label", "n", "positive", "excluded"], keep="first", maintain_order=True)
    by_model = alike["label"].is_duplicated().any()
    body = [
        [
            Entry(row["label"], row["series"] if by_model else ""),
            Entry(f"{row['n']:,}", percent(row["n"] / row["whole"]) if row["whole"] else ""),
            Entry(f"{row['positive']:,}", percent(row[PREVALENCE.name])),
            Entry(f"{row['excluded']:,}"),
        ]
        for row in (rows if by_model else alike).iter_rows(named=True)
    ]
    return PageTable("", [*map(Entry, ("Group", "Patients", "With the outcome", "Excluded"))], body)
