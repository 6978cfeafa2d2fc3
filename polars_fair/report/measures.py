"""The table of `performance`, with a column for each measure and the hidden numbers blank."""

import polars as pl

from polars_fair.display import tidy
from polars_fair.formats.results import PERFORMANCE_COLUMNS
from polars_fair.formats.stored import Collected
from polars_fair.lazy.collecting import collect
from polars_fair.privacy.hidden import HiddenMarks, blank
from polars_fair.privacy.results import measure_is_hidden
from polars_fair.scores.performance import of_table, resolve_validation

_MEASURES = ("sensitivity", "specificity", "ppv", "npv", "number_needed_to_evaluate", "net_benefit")


def at_threshold(counts: Collected, hidden: HiddenMarks, level: float) -> pl.DataFrame:
    """Each group's measures at each threshold."""
    names = [*_MEASURES]
    thresholds = counts.frame.get_column("threshold", default=None)
    if thresholds is None or not thresholds.is_between(0, 1, "none").all():
        names.remove("net_benefit")
    plan = of_table(counts, None, None, resolve_validation(names, level), exact_labels=True)
    rows = tidy.tidy(collect(plan, "in-memory").drop_nulls("attribute"), PERFORMANCE_COLUMNS)
    is_hidden = measure_is_hidden(rows["measure"], hidden.of_groups(rows))
    rows = blank(rows, ["value", "low", "high"], is_hidden).with_columns(hidden=is_hidden)
    keys = [*tidy.BLOCK, "series", "group"]
    return rows.group_by(keys, maintain_order=True).agg(
        pl.col(column).filter(pl.col("measure") == name).first().alias(name + suffix)
        for name in names
        for column, suffix in (
            ("value", ""),
            ("low", "_low"),
            ("high", "_high"),
            ("hidden", "_hidden"),
        )
    )
