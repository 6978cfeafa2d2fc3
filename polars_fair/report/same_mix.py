"""Gaps that the plain rates do not show, and that are clear at the same mix of patients.

A group's mix of ages can cancel a gap that it has at every age. And a gap that all sites share can
be too small to be clear at any one of them.
"""

from dataclasses import dataclass, replace

import polars as pl

from polars_fair.comparing.comparison import compared, opened_for
from polars_fair.display import tidy
from polars_fair.errors import InputError
from polars_fair.formats.comparison import COMPARISON_COLUMNS
from polars_fair.lazy.collecting import collect
from polars_fair.report import wording
from polars_fair.report.inputs import ReportInputs
from polars_fair.report.options import ReportOptions
from polars_fair.report.pairs import rate_by_rate
from polars_fair.report.tables import ReportTables
from polars_fair.report.wording import between

_WHOSE = ("series", "attribute")


@dataclass(frozen=True)
class MixedGap:
    """The clearest such gap of one attribute, for one model and threshold."""

    series: str
    attribute: str
    said: str


def at_same_mix(
    inputs: ReportInputs, tables: ReportTables, options: ReportOptions
) -> list[MixedGap]:
    """Test the pairs at the same mix of what is standardized over, and then of the strata too."""
    if tables.differences.is_empty():
        return []
    mix, strata = options.comparison.mix, tables.strata
    designs = [(mix, strata)] if mix else []
    if tables.groups["stratum"].n_unique() > 1:
        designs.append(((*mix, *strata), []))
    told = {*tables.differences.filter("clear").select(_WHOSE).iter_rows()}
    found = []
    for over, kept in designs:
        comparison = rate_by_rate(replace(options.comparison, mix=tuple(over)))
        try:
            table = opened_for(inputs.counts, kept, comparison)
            tested = collect(compared(table, comparison), "in-memory")
        except InputError:
            # The strata cannot be added up. The page says that each was tested alone.
            continue
        pairs = tidy.named_pairs(tidy.tidy(tested, [*COMPARISON_COLUMNS, *comparison.columns]))
        by_rate = pl.concat(
            pairs.with_columns(p=f"on_{rate.name}_p", rate=pl.lit(rate.plain_title.lower()))
            for rate in comparison.rates
        )
        clear = by_rate.filter(pl.col("p") < tables.alpha).sort("p", maintain_order=True)
        for row in clear.unique(_WHOSE, keep="first", maintain_order=True).to_dicts():
            if (whose := (row["series"], row["attribute"])) not in told:
                told.add(whose)
                pair = between({**row, "against_rest": comparison.pairing.mode == "rest"})
                model = f" for {wording.model(row)}" if row["series"] else ""
                said = (
                    f"Tested apart at the same mix of {wording.listed(over)}, {row['rate']} "
                    f"clearly differs{model} {pair}."
                )
                found.append(MixedGap(*whose, said))
    return found
