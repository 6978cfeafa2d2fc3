"""Run the statement, and give its result the form that `counting/remote.py` describes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import polars as pl

from polars_fair.counting.states import Family, families_of
from polars_fair.errors import two_ways
from polars_fair.lazy.arrays import MAXIMUM
from polars_fair.lazy.collecting import collect
from polars_fair.request.resolve import Request
from polars_fair.sql.connection import Database
from polars_fair.sql.source import Source
from polars_fair.sql.statement import statement_of

_FAILED = (
    "The count failed, perhaps on a value that a view or a query cannot work out. "
    + two_ways(
        "To see why, run the text of polars_fair.sql.query yourself.",
        "Try selecting its rows yourself.",
    )
)


Resolved = TypeVar("Resolved", bound=Request)


@dataclass(frozen=True)
class DatabaseRows:
    """Some rows in a database.

    Attributes:
        database: The open connection.
        source: Their columns.
    """

    database: Database
    source: Source

    @property
    def frame(self) -> pl.LazyFrame:
        """An empty frame with their columns, to resolve a request against."""
        return self.source.empty_frame()

    def counting(self, request: Resolved) -> Resolved:
        """The request, to be counted in the database."""
        return replace(request, engine=partial(_totals, self.database, self.source))

    def text(self, request: Request) -> str:
        """The query that would count it."""
        return statement_of(self.source, request, families_of(request)).text


def _totals(
    database: Database, source: Source, request: Request, families: Sequence[Family]
) -> pl.DataFrame:
    statement, mark = statement_of(source, request, families), database.dialect.end_mark
    fetched = database.frame(statement.text, statement.schema, _FAILED)
    labels = {}
    for name, dtype in statement.labels.items():
        value = pl.col(name)
        value = value.str.strip_suffix(mark) if statement.schema[name] == pl.String else value
        labels[name] = pl.lit(None) if dtype == pl.Null else value.cast(dtype, strict=False)
    for key, stratum in zip(request.grouping.strata_keys, request.grouping.strata, strict=True):
        if finish := source.value(stratum.name).finish:
            labels[key] = finish(labels[key])
    crowded = pl.selectors.starts_with("crowded")
    totals = collect(fetched.lazy().with_columns(crowded > 0, **labels), "in-memory")
    if totals.select(pl.any_horizontal(crowded).any()).item():
        # Most rows were held back, so the other faults cannot be counted.
        return totals.with_columns(pl.selectors.starts_with("watch_") * 0)
    for name, error in statement.refusals.items():
        if totals[name].sum():
            raise error
    once = totals.filter(slot=0, variant=0)
    found = [
        {"slot": -1 - index, "variant": 0, "rows": once[f"check{index}"].sum()}
        for index in range(len(request.row_checks()))
    ]
    checks = pl.DataFrame(found, dict.fromkeys(("slot", "variant", "rows"), pl.Int64))
    totals = totals.with_columns(
        pl.selectors.by_name("people", "w", "w2", MAXIMUM, require_all=False).fill_null(0)
    )
    totals = pl.concat([totals, checks.filter(pl.col("rows") > 0)], how="diagonal")
    return totals.with_columns(pl.selectors.by_name("people", require_all=False).cast(pl.Int128))
