"""The functions that read files, and that prepare columns for an audit."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from polars_fair.derive.bands import in_bands
from polars_fair.derive.boxes import SEVERAL, group_ticked
from polars_fair.extracts.paths import Paths
from polars_fair.extracts.scanning import scan_source
from polars_fair.options import documented
from polars_fair.options.rows import ReadOptions
from polars_fair.options.values import IntoColumn
from polars_fair.storage.read import read_tables


@documented
def scan(
    source: Any,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    row_names: bool | None = None,
    quotes: bool | None = None,
    sheet: str | None = None,
    text: str | Sequence[str] | None = None,
    infer_all: bool = False,
    storage_options: Mapping[str, str] | None = None,
) -> pl.LazyFrame:
    """Open patient rows as a LazyFrame, working out how the file was saved.

    Cells of a text file or a sheet are trimmed, and an empty one is null. A column of numbers or of
    yes and no also has `NA`, `NULL`, `N/A` and `.` as null; in any other they stay labels. A code
    such as `007` keeps its column as text. A ragged row is an error, never a row of nulls.

    Args:
        source: A path, folder or glob, or a list of those: Parquet, Arrow IPC, CSV, TSV or NDJSON
            (these three also gzipped), xlsx, SAS, Stata or SPSS, or a Delta or Iceberg table.
            Parquet and Delta may be at an s3://, gs:// or az:// URL. Folders named like `site=A`
            add a column. Or a pandas frame, a pyarrow Dataset, or any object with
            `__arrow_c_stream__`, such as a DuckDB relation.
        text: Columns to keep as text, whatever they look like.
        ...

    Examples:
        >>> path = getfixture("tmp_path") / "extract.csv"
        >>> _ = path.write_text("Ward list\\nward;risk\\n007;0,25\\n012 ;NA\\n")
        >>> polars_fair.scan(path).collect()
        shape: (2, 2)
        ┌──────┬──────┐
        │ ward ┆ risk │
        │ ---  ┆ ---  │
        │ str  ┆ f64  │
        ╞══════╪══════╡
        │ 007  ┆ 0.25 │
        │ 012  ┆ null │
        └──────┴──────┘
    """
    return scan_source(source, ReadOptions.of(locals()), text)


@documented
def read_counts(
    paths: Paths | Mapping[str, Paths], *, storage_options: Mapping[str, str] | None = None
) -> pl.DataFrame:
    """Read counts tables, or score tables, from Parquet, CSV or JSON files, and add them up.

    Labels come back exactly as they were stored. Files that do not belong together, such as a
    copy, or a site that lacks an attribute, get an error that names them.

    Args:
        paths: A path, folder or glob, or a list of those. A dict of name to those keeps the names
            apart, in a stratum called `source`.
        ...

    Examples:
        >>> folder = getfixture("tmp_path")
        >>> df = pl.DataFrame({"y": [1, 0], "p": [1, 1], "g": ["007", None]})
        >>> df.fair.counts(y_true="y", y_pred="p", sensitive="g").write_csv(folder / "a.csv")
        >>> polars_fair.read_counts({"Leeds": folder / "a.csv"}).select("source", "group", "n")
        shape: (2, 3)
        ┌────────┬───────┬─────┐
        │ source ┆ group ┆ n   │
        │ ---    ┆ ---   ┆ --- │
        │ str    ┆ str   ┆ i64 │
        ╞════════╪═══════╪═════╡
        │ Leeds  ┆ 007   ┆ 1   │
        │ Leeds  ┆ null  ┆ 1   │
        └────────┴───────┴─────┘
    """
    return read_tables(paths, storage_options).frame


def bands(column: IntoColumn, edges: Sequence[float]) -> pl.Expr:
    """A number in bands that each hold their lower edge, as an Enum of the same name.

    The labels sort in numeric order in every table. Null and NaN stay missing, and so does a value
    that is written or labelled Unknown, Refused or the like. Text such as "> 89" is in the last
    band, unless an edge is above it.

    Args:
        column: A name or an expression.
        edges: Ascending numbers. There is also a band below the first.

    Examples:
        >>> df = pl.DataFrame({"age": [17, 18, 39.5, 65, None]}, strict=False)
        >>> df.select(polars_fair.bands("age", [18, 40, 65]))["age"].to_list()
        ['(under 18)', '18 to <40', '18 to <40', '65 and over', None]
    """
    return in_bands(column, edges)


def one_of(
    columns: Mapping[str, IntoColumn] | Sequence[str] | IntoColumn,
    *,
    name: str | None = None,
    several: str = SEVERAL,
) -> pl.Expr:
    """One group for each person, from boxes to tick: the one ticked, `several`, or null for none.

    A box is Boolean, 0/1, or text such as yes/no, x, checked/unchecked or its own label. Null is
    not ticked, and any other value is an error.

    Args:
        columns: A dict of group label to its box, a list of boxes that are their own labels, or one
            List column that holds each person's labels. Padding and blanks in it are dropped. The
            label of `Race (choice=White)` is White.
        name: The attribute's name. For a List column, by default its own.
        several: The group of those who ticked more than one.

    Examples:
        >>> df = pl.DataFrame({"w": [1, 0, 1, 0], "b": [0, 1, 1, 0]})
        >>> race = polars_fair.one_of({"White": "w", "Black": "b"}, name="race")
        >>> df.select(race)["race"].to_list()
        ['White', 'Black', 'Two or more', None]
    """
    return group_ticked(columns, name, several)
